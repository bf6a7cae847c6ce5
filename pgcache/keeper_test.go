//go:build integration

package pgcache

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"
)

func (r *rig) awaitPrewarm(keeper *Keeper) Report {
	r.t.Helper()
	pool := r.read().Pool
	var state State
	r.Await("a prewarm", func() bool {
		state = keeper.State()
		return state.Prewarm != nil && state.Prewarm.Pool.Same(pool) && !state.Prewarming && !state.Prewarm.Partial()
	})
	return *state.Prewarm
}

func TestAKeeperRewarmsAfterARestartAndACrash(t *testing.T) {
	r := newRig(t)
	r.Table("app", "t", 2000, "")
	r.Restart()
	r.Touch("app", "t", 0, 1999, 1, 4)
	config := KeeperConfig{Store: Store{t.TempDir()}, Prewarm: true}
	keeper, stop := r.run(config)
	keeper.RoutineSnapshot(t.Context())
	snapshot, saved, err := config.Store.Latest(r.read().SystemID)
	must(t, err)

	r.Restart()
	r.awaitPrewarm(keeper)
	r.wantBack(snapshot)

	const started = "SELECT pg_postmaster_start_time()"
	before := r.SQL("postgres", started)
	r.Crash()
	report := r.awaitPrewarm(keeper)
	r.wantBack(snapshot)
	if r.SQL("postgres", started) != before || r.held("app", "t", "usagecount = 1") != 2000 {
		t.Error("want the same postmaster, and every block restored at usage count 1")
	}

	// The pool is as full as it was, but has forgotten what is hot.
	keeper.RoutineSnapshot(t.Context())
	if _, err := keeper.Snapshot(t.Context(), false); !errors.Is(err, ErrCold) || keeper.State().Snapshot.Path != saved.Path {
		t.Errorf("a warming pool replaced the snapshot: %v", err)
	}

	// A new Keeper knows that this pool has had its turn.
	stop()
	keeper, _ = r.run(config)
	if again := r.awaitPrewarm(keeper); !again.Began.Equal(report.Began) {
		t.Errorf("restarting only the Keeper caused a prewarm: %v", again)
	}
	r.Touch("app", "t", 0, 1999, 1, 4)
	_, err = keeper.Snapshot(t.Context(), false)
	must(t, err)

	// An idle backend in any other database would make this fail.
	r.SQL("postgres", "DROP DATABASE app")
}

func TestAPoolThatWasOnlyPrewarmedReplacesNothing(t *testing.T) {
	r := newRig(t)
	r.Table("app", "t", 2000, "")
	r.Restart()
	r.Touch("app", "t", 0, 1999, 1, 1) // so only catalogs are hot
	keeper := NewKeeper(r.cluster, KeeperConfig{Store: Store{t.TempDir()}})
	_, err := keeper.Snapshot(t.Context(), false)
	must(t, err)
	r.Restart()
	_, err = keeper.Prewarm(t.Context(), 0)
	must(t, err)
	if summary, err := keeper.Snapshot(t.Context(), false); !errors.Is(err, ErrCold) {
		t.Error(summary, err)
	}
}

func TestAHungServerHoldsNobodyUp(t *testing.T) {
	r := newRig(t)
	keeper, stop := r.run(KeeperConfig{Store: Store{t.TempDir()}, Prewarm: true})
	r.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := keeper.Snapshot(ctx, false); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
	wantText(t, keeper.State().SnapshotError, "deadline")
	stop()
}

// activityOf waits until the statistics show the reads that work made.
func (r *rig) activityOf(reads int64, work func()) (a Activity) {
	r.t.Helper()
	before := r.read()
	work()
	r.Await("statistics", func() bool { a, _ = r.read().Since(before); return a.Reads >= reads })
	return a
}

