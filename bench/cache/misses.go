package main

import (
	"fmt"
	"slices"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/trace"
)

// misses gives each server the same room for entries. Valkey and Redis count
// their own idle memory in maxmemory, so they get that much more, and an eighth
// besides, so that they end up with no less resident memory than the agent.
func misses() {
	const room, size = 2 * measure.MiB, 400
	traces := trace.ReadAll(*traceDir)
	if len(traces) == 0 {
		return
	}
	compare("Miss ratio with 2 MiB for 400-byte values (and the private resident MiB that the server gained):", products)
	for _, t := range traces {
		for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
			row := []string{t.Name + ", " + policy}
			for _, p := range products {
				if p.text && policy != "allkeys-lru" {
					row = append(row, "")
					continue
				}
				p.with(room, policy, func(s *server) {
					c := s.dial()
					defer c.Close()
					switch s.name {
					case "valkey", "redis":
						s.setMaxMemory(c.usedMemory() + room + room/8)
					case "headroom":
						settle()
					}
					before := s.Private()
					ratio := replay(c, t, size)
					row = append(row, fmt.Sprintf("%.3f (%.1f)", ratio, (s.Private()-before)/measure.MiB))
				})
			}
			measure.Row(row...)
		}
	}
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
