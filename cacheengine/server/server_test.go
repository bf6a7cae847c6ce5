package server

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"headroom/cacheengine/internal/resp"
)

func TestAPasswordGuardsEverything(t *testing.T) {
	f := start(t, Config{Password: "s3cret"})
	c := f.dial()
	c.check("GET k", "-NOAUTH Authentication required.")
	c.check("INFO", "-NOAUTH...")
	c.check("HELLO 3", "-NOAUTH HELLO must be called...")
	c.check("HELLO 3 AUTH default wrong", "-WRONGPASS...")
	c.check("AUTH other s3cret", "-WRONGPASS...")
	c.check("EVAL x 0", "-ERR unknown command...")
	c.check("AUTH s3cret", "+OK")
	c.check("SET k v", "+OK")
	c.check("RESET", "+RESET")
	c.check("GET k", "-NOAUTH...")
	c.check("HELLO 3 AUTH default s3cret", "%[server...")
	c.check("GET k", "v")
	f.expectWarnings()

	stranger := f.dial()
	stranger.send("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100000000\r\n")
	stranger.expect("-ERR Protocol error: unauthenticated bulk length", "a long request")
	stranger.expect("!closed", "a long request")
	c.check("GET k", "v")

	guesser := f.dial()
	for range maxFailedLogins {
		guesser.check("AUTH guess", "-WRONGPASS...")
	}
	guesser.expect("!closed", "too many guesses")
}

func TestStrangersGiveUpTheirPlaces(t *testing.T) {
	f := start(t, Config{Password: "s3cret", MaxClients: 3})
	member := f.dial()
	member.check("AUTH s3cret", "+OK")
	for _, stranger := range []*client{f.dial(), f.dial()} {
		f.dial().check("AUTH s3cret", "+OK")
		stranger.expect("-ERR max number of clients reached", "a newcomer")
		stranger.expect("!closed", "a newcomer")
	}
	f.dial().expect("-ERR max number of clients reached", "three members")
	member.check("PING", "+PONG")
}

func TestTCPNeedsAPasswordOrAWaiver(t *testing.T) {
	f, ln := start(t, Config{}), listen(t, "tcp", "127.0.0.1:0")
	if err := f.server.Listen(ln); !errors.Is(err, ErrTCPNeedsPassword) {
		t.Fatalf("listening without a password: %v", err)
	}
	must(t, f.server.SetPassword("s3cret", false))
	must(t, f.server.Listen(ln))
	if err := f.server.SetPassword("", false); !errors.Is(err, ErrTCPNeedsPassword) {
		t.Fatalf("removing the password: %v", err)
	}
	dial(t, "tcp", ln.Addr().String()).check("PING", "-NOAUTH...")
	must(t, f.server.SetPassword("", true))
	dial(t, "tcp", ln.Addr().String()).check("PING", "+PONG")
}

func TestHTTPIsDroppedUnanswered(t *testing.T) {
	f := start(t, Config{})
	for _, opening := range []string{"POST / HTTP/1.1", "GET / HTTP/1.0", "PUT /x HTTP/1.1", "PRI * HTTP/2.0", "Host: localhost"} {
		c := f.dial()
		c.check(opening+"\r\n\r\nSET k v", "!closed")
	}
	c := f.dial()
	c.check("GET k", "(nil)")
	c.check("SET version HTTP/1.1", "+OK")
}

func TestAProtocolErrorEndsTheConnectionAfterEarlierReplies(t *testing.T) {
	c := start(t, Config{}).dial()
	c.send(encode("PING") + "*1\r\nPING\r\n" + encode("PING"))
	for _, want := range []string{"+PONG", "-ERR Protocol error: expected '$', got 'P'", "!closed"} {
		c.expect(want, "a bad request")
	}
}

func TestNothingRunsAfterQuit(t *testing.T) {
	f := start(t, Config{})
	c := f.dial()
	c.send(encode("QUIT") + encode("SET", "k", "v"))
	c.expect("+OK", "QUIT")
	c.expect("!closed", "QUIT")
	f.dial().check("GET k", "(nil)")
}

func TestClientsCannotChangeTheLimit(t *testing.T) {
	c := start(t, Config{}).dial()
	c.check("CONFIG SET maxmemory 0", "-ERR CONFIG SET failed (possibly related to argument 'maxmemory')...")
	c.check("CONFIG SET hash-max-listpack-value 1 maxmemory-policy noeviction", "-ERR CONFIG SET failed...")
	c.check("CONFIG GET maxmemory*", "[maxmemory 33554432 maxmemory-policy allkeys-lru]")
}

func TestInfoHasWhatClientsParse(t *testing.T) {
	c := start(t, Config{}).dial()
	c.check("SETEX k 10 v", "+OK")
	c.check("MGET k missing", "[v (nil)]")
	info := c.do("INFO").text
	for _, line := range []string{
		"redis_version:7.", "redis_mode:standalone\r", "role:master\r", "run_id:", "loading:0\r", "maxmemory_policy:allkeys-lru\r",
		"keyspace_hits:1\r", "keyspace_misses:1\r", "db0:keys=1,expires=1,avg_ttl=0\r", "connected_clients:1\r",
	} {
		if !strings.Contains(info, "\n"+line) {
			t.Errorf("no %q in\n%s", line, info)
		}
	}
}

