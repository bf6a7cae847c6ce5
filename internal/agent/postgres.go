package agent

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"headroom/internal/config"
	"headroom/internal/health"
	"headroom/pgcache"
	"headroom/probe"
)

const (
	// prewarmMargin times the memory threshold stays available after each batch.
	prewarmMargin = 2
	// partingPatience bounds the snapshot that a stopping agent takes, which
	// before a reboot is the freshest there can be.
	partingPatience = time.Second
	// glancePatience bounds a command's one look at the server.
	glancePatience = 5 * time.Second
)

// postgres runs a Keeper beside the loop, which only ever copies its state: no
// server can delay a sample.
type postgres struct {
	logf   func(string, ...any)
	config atomic.Pointer[config.Config]
	keeper atomic.Pointer[pgcache.Keeper] // nil while there is no [postgres]

	// These belong to the loop.
	judge    health.PostgresJudge
	cancel   context.CancelFunc
	done     chan struct{}
	prewarm  *pgcache.Report
	snapshot *pgcache.Summary
}

func startPostgres(ctx context.Context, a *Agent) (feature, error) {
	p := &postgres{logf: a.log.printf, cancel: func() {}, done: make(chan struct{})}
	close(p.done)
	p.handleCommands(&a.commands)
	p.configure(ctx, a.config)
	return feature{
		judge:  p.step,
		reload: func(c *config.Config) { p.configure(ctx, c) },
		stop:   p.stop,
	}, nil
}

// keeping is the part of the configuration that a Keeper is built from.
func keeping(c *config.Config) string {
	p := c.Postgres
	return fmt.Sprint(p.Enabled, p.DSN, p.PollInterval, p.SnapshotSchedule.String(), p.Prewarm, p.MemoryWait, c.Probe.Root)
}

// configure leaves a Keeper alone if it can, so that a reload restarts no clock.
func (p *postgres) configure(ctx context.Context, c *config.Config) {
	if old := p.config.Swap(c); old != nil && keeping(old) == keeping(c) {
		return
	}
	p.cancel()
	p.judge = health.PostgresJudge{}
	keeper := p.newKeeper()
	if p.keeper.Store(keeper); keeper == nil {
		return
	}
	ctx, p.cancel = context.WithCancel(ctx)
	previous, done := p.done, make(chan struct{})
	p.done = done
	go func() {
		defer close(done)
		<-previous // the store has one writer
		var running sync.WaitGroup
		running.Go(func() { keeper.Run(ctx) })
		snapshotOnSchedule(ctx, keeper, c.Postgres)
		running.Wait()
	}()
}

// newKeeper returns nil if there is no server to keep.
func (p *postgres) newKeeper() *pgcache.Keeper {
	c := p.config.Load()
	if !c.Postgres.Enabled {
		return nil
	}
	prober := probe.New(c.Probe) // a Keeper runs one prewarm at a time
	cluster := pgcache.Open(pgcache.Config{DSN: c.Postgres.DSN, MemoryWait: c.Postgres.MemoryWait, Room: func() (int64, error) {
		memory := prober.Memory()
		threshold := p.config.Load().Health.Memory.MinAvailable.Of(memory.Value.Total)
		return int64(memory.Value.Available) - prewarmMargin*int64(threshold), memory.Err
	}})
	return pgcache.NewKeeper(cluster, pgcache.KeeperConfig{
		Store:   pgcache.Store{Dir: filepath.Join(c.StateDir, "postgres")},
		Prewarm: c.Postgres.Prewarm, Poll: c.Postgres.PollInterval, Logf: p.logf,
	})
}

func snapshotOnSchedule(ctx context.Context, keeper *pgcache.Keeper, c config.Postgres) {
	for due := time.Now(); ; {
		due = c.SnapshotSchedule.Next(due, time.Now())
		select {
		case <-time.After(time.Until(due)):
			keeper.RoutineSnapshot(ctx)
			debug.FreeOSMemory()
		case <-ctx.Done():
			return
		}
	}
}

func (p *postgres) step(t *Tick) {
	keeper := p.keeper.Load()
	if keeper == nil {
		return
	}
	state := keeper.State()
	p.judge.Step(t.Config.Postgres.Rule, t.Elapsed, state, max(t.At.Sub(state.Answered), 0), &t.Verdict)
	if !state.Prewarming && (state.Prewarm != p.prewarm || state.Snapshot != p.snapshot) { // both leave garbage
		p.prewarm, p.snapshot = state.Prewarm, state.Snapshot
		go debug.FreeOSMemory()
	}
}

func (p *postgres) stop() {
	p.cancel()
	await(p.done, partingPatience)
	if keeper := p.keeper.Load(); keeper != nil {
		ctx, cancel := context.WithTimeout(context.Background(), partingPatience)
		defer cancel()
		done := make(chan struct{})
		go func() { // a stuck disk heeds no context
			defer close(done)
			keeper.RoutineSnapshot(ctx)
		}()
		await(done, partingPatience)
	}
}

// GlanceAtPostgres takes one look at the configured server, if there is one, for
// a command that runs without the daemon. The result adds its checks to a verdict.
func GlanceAtPostgres(ctx context.Context, c *config.Config, span time.Duration) func(*health.Verdict) {
	if !c.Postgres.Enabled {
		return func(*health.Verdict) {}
	}
	ctx, cancel := context.WithTimeout(ctx, span+glancePatience)
	defer cancel()
	state := pgcache.Open(pgcache.Config{DSN: c.Postgres.DSN}).Observe(ctx, span)
	return func(v *health.Verdict) { c.Postgres.Rule.Glance(state, v) }
}
