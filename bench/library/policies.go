package main

import (
	"fmt"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/trace"
	"headroom/cacheengine"
)

var policies = []cacheengine.Policy{cacheengine.LRU, cacheengine.LFU, cacheengine.FIFO, cacheengine.Random}

// comparePolicies sizes values so that about 5% and 20% of a trace's keys fit,
// and gives exact LRU room for the most entries that the cache ever held.
func comparePolicies(traces []trace.Trace) {
	const memory = 4 * measure.MiB
	if len(traces) == 0 {
		return
	}
	columns := []string{"trace", "entries", "exact LRU"}
	for _, p := range policies {
		columns = append(columns, p.String())
	}
	measure.Table("Miss ratio at the same entry count:", columns...)
	for _, t := range traces {
		for _, percent := range []int{5, 20} {
			var ratios []string
			var entries int64
			for _, p := range policies {
				ratio, held := replay(t, cacheengine.Config{MaxMemory: memory, Policy: p}, memory*100/percent/t.Distinct*9/10)
				ratios, entries = append(ratios, fmt.Sprintf("%.3f", ratio)), max(entries, held)
			}
			measure.Row(append([]string{t.Name, fmt.Sprint(entries), fmt.Sprintf("%.3f", t.ExactLRU(int(entries)))}, ratios...)...)
		}
	}
}

func replay(t trace.Trace, cfg cacheengine.Config, size int) (missRatio float64, mostEntries int64) {
	c := measure.Must(cacheengine.New(cfg))
	defer c.Close()
	buffer := make([]byte, size)
	for _, n := range t.Reads {
		if _, ok := c.AppendValue(buffer[:0], key(n)); !ok {
			measure.Check(c.Set(key(n), buffer, 0))
			mostEntries = max(mostEntries, c.Stats().Entries)
		}
	}
	return float64(c.Stats().Misses) / float64(len(t.Reads)), mostEntries
}
