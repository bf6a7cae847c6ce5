package server

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"headroom/cacheengine/internal/eventloop"
)

func filler(n int) string { return strings.Repeat("x", n) }

func TestLargeValuesMakeTheRoundTrip(t *testing.T) {
	c := start(t, Config{}).dial()
	for _, size := range []int{40_000, 65_530, 70_000, 1 << 20, 3_300_000} {
		value := strings.Repeat("0123456789", size/10)
		c.checkArgs("+OK", "SET", "k", value)
		c.send(encode("PING") + encode("GET", "k") + encode("GETDEL", "k") + encode("GET", "k"))
		for _, want := range []string{"+PONG", value, value, "(nil)"} {
			c.expect(want, fmt.Sprint(size, " bytes"))
		}
	}
}

func TestARefusedWriteLeavesNoOldValueAndEvictsNothing(t *testing.T) {
	for name, value := range map[string]string{"for the cache": filler(2 << 20), "for the buffers": filler(6 << 20)} {
		t.Run(name, func(t *testing.T) {
			f := start(t, Config{}, limit(8<<20))
			c := f.dial()
			c.check("MSET a 1 b 2 c 3 d 4 e 5 other 6", "+OK")
			c.check("HSET h f 1", ":1")
			c.checkArgs("-ERR...", "SET", "a", value)
			c.checkArgs("-ERR...", "MSET", "b", "new", "c", value, "d", "new")
			c.checkArgs("-ERR...", "APPEND", "e", value)
			c.checkArgs("-ERR...", "HSET", "h", "f", value)
			c.check("MGET a b c d e other", "[(nil) (nil) (nil) (nil) (nil) 6]")
			c.check("HGET h f", "(nil)")
			if refused := f.server.Stats().TooLarge; refused != 4 {
				t.Errorf("%d refusals were counted", refused)
			}
		})
	}
}

func TestAReplyThatCannotFitIsAnError(t *testing.T) {
	c := start(t, Config{}).dial()
	value := filler(1 << 20)
	c.checkArgs("+OK", "SET", "k", value)
	c.check("MGET k k k k k", "-ERR reply too large...")

	// In a transaction, the other commands still run and are answered.
	c.check("MULTI", "+OK")
	c.check("MGET k k k k k", "+QUEUED")
	c.check("INCR n", "+QUEUED")
	if got := c.do("EXEC").elements; len(got) != 2 || got[0].kind != '-' || got[1].String() != ":1" {
		t.Errorf("EXEC gave %.200v", got)
	}
}

func TestARequestMayHaveAnyNumberOfArguments(t *testing.T) {
	c := start(t, Config{}).dial()
	const fields = 100_000
	args := []string{"HSET", "h"}
	for i := range fields {
		args = append(args, fmt.Sprint("f", i), "v")
	}
	c.checkArgs(fmt.Sprint(":", fields), args...)
	if got := len(c.do("HKEYS", "h").elements); got != fields {
		t.Errorf("HKEYS gave %d fields", got)
	}
}

func TestATransactionIsBounded(t *testing.T) {
	f := start(t, Config{})
	c, value := f.dial(), filler(10_000)
	c.check("SET k0 old", "+OK")
	c.check("MULTI", "+OK")
	queued := 0
	for c.do("SET", fmt.Sprint("k", queued), value).kind == '+' {
		if queued++; queued*len(value) > ClientMemory {
			t.Fatal("the queue has outgrown the clients' memory")
		}
	}
	c.check("EXEC", "-EXECABORT...")
	c.check("DBSIZE", ":0")
	if queued*len(value) < 2<<20 {
		t.Errorf("only %d requests were queued", queued)
	}
}

func TestWatchesAndSubscriptionsAreBoundedAndGivenBack(t *testing.T) {
	f := start(t, Config{})
	for _, command := range []string{"WATCH", "SUBSCRIBE"} {
		c, accepted := f.dial(), 0
		for c.do(command, fmt.Sprint("name", accepted)).kind != '-' {
			if accepted++; accepted > 10_000 {
				t.Fatalf("%s has no limit", command)
			}
		}
		if command == "WATCH" {
			c.check("MULTI", "+OK")
			c.check("EXEC", "*-1")
		}
		c.Close()
		eventually(t, "all memory was given back", func() bool { return f.server.Stats().ClientBytes == 0 })
	}
	f.server.loop.Do(func() {
		if n := f.server.interests.channels + f.server.interests.watches + f.server.names.end - f.server.names.dead; n > 0 {
			t.Errorf("%d names are left", n)
		}
	})
}

