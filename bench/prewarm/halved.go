package main

import (
	"context"
	"fmt"
)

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
