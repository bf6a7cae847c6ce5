package config

import (
	"regexp"
	"slices"
	"time"

	"headroom/cacheengine/server"
	"headroom/internal/cachenotify"
)

func readJitter(cache *table) (rules []server.Jitter) {
	for _, t := range cache.tables("jitter") {
		rule := server.Jitter{Prefix: t.keyPrefix("prefix", t.text("prefix", "")), Share: t.percent("share", 0.1)}
		switch {
		case !t.has("prefix"):
			t.fail("prefix", `is missing; write how the keys begin, such as "page:"`)
		case slices.ContainsFunc(rules, func(r server.Jitter) bool { return r.Prefix == rule.Prefix }):
			t.fail("prefix", "%q has a rule already; keep one of the two", rule.Prefix)
		}
		rules = append(rules, rule)
	}
	return rules
}

func readNotify(cache *table) cachenotify.Config {
	t := cache.table("notify")
	dsn, source := t.secret("dsn", "cache-notify-dsn")
	c := cachenotify.Config{
		DSN:          dsn,
		Channel:      t.text("channel", "headroom_cache"),
		KeyPrefixes:  t.texts("key_prefixes", nil),
		EchoInterval: t.duration("echo_interval", 5*time.Second, 100*time.Millisecond, 5*time.Minute),
	}
	if !t.present() {
		return cachenotify.Config{}
	}
	// No default is safe: every key would hide locks during an outage, and none would serve stale values.
	if !t.has("key_prefixes") {
		t.fail("key_prefixes", `is missing; list the keys that depend on the database, as in ["product:"], or [""] for all`)
	}
	for _, prefix := range c.KeyPrefixes {
		t.keyPrefix("key_prefixes", prefix)
	}
	// NOTIFY folds a name to lower case and pg_notify does not, so any other name would miss one.
	if !regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`).MatchString(c.Channel) {
		t.fail("channel", "%q is not a plain name; use up to 63 lower-case letters, digits and underscores", c.Channel)
	}
	if dsn != "" && t.doc.secrets == WithSecrets { // it may name files, such as a key
		if err := cachenotify.CheckDSN(dsn); err != nil {
			t.fail(source, "%v", err)
		}
	} else if t.doc.secrets == WithSecrets && !t.has("dsn_file") {
		t.fail("dsn", `is missing; name the database with the triggers, as in "host=/run/postgresql dbname=shop"`)
	}
	return c
}

// keyPrefix refuses what was meant as a pattern, which would silently match nothing.
func (t *table) keyPrefix(key, prefix string) string {
	if n := len(prefix); n > 0 && prefix[n-1] == '*' {
		t.fail(key, "%q is a pattern; write the prefix alone, %q", prefix, prefix[:n-1])
	}
	return prefix
}
