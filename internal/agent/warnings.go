package agent

import (
	"context"
	"sync/atomic"
	"time"

	"headroom/cacheengine"
	"headroom/internal/config"
	"headroom/internal/consumers"
	"headroom/internal/forecast"
	"headroom/internal/health"
	"headroom/internal/human"
)

// warnings gives each tick its early warnings.
type warnings struct {
	root  string
	clock forecast.Clock
	host  forecast.Host
	cache forecast.Cache

	// The estimate is fetched beside the loop, and only while the cache evicts.
	estimate    atomic.Pointer[forecast.CacheReading]
	fetching    atomic.Bool
	fetched     time.Duration
	lastEvicted uint64
}

func startWarnings(_ context.Context, a *Agent) (feature, error) {
	w := &warnings{root: a.config.Probe.Root}
	w.estimate.Store(&forecast.CacheReading{})
	return feature{
		judge:  func(t *Tick) { w.judge(t, a.cache.State().Cache, a.holders.Load()) },
		status: func(s *Status) { s.Forecasts = w.host.Forecasts },
		reload: func(c *config.Config) {
			if c.Probe.Root != w.root {
				w.root, w.clock, w.host, w.cache = c.Probe.Root, forecast.Clock{}, forecast.Host{}, forecast.Cache{}
			}
		},
	}, nil
}

func (w *warnings) judge(t *Tick, cache *cacheengine.Cache, holders *consumers.Holders) {
	t.Watched = w.clock.Advance(t.Elapsed, t.Sample)
	figures := t.Cache
	var lent uint64
	if figures != nil {
		lent = uint64(max(figures.ResidentBytes-figures.MinBytes, 0))
	}
	for _, c := range w.host.Step(t.Config.Warnings, &t.Config.Health, t.Watched, t.Sample, lent) {
		if c.Name == forecast.LeakCheck && c.State == health.Warning && holders != nil {
			if h, ok := holders.Gainer(); ok {
				c.Message += ". " + h.Name + " has gained the most, " + human.Bytes(h.Gained)
			}
		}
		t.Verdict.Add(c)
	}
	if figures == nil || cache == nil {
		return
	}
	if figures.Evictions != w.lastEvicted && t.Watched-w.fetched >= time.Minute && !w.fetching.Swap(true) {
		w.fetched, w.lastEvicted = t.Watched, figures.Evictions
		go w.fetch(cache)
	}
	r := *w.estimate.Load()
	r.Hits, r.Misses, r.Evictions, r.Entries, r.Limit = figures.Hits, figures.Misses, figures.Evictions, figures.Entries, figures.LimitBytes
	for _, c := range w.cache.Step(t.Config.Warnings, t.Watched, r) {
		t.Verdict.Add(c)
	}
}

func (w *warnings) fetch(cache *cacheengine.Cache) {
	defer w.fetching.Store(false)
	var r forecast.CacheReading
	if e, enough := cache.Estimate(); enough {
		r.WorkingSet = e.WorkingSet()
		r.FittedMisses = e.MissRatio(r.WorkingSet)
	}
	w.estimate.Store(&r)
}
