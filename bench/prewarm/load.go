package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"headroom/bench/internal/measure"
	"headroom/pgcache"
)

type load struct {
	hot, whole, done float64 // seconds from launching the server
	cpu              float64 // the server's seconds, from launch to exit
	read             int64   // bytes from the disk
	back             float64 // share of the snapshot
}

func compareLoads(r *run) {
	s := warmSite(r)
	s.Configure("shared_memory_type = sysv", "huge_pages = off") // see touched
	results := make([][]load, len(contenders))
	for range r.rounds {
		for i, c := range contenders {
			results[i] = append(results[i], s.timeLoad(c))
		}
	}
	fmt.Printf("%-12s %12s %12s %12s %12s %10s %8s\n", "", "hottest tier", "whole pool", "finished", "server CPU", "read", "back")
	for i, c := range contenders {
		fmt.Printf("%-12s %10.3f s %10.3f s %10.3f s %10.3f s %6d MiB %7.2f%%\n", c.name,
			median(results[i], func(l load) float64 { return l.hot }),
			median(results[i], func(l load) float64 { return l.whole }),
			median(results[i], func(l load) float64 { return l.done }),
			median(results[i], func(l load) float64 { return l.cpu }),
			median(results[i], func(l load) int64 { return l.read })>>20,
			median(results[i], func(l load) float64 { return l.back })*100)
	}
}

// timeLoad watches from outside, since a query of the pool takes a tenth as long
// as the load. A new server hands out its buffers in order, and each becomes
// resident as it is filled. So a block's buffer number and the growth of the
// server's shared memory together tell when the block arrived.
func (s *site) timeLoad(c contender) (result load) {
	type sample struct {
		at      time.Duration
		touched int64
	}
	s.chill()
	done, stop := c.prepare(s)
	began := time.Now()
	s.Launch()
	var growth []sample
	for finished := false; !finished; time.Sleep(2 * time.Millisecond) {
		finished = done()
		if growth = append(growth, sample{time.Since(began), s.touched()}); time.Since(began) > time.Minute {
			s.Fatalf("%s did not finish; the server's log:\n%s", c.name, s.Log())
		}
	}
	stop()
	pool, err := s.cluster.Capture(context.Background())
	measure.Check(err)
	result.back = 1 - float64(s.snapshot.Without(pool).Counts().Total())/float64(s.snapshot.Counts().Total())
	last := growth[len(growth)-1]
	allBut := func(buffers int64) float64 {
		reached := func(g sample) bool { return g.touched >= last.touched-buffers*pool.Pool.BlockSize }
		return growth[slices.IndexFunc(growth, reached)].at.Seconds()
	}
	result.hot, result.whole, result.done = allBut(s.buffersAfterHottest()), allBut(pool.Pool.Buffers/1000), last.at.Seconds()
	s.Down()
	result.read, result.cpu = s.BytesRead(), s.CPU().Seconds()
	return result
}

// touched is how much of the server's shared memory is resident. The kernel
// lists that for System V segments, with the process that made each.
func (s *site) touched() (bytes int64) {
	const creator, resident = 4, 14
	table, err := os.ReadFile("/proc/sysvipc/shm")
	measure.Check(err)
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); fields[creator] == strconv.Itoa(s.PID()) {
			bytes, err = strconv.ParseInt(fields[resident], 10, 64)
			measure.Check(err)
		}
	}
	return bytes
}

// buffersAfterHottest counts the buffers that were filled once 99% of the
// restored part of the hottest tier was in the pool.
func (s *site) buffersAfterHottest() int64 {
	const block = "%d|%d|%d|%d"
	hot := map[string]bool{}
	for _, fork := range s.snapshot.Forks {
		for r := range fork.Ranges() {
			for i := range r.Count {
				hot[fmt.Sprintf(block, fork.Database, fork.Node, fork.Number, r.First+i)] = r.Usage >= pgcache.HotUsage
			}
		}
	}
	buffers := strings.Fields(s.SQL("postgres", `SELECT reldatabase, relfilenode, relforknumber, relblocknumber
		FROM headroom.pg_buffercache WHERE relfilenode IS NOT NULL ORDER BY bufferid`))
	var places []int
	for place, held := range buffers {
		if hot[held] {
			places = append(places, place)
		}
	}
	return int64(len(buffers) - 1 - places[len(places)*99/100])
}
