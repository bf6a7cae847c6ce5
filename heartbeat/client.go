package heartbeat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"headroom/internal/human"
)

// DefaultTimeout bounds one attempt.
const DefaultTimeout = 10 * time.Second

// longestAnswer is more than any acknowledgement needs.
const longestAnswer = 4096

// Config describes a receiver. URL and Token are secrets: no error or value
// from this package contains them.
type Config struct {
	URL      string
	Provider Provider
	// Token is sent as a bearer token. Gatus needs one.
	Token string
	// Method replaces the provider's own, for a receiver that takes only GET.
	Method  string
	Timeout time.Duration
}

// Message is one ping.
type Message struct {
	// Failure makes it the provider's failure signal.
	Failure bool
	Text    string
}

// Client sends pings to one receiver. It is safe for concurrent use.
type Client struct {
	config  Config
	url     *url.URL
	dialect *dialect
	// transport is used bare, so that nothing follows a redirect.
	transport *http.Transport
}

// ErrNoToken reports a Gatus URL without its token.
var ErrNoToken = errors.New("is a Gatus URL, which needs its endpoint's token")

// New checks the configuration. Its errors complete the sentence "the URL ...".
func New(config Config) (*Client, error) {
	config.URL = strings.TrimSpace(config.URL)
	u, err := url.Parse(config.URL)
	switch {
	case strings.ContainsFunc(config.URL, unicode.IsSpace):
		return nil, errors.New("has a space or a second line; give the ping URL alone")
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("is not a URL that starts with https:// or http://")
	}
	d := findDialect(config.Provider, u)
	switch last := path.Base(u.Path); {
	case d == nil:
		return nil, fmt.Errorf("needs a provider that is one of %q", Providers())
	case d.name == Gatus && config.Token == "":
		return nil, ErrNoToken
	case d.failPath != "" && (last == d.failPath || last == "start" || last == "log"):
		return nil, fmt.Errorf("ends in /%s, which signals something other than health; remove that ending", last)
	}
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	var http1 http.Protocols // one request a connection gains nothing from HTTP/2, which packaged builds lack
	http1.SetHTTP1(true)
	transport := &http.Transport{
		Protocols: &http1,
		Proxy:     http.ProxyFromEnvironment, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
		// The transport finishes a dial even when its request has been given up.
		TLSHandshakeTimeout: config.Timeout,
	}
	return &Client{config: config, url: u, dialect: d, transport: transport}, nil
}

// Provider returns the provider in use, never Auto.
func (c *Client) Provider() Provider { return c.dialect.name }

// Host returns the receiver's host name, the one part of the URL fit to show.
func (c *Client) Host() string { return c.url.Host }

// CanReport reports whether the provider has a failure signal.
func (c *Client) CanReport() bool { return c.dialect.failPath != "" || c.dialect.bad != nil }

// Fingerprint tells one monitor from another without revealing its URL.
func (c *Client) Fingerprint() string {
	sum := sha256.Sum256([]byte(c.target(Message{}).String()))
	return hex.EncodeToString(sum[:8])
}

// Send makes one attempt, and returns nil only if the receiver accepted it.
func (c *Client) Send(ctx context.Context, m Message) error {
	if m.Failure && !c.CanReport() {
		return fmt.Errorf("the %s provider has no failure signal", c.Provider())
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	if err := c.exchange(ctx, m); err != nil {
		return fmt.Errorf("%s %w", c.Host(), err)
	}
	return nil
}

func (c *Client) exchange(ctx context.Context, m Message) error {
	request, err := c.request(ctx, m)
	if err != nil {
		return c.unreachable(err)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	if err := judgeStatus(response.StatusCode); err != nil || c.dialect.accepted == nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	if err != nil {
		return c.unreachable(err)
	}
	return c.dialect.accepted(strings.TrimSpace(string(body)))
}

func (c *Client) request(ctx context.Context, m Message) (*http.Request, error) {
	m.Text = human.Clip(m.Text, c.dialect.textLimit)
	method, body := cmp.Or(c.config.Method, c.dialect.method), ""
	if c.dialect.textParam == "" && method != http.MethodGet {
		body = m.Text
	}
	request, err := http.NewRequestWithContext(ctx, method, c.target(m).String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "headroom")
	if body != "" {
		request.Header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	if c.config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.config.Token)
	} else if user := c.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

// target is the URL for a message. The parameters that carry the outcome
// replace any that were pasted: Uptime Kuma records a repeated status as down.
func (c *Client) target(m Message) *url.URL {
	d, u := c.dialect, *c.url
	outcome := d.good
	if m.Failure {
		outcome = d.bad
		if d.failPath != "" {
			u = *u.JoinPath(d.failPath)
		}
	}
	if d.textParam == "" {
		return &u
	}
	query := u.Query()
	for name := range query {
		if lower := strings.ToLower(name); lower == d.textParam || slices.Contains(d.stale, lower) {
			query.Del(name)
		}
	}
	for name, value := range outcome {
		query.Set(name, value)
	}
	if m.Text != "" && (m.Failure || d.name != Gatus) { // Gatus takes text only as an error
		query.Set(d.textParam, m.Text)
	}
	u.RawQuery = query.Encode()
	return &u
}

// retryable marks an error that another attempt might not meet.
type retryable struct{ error }

// Retryable reports whether an error from Send is worth another attempt.
func Retryable(err error) bool { return errors.As(err, new(retryable)) }

// unanswered marks an attempt that got no answer from the receiver.
type unanswered struct{ error }

// Unanswered reports whether an error from Send is the network's, and not a refusal.
func Unanswered(err error) bool {
	cause, _ := errors.AsType[retryable](err)
	return errors.As(cause.error, new(unanswered))
}

func judgeStatus(code int) error {
	status := strings.TrimSpace(fmt.Sprintf("answered %d %s", code, http.StatusText(code)))
	switch {
	case code/100 == 2:
		return nil
	case code/100 == 3:
		return errors.New(status + ", a redirect, which is never followed; use the ping URL itself, not a dashboard's")
	case code/100 == 5, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		return retryable{errors.New(status)}
	case code == http.StatusMethodNotAllowed:
		return errors.New(status + `; try heartbeat.method = "GET"`)
	}
	return errors.New(status + "; check the URL and its token, and that the monitor is not paused")
}

// unreachable turns a transport's error into plain text, since its chain, or a
// malformed answer that it quotes, may hold the URL.
func (c *Client) unreachable(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return retryable{unanswered{fmt.Errorf("did not answer within %s", human.Duration(c.config.Timeout))}}
	}
	text, _, _ := strings.Cut(err.Error(), `"`)
	text = human.Text(strings.TrimSpace(text))
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return fmt.Errorf("is not trusted: %s; check its certificate and this host's clock", text)
	}
	return retryable{unanswered{errors.New("cannot be reached: " + text)}}
}
