package main

import (
	"context"
	"fmt"
	"time"

	"headroom/pgcache"
)

// watchEvery is the gap between looks at the pool. Each costs both contenders
// some processor time, so the whole pool is timed in a restart without them.
const watchEvery = 40 * time.Millisecond

type load struct {
	hot, whole float64 // seconds from launching the server
	read       int64   // bytes from the disk
	back       float64 // share of the snapshot
}

func compareLoads(r *run) {
	s := warmSite(r)
	results := make([][]load, len(contenders))
	for range r.rounds {
		for i, c := range contenders {
			result := s.timeWhole(c)
			result.hot = s.timeHot(c)
			results[i] = append(results[i], result)
		}
	}
	fmt.Printf("%-12s %12s %12s %10s %8s\n", "", "hottest tier", "whole pool", "read", "back")
	for i, c := range contenders {
		fmt.Printf("%-12s %10.2f s %10.2f s %6d MiB %7.2f%%\n", c.name,
			median(results[i], func(l load) float64 { return l.hot }),
			median(results[i], func(l load) float64 { return l.whole }),
			median(results[i], func(l load) int64 { return l.read })>>20,
			median(results[i], func(l load) float64 { return l.back })*100)
	}
}

func (s *site) timeWhole(c contender) (result load) {
	s.chill()
	done, stop := c.prepare(s)
	began := time.Now()
	s.Launch()
	s.Await(c.name, done)
	result.whole = time.Since(began).Seconds()
	stop()
	pool, err := s.cluster.Capture(context.Background())
	s.must(err)
	result.back = 1 - float64(s.snapshot.Without(pool).Counts().Total())/float64(s.snapshot.Counts().Total())
	s.Down()
	result.read = s.BytesRead()
	return result
}

// timeHot returns the time at which 99% of the hottest tier was in the pool. A
// contender that ends short of that is credited with the time at which it ended.
func (s *site) timeHot(c contender) float64 {
	s.chill()
	done, stop := c.prepare(s)
	defer s.Down()
	defer stop()
	allowed := s.snapshot.Counts().AtLeast(pgcache.HotUsage) / 100
	began := time.Now()
	s.Launch()
	var before, seen time.Time
	s.Await("the hottest tier", func() bool {
		time.Sleep(watchEvery)
		finished := done()
		pool, err := s.cluster.Capture(context.Background())
		if err != nil {
			return false // still starting
		}
		before, seen = seen, pool.Taken
		return finished || s.snapshot.Without(pool).Counts().AtLeast(pgcache.HotUsage) <= allowed
	})
	if !before.IsZero() { // it happened between the last two looks
		seen = seen.Add(-seen.Sub(before) / 2)
	}
	return seen.Sub(began).Seconds()
}

// compareHalved counts the misses of a minute's lookups, at two rates. They
// start once loading is over and are not paced, since no count depends on that.
func compareHalved(r *run) {
	s := warmSite(r)
	s.Configure("shared_buffers = 64MB")
	fmt.Printf("%-12s %22s %22s\n", "64 MB pool", "misses at 100 a second", "at 1,000 a second")
	for _, c := range contenders {
		var counts [][2]int64
		for round := range uint64(r.rounds) {
			s.chill()
			done, stop := c.prepare(s)
			s.Launch()
			s.Await(c.name, done)
			stop()
			s.Await("the server", func() bool { _, err := s.cluster.Read(context.Background()); return err == nil })
			first := s.lookUp(10+round, 60*100)
			counts = append(counts, [2]int64{first, first + s.lookUp(100+round, 60*900)})
			s.Down()
		}
		fmt.Printf("%-12s %22d %22d\n", c.name,
			median(counts, func(n [2]int64) int64 { return n[0] }), median(counts, func(n [2]int64) int64 { return n[1] }))
	}
}
