package agent

import (
	"context"
	"runtime"
)

// startProcessors runs on one processor until the cache has a client, and then
// on two: one for its loop and one for the rest. A second costs memory of its
// own, and has threads woken to look for work at every sample.
func startProcessors(context.Context, *Agent) (feature, error) {
	most := min(runtime.GOMAXPROCS(1), 2)
	return feature{observe: func(t *Tick) {
		if t.Cache != nil && t.Cache.Commands > 0 {
			runtime.GOMAXPROCS(most)
		}
	}}, nil
}
