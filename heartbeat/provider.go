// Package heartbeat delivers pings to a dead man's switch service, on a
// jittered schedule. It knows nothing of what makes a host healthy.
package heartbeat

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Provider names a kind of receiver.
type Provider string

// The providers. Auto recognises one from the URL, and falls back to Generic.
const (
	Auto         Provider = "auto"
	Healthchecks Provider = "healthchecks"
	UptimeKuma   Provider = "uptime-kuma"
	Gatus        Provider = "gatus"
	Cronitor     Provider = "cronitor"
	BetterStack  Provider = "betterstack"
	Snitch       Provider = "snitch"
	Generic      Provider = "generic"
)

// Providers lists every value that Config.Provider takes.
func Providers() []Provider {
	return []Provider{Auto, Healthchecks, UptimeKuma, Gatus, Cronitor, BetterStack, Snitch, Generic}
}

// dialect is how one provider is spoken to.
type dialect struct {
	name   Provider
	method string
	// hosts and path each recognise the provider's URLs.
	hosts []string
	path  func(string) bool
	// good and bad are the query parameters of each kind of ping. A failure
	// also adds failPath. With neither, the provider has no failure signal.
	good, bad map[string]string
	failPath  string
	// textParam carries the message, of at most textLimit bytes. Empty means the body.
	textParam string
	textLimit int
	// stale are parameters that a pasted URL may hold, and that are dropped.
	stale []string
	// accepted judges the body of a 2xx answer. Nil accepts any.
	accepted func(body string) error
	// grace is the provider's default. graceless providers have only an interval.
	grace     time.Duration
	graceless bool
	// windowed providers look once an interval, so they need a whole silent one.
	windowed bool
	// also is what else must be set, for one failure or missed interval to alert.
	also string
}

var dialects = []dialect{
	{
		name: Healthchecks, method: http.MethodPost, hosts: []string{"hc-ping.com"}, path: isHealthchecksPath,
		failPath: "fail", textLimit: 10000, accepted: healthchecksAccepted, grace: time.Hour,
	},
	{
		name: UptimeKuma, method: http.MethodGet, path: func(p string) bool { return strings.Contains(p, "/api/push/") },
		good: map[string]string{"status": "up"}, bad: map[string]string{"status": "down"},
		textParam: "msg", textLimit: 1000, stale: []string{"status", "ping"}, accepted: kumaAccepted, graceless: true,
		also: ", and its retries to 0",
	},
	{
		name: Gatus, method: http.MethodPost, path: isGatusPath,
		good: map[string]string{"success": "true"}, bad: map[string]string{"success": "false"},
		textParam: "error", textLimit: 1000, stale: []string{"success", "duration"}, accepted: gatusAccepted, graceless: true, windowed: true,
		also: ", and each alert's failure-threshold to 1", // the default is 3
	},
	{
		name: Cronitor, method: http.MethodGet, hosts: []string{"cronitor.link"},
		bad: map[string]string{"state": "fail"}, textParam: "message", textLimit: 2000, stale: []string{"state", "msg"},
	},
	{
		name: BetterStack, method: http.MethodPost, hosts: []string{"betterstack.com", "betteruptime.com"},
		failPath: "fail", textLimit: 2000, grace: 5 * time.Minute,
	},
	{
		name: Snitch, method: http.MethodGet, hosts: []string{"nosnch.in"},
		bad: map[string]string{"s": "1"}, textParam: "m", textLimit: 256, stale: []string{"s"}, graceless: true, windowed: true,
	},
	{name: Generic, method: http.MethodPost, textLimit: 2000},
}

// findDialect returns the named dialect, or for Auto the one that u belongs to.
func findDialect(name Provider, u *url.URL) *dialect {
	host := "." + strings.ToLower(u.Hostname())
	for i := range dialects {
		d := &dialects[i]
		recognised := d.name == Generic || d.path != nil && d.path(u.Path) ||
			slices.ContainsFunc(d.hosts, func(own string) bool { return strings.HasSuffix(host, "."+own) })
		if d.name == name || (name == Auto || name == "") && recognised {
			return d
		}
	}
	return nil
}

// isHealthchecksPath finds a UUID, or a ping key and a slug.
func isHealthchecksPath(path string) bool {
	matched, _ := regexp.MatchString(`/ping/([0-9a-fA-F-]{36}(/|$)|[\w-]{22}/[\w-]+/?$)`, path)
	return matched
}

func isGatusPath(path string) bool {
	return strings.Contains(path, "/api/v1/endpoints/") && strings.HasSuffix(strings.TrimSuffix(path, "/"), "/external")
}

// errNotThisProvider never quotes the answer, which may echo the secret URL.
var errNotThisProvider = errors.New("answered with a page that is no acknowledgement; check that the URL is the ping URL, and heartbeat.provider")

func healthchecksAccepted(body string) error {
	switch body {
	case "OK", "Created":
		return nil
	case "OK (not found)":
		return errors.New("has no check at this URL (not found); copy the ping URL again")
	case "OK (rate limited)":
		return retryable{errors.New("dropped the ping (rate limited); it takes five a minute")}
	}
	return errNotThisProvider
}

func kumaAccepted(body string) error {
	var answer struct {
		OK *bool `json:"ok"`
	}
	if json.Unmarshal([]byte(body), &answer) != nil || answer.OK == nil {
		return errNotThisProvider
	}
	if !*answer.OK {
		return errors.New("refused the ping; check that the push monitor exists and is not paused")
	}
	return nil
}

func gatusAccepted(body string) error {
	if body != "" {
		return errNotThisProvider
	}
	return nil
}
