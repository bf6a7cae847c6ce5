package main

import (
	"fmt"
	"math"
	"slices"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/trace"
)

// misses compares the agent with each peer in the memory that the peer took. A
// peer is given 2 MiB beyond what it counts when idle. The agent is then run with
// lower and lower limits, until it has gained no more private memory than the
// least that any of them did, its own Go heap included.
func misses() {
	const room, leastStep = 2 * measure.MiB, 32 << 10
	traces := trace.ReadAll(*traceDir)
	if len(traces) == 0 {
		return
	}
	among := slices.DeleteFunc(slices.Clone(products), func(p *product) bool { return p.text })
	compare("Miss ratio with 400-byte values (and the private resident MiB that the server gained):", among)
	for _, t := range traces {
		for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
			row, least := make([]string, len(among)), math.MaxInt
			for i, p := range slices.Backward(among) { // the agent is the first
				ratio, gained := p.missRatio(t, policy, min(room, least))
				for limit := min(room, least); p.name == "headroom" && gained > least; {
					limit -= max(gained-least, leastStep)
					ratio, gained = p.missRatio(t, policy, limit)
				}
				row[i], least = fmt.Sprintf("%.3f (%.2f)", ratio, float64(gained)/measure.MiB), min(least, gained)
			}
			measure.Row(append([]string{t.Name + ", " + policy}, row...)...)
		}
	}
}

// missRatio replays a trace against a new server, and also returns the private bytes that it gained.
func (p *product) missRatio(t trace.Trace, policy string, room int) (ratio float64, gained int) {
	const size = 400
	p.with(room, policy, func(s *server) {
		c := s.dial()
		defer c.Close()
		if s.name == "headroom" {
			settle()
		} else {
			s.setMaxMemory(c.usedMemory() + room)
		}
		before := s.Private()
		ratio = replay(c, t, size)
		gained = int(s.Private() - before)
	})
	return ratio, gained
}

// replay reads a few keys at a time, and stores those that missed. A key that
// misses twice in one batch would have hit the second time, and counts so.
func replay(c *client, t trace.Trace, size int) float64 {
	count := 0
	for batch := range slices.Chunk(t.Reads, 32) {
		var missed []int
		for _, key := range batch {
			c.get(key)
		}
		c.send(func(i int, hit bool) {
			if !hit && !slices.Contains(missed, batch[i]) {
				missed = append(missed, batch[i])
			}
		})
		for _, key := range missed {
			c.set(key, size)
		}
		c.send(nil)
		count += len(missed)
	}
	return float64(count) / float64(len(t.Reads))
}
