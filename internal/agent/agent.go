// Package agent wires the parts into a daemon. One goroutine, the loop, samples,
// judges and owns the gate; whatever can block runs beside it.
package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"headroom/internal/cachehost"
	"headroom/internal/config"
	"headroom/internal/consumers"
	"headroom/internal/control"
	"headroom/internal/gate"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/probe"
)

// Options are what the agent takes besides its configuration.
type Options struct {
	Version string
	Log     io.Writer
	// Reload delivers requests to read the configuration again, through Load.
	Reload <-chan os.Signal
	Load   func() (*config.Config, error)
}

// Agent is one run of the daemon. Unless a comment says otherwise, its fields
// and methods belong to the loop.
type Agent struct {
	options Options
	// daemon is false when a command runs the loop for a moment, with no features.
	daemon  bool
	started time.Time
	// boot is the ID of the host's boot. Any goroutine may read it.
	boot   string
	config *config.Config
	log    *logger
	store  *store
	unlock func()

	prober   *probe.Prober
	judge    health.Judge
	pace     health.Pace
	gate     *gate.Gate
	pinger   *pinger
	second   *pinger // the warning heartbeat
	features []feature
	commands control.Server
	systemd  notifier
	// cache is set before the loop starts, in the daemon only. Any goroutine may use it.
	cache *cachehost.Host

	// holders is who held memory at the last look, or nil. Any goroutine may load it.
	holders atomic.Pointer[consumers.Holders]
	// tick is the latest sample and its verdict; latest publishes it to other goroutines.
	tick   Tick
	latest atomic.Pointer[Tick]
	// bootTime is the boot clock at tick.At, and gap is the wait planned after it.
	bootTime, gap time.Duration
	// kills is the latest count of OOM kills, if there has been one.
	kills *uint64

	alarm   *alarm
	calls   chan func()
	wakeups chan struct{}
	stopped chan struct{}
}

// Run is the daemon. It returns once ctx ends and the state is saved.
func Run(ctx context.Context, c *config.Config, options Options) error {
	a, err := open(c, options, true)
	if err != nil {
		return err
	}
	defer a.close()
	if err := a.startFeatures(ctx); err != nil {
		return err
	}
	if stop, err := a.commands.Listen(ctx, c.RuntimeDir); err != nil {
		a.log.printf("commands such as \"headroom status\" cannot reach this agent: %v", err)
	} else {
		defer stop()
	}
	defer markRunning(c.StateDir)()
	a.emit(Event{Kind: history.Started, Message: "headroom " + options.Version + " started, with " + configName(c)})
	_ = a.prober.OnStall(ctx, a.wake) // without a trigger, the timer alone does the job
	go a.reloads(ctx)
	a.loop(ctx)
	a.emit(Event{Kind: history.Stopped, Message: "stopped"})
	return nil
}

// Standalone runs the loop for as long as use takes, so that a command can do
// its work with no daemon, under the same lock and the same rules.
func Standalone(ctx context.Context, c *config.Config, use func(control.Caller) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	addServices := GlanceAtServices(ctx, c)
	a, err := open(c, Options{Log: io.Discard}, false)
	if err != nil {
		return err
	}
	defer a.close()
	addPostgres := GlanceAtPostgres(ctx, c, 0)
	a.features = append(a.features, feature{judge: func(t *Tick) { addPostgres(&t.Verdict); addServices(&t.Verdict) }})
	done := make(chan error, 1)
	go func() {
		defer cancel()
		done <- use(&a.commands)
	}()
	a.loop(ctx)
	return <-done
}

func open(c *config.Config, options Options, daemon bool) (*Agent, error) {
	unlock, err := Lock(c)
	if err != nil {
		return nil, err
	}
	a := &Agent{
		options: options, daemon: daemon, started: time.Now(), config: c, unlock: unlock,
		log: newLogger(options.Log), prober: probe.New(c.Probe),
		calls: make(chan func()), wakeups: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	a.boot = a.prober.BootID()
	a.prober.OnLateDisks(a.wake)
	if a.alarm, err = newAlarm(a.wake); err != nil {
		a.log.close()
		unlock()
		return nil, err
	}
	if daemon {
		a.systemd = newNotifier()
	}
	a.store = newStore(c, a.log)
	a.pinger, a.second = newPinger(a, false), newPinger(a, true)
	a.gate = a.pinger.gate
	a.handleCommands()
	return a, nil
}

func (a *Agent) close() {
	for _, f := range a.features {
		if f.stop != nil {
			f.stop()
		}
	}
	a.alarm.close()
	a.store.close()
	a.log.close()
	a.unlock()
}

func configName(c *config.Config) string {
	if c.Path == "" {
		return "the default configuration"
	}
	return c.Path
}

var errStopping = errors.New("the agent is stopping")

// do runs f on the loop and waits for it. Any goroutine but the loop may call it.
func (a *Agent) do(ctx context.Context, f func()) error {
	done := make(chan struct{})
	select {
	case a.calls <- func() { f(); close(done) }:
		<-done
		return nil
	case <-a.stopped:
		return errStopping
	case <-ctx.Done():
		return ctx.Err()
	}
}

// wake asks for a sample now. Any goroutine may call it.
func (a *Agent) wake() {
	select {
	case a.wakeups <- struct{}{}:
	default:
	}
}
