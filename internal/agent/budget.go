package agent

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"headroom/internal/budget"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/human"
)

// CacheSizeCheck warns while a cache that is in use stays shrunk.
const CacheSizeCheck = CacheCheck + "_size"

// The events of an episode of giving way.
const (
	CacheGaveWay history.Kind = "cache_gave_way"
	CacheRegrew  history.Kind = "cache_regrew"
)

// giveWay applies the budget to the cache. It runs beside the loop, because it
// waits for the cache's lock, and the loop must not.
type giveWay struct {
	agent   *Agent
	budget  budget.Budget
	warning atomic.Pointer[health.Check]
	used    bool // the cache has held something, or been asked for it
}

func startBudget(ctx context.Context, a *Agent) (feature, error) {
	g := &giveWay{agent: a}
	sampled := make(chan struct{}, 1)
	go func() {
		for {
			select {
			case <-sampled:
				g.step(ctx, a.latest.Load())
			case <-ctx.Done():
				return
			}
		}
	}()
	addWarning := func(v *health.Verdict) {
		if c := g.warning.Load(); c != nil && v.Find(c.Name).State == health.NotApplicable {
			v.Add(*c)
		}
	}
	return feature{
		judge:  func(t *Tick) { addWarning(&t.Verdict) },
		status: func(s *Status) { addWarning(&s.Verdict) },
		observe: func(*Tick) {
			select {
			case sampled <- struct{}{}:
			default:
			}
		},
	}, nil
}

func (g *giveWay) step(ctx context.Context, t *Tick) {
	state := g.agent.cache.State()
	if state.Cache == nil {
		g.budget = budget.Budget{}
		g.warning.Store(nil)
		return
	}
	stats, before := state.Cache.Stats(), g.budget
	r := hostReading(t)
	r.Resident, r.Min, r.Max = stats.ResidentBytes, state.MinMemory, state.MaxMemory
	g.budget.Step(r)
	if g.budget.Limit != stats.Limit && state.Cache.SetLimit(g.budget.Limit) != nil {
		return // a reload has just closed this cache
	}

	// The cache is on by default, and on a host where nothing uses it its limit is no news.
	g.used = g.used || stats.Entries > 0 || stats.Hits+stats.Misses > 0
	if g.used && g.budget.Phase != budget.Full {
		g.warning.Store(&health.Check{Name: CacheSizeCheck, State: health.Warning, Message: g.standing(r)})
	} else {
		g.warning.Store(nil)
	}
	if e, ok := g.news(before, r); ok {
		_ = g.agent.do(ctx, func() { g.agent.emit(e) }) // it fails only as the agent stops
	}
}

// cachePatience shortens the gap to the next sample while the cache has memory to give.
func cachePatience(t *Tick, gap time.Duration) time.Duration {
	if t.Cache == nil {
		return gap
	}
	r := hostReading(t)
	r.Resident, r.Min = t.Cache.ResidentBytes, t.Cache.MinBytes
	return r.Patience(gap)
}

func hostReading(t *Tick) budget.Reading {
	thrashing := t.Verdict.Find(health.ThrashingCheck)
	r := budget.Reading{
		At:        t.Elapsed,
		Thrashing: (thrashing.State == health.Unhealthy || thrashing.State == health.Warning) && !thrashing.Recovering,
	}
	if m := t.Verdict.Memory; m != nil {
		r.Known, r.Available, r.Threshold = true, int64(m.Available), int64(t.Config.Health.Memory.MinAvailable.Of(m.Total))
	}
	return r
}

func (g *giveWay) standing(r budget.Reading) string {
	size := fmt.Sprintf("the cache gave way, and is limited to %s of its %s", human.Bytes(g.budget.Limit), human.Bytes(r.Max))
	if g.budget.Phase == budget.Regrowing && r.Available > r.GrowAbove() {
		return size + "; it is regrowing"
	}
	return fmt.Sprintf("%s; it regrows once over %s stays available, so find what grew with \"headroom why\", or lower cache.max_memory",
		size, human.Bytes(r.GrowAbove()))
}

// news reports the turns of an episode, and none of the steps between them.
func (g *giveWay) news(before budget.Budget, r budget.Reading) (Event, bool) {
	b := g.budget
	cause := fmt.Sprintf("%s is available, under twice the threshold (%s)", human.Bytes(r.Available), human.Bytes(r.ShrinkBelow()))
	if b.ByThrashing {
		cause = "the host is thrashing"
	}
	e := Event{Kind: CacheGaveWay, Cause: CacheSizeCheck}
	switch {
	case b.Phase == budget.Shrunk && before.Phase != budget.Shrunk:
		e.Message = fmt.Sprintf("the cache gives way: %s; it holds %s, and its limit falls to %s", cause, human.Bytes(r.Resident), human.Bytes(b.Limit))
	case b.Phase == budget.Shrunk && b.Limit == r.Min && before.Limit > r.Min:
		e.Message = fmt.Sprintf("the cache has given back %s, and is down to its min_memory of %s: %s", human.Bytes(b.GaveBack), human.Bytes(r.Min), cause)
	case b.Phase == budget.Full && before.Phase != budget.Full:
		e.Kind = CacheRegrew
		e.Message = fmt.Sprintf("the cache may hold its full %s again, after giving back %s for %s", human.Bytes(r.Max), human.Bytes(b.GaveBack), human.Duration(r.At-b.Began))
	}
	return e, e.Message != ""
}
