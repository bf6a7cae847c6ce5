package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestJitterAndNotify(t *testing.T) {
	t.Setenv("PGDATABASE", "")
	c, err := Parse("agent.toml", "[[cache.jitter]]\nprefix = 'a:'\n[[cache.jitter]]\nprefix = ''\nshare = '25 %'\n[cache.notify]\ndsn = 'dbname=shop'\nkey_prefixes = ['']", WithSecrets)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintf("%v %q", c.Cache.Jitter, c.Cache.Notify); got != `[{a: 0.1} { 0.25}] {"dbname=shop" "headroom_cache" [""] "5s"}` {
		t.Error(got)
	}
	for text, want := range map[string]string{
		"[cache.notify]\ndsn = 'dbname=shop'":                            "key_prefixes: is missing",
		"[[cache.jitter]]\nshare = '5%'":                                 "prefix: is missing",
		"[[cache.jitter]]\nprefix = 'page:*'":                            `write the prefix alone, "page:"`,
		"[[cache.jitter]]\nprefix = 'a'\n[[cache.jitter]]\nprefix = 'a'": "has a rule already",
		"[cache.notify]\nchannel = 'events'":                             "dsn: is missing",
		"[cache.notify]\ndsn = 'host=db password=hunter2'":               "names no database",
		"[cache.notify]\ndsn = 'postgres://u:hunter2@db:port/shop'":      "connection string",
		"[cache.notify]\ndsn = 'dbname=shop'\nchannel = 'Cache-Events'":  "lower-case",
	} {
		if _, err := Parse("agent.toml", text, WithSecrets); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
