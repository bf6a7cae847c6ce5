package main

import (
	"fmt"
	"slices"

	"headroom/bench/internal/measure"
	"headroom/internal/resptest"
)

const piped = 16 // the depth at which a command, and not the socket, is most of the cost

// jobs has each family of commands at a usual size, and at ten times that.
// A job with no prepare finds what the one before it left.
func jobs() []job {
	return slices.Concat(
		keyJobs(100_000), keyJobs(1_000_000), smallJobs(), valueJobs(100<<10), valueJobs(1<<20),
		hashJobs(5000), hashJobs(50_000), connectionJobs(100), connectionJobs(1000))
}

func filled(count, size int) func(*client) { return func(c *client) { c.fill(0, count, size) } }

func keyJobs(keys int) []job {
	fill, of := filled(keys, valueSize), fmt.Sprintf(", %d keys", keys)
	key, batch := fmt.Sprint("key:", keys), keys/10_000
	return []job{
		{title: "GET" + of, prepare: fill, request: "GET " + key, count: 100_000, depth: piped},
		{title: "SET" + of, request: "SET " + key + " bytes:100 EX 3600", count: 100_000, depth: piped},
		{title: "EXPIRE and TTL" + of, request: "EXPIRE " + key + " 3600;TTL " + key, count: 50_000, depth: piped},
		{title: fmt.Sprint("MGET of ", batch, of), request: fmt.Sprintf("MGET %d* %s", batch, key), count: 100_000 / batch},
		{title: fmt.Sprint("MSET of ", batch, of), request: fmt.Sprintf("MSET %d* %s bytes:100", batch, key), count: 100_000 / batch},
		{title: fmt.Sprint("EXISTS of ", batch, of), request: fmt.Sprintf("EXISTS %d* %s", batch, key), count: 100_000 / batch},
		{title: "RANDOMKEY" + of, request: "RANDOMKEY", count: 50_000, depth: piped},
		{title: fmt.Sprint("SCAN of ", 10*batch, of), request: fmt.Sprint("SCAN cursor COUNT ", 10*batch), count: 20_000 / batch},
		{title: "KEYS matching 1 in 100" + of, request: "KEYS *77", count: 1_000_000 / keys},
		{title: fmt.Sprint("DEL of ", batch, of), request: fmt.Sprintf("DEL %d* %s", batch, key), count: keys / 10 / batch},
		{title: "FLUSHDB" + of, prepare: fill, request: "FLUSHDB", count: 1, destroys: true},
		{title: "FLUSHDB beside another database" + of, prepare: func(c *client) {
			c.call("SET", "other", "1")
			c.call("SWAPDB", "0", "1")
			fill(c)
		}, request: "FLUSHDB", count: 1, destroys: true},
	}
}

func smallJobs() []job {
	empty := func(*client) {}
	return []job{
		{title: "INCR", prepare: empty, request: "INCR key:10000", count: 100_000, depth: piped},
		{title: "INCRBYFLOAT", request: "INCRBYFLOAT key:10000 0.1", count: 50_000, depth: piped},
		{title: "SET and RENAME", request: "SET from bytes:100;RENAME from key:10000", count: 50_000, depth: piped},
		{title: "APPEND of 20 bytes, up to 1 kB", prepare: empty, request: "APPEND key:5000 bytes:20", count: 80_000, depth: piped},
		{title: "HSET, hashes of 20 fields", prepare: empty, request: "HSET key:1000 key:20 bytes:20", count: 80_000, depth: piped},
		{title: "HGET, hashes of 20 fields", request: "HGET key:1000 key:20", count: 80_000, depth: piped},
		{title: "HGETALL, hashes of 20 fields", request: "HGETALL key:1000", count: 20_000, depth: piped},
		{title: "HINCRBY", prepare: empty, request: "HINCRBY key:1000 key:20 1", count: 80_000, depth: piped},
		{title: "MULTI of 5", prepare: empty, request: transaction(5), count: 5000},
		{title: "MULTI of 50", request: transaction(50), count: 1500},
		{title: "WATCH and MULTI", request: "WATCH key:10000;" + transaction(1), count: 5000},
		{title: "PUBLISH", request: "PUBLISH news bytes:100", count: 100_000, depth: piped},
		{title: "INFO", request: "INFO", count: 1000},
	}
}

func transaction(writes int) string {
	request := "MULTI;"
	for range writes {
		request += "SET key:10000 bytes:100;"
	}
	return request + "EXEC"
}

func valueJobs(size int) []job {
	const keys = 50
	of, count := fmt.Sprintf(", %d KiB values", size>>10), 100*measure.MiB/size
	set := fmt.Sprintf("SET key:%d bytes:%d", keys, size)
	return []job{
		{title: "GET" + of, prepare: filled(keys, size), request: "GET key:50", count: count},
		{title: "SET" + of, request: set, count: count},
		{title: "GET over TCP" + of, request: "GET key:50", count: count, tcp: true},
		{title: "SET over TCP" + of, request: set, count: count, tcp: true},
		{title: "GETRANGE of the end" + of, request: "GETRANGE key:50 -100 -1", count: 20_000, depth: piped},
		{title: "SETRANGE of 100 bytes" + of, request: "SETRANGE key:50 50000 bytes:100", count: 4000, depth: piped},
		{title: "APPEND of 100 bytes" + of, request: "APPEND key:50 bytes:100", count: 4000, depth: piped},
		{title: "COPY" + of, request: "COPY key:50 copy REPLACE", count: count},
		{title: "RENAME there and back" + of, request: "RENAME copy moved;RENAME moved copy", count: 1000},
	}
}

func hashJobs(fields int) []job {
	fill := func(c *client) {
		for first := 0; first < fields; first += 100 {
			args := []string{"HSET", "hash"}
			for i := range 100 {
				args = append(args, string(measure.AppendKey(nil, first+i)), string(filler[:10]))
			}
			c.exchange([]byte(resptest.Encode(args...)), 1)
		}
	}
	of, field := fmt.Sprintf(", %d fields", fields), fmt.Sprint("key:", fields)
	return []job{
		{title: "HGET" + of, prepare: fill, request: "HGET hash " + field, count: 80_000, depth: piped},
		{title: "HSET" + of, request: "HSET hash " + field + " bytes:10", count: 80_000, depth: piped},
		{title: "HGETALL" + of, request: "HGETALL hash", count: 400_000 / fields},
		{title: "HSCAN of 100" + of, request: "HSCAN hash cursor COUNT 100", count: 2000},
		{title: "HRANDFIELD" + of, request: "HRANDFIELD hash", count: 1000, depth: piped},
		{title: "DEL of a hash" + of, prepare: fill, request: "DEL hash", count: 1, destroys: true},
	}
}

func connectionJobs(clients int) []job {
	of := fmt.Sprintf(", %d connections", clients)
	return []job{
		{title: "GET" + of, prepare: filled(10_000, valueSize), request: "GET key:10000", count: 20_000, clients: clients},
		{title: "GET over TCP" + of, request: "GET key:10000", count: 20_000, clients: clients, tcp: true},
	}
}
