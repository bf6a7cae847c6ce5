package agent

import (
	"context"
	"strings"
	"time"

	"headroom/internal/config"
	"headroom/internal/health"
	"headroom/internal/history"
)

func (a *Agent) reloads(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.options.Reload:
			_ = a.reload(ctx) // it has logged why
		}
	}
}

// reload reads the configuration beside the loop, and adopts it if it is valid.
func (a *Agent) reload(ctx context.Context) error {
	c, err := a.options.Load()
	if err != nil {
		a.log.printf("reload refused, so the old configuration stays:")
		for line := range strings.Lines(err.Error()) {
			a.log.printf("%s", strings.TrimSpace(line))
		}
		return err
	}
	return a.do(ctx, func() {
		if c.StateDir != a.config.StateDir || c.RuntimeDir != a.config.RuntimeDir {
			a.log.printf("state_dir and runtime_dir change only at a restart")
			c.StateDir, c.RuntimeDir = a.config.StateDir, a.config.RuntimeDir
		}
		if c.Probe.Root != a.config.Probe.Root {
			a.judge = health.Judge{} // its counters are another host's
		}
		a.config = c
		a.prober.Reconfigure(c.Probe)
		a.pinger.reconfigure(time.Now())
		a.second.reconfigure(time.Now())
		for _, f := range a.features {
			if f.reload != nil {
				f.reload(c)
			}
		}
		a.emit(Event{Kind: history.Reloaded, Message: "reloaded " + configName(c)})
		a.announce()
		a.save()
		a.wake()
	})
}

// announce logs what an operator should know of a configuration just adopted.
func (a *Agent) announce() {
	a.log.printf("%s", a.pinger.announcement())
	if a.second.client != nil {
		a.log.printf("warning heartbeat: %s", a.second.announcement())
	}
	go func(c *config.Config) {
		for _, notice := range c.Probe.IdleIgnores() {
			a.log.printf("%s", notice)
		}
	}(a.config)
}
