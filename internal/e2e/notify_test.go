//go:build integration

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"headroom/internal/health"
	"headroom/internal/pgtest"
)

// notifySite is an agent that listens to the database shop, which has the documented trigger.
type notifySite struct {
	pgSite
	cache *redis.Client
}

func newNotifySite(t *testing.T, echo string) notifySite {
	t.Parallel()
	doc, err := os.ReadFile("../../docs/origin.md")
	if err != nil {
		t.Fatal(err)
	}
	pg := pgtest.Start(t)
	pg.SQL("postgres", "CREATE DATABASE shop", "CREATE ROLE listener LOGIN")
	pg.SQL("shop", "CREATE TABLE product (id int, category text)", "INSERT INTO product VALUES (1, 'thé'), (2, NULL)",
		string(regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(doc)[1]))
	s := notifySite{pgSite: pgSite{newSite(t, fmt.Sprintf("[cache.notify]\ndsn = %q\nkey_prefixes = [\"product:\"]\necho_interval = %q\n",
		pg.DSN("listener")+" dbname=shop password="+secret, echo)), pg}}
	s.start()
	s.cache = redis.NewClient(&redis.Options{Network: "unix", Addr: s.path("run/cache.sock")})
	t.Cleanup(func() { s.cache.Close() })
	s.awaitLog("the cache is listening on the PostgreSQL channel headroom_cache")
	return s
}

// fill writes two products, a tagged list and a session.
func (s notifySite) fill() {
	ctx := s.t.Context()
	s.cache.Del(ctx, "list")
	s.cache.MSet(ctx, "product:1", "one", "product:2", "two", "session", "session")
	s.cache.Do(ctx, "LEASE.SET", "list", s.lease("list"), "list", 600_000, "TAGS", "category:thé")
}

func (s notifySite) lease(key string) string {
	pair, err := s.cache.Do(s.t.Context(), "LEASE.GET", key, 600_000).StringSlice()
	if err != nil || pair[0] != "lease" {
		s.t.Fatalf("LEASE.GET: %v, %v", pair, err)
	}
	return pair[1]
}

func (s notifySite) served() string {
	values := fmt.Sprint(s.cache.MGet(s.t.Context(), "product:1", "product:2", "list", "session").Val())
	return strings.ReplaceAll(strings.Trim(values, "[]"), "<nil>", "-")
}

func (s notifySite) awaitServed(want string) {
	s.t.Helper()
	s.eventually("the cache serves "+want, func() bool { return s.served() == want })
}

// awaitFull refills the cache until it keeps everything, which it does once the agent listens.
func (s notifySite) awaitFull() {
	s.t.Helper()
	s.eventually("the cache keeps what it is given", func() bool {
		s.fill()
		return s.served() == "one two list session"
	})
}

func TestPostgresNotificationsInvalidateKeysAndTags(t *testing.T) {
	s := newNotifySite(t, "1m")
	for statement, want := range map[string]string{
		"UPDATE product SET id = id WHERE id = 1":                                  "- two - session",
		"UPDATE product SET id = id WHERE id = 2":                                  "one - list session",
		"BEGIN; DELETE FROM product; ROLLBACK; NOTIFY headroom_cache, 'product:2'": "one - list session",
		"NOTIFY headroom_cache, 'category:thé'":                                    "one two - session",
		"TRUNCATE product; INSERT INTO product VALUES (1, 'thé'), (2, NULL)":       "- - - session",
	} {
		s.awaitFull()
		s.pg.SQL("shop", statement)
		s.awaitServed(want)
	}
}

func TestPostgresOutageWithholdsWhatNotificationsCover(t *testing.T) {
	s := newNotifySite(t, "1m")
	s.awaitFull()
	s.pg.Down()
	s.awaitCheck("cache_notify", health.Warning, "not listening")
	s.fill() // its invalidation could be missed
	token := s.lease("product:3")
	if got := s.served(); got != "- - - session" {
		t.Errorf("while disconnected it serves %s", got)
	}
	s.pg.Up()
	s.awaitCheck("cache_notify", health.NotApplicable, "")
	if got, stored := s.served(), s.cache.Do(t.Context(), "LEASE.SET", "product:3", token, "v", 1000).Val(); got != "- - - session" || stored != int64(0) {
		t.Errorf("afterwards it serves %s, and an old lease gives %v", got, stored)
	}
	s.awaitFull()

	s.pg.Down()
	s.awaitServed("- - - session")
	s.configure("")
	s.signal(syscall.SIGHUP)
	s.awaitFull()
}

func TestPostgresThatHangsFailsTheEcho(t *testing.T) {
	s := newNotifySite(t, "1s")
	s.awaitFull()
	thaw := s.pg.Freeze()
	s.awaitServed("- - - session")
	s.awaitLog("did not come back within 1s")
	thaw()
	s.awaitFull()
}
