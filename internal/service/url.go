package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"

	"headroom/internal/health"
	"headroom/internal/human"
)

// bodyRead is how much of an answer must arrive. Headers alone may come from a
// proxy whose backend hangs.
const bodyRead = 4096

// ParseURL checks that a URL is of this host, or of a container or private
// network beside it. Its errors complete the sentence "the URL ...", and never quote it.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("does not start with http:// or https://, or is malformed")
	}
	address, _ := netip.ParseAddr(u.Hostname())
	if !strings.EqualFold(u.Hostname(), "localhost") && !address.IsLoopback() && !address.IsPrivate() {
		return nil, errors.New("is not local; use localhost or a private address, and give the site's name as host")
	}
	return u, nil
}

func (c Config) askURL(ctx context.Context) health.Check {
	const next = "; restart the service, or look at its log"
	status, err := c.fetch(ctx)
	answered := strings.TrimSpace(fmt.Sprintf("answers %d %s", status, http.StatusText(status)))
	down := health.Check{State: health.Unhealthy}
	switch {
	case err != nil && ctx.Err() != nil:
		down.Message = "does not answer within " + human.Duration(c.Timeout) + next
	case errors.Is(err, syscall.ECONNREFUSED):
		down.Message = "refuses connections" + next
	case errors.As(err, new(*tls.CertificateVerificationError)):
		down.Message = "is not trusted: " + unquoted(err) + "; renew its certificate, or give the name on it as host"
	case err != nil:
		down.Message = "cannot be reached: " + unquoted(err) + next
	case c.Status != 0 && status != c.Status:
		down.Message = fmt.Sprintf("%s, not %d%s", answered, c.Status, next)
	case c.Status == 0 && status/100 != 2 && status/100 != 3:
		down.Message = answered + ", not 200 to 399" + next
	default:
		return health.Check{State: health.OK, Message: answered}
	}
	return down
}

// unquoted is an error's text up to anything that it quotes, which could be an echo of the URL.
func unquoted(err error) string {
	text, _, _ := strings.Cut(err.Error(), `"`)
	return human.Clip(human.Text(strings.TrimSpace(text)), 200)
}

// fetch uses a bare transport, which takes no proxy and follows no redirect, and
// a new connection, which only a service that still accepts them can give.
func (c Config) fetch(ctx context.Context) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("User-Agent", "headroom")
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	transport := &http.Transport{
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10, TLSHandshakeTimeout: c.Timeout,
		DialContext: (&net.Dialer{Timeout: c.Timeout}).DialContext,
	}
	if c.Host != "" {
		request.Host, transport.TLSClientConfig = c.Host, &tls.Config{ServerName: (&url.URL{Host: c.Host}).Hostname()}
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	defer context.AfterFunc(ctx, func() { response.Body.Close() })() // an upgraded connection outlives its context
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, bodyRead))
	return response.StatusCode, err
}
