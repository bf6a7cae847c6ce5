package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
)

const halvedBuffers = 8192

// misses are those of a minute at 100 lookups a second, and at 1,000.
type misses [2]int64

// compareHalved counts the misses of a minute's lookups. They start once loading
// is over and are not paced, since no count depends on that. Three floors follow
// the contenders, to show how many of the misses a prewarm could prevent at all.
func compareHalved(r *run) {
	s := warmSite(r)
	s.Configure(fmt.Sprint("shared_buffers = ", halvedBuffers))
	fmt.Printf("%-24s %22s %18s\n", "64 MB pool", "misses at 100 a second", "at 1,000 a second")
	for _, c := range contenders {
		s.countMisses(c.name, s.lookUp, func() { s.restartWith(c) })
	}
	s.Configure("pg_prewarm.autoprewarm = off")
	s.countMisses("never restarted", s.lookUp, func() { s.Up(); s.lookUp(s.draw(3, 200_000)) })
	s.countMisses("ideal prewarm", s.lookUp, s.warmIdeally)
	s.countMisses("ideal pool, no eviction", s.idealPool(), func() {})
}

func (s *site) countMisses(label string, lookUp func(keys []int) int64, start func()) {
	var counts []misses
	for round := range uint64(min(s.rounds, 3)) { // the counts barely vary
		start()
		first := lookUp(s.draw(10+round, 60*100))
		counts = append(counts, misses{first, first + lookUp(s.draw(100+round, 60*900))})
		s.Down()
	}
	fmt.Printf("%-24s %22d %18d\n", label,
		median(counts, func(n misses) int64 { return n[0] }), median(counts, func(n misses) int64 { return n[1] }))
}

func (s *site) restartWith(c contender) {
	s.chill()
	done, stop := c.prepare(s)
	s.Launch()
	s.Await(c.name, done)
	stop()
	s.Await("the server", func() bool { _, err := s.cluster.Read(context.Background()); return err == nil })
}

// warmIdeally knows the workload: every hot row is read up to the highest usage
// count, and other active rows fill the rest of the pool.
func (s *site) warmIdeally() {
	s.Up()
	s.lookUp(slices.Repeat(s.active[:hotRows], 5))
	for keys := range slices.Chunk(s.active[hotRows:], 25) {
		if s.Number("app", "SELECT count(relfilenode) FROM headroom.pg_buffercache") > halvedBuffers-2*int64(len(keys)) {
			return
		}
		s.lookUp(keys)
	}
}

// idealPool is a model that holds the likeliest blocks for good. Lookups are
// independent, so no prewarm and no eviction policy can expect fewer misses.
func (s *site) idealPool() func(keys []int) int64 {
	blocksOf := func(key int) [2]int { return [2]int{(key - 1) / rowsPerBlock, -1 - (key-1)/rowsPerLeaf} }
	chance := map[int]float64{}
	expect := func(key int, p float64) {
		for _, block := range blocksOf(key) {
			chance[block] += p
		}
	}
	for key := 1; key <= rows; key++ {
		expect(key, tailShare/rows)
	}
	for i, key := range s.active {
		if i < hotRows {
			expect(key, hotShare/hotRows)
		} else {
			expect(key, (1-hotShare-tailShare)/(activeRows-hotRows))
		}
	}
	held := map[int]bool{}
	likeliest := slices.SortedFunc(maps.Keys(chance), func(a, b int) int { return cmp.Or(cmp.Compare(chance[b], chance[a]), a-b) })
	for _, block := range likeliest[:halvedBuffers] {
		held[block] = true
	}
	return func(keys []int) (missed int64) {
		for _, key := range keys {
			for _, block := range blocksOf(key) {
				if !held[block] {
					missed++
				}
			}
		}
		return missed
	}
}