func TestASubscriberThatDoesNotReadIsClosed(t *testing.T) {
	f := start(t, Config{})
	deaf, publisher, message := f.dial(), f.dial(), filler(10_000)
	deaf.check("SUBSCRIBE news", "[subscribe news :1]")
	for sent := 0; publisher.do("PUBLISH", "news", message).text == "1"; sent += len(message) {
		if sent > ClientMemory {
			t.Fatal("the backlog has outgrown the clients' memory")
		}
	}
	if stats := f.server.Stats(); stats.Shed != 1 || stats.Clients != 1 {
		t.Errorf("%+v", stats)
	}
}

// In redis#4496, one slow reader's replies evicted the whole cache.
func TestASlowReaderCostsNobodyEntries(t *testing.T) {
	f := start(t, Config{}, limit(4<<20))
	c, slow, value := f.dial(), f.dial(), filler(10_000)
	const keys, gets = 250, 5000
	for i := range keys {
		c.checkArgs("+OK", "SET", fmt.Sprint(i), value)
	}
	slow.send(strings.Repeat(encode("GET", "0"), gets))
	eventually(t, "replies backed up", func() bool { return f.server.Stats().ClientBytes > eventloop.BatchSize })
	c.check("DBSIZE", fmt.Sprint(":", keys))
	if held := f.server.Stats().ClientBytes; held > ClientMemory/2 {
		t.Errorf("%d bytes are held for one reader", held)
	}
	for range gets {
		slow.expect(value, "GET")
	}
}

// Forgejo notes every key it writes in one hash, and never removes one.
func TestAHashThatOnlyGrowsNeverFailsAWrite(t *testing.T) {
	f := start(t, Config{}, limit(2<<20))
	c := f.dial()
	const rounds, perRound = 400, 250
	for round := range rounds {
		var pipeline strings.Builder
		for i := range perRound {
			key := fmt.Sprintf("commits-count-%020d", round*perRound+i)
			pipeline.WriteString(encode("SET", key, "1") + encode("HSET", "MacaronCache", key, "0"))
		}
		f.millis.Add(1000)
		c.send(pipeline.String())
		for range perRound {
			c.expect("+OK", "SET")
			c.expect(":1", "HSET")
		}
	}
	if entries := f.cache.Stats().Entries; entries < 10_000 {
		t.Errorf("the hash left room for only %d entries", entries)
	}
}

// TestConcurrentPipelinesGetTheirOwnReplies mixes sizes and splits requests at
// random, so that clients meet in the shared buffers.
func TestConcurrentPipelinesGetTheirOwnReplies(t *testing.T) {
	f := start(t, Config{}, limit(256<<20))
	var clients sync.WaitGroup
	for id := range 12 {
		c, random := f.dial(), rand.New(rand.NewPCG(2, uint64(id)))
		var requests strings.Builder
		var wants []string
		for i := range 100 {
			key, value := fmt.Sprint("k", id), strings.Repeat(fmt.Sprintf("%03d:%03d,", id, i), random.IntN(1<<random.IntN(14)))
			requests.WriteString(encode("SET", key, value) + "GET " + key + "\r\n" + encode("MULTI") + encode("GET", key) + encode("EXEC"))
			wants = append(wants, "+OK", value, "+OK", "+QUEUED", "["+value+"]")
		}
		clients.Go(func() {
			for rest := requests.String(); rest != ""; {
				n := min(len(rest), 1+random.IntN(1<<random.IntN(17)))
				if _, err := io.WriteString(c, rest[:n]); err != nil {
					t.Error(err)
					return
				}
				rest = rest[n:]
			}
		})
		clients.Go(func() {
			for i := 0; i < len(wants) && !t.Failed(); i++ {
				c.expect(wants[i], fmt.Sprint("client ", id, ", request ", i))
			}
		})
	}
	clients.Wait()
}
