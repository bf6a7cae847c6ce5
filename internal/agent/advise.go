package agent

import (
	"context"

	"headroom/internal/advice"
	"headroom/internal/cachehost"
	"headroom/internal/control"
)

// AdviseCommand answers with an advice.Report.
const AdviseCommand = "advise"

// lifetimesSampled finds a share of the keys to within a few percent.
const lifetimesSampled = 1000

func startAdvice(_ context.Context, a *Agent) (feature, error) {
	var diary advice.Diary
	control.Handle(&a.commands, AdviseCommand, func(ctx context.Context, _ none, _ func(any)) (advice.Report, error) {
		var e advice.Evidence
		if err := a.do(ctx, func() {
			e = advice.Evidence{Day: diary.Day(), Verdict: a.tick.Verdict, MinAvailable: a.config.Health.Memory.MinAvailable}
		}); err != nil {
			return advice.Report{}, err
		}
		e.Cache = cacheEvidence(a.cache.State())
		return advice.Advise(e), nil
	})
	return feature{observe: func(t *Tick) { diary.Note(t.Watched, t.Verdict, t.Config.Postgres.Rule) }}, nil
}

// cacheEvidence waits for the cache, and so is never called on the loop.
func cacheEvidence(host *cachehost.State) *advice.Cache {
	if host.Cache == nil {
		return nil
	}
	c := &advice.Cache{Stats: host.Cache.Stats(), Lifetimes: host.Cache.SampleLifetimes(lifetimesSampled)}
	c.MaxMemory = host.MaxMemory
	c.Estimate, c.Estimated = host.Cache.Estimate()
	return c
}