func TestDeadlinesAreExactAndAbortAWatch(t *testing.T) {
	f := start(t, Config{})
	c := f.dial()
	c.check("SET k v PX 1500", "+OK")
	c.check("WATCH k", "+OK")
	c.check("TTL k", ":2")
	f.millis.Add(1499)
	c.check("PTTL k", ":1")
	c.check("GET k", "v")
	f.millis.Add(1)
	c.check("GET k", "(nil)")
	c.check("MULTI", "+OK")
	c.check("EXEC", "*-1")
}

func TestAPanicEmptiesTheCacheAndSparesOtherClients(t *testing.T) {
	f := start(t, Config{})
	f.server.loop.Do(func() {
		f.server.commands = newCommandTable(append(commands(), command{"boom", 1, 0, noKeys, func(*session, *resp.Request) { panic("boom") }}))
	})
	bystander, culprit := f.dial(), f.dial()
	bystander.check("SET k v", "+OK")
	culprit.check("BOOM", "-ERR internal error; the cache was emptied")
	culprit.expect("!closed", "BOOM")
	bystander.check("GET k", "(nil)")
	bystander.check("SET k w", "+OK")
	f.expectWarnings("1 panic emptied the cache")
}

// expectWarnings takes a part of each warning's message.
func (f *fixture) expectWarnings(parts ...string) {
	f.t.Helper()
	got := f.server.Warnings(time.Now())
	if len(got) != len(parts) {
		f.t.Fatalf("warnings: %v, want %q", got, parts)
	}
	for i, part := range parts {
		if !strings.Contains(got[i].Message, part) {
			f.t.Errorf("no %q in %q", part, got[i].Message)
		}
	}
}

func TestRefusedCommandsAreExplained(t *testing.T) {
	f := start(t, Config{})
	c := f.dial()
	for _, probe := range []string{"CLIENT MAINT_NOTIFICATIONS on", "CLUSTER NODES", "SENTINEL MASTERS"} {
		c.check(probe, "-ERR...")
	}
	f.expectWarnings()
	for _, command := range []string{"lpush q 1", "BRPOP q 0", "LPUSH q 2", "EVALSHA abc 0", "my-password"} {
		c.check(command, "-ERR unknown command...")
	}
	f.expectWarnings(": LPUSH, BRPOP. Likely cause: a job queue", ": EVALSHA. Likely cause: a Lua script", ": an unknown command.")
	if later := f.server.Warnings(time.Now().Add(WarningLife + time.Second)); len(later) > 0 {
		t.Errorf("still standing: %v", later)
	}
}

func TestAnEvictedLockIsReportedWithoutItsName(t *testing.T) {
	f := start(t, Config{}, limit(1<<20))
	c, value := f.dial(), strings.Repeat("x", 1000)
	fill := func() {
		for i := range 5000 {
			f.millis.Add(100)
			c.checkArgs("+OK", "SET", fmt.Sprint("block:", i), value)
		}
	}
	fill()
	f.expectWarnings()
	c.check("SET mutex:secret-token 1 NX EX 100000", "+OK")
	fill()
	f.expectWarnings(`(named with "mutex")`)
}

func TestLockWord(t *testing.T) {
	for key, want := range map[string]string{
		"lock": "lock", "app:lock:42": "lock", "report.LOCK": "LOCK", "jobLockId": "Lock", "locks/a": "locks", "redlock:a": "redlock",
		"a_semaphore": "semaphore", "block:1": "", "clock": "", "user:locked": "", "sess:9xlock3f": "", "loc": "",
	} {
		if got := string(lockWord([]byte(key))); got != want {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
}

func TestNoCommandIsBothPresentAndAbsent(t *testing.T) {
	for _, cmd := range commands() {
		if name, _ := classify(text(cmd.name).upper()); name != unnamed && cmd.run != nil {
			t.Errorf("%s is listed as absent", name)
		}
	}
}

func TestRandomFieldsAreUniform(t *testing.T) {
	const items, rounds = 5, 20_000
	for _, repeats := range []bool{false, true} {
		var picked [items]int
		for range rounds {
			s := sampler{picks: 2, unseen: items, repeats: repeats}
			for i := range picked {
				picked[i] += s.next()
			}
			if s.picks != 0 {
				t.Fatalf("%d picks were not made", s.picks)
			}
		}
		for _, n := range picked { // 8,000 are expected, with a deviation of at most 80
			if n < 7300 || n > 8700 {
				t.Errorf("repeats %v: picked %v", repeats, picked)
			}
		}
	}
}

func TestRandomFieldsOfALargeHashAreDistinctAndReachAll(t *testing.T) {
	const fields, picks = 2000, 5
	c, unseen := start(t, Config{}).dial(), map[string]bool{}
	for i := range fields {
		unseen[fmt.Sprint(i)] = true
		c.checkArgs(":1", "HSET", "h", fmt.Sprint(i), filler(10))
	}
	for round := 0; len(unseen) > 0; round++ {
		got := map[string]bool{}
		for _, field := range c.do("HRANDFIELD", "h", fmt.Sprint(picks)).elements {
			got[field.text] = true
			delete(unseen, field.text)
		}
		if len(got) != picks || round > 100*fields {
			t.Fatalf("round %d gave %v, with %d fields never picked", round, got, len(unseen))
		}
	}
}

func TestTheManualNamesEveryCommand(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cache.md")
	must(t, err)
	for _, cmd := range commands() {
		name := "`" + strings.ToUpper(strings.ReplaceAll(cmd.name, subSeparator, " ")) + "`"
		if cmd.run != nil && !strings.Contains(string(manual), name) {
			t.Errorf("docs/cache.md lacks %s", name)
		}
	}
}
