//go:build integration

package pgcache

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"headroom/internal/pgtest"
)

// rig is a server that has been set up, seen as the least-privilege role.
type rig struct {
	*pgtest.Server
	t       *testing.T
	cluster *Cluster
}

func bareRig(t *testing.T, settings ...string) *rig {
	t.Parallel()
	return rigOf(t, pgtest.Start(t, settings...))
}

func rigOf(t *testing.T, server *pgtest.Server) *rig {
	r := &rig{Server: server, t: t}
	r.cluster = r.as(DefaultRole)
	return r
}

// newRig has one more database, app.
func newRig(t *testing.T, settings ...string) *rig {
	r := bareRig(t, settings...)
	r.SQL("postgres", "CREATE DATABASE app")
	r.setUp(Setup{})
	return r
}

func (r *rig) as(user string) *Cluster {
	return Open(Config{DSN: r.DSN(user)})
}

func (r *rig) trySetUp(setup Setup) map[string]error {
	r.t.Helper()
	failures := map[string]error{}
	must(r.t, r.as("postgres").Setup(r.t.Context(), setup, func(database string, err error) {
		if err != nil {
			failures[database] = err
		}
	}))
	return failures
}

func (r *rig) setUp(setup Setup) {
	r.t.Helper()
	if failures := r.trySetUp(setup); len(failures) > 0 {
		r.t.Fatal(failures)
	}
}

func (r *rig) capture() *Snapshot {
	r.t.Helper()
	snapshot, err := r.cluster.Capture(r.t.Context())
	must(r.t, err)
	return snapshot
}

func (r *rig) read() Reading {
	r.t.Helper()
	reading, err := r.cluster.Read(r.t.Context())
	must(r.t, err)
	return reading
}

func (r *rig) prewarm(snapshot *Snapshot) Report {
	r.t.Helper()
	report, err := r.cluster.Prewarm(r.t.Context(), snapshot, nil)
	must(r.t, err)
	if report.Remaining() != 0 {
		r.t.Errorf("%d blocks are not accounted for: %v", report.Remaining(), report)
	}
	return report
}

// held asks pg_buffercache itself for a relation's blocks that meet a condition.
func (r *rig) held(database, relation, condition string) int64 {
	r.t.Helper()
	node := r.SQL(database, "SELECT pg_relation_filenode('"+strings.ReplaceAll(relation, "'", "''")+"')")
	return r.Number(database, `SELECT count(*) FROM headroom.pg_buffercache WHERE relforknumber = 0
		AND reldatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND relfilenode = `+node+" AND "+condition)
}

func (r *rig) wantBack(snapshot *Snapshot) {
	r.t.Helper()
	total, missing := snapshot.Counts().Total(), snapshot.Without(r.capture()).Counts().Total()
	if missing*100 > total {
		r.t.Errorf("%d of %d blocks are not back", missing, total)
	}
}

// run starts a Keeper, and returns it once it has a reading.
func (r *rig) run(config KeeperConfig) (keeper *Keeper, stop func()) {
	keeper = NewKeeper(r.cluster, config)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { keeper.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	r.Await("a reading", func() bool { return keeper.State().Reading.Buffers > 0 })
	return keeper, stop
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			t.Errorf("%q is not in: %s", part, text)
		}
	}
}
