package server

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// lease takes a lease of a second, and returns its token.
func (c *client) lease(key string) string {
	c.t.Helper()
	r := c.do("LEASE.GET", key, "1000")
	if len(r.elements) != 2 || r.elements[0].text != "lease" {
		c.t.Fatalf("LEASE.GET %s: got %v, want a lease", key, r)
	}
	return r.elements[1].text
}

// load stores a value under a lease. The terms follow the token.
func (c *client) load(key, terms string) {
	c.t.Helper()
	c.check(fmt.Sprint("LEASE.SET ", key, " ", c.lease(key), " ", terms), ":1")
}

func TestALeasedValueFromLoadToExpiry(t *testing.T) {
	f := start(t, Config{})
	c := f.dial()
	absent := func() {
		t.Helper()
		for command, want := range map[string]string{
			"GET k": "(nil)", "MGET k": "[(nil)]", "EXISTS k": ":0", "PTTL k": ":-2", "TYPE k": "+none", "STRLEN k": ":0",
			"KEYS *": "[]", "RANDOMKEY": "(nil)", "PERSIST k": ":0", "EXPIRE k 100": ":0", "COPY k other": ":0", "GETEX k PERSIST": "(nil)",
		} {
			c.check(command, want)
		}
	}
	token := c.lease("k")
	c.check("LEASE.GET k 1000", "[wait :10]")
	absent()
	c.check("LEASE.SET k "+token+" one 100 STALE 500", ":1")
	c.check("LEASE.SET k "+token+" again 100", ":0")
	c.check("LEASE.GET k 1000", "[hit one]")
	c.check("GET k", "one")
	c.check("PTTL k", ":100")

	f.millis.Add(100)
	absent()
	token = c.lease("k")
	c.check("LEASE.GET k 1000", "[stale one]")
	absent()
	f.millis.Add(500) // the stale window ends, and the lease goes on
	c.check("LEASE.GET k 1000", "[wait :5]")
	c.check("LEASE.SET k "+token+" two 100", ":1")
	f.millis.Add(100)
	c.lease("k")
	c.check("LEASE.GET k 1000", "[wait :10]")
}

func TestWhatEndsALease(t *testing.T) {
	f := start(t, Config{})
	c := f.dial()
	for _, command := range []string{
		"SET k v", "SET k v NX", "MSET k v", "INCR k", "APPEND k v", "HSET k f v", "DEL k", "UNLINK k", "GETDEL k", "PEXPIRE k 0",
		"RENAME other k", "COPY other k", "FLUSHDB", "FLUSHALL", "TAG.DEL b", "lapse",
	} {
		c.check("FLUSHALL", "+OK")
		c.check("SET other v", "+OK")
		token := c.lease("k")
		if command == "lapse" {
			f.millis.Add(1000)
		} else if r := c.do(strings.Fields(command)...); r.kind == '-' {
			t.Fatalf("%s: %v", command, r)
		}
		if stored, got := c.do("LEASE.SET", "k", token, "old", "100", "TAGS", "a", "b"), c.do("GET", "k"); stored.text != "0" || got.text == "old" {
			t.Errorf("after %s: LEASE.SET gives %v and GET %v", command, stored, got)
		}
		if r := c.do("LEASE.GET", "k", "1000"); strings.HasPrefix(r.String(), "[wait") {
			t.Errorf("after %s: others still wait", command)
		}
	}
}

func TestTagsInvalidateFreshAndStaleValuesInEveryDatabase(t *testing.T) {
	f := start(t, Config{})
	c, other := f.dial(), f.dial()
	other.check("SELECT 3", "+OK")
	c.load("stale", "v 1 STALE 5000 TAGS red")
	c.load("blue", "v 5000 tags blue")
	other.load("fresh", "v 5000 TAGS blue red")
	f.millis.Add(1)
	c.check("DBSIZE", ":2")
	other.check("WATCH fresh", "+OK")

	c.check("TAG.DEL red green", ":1")
	c.load("new", "v 5000 TAGS red")
	c.check("MGET blue new", "[v v]")
	c.lease("stale")
	c.check("LEASE.GET stale 1000", "[wait :10]")
	other.check("GET fresh", "(nil)")
	other.check("MULTI", "+OK")
	other.check("EXEC", "*-1")
}

func TestLeaseCommandsNameBadArguments(t *testing.T) {
	c := start(t, Config{}, limit(1<<20)).dial()
	c.check("HSET hash f v", ":1")
	c.check("SET plain v", "+OK")
	token := c.lease("k")
	for command, want := range map[string]string{
		"LEASE.GET plain 1000":                       "[hit v]",
		"LEASE.GET hash 1000":                        "-WRONGTYPE...",
		"LEASE.GET k 0":                              "-ERR lease-ms must be...",
		"LEASE.GET k 1.5":                            "-ERR lease-ms must be...",
		"LEASE.SET k TOKEN v 0":                      "-ERR ttl-ms must be...",
		"LEASE.SET k TOKEN v 9223372036854775807":    "-ERR ttl-ms must be...",
		"LEASE.SET k TOKEN v 1 STALE -1":             "-ERR STALE must be...",
		"LEASE.SET k TOKEN v 1 STALE":                "-ERR syntax error",
		"LEASE.SET k TOKEN v 1 red":                  "-ERR syntax error",
		"LEASE.SET k nonsense v 1":                   ":0",
		"LEASE.SET plain TOKEN v 1":                  ":0",
		"LEASE.SET k TOKEN v 1 TAGS" + manyTags(257): "-ERR a value may have 256 tags at most",
	} {
		c.check(strings.Replace(command, "TOKEN", token, 1), want)
	}
	c.checkArgs("-ERR key is longer...", "LEASE.GET", strings.Repeat("k", maxKeySize+1), "1000")
	c.checkArgs("-ERR value is too large...", "LEASE.SET", "k", token, strings.Repeat("v", 200<<10), "1000")
	c.load("k", "v 1000 TAGS"+manyTags(256))
	c.check("GET k", "v")
}