func TestADumpMissesWithoutTurningThePoolOver(t *testing.T) {
	r := newRig(t, "shared_buffers = 16MB", "bgwriter_delay = 10ms")
	const pool, table = 2048, 5 * 2048
	r.Table("app", "t", table, "")
	// With checksums, the default from 18, a table's very first reader dirties
	// each page and so escapes the ring. Autovacuum is normally that reader.
	r.SQL("app", "VACUUM t")
	r.Restart()
	first := r.read()
	dump := r.activityOf(table, func() { r.Run("pg_dump", "--file", r.Dir+"/dump", "app") })
	r.Touch("app", "t", 0, table-1, 1, 1)
	r.Await("allocations", func() bool { all, _ := r.read().Since(first); return all.Allocations >= table-pool })
	if dump.Allocations >= pool {
		t.Errorf("a dump: %+v", dump)
	}
	state := r.cluster.Observe(t.Context(), 0)
	if state.Fill() < 0.99 || state.Usage.ColdShare() < 0.8 || state.Reading.Buffers != pool {
		t.Errorf("%+v", state)
	}

	before := r.read()
	r.SQL("app", "SELECT pg_stat_reset(), pg_stat_reset_shared('bgwriter')")
	r.Await("the reset to break the series", func() bool { _, ok := r.read().Since(before); return !ok })
}

func TestUsageAgreesWithTheView(t *testing.T) {
	r := newRig(t, "bgwriter_lru_maxpages = 0")
	r.Table("app", "t", 500, "")
	r.Touch("app", "t", 0, 499, 1, 5)
	got := r.cluster.Observe(t.Context(), 0).Usage
	// Asking reads a few more catalog blocks.
	used := r.Number("postgres", "SELECT count(relfilenode) FROM headroom.pg_buffercache")
	if got.Counts.Total() > used || got.Counts.Total() < used-100 || got.Counts[MaxUsage] < 500 || got.Dirty < 500 {
		t.Errorf("%d buffers are in use: %+v", used, got)
	}
}

func TestTheAgentSeesAnotherRolesDump(t *testing.T) {
	r := newRig(t)
	r.Table("app", "t", 1, "")
	if r.read().Dumping {
		t.Fatal("no dump runs yet")
	}
	holder := r.Connect("postgres", "app")
	must(t, holder.Exec(t.Context(), "BEGIN; LOCK t").Close())
	dump := r.Command("pg_dump", "app")
	must(t, dump.Start())
	r.Await("the dump to be seen", func() bool { return r.read().Dumping })
	must(t, holder.Close(t.Context()))
	must(t, dump.Wait())
	r.Await("its end to be seen", func() bool { return !r.read().Dumping })
}

func TestOnlyADumpThatGetsOnCounts(t *testing.T) {
	r := newRig(t)
	r.Table("app", "t", 5000, "")
	holder := r.Connect("postgres", "app")
	must(t, holder.Exec(t.Context(), "BEGIN; LOCK t").Close())
	dump := r.Command("pg_dump", "app")
	output, err := dump.StdoutPipe()
	must(t, err)
	must(t, dump.Start())
	// watch starts a window once the dump waits for something.
	watch := func(event string) *Keeper {
		r.Await(event, func() bool {
			return r.SQL("app", "SELECT wait_event FROM pg_stat_activity WHERE application_name = 'pg_dump'") == event
		})
		keeper, _ := r.run(KeeperConfig{Store: Store{t.TempDir()}, Poll: 50 * time.Millisecond})
		r.Await("two readings", func() bool { return keeper.State().Activity != nil })
		return keeper
	}
	if watch("relation").State().Reading.Dumping {
		t.Error("a dump that waits for a lock counts")
	}
	must(t, holder.Close(t.Context()))
	keeper := watch("ClientWrite")
	if r.Major() > 13 {
		r.Await("a dump that nobody reads to stop counting", func() bool {
			keeper = watch("ClientWrite") // the pipe may still have been filling
			return !keeper.State().Reading.Dumping
		})
	}
	_, err = io.CopyN(io.Discard, output, 1<<20)
	must(t, err)
	r.Await("its progress within one table", func() bool { return keeper.State().Reading.Dumping })
	_, err = io.Copy(io.Discard, output)
	must(t, errors.Join(err, dump.Wait()))
}

func TestAMisspeltKeywordIsNoOutage(t *testing.T) {
	r := newRig(t)
	state := Open(Config{DSN: r.DSN(DefaultRole) + " keepalives=1 sslmod=disable"}).Observe(t.Context(), 0)
	if wantText(t, state.Error, `"sslmod"`); !state.Refused {
		t.Errorf("a server that answered counts as unreachable: %s", state.Error)
	}
}
