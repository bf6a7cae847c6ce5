package server

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func TestALongHSETIsKeptWholeOrRefused(t *testing.T) {
	c := start(t, Config{}, limit(4<<20)).dial()
	value := strings.Repeat("v", 1000)
	hset := func(key string, round, fields int) []string {
		args := []string{"HSET", key}
		for i := range fields {
			args = append(args, fmt.Sprint(round, ":", i), value)
		}
		return args
	}
	const fields = 450
	for round := range 12 { // the hash outgrows its share more than once
		c.checkArgs(":"+strconv.Itoa(fields), hset("growing", round, fields)...)
		c.check(fmt.Sprintf("HEXISTS growing %d:0", round), ":1")
	}
	c.checkArgs("-ERR value is too large...", hset("growing", 0, 3000)...)
	c.check("EXISTS growing", ":0")
}

func TestARefusedTransactionLeavesNoOldValue(t *testing.T) {
	for name, sizes := range map[string][]int{
		"a long queue":      {1 << 20, 1 << 20, 1 << 20, 1 << 20, 1 << 20},
		"one large request": {5 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, Config{}).dial()
			for _, db := range []string{"2", "1", "0"} {
				c.check("SELECT "+db, "+OK")
				c.check("MSET before old large old after old", "+OK")
			}
			c.check("MULTI", "+OK")
			c.check("SET before new", "+QUEUED")
			c.check("SELECT 1", "+QUEUED")
			for _, size := range sizes {
				c.do("SET", "large", strings.Repeat("v", size))
			}
			c.check("SELECT 2", "+QUEUED")
			c.check("SET after new", "+QUEUED")
			c.check("EXEC", "-EXECABORT...")

			c.check("MGET before large after", "[(nil) old old]")
			c.check("SELECT 1", "+OK")
			c.check("MGET before large after", "[old (nil) old]")
			c.check("SELECT 2", "+OK")
			c.check("MGET before large after", "[old old (nil)]")
		})
	}
}

func TestAWriteRefusedForItsReplyLeavesNoOldValue(t *testing.T) {
	c := start(t, Config{}).dial()
	value := strings.Repeat("v", 2<<20)
	c.checkArgs("+OK", "SET", "k", value)
	c.checkArgs("-ERR reply too large...", "GETSET", "k", value)
	c.check("EXISTS k", ":0")

	c.checkArgs("+OK", "SET", "k", value)
	c.check("MULTI", "+OK")
	c.checkArgs("+QUEUED", "ECHO", value[:1<<20])
	c.check("SET k new GET", "+QUEUED")
	c.do("EXEC")
	c.check("EXISTS k", ":0")
}

func TestAnUpdateIfPresentEndsALeaseAndAStaleValue(t *testing.T) {
	for _, update := range [][2]string{{"SET k new XX", "(nil)"}, {"SET k new IFEQ old", "(nil)"}, {"DELIFEQ k old", ":0"}} {
		f := start(t, Config{})
		c := f.dial()
		token := c.do("LEASE.GET", "k", "5000").elements[1].text
		c.check("LEASE.SET k "+token+" old 100 STALE 60000", ":1")
		f.millis.Add(200)
		token = c.do("LEASE.GET", "k", "5000").elements[1].text
		c.check(update[0], update[1])
		c.check("LEASE.SET k "+token+" old 60000", ":0")
		c.check("LEASE.GET k 5000", "[lease ...")
	}
}

// The heap is outside both the cache's limit and the clients'.
func TestALongTagOrCursorIsNotCopiedToTheHeap(t *testing.T) {
	c := start(t, Config{}).dial()
	long := strings.Repeat("9", 3<<20)
	for command, want := range map[string]string{"TAG.DEL": ":0", "SCAN": "-ERR invalid cursor"} {
		request := []byte(encode(command, long))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := c.Write(request)
		must(t, err)
		c.expect(want, command)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; took >= uint64(len(long)) {
			t.Errorf("%s allocated %d bytes", command, took)
		}
	}
}
