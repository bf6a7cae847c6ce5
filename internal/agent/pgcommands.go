package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"headroom/internal/config"
	"headroom/internal/control"
	"headroom/pgcache"
)

// The commands for PostgreSQL, with their arguments and results.
const (
	// PostgresStatusCommand takes a number of relations, and gives a pgcache.Status.
	PostgresStatusCommand = "pg status"
	// SnapshotCommand takes whether to force, and gives a pgcache.Summary.
	SnapshotCommand = "pg snapshot"
	// PrewarmCommand takes how long to wait for the server. Its result and its
	// progress notes are each a pgcache.Report.
	PrewarmCommand = "pg prewarm"
)

const progressEvery = 100 * time.Millisecond

var errNoPostgres = errors.New(`no server is configured; add a [postgres] section with dsn = "host=/run/postgresql dbname=postgres", and reload the agent if it runs`)

// PostgresCommands answers the commands in this process. Whoever calls one that
// writes must hold the Lock.
func PostgresCommands(c *config.Config) control.Caller {
	var (
		p      postgres
		server control.Server
	)
	p.config.Store(c)
	p.keeper.Store(p.newKeeper())
	p.handleCommands(&server)
	return &server
}

func (p *postgres) handleCommands(server *control.Server) {
	handleKeeper(p, server, PostgresStatusCommand, func(ctx context.Context, k *pgcache.Keeper, top int, _ func(any)) (pgcache.Status, error) {
		return k.Status(ctx, top), nil
	})
	handleKeeper(p, server, SnapshotCommand, func(ctx context.Context, k *pgcache.Keeper, force bool, _ func(any)) (pgcache.Summary, error) {
		summary, err := k.Snapshot(ctx, force)
		if errors.Is(err, pgcache.ErrCold) {
			err = errors.New(err.Error() + "; wait, or pass --force")
		}
		return summary, err
	})
	handleKeeper(p, server, PrewarmCommand, prewarmWithProgress)
}

func handleKeeper[Args, Result any](p *postgres, server *control.Server, command string,
	run func(context.Context, *pgcache.Keeper, Args, func(any)) (Result, error),
) {
	control.Handle(server, command, func(ctx context.Context, args Args, progress func(any)) (result Result, err error) {
		keeper := p.keeper.Load()
		if keeper == nil {
			return result, errNoPostgres
		}
		if result, err = run(ctx, keeper, args, progress); err != nil {
			err = errors.New(pgcache.Describe(err))
		}
		return result, err
	})
}

// prewarmWithProgress also shows an automatic prewarm that it has to wait for.
func prewarmWithProgress(ctx context.Context, k *pgcache.Keeper, patience time.Duration, progress func(any)) (pgcache.Report, error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() {
		for ctx.Err() == nil {
			if state := k.State(); state.Prewarming {
				progress(state.Prewarm)
			}
			await(ctx.Done(), progressEvery)
		}
	})
	report, err := k.Prewarm(ctx, patience)
	if errors.Is(err, pgcache.ErrNoSnapshot) {
		err = errors.New(err.Error() + `; "headroom pg snapshot" takes one while the pool is warm`)
	}
	return report, err
}
