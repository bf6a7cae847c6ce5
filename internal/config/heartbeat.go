package config

import (
	"errors"
	"net/http"
	"time"

	"headroom/heartbeat"
	"headroom/internal/human"
)

// Heartbeat is a receiver and when to ping it.
type Heartbeat struct {
	// Receiver has no URL if none is configured.
	Receiver heartbeat.Config
	Timing   heartbeat.Timing
	// Report says to send the provider's failure signal when an incident begins.
	Report bool
}

// Client returns the receiver's client, or nil if there is no receiver.
func (h Heartbeat) Client() *heartbeat.Client {
	client, _ := heartbeat.New(h.Receiver) // loading has reported any error
	return client
}

func readHeartbeat(root *table, c *Config) {
	c.Heartbeat = root.table("heartbeat").heartbeat("heartbeat", c.Health.LongestDip())
	second := root.table("warning_heartbeat")
	c.WarningHeartbeat = second.heartbeat("warning-heartbeat", c.Health.LongestDip())
	if a, b := c.Heartbeat.Client(), c.WarningHeartbeat.Client(); a != nil && b != nil && a.Fingerprint() == b.Fingerprint() {
		second.fail("url", "is the same monitor as [heartbeat], whose pings would hide its silence; create a second one")
	}
}

// heartbeat reads a receiver, whose credentials are called name-url and name-token.
func (t *table) heartbeat(name string, postponement time.Duration) (h Heartbeat) {
	var source string
	r := &h.Receiver
	r.URL, source = t.secret("url", name+"-url")
	r.Token, _ = t.secret("token", name+"-token")
	r.Provider = choice(t, "provider", heartbeat.Auto, heartbeat.Providers()...)
	r.Method = choice(t, "method", "", http.MethodGet, http.MethodPost)
	r.Timeout = t.duration("timeout", heartbeat.DefaultTimeout, 10*time.Millisecond, time.Minute)
	h.Timing = t.timing(postponement)
	h.Report = choice(t, "on_unhealthy", "silence", "silence", "report") == "report"
	if r.URL == "" {
		return h
	}
	switch client, err := heartbeat.New(*r); {
	case errors.Is(err, heartbeat.ErrNoToken) && t.doc.secrets == WithoutSecrets:
	case errors.Is(err, heartbeat.ErrNoToken):
		t.fail(source, "the URL %v; set token or token_file", err)
	case err != nil:
		t.fail(source, "the URL %v", err)
	case h.Report && !client.CanReport():
		t.fail("on_unhealthy", `the %s provider has no failure signal; write "silence", or name the provider`, client.Provider())
	}
	return h
}

func (t *table) timing(postponement time.Duration) heartbeat.Timing {
	timing := heartbeat.Timing{Schedule: t.schedule("schedule", 15*time.Minute), Postponement: postponement}
	timing.Jitter = t.duration("jitter", heartbeat.DefaultJitter(timing.Schedule), 0, human.Day)
	if period := timing.Schedule.ShortestGap(); timing.Jitter > period {
		t.fail("jitter", "%s is longer than the schedule's period of %s; write, for example, %q",
			human.Duration(timing.Jitter), human.Duration(period), human.Duration(period/10))
	}
	if t.has("grace") {
		timing.Grace = new(t.duration("grace", 5*time.Minute, 0, 31*human.Day))
	}
	return timing
}
