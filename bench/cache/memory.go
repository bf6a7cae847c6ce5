package main

import (
	"fmt"
	"time"

	"headroom/bench/internal/measure"
)

func overhead() {
	compare("Private resident bytes per entry beyond its key and value (20-byte keys, each with a TTL):", products)
	for _, size := range []int{30, 100, 1000, 4500} {
		count := min(700_000, 150*measure.MiB/size)
		rows(1024*measure.MiB, []string{fmt.Sprintf("%d-byte values", size)}, func(s *server) []string {
			c := s.dial()
			defer c.Close()
			settle()
			before := s.Private()
			c.fill(0, count, size)
			settle()
			if held := c.entries(); held != count {
				measure.Check(fmt.Errorf("%s holds %d of %d entries", s.name, held, count))
			}
			return []string{fmt.Sprintf("%.1f", (s.Private()-before)/float64(count)-float64(measure.KeySize+size))}
		})
	}
}

func churn() {
	const limit = 32 * measure.MiB
	compare("Resident growth ÷ a 32 MiB limit, as value sizes shift and a few old keys stay hot:", products)
	rows(limit, []string{"peak", "peak, private", "2 s after FLUSHALL", "the same, private", "writes refused"}, func(s *server) []string {
		c := s.dial()
		defer c.Close()
		settle()
		before, beforePrivate := s.Resident(), s.Private()
		peak, peakPrivate := s.Peak(func() {
			measure.Churn(limit,
				func(key, size int) { c.set(key, size); c.sendIfFull() },
				func(key int) { c.get(key); c.sendIfFull() })
		})
		c.flushAll()
		time.Sleep(2 * time.Second)
		share := func(growth float64) string { return fmt.Sprintf("%.2f", growth/limit) }
		return []string{
			share(peak - before), share(peakPrivate - beforePrivate),
			share(s.Resident() - before), share(s.Private() - beforePrivate), fmt.Sprint(c.refused),
		}
	})
}