func manyTags(n int) (tags string) {
	for i := range n {
		tags += " " + strconv.Itoa(i)
	}
	return tags
}

func TestAThousandClientsOfAnExpiredKeyCauseOneLoad(t *testing.T) {
	const readers = 1000
	f := start(t, Config{})
	if most := f.server.Stats().MaxClients; most <= readers {
		t.Skipf("the limit on open files admits only %d clients", most)
	}
	f.dial().load("k", "old 100")
	f.millis.Add(100)
	var loads, hits atomic.Int64
	var asked, done sync.WaitGroup
	asked.Add(readers)
	for range readers {
		c := f.dial()
		done.Go(func() {
			r := c.do("LEASE.GET", "k", "5000")
			asked.Done()
			for ; len(r.elements) == 2 && r.elements[0].text != "hit"; r = c.do("LEASE.GET", "k", "5000") {
				if r.elements[0].text == "lease" {
					loads.Add(1)
					asked.Wait()
					c.checkArgs(":1", "LEASE.SET", "k", r.elements[1].text, "new", "1000")
				} else {
					millis, _ := strconv.Atoi(r.elements[1].text)
					time.Sleep(time.Duration(millis) * time.Millisecond)
				}
			}
			if r.String() == "[hit new]" {
				hits.Add(1)
			}
		})
	}
	done.Wait()
	if loads.Load() != 1 || hits.Load() != readers {
		t.Errorf("%d loads, %d hits", loads.Load(), hits.Load())
	}
}

func TestJitterShortensOnlyTheTTLsThatItCovers(t *testing.T) {
	f := start(t, Config{})
	f.server.SetJitter([]Jitter{{"page:", 0.1}, {"page:exact:", 0}})
	c := f.dial()
	ttls := func(n int, command string) (ttls []int) {
		for i := range n {
			args := strings.Fields(strings.Replace(command, "#", strconv.Itoa(i), 1))
			if args[0] == "LEASE.SET" {
				args[2] = c.lease(args[1])
			}
			c.do(args...)
			ttl, _ := strconv.Atoi(c.do("PTTL", args[1]).text)
			ttls = append(ttls, ttl)
		}
		slices.Sort(ttls)
		return ttls
	}
	for command, n := range map[string]int{"SET page:a# v EX 100": 10_000, "PSETEX page:b# 100000 v": 1000, "LEASE.SET page:c# TOKEN v 100000": 1000} {
		got := ttls(n, command)
		if got[0] < 90_000 || got[n-1] > 100_000 || got[n/10] > 92_000 || got[n/2] < 94_000 || got[n/2] > 96_000 || got[n-n/10] < 98_000 {
			t.Errorf("%s: from %d through %d to %d", command, got[0], got[n/2], got[n-1])
		}
	}
	for _, command := range []string{
		"SET session:# v EX 100", "SET page:exact:# v EX 100", "SET page:lock# v NX EX 100", fmt.Sprint("SET page:at# v PXAT ", int64(epoch+100_000)),
	} {
		if got := ttls(20, command); got[0] != 100_000 || got[19] != 100_000 {
			t.Errorf("%s: %v", command, got)
		}
	}
}

func TestAFeedWithholdsAndDropsOnlyWhatItCovers(t *testing.T) {
	f := start(t, Config{})
	c, feed := f.dial(), f.server.Feed([]string{"product:"})
	fill := func() {
		c.check("MSET product:1 v session v", "+OK")
		c.check("HSET product:2 f v", ":1")
		c.load("tagged", "v 5000 TAGS red")
	}
	covered := func() {
		t.Helper()
		c.check("MGET product:1 tagged session untagged", "[(nil) (nil) v v]")
		c.check("HGET product:2 f", "(nil)")
		c.check("KEYS [pt]*", "[]")
	}
	c.load("untagged", "v 5000")
	fill()
	for i := range 5 * purgeStep {
		c.check(fmt.Sprint("SET product:many", i, " v"), "+OK")
	}
	feed.Suspend()
	covered()
	fill() // written while events may be missed
	covered()
	c.lease("product:3")
	token := c.lease("product:3") // nobody waits for what would not be served
	feed.Drop()
	feed.Resume()
	covered()
	c.check("LEASE.SET product:3 "+token+" v 5000", ":0")

	fill()
	c.check("MGET product:1 tagged", "[v v]")
	feed.DeleteKey("product:1")
	feed.DeleteKey("product:2")
	feed.DeleteTag("red")
	covered()
}
