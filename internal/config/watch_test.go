package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestServices(t *testing.T) {
	c := mustParse(t, `
		[[service]]
		unit = " postgresql@15-main"
		sustain = "10m"
		[[service]]
		url = "http://me:SECRET@LOCALHOST:3000/health?key=SECRET"
		[[service]]
		url = "https://[::1]/"
		host = "git.example.org"
		[[service]]
		unit = "php8.2-fpm"
		name = "php\u001b"`)
	var got []string
	for _, s := range c.Services {
		got = append(got, s.Name, s.Unit)
	}
	if want := `[postgresql@15-main postgresql@15-main.service LOCALHOST:3000  git.example.org  php\x1b php8.2-fpm.service]`; fmt.Sprint(got) != want {
		t.Error(got)
	}
	if c.Heartbeat.Timing.Postponement < 10*time.Minute {
		t.Errorf("the receiver's grace allows for a dip of only %v", c.Heartbeat.Timing.Postponement)
	}
}

func TestMetricsAreOffUntilAskedFor(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "",
		"[metrics]":                          "127.0.0.1:9464",
		"[metrics]\nlisten = ''":             "",
		"[metrics]\nlisten = 9100":           "127.0.0.1:9100",
		"[metrics]\nlisten = 'localhost:91'": "127.0.0.1:91",
		"[metrics]\nlisten = 'tcp:[::1]:91'": "[::1]:91",
		"[metrics]\nlisten = ':91'":          ":91",
	} {
		if got := mustParse(t, text).MetricsAddress; got != want {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestMistakesInWarningsServicesAndMetrics(t *testing.T) {
	const unit, monitor = "[[service]]\nunit = 'a'\n", "url = 'https://a.example/SECRET'\n"
	for text, want := range map[string]string{
		"[[service]]\nname = 'a'":                                     "unit: is missing",
		"[[service]]\nunit = 'a b'":                                   "not the name of a unit",
		"[[service]]\nunit = 'getty@.service'":                        "is a template",
		"[[service]]\nurl = 'localhost:3000/SECRET'":                  "http://",
		"[[service]]\nurl = 'https://a.example/SECRET'":               "is not local",
		"[[service]]\nurl = 'http://localhost'\nhost = 'a/b'":         "name alone",
		unit + "url = 'http://localhost/SECRET'":                      "together with unit",
		unit + "status = 200":                                         "for a url",
		unit + unit:                                                   "is taken",
		strings.Repeat(unit, 33):                                      "the limit is 32",
		"[warnings]\nmax_dirty = '0%'":                                "is zero",
		"[metrics]\nlisten = 'a.example:9464'":                        "not an IP address",
		"[metrics]\nlisten = '127.0.0.1:94640'":                       "not an IP address and a port",
		"[heartbeat]\n" + monitor + "[warning_heartbeat]\n" + monitor: "the same monitor",
	} {
		if _, err := Parse("agent.toml", text, WithSecrets); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "SECRET") {
			t.Errorf("%.80q: %v\nwant %q", text, err, want)
		}
	}
}
