package config

import (
	"strings"
	"testing"

	"headroom/internal/cachehost"
	"headroom/internal/human"
)

func TestCacheAddresses(t *testing.T) {
	for listen, want := range map[string]string{
		`["unix:/run/a.sock", "tcp:127.0.0.1:6379"]`: "unix:/run/a.sock, tcp:127.0.0.1:6379",
		`["/run/a.sock", "unix:///run/a.sock"]`:      "unix:/run/a.sock",
		`"unix:a.sock"`:                              "unix:/etc/headroom/a.sock",
		`["6379", ":6380", "TCP:[::1]:1"]`:           "tcp:127.0.0.1:6379, tcp:127.0.0.1:6380, tcp:[::1]:1",
		`["localhost:6379", "redis://0.0.0.0:6380"]`: "tcp:localhost:6379, tcp:0.0.0.0:6380",
		`[]`: "",
	} {
		c, err := Parse("/etc/headroom/agent.toml", "[cache]\npassword = 'p'\nlisten = "+listen, WithSecrets)
		if err != nil {
			t.Errorf("%s: %v", listen, err)
		} else if got := cachehost.Join(c.Cache.Listen); got != want {
			t.Errorf("%s: got %q, want %q", listen, got, want)
		}
	}
}

func TestCacheBounds(t *testing.T) {
	for settings, want := range map[string][2]int64{
		"":                                       {4 * human.MiB, 7 * human.MiB},
		"max_memory = '64mb'\nmin_memory = '8%'": {8 * human.MiB, 64 * human.MiB},
		"max_memory = '2MiB'":                    {2 * human.MiB, 2 * human.MiB},
		"max_memory = '0.1 %'":                   {human.MiB, human.MiB},
	} {
		c, err := Parse("", "[cache]\n"+settings, WithSecrets)
		if err != nil {
			t.Fatal(err)
		}
		if least, most := c.Cache.Bounds(100 * human.MiB); [2]int64{least, most} != want {
			t.Errorf("%q: from %d to %d, want %d", settings, least, most, want)
		}
	}
}

func TestCacheMistakes(t *testing.T) {
	for settings, want := range map[string]string{
		"max_memory = 0":                            "there is no unlimited setting",
		"max_memory = '0%'":                         "there is no unlimited setting",
		"max_memory = 32":                           "has no unit",
		"max_memory = '1TiB'":                       "is over",
		"max_memory = '100%'":                       "is over 90%",
		"max_memory = '8mb'\nmin_memory = '16mb'":   "is more than max_memory",
		"policy = 'noeviction'":                     "failed writes",
		"listen = ['tcp:127.0.0.1:6379']":           "needs a password",
		"listen = ['tcp:localhost']":                "neither a socket's path nor a host and a port",
		"listen = ['unix:@abstract']":               "names no file",
		"listen = ['redis://:hunter2@localhost:1']": "holds a user or a password",
	} {
		if _, err := Parse("", "[cache]\n"+settings, WithSecrets); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", settings, err, want)
		}
	}
}
