package agent

import (
	"testing"
	"time"

	"headroom/internal/cachehost"
	"headroom/internal/history"
)

func TestCacheFigures(t *testing.T) {
	const none = -1
	var m cacheMeter
	now := time.Now()
	for _, step := range []struct {
		what            string
		hits, misses    uint64
		resident, limit int64
		ratio, given    float64
	}{
		{"a few misses are no ratio", 0, 3, 100, 100, none, 0},
		{"enough lookups", 750, 250, 100, 100, 0.75, 0},
		{"the ratio is of the interval", 1750, 250, 100, 100, 1, 0},
		{"a flush gives nothing back", 1750, 250, 80, 100, 1, 0},
		{"a lowered limit does", 1750, 250, 30, 40, none, 40},
		{"reset counters", 100, 100, 10, 40, 0.5, 0},
	} {
		now = now.Add(40 * time.Second)
		p := history.Point{At: now}
		m.measure(&p, &cachehost.Status{Hits: step.hits, Misses: step.misses, ResidentBytes: step.resident, LimitBytes: step.limit, MaxBytes: 100})
		ratio, ok := p.Get(history.CacheHitRatio)
		if ok != (step.ratio != none) || ok && ratio != step.ratio || p.Value(history.CacheGivenBack) != step.given {
			t.Errorf("%s: ratio %v (%v), gave back %v", step.what, ratio, ok, p.Value(history.CacheGivenBack))
		}
	}
}
