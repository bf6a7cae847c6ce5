package main

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"headroom/bench/internal/measure"
)

// gap is the time between requests. Each one's latency counts from when it was
// due, so a pause is charged to every request that it held up.
const gap = 200 * time.Microsecond

const steadyFor, shrinkPatience = 4 * time.Second, 20 * time.Second

func latency() {
	compare("Latency in ms at 5,000 requests a second, half of them writes of new keys (p50 / p99.9 / longest):", products)
	rows(32*measure.MiB, []string{"nearly empty: the machine's own noise"}, func(s *server) []string {
		c := s.dialBlocking()
		defer c.Close()
		return []string{pace(c, new(int), after(steadyFor))}
	})
	for _, mib := range []int{32, 1024} {
		titles := []string{fmt.Sprintf("%d MiB, evicting", mib), fmt.Sprintf("%d MiB, shrinking to an eighth", mib), "seconds to shrink; MiB then returned"}
		rows(mib*measure.MiB, titles, func(s *server) []string {
			c := s.dialBlocking()
			defer c.Close()
			next := 0
			for chunk := s.limit / 2000; c.evictions() < chunk; next += chunk {
				c.fill(next, chunk, valueSize)
			}
			evicting := pace(c, &next, after(steadyFor))
			if s.shrink == nil {
				return []string{evicting, "cannot", ""}
			}
			var done atomic.Bool
			var outcome string
			go func() {
				outcome = shrink(s)
				done.Store(true)
			}()
			shrinking := pace(c, &next, done.Load)
			return []string{evicting, shrinking, outcome}
		})
	}
}

func after(d time.Duration) func() bool {
	end := time.Now().Add(d)
	return func() bool { return time.Now().After(end) }
}

// shrink lowers the limit, and times the fall from when it is first seen.
func shrink(s *server) string {
	c := s.dial()
	defer c.Close()
	before, asked := s.Resident(), time.Now()
	start := asked
	s.shrink(s)
	for used := s.limit; used > s.shrunkLimit()*21/20; time.Sleep(10 * time.Millisecond) {
		if used = c.usedMemory(); c.stat("maxmemory:", "") == s.limit {
			start = time.Now()
		}
		if time.Since(asked) > shrinkPatience {
			return "not done in " + shrinkPatience.String()
		}
	}
	return fmt.Sprintf("%.2f; %.0f", time.Since(start).Seconds(), (before-s.Resident())/measure.MiB)
}

func pace(c *client, next *int, done func() bool) string {
	var took []time.Duration
	for due := time.Now(); !done(); due = due.Add(gap) {
		for time.Now().Before(due) {
			continue // sleeping is too coarse
		}
		if len(took)%2 == 0 {
			c.set(*next, valueSize)
			*next++
		} else {
			c.get(max(*next-1000, 0))
		}
		c.send(nil)
		took = append(took, time.Since(due))
	}
	slices.Sort(took)
	ms := func(quantile float64) float64 { return took[int(quantile*float64(len(took)-1))].Seconds() * 1000 }
	return fmt.Sprintf("%.2f / %.2f / %.1f", ms(0.5), ms(0.999), ms(1))
}
