package agent

import (
	"context"

	"headroom/internal/config"
)

// feature is an optional part of the daemon. Every hook may be nil. All but
// figures, detail and stop run on the loop, and so must never block.
type feature struct {
	// judge may add checks to the tick's verdict, before the gate sees it.
	judge func(*Tick)
	// observe sees each finished tick, and must not change it.
	observe func(*Tick)
	event   func(Event)
	// reload is given each valid new configuration.
	reload func(*config.Config)
	status func(*Status)
	// figures adds what takes a wait to the status. It runs beside the loop.
	figures func(*Status)
	// detail adds to the text of a failure report. It runs beside the loop.
	detail func() string
	// stop runs after the loop has ended.
	stop func()
}

// starters start the features, in this order, before the first sample. One may
// register commands, and start goroutines that end with ctx. An error stops the
// agent, so it is for faults that only the operator can have made.
var starters = []func(ctx context.Context, a *Agent) (feature, error){
	startProcessors,
	startTrimming,
	startCache,
	startBudget,
	startPostgres,
	startServices,
	startWarnings,
	startAdvice,
	startMetrics,
	startHistory,
}

func (a *Agent) startFeatures(ctx context.Context) error {
	for _, start := range starters {
		f, err := start(ctx, a)
		if err != nil {
			return err
		}
		a.features = append(a.features, f)
	}
	return nil
}
