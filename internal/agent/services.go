package agent

import (
	"context"
	"time"

	"headroom/internal/config"
	"headroom/internal/health"
	"headroom/internal/service"
)

func startServices(ctx context.Context, a *Agent) (feature, error) {
	watcher := new(service.Watcher)
	follow := func(c *config.Config) { watcher.Follow(ctx, c.Services, a.wake) }
	follow(a.config)
	return feature{
		judge: func(t *Tick) {
			watcher.Uptime = t.Sample.Uptime.Value
			watcher.Judge(&t.Verdict, t.At, t.Elapsed < warmUp)
		},
		reload: follow,
	}, nil
}

// GlanceAtServices waits for an answer from each service, for a command that runs
// without the daemon. The result adds their checks to a verdict, until ctx ends.
func GlanceAtServices(ctx context.Context, c *config.Config) func(*health.Verdict) {
	watcher := new(service.Watcher)
	watcher.Follow(ctx, c.Services, func() {})
	watcher.Await()
	return func(v *health.Verdict) { watcher.Judge(v, time.Now(), false) }
}
