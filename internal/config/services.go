package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
	"headroom/internal/service"
)

const (
	mostServices       = 32
	longestServiceName = 64
)

func readServices(root *table, c *Config) {
	entries := root.tables("service")
	if len(entries) > mostServices {
		root.fail("service", "has %d entries, and the limit is %d; keep those that matter most", len(entries), mostServices)
	}
	for _, entry := range entries {
		s := entry.service(c)
		if s.Name != "" && slices.ContainsFunc(c.Services, func(other service.Config) bool { return other.Name == s.Name }) {
			entry.fail("name", "%q is taken by an earlier entry; give each a name of its own", s.Name)
		}
		c.Services = append(c.Services, s)
		if !s.WarnOnly {
			c.Health.OtherSustain = max(c.Health.OtherSustain, s.Sustain)
		}
	}
}

func (t *table) service(c *Config) service.Config {
	s := service.Config{
		Policy:   t.policy(health.Policy{Sustain: c.Sustain}),
		Name:     strings.TrimSpace(t.text("name", "")),
		Unit:     parsed(t, "unit", "", `"nginx.service"`, service.ParseUnit),
		Bus:      filepath.Join(c.Probe.Root, service.BusPath),
		URL:      strings.TrimSpace(t.text("url", "")),
		Host:     strings.TrimSpace(t.text("host", "")),
		Status:   t.integer("status", 0, 200, 599),
		Interval: t.duration("interval", 10*time.Second, 100*time.Millisecond, time.Hour),
		Timeout:  t.duration("timeout", 5*time.Second, 10*time.Millisecond, time.Minute),
	}
	if len(s.Name) > longestServiceName {
		t.fail("name", "is over %d bytes; shorten it", longestServiceName)
	}
	switch u, err := service.ParseURL(s.URL); {
	case t.has("unit") && t.has("url"):
		t.fail("url", "is set together with unit; give each a [[service]] of its own")
	case t.has("unit") && (s.Host != "" || s.Status != 0):
		t.fail("unit", "takes neither host nor status, which are for a url; remove them")
	case t.has("unit"):
		s.Name = cmp.Or(s.Name, strings.TrimSuffix(s.Unit, ".service"))
	case !t.has("url"):
		t.fail("unit", `is missing; write unit = "nginx.service", or url = "http://localhost:3000/"`)
	case err != nil:
		t.fail("url", "the URL %v", err)
	case strings.ContainsAny(s.Host, "/ ") || human.Text(s.Host) != s.Host:
		t.fail("host", `must be a site's name alone, such as "git.example.org"`)
	default:
		s.Name = cmp.Or(s.Name, s.Host, u.Host)
	}
	s.Name = human.Text(s.Name)
	return s
}
