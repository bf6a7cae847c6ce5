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
	rows(limit, []string{"peak", "2 s after FLUSHALL", "writes refused"}, func(s *server) []string {
		c := s.dial()
		defer c.Close()
		settle()
		before := s.Resident()
		peak := s.Peak(func() {
			measure.Churn(limit,
				func(key, size int) { c.set(key, size); c.sendIfFull() },
				func(key int) { c.get(key); c.sendIfFull() })
		})
		c.flushAll()
		time.Sleep(2 * time.Second)
		return []string{fmt.Sprintf("%.2f", (peak-before)/limit), fmt.Sprintf("%.2f", (s.Resident()-before)/limit), fmt.Sprint(c.refused)}
	})
}
