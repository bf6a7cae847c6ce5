//go:build integration

package pgcache

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestEveryKindOfRelationComesBack(t *testing.T) {
	r := bareRig(t)
	const database, table = `naïve "db" it's`, `"Zoë's ""日本"" t"`
	space := r.Dir + "/space"
	r.SQL("postgres", "COPY (SELECT) TO PROGRAM 'mkdir "+space+"'", "CREATE TABLESPACE space LOCATION '"+space+"'",
		`CREATE DATABASE "naïve ""db"" it's"`, "CREATE DATABASE moved TABLESPACE space")
	r.setUp(Setup{})
	r.Table(database, table, 700, "TABLESPACE space")
	r.Table("moved", "t", 100, "")
	r.SQL(database, "CREATE INDEX i ON "+table+" (id)", "CREATE UNLOGGED TABLE u AS SELECT generate_series(1, 5000)",
		"CREATE TABLE big (v text)", "ALTER TABLE big ALTER v SET STORAGE EXTERNAL", "INSERT INTO big SELECT repeat('x', 3000000)", "VACUUM")
	r.Restart()
	r.Touch(database, table, 0, 699, 1, 1)
	r.Touch("moved", "t", 0, 99, 1, 1)
	r.SQL(database, "SET enable_seqscan = off", "SELECT count(id) FROM "+table+" WHERE id > 0", "SELECT md5(v) FROM big", "TABLE u")
	snapshot := r.capture()

	r.Restart()
	if report := r.prewarm(snapshot); report.Present+report.Loaded != report.Blocks {
		t.Errorf("%v %v", report, report.Problems)
	}
	r.wantBack(snapshot)
	if report := r.prewarm(snapshot); report.Loaded != 0 {
		t.Errorf("a warm pool was loaded again: %v", report)
	}

	status := NewKeeper(r.cluster, KeeperConfig{Store: Store{t.TempDir()}}).Status(t.Context(), 2)
	must(t, status.AddPageCache())
	first, second := status.Relations[0], status.Relations[1]
	if first.Database != database || first.Name != "public."+table || first.Buffers.Total() < 700 ||
		first.PageCache.Bytes != first.Bytes || first.PageCache.Resident == 0 || second.Name != "public.big (TOAST)" || len(status.Problems) > 0 {
		t.Errorf("%+v", status)
	}
	if toast := r.SQL(database, "SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'big'"); r.held(database, toast, "true") < 370 ||
		r.held(database, "i", "true") == 0 || r.held(database, "u", "true") == 0 || r.held("moved", "t", "true") != 100 {
		t.Error("pg_buffercache does not show all the relations")
	}
}

// warmTables fills the pool from tables of app with so many blocks each.
func (r *rig) warmTables(blocks int, names ...string) *Snapshot {
	for _, name := range names {
		r.Table("app", name, blocks, "")
	}
	return r.capture()
}

func TestAHalvedPoolGetsTheBestHalf(t *testing.T) {
	r := newRig(t)
	r.Table("app", "t", 3000, "")
	r.Restart()
	r.Touch("app", "t", 0, 2999, 1, 1)
	r.Touch("app", "t", 2, 2999, 3, 4)
	snapshot := r.capture()
	r.Configure("shared_buffers = 16MB")
	r.Restart()
	report := r.prewarm(snapshot)
	if report.PoolFull == 0 || report.Partial() {
		t.Error(report)
	}
	if missing := snapshot.Without(r.capture()).Counts(); missing.AtLeast(HotUsage) > 0 || missing.Total() < 1000 {
		t.Errorf("missing, by usage count: %v", missing)
	}
	// The first misses, which come before any hit, take the buffers of cold blocks.
	r.Table("app", "newcomer", 300, "")
	if missing := snapshot.Without(r.capture()).Counts(); missing.AtLeast(HotUsage) > 50 { // catalogs
		t.Errorf("after some evictions, missing by usage count: %v", missing)
	}
}

func TestEachDatabaseIsVisitedOnceForEachTier(t *testing.T) {
	const databases = 6
	r := bareRig(t, "log_connections = on")
	for i := range databases {
		r.SQL("postgres", "CREATE DATABASE d"+strconv.Itoa(i))
	}
	r.setUp(Setup{})
	r.Restart()
	for i := range databases {
		r.SQL("d"+strconv.Itoa(i), "SELECT count(*) FROM information_schema.columns")
	}
	snapshot := r.capture()
	r.Restart()
	visits := func() int { return strings.Count(r.Log(), "user=headroom database=d") }
	before := visits()
	r.prewarm(snapshot)
	if n := visits() - before; n < databases || n > 2*databases+visitors {
		t.Errorf("%d connections to %d databases", n, databases)
	}
	r.wantBack(snapshot)
}

func TestAFullPoolIsLeftAlone(t *testing.T) {
	r := newRig(t, "shared_buffers = 8MB")
	r.Table("app", "current", 1500, "")
	snapshot := r.warmTables(500, "former")
	r.Restart()
	r.Touch("app", "current", 0, 1499, 1, 1)
	if report := r.prewarm(snapshot); report.Loaded != 0 || r.held("app", "former", "true") != 0 {
		t.Error(report)
	}
}

func TestChangedAndLockedRelationsAreSkipped(t *testing.T) {
	r := newRig(t)
	r.SQL("postgres", "CREATE DATABASE doomed")
	r.Table("doomed", "t", 10, "")
	snapshot := r.warmTables(300, "dropped", "truncated", "rewritten", "shrunk", "locked", "kept")
	r.SQL("postgres", "DROP DATABASE doomed")
	r.SQL("app", "DROP TABLE dropped", "TRUNCATE truncated", "VACUUM FULL rewritten", "DELETE FROM shrunk WHERE id > 100", "VACUUM shrunk")
	r.Restart()
	holder := r.Connect("postgres", "app")
	must(t, holder.Exec(t.Context(), "BEGIN; LOCK locked").Close())
	report := r.prewarm(snapshot)
	if report.Gone < 3*300+200+10 || report.Locked < 300 || report.Partial() || len(report.Problems) > 0 {
		t.Errorf("%v %v", report, report.Problems)
	}
	if r.held("app", "kept", "true") != 300 || r.held("app", "shrunk", "true") != 100 {
		t.Error("the other tables were not loaded")
	}

	// A lock that is released during the run costs nothing.
	r.Restart()
	holder = r.Connect("postgres", "app")
	must(t, holder.Exec(t.Context(), "BEGIN; LOCK locked").Close())
	timeouts := func() int { return strings.Count(r.Log(), "lock timeout") }
	before := timeouts()
	report, err := r.cluster.Prewarm(t.Context(), snapshot, func(Report) {
		if timeouts() > before && holder.TxStatus() == 'T' {
			must(t, holder.Exec(t.Context(), "COMMIT").Close())
		}
	})
	if err != nil || report.Locked != 0 || r.held("app", "locked", "true") != 300 {
		t.Error(report, err)
	}
}

func TestADatabaseWithoutSetUpNamesItsCure(t *testing.T) {
	r := newRig(t)
	r.SQL("postgres", `CREATE DATABASE "it's later"`, "CREATE DATABASE no_extension", "CREATE DATABASE no_grant", "CREATE DATABASE no_entry")
	r.setUp(Setup{Databases: []string{"no_extension", "no_grant", "no_entry"}})
	r.SQL("no_extension", "DROP EXTENSION pg_prewarm")
	r.SQL("no_grant", "REVOKE ALL ON FUNCTION headroom.prewarm FROM headroom", "REVOKE CONNECT ON DATABASE no_entry FROM PUBLIC")
	for _, database := range []string{"it's later", "no_extension", "no_grant", "no_entry"} {
		r.Table(database, "t", 10, "")
	}
	snapshot := r.warmTables(100, "t")
	r.Restart()
	cures := []string{`--apply 'it'\''s later'`, "--apply no_extension", "--apply no_grant", "--apply no_entry"}
	report := r.prewarm(snapshot)
	wantText(t, report.Problems, cures...)
	if len(report.Problems) != len(cures) || report.NotSetUp < 40 || !report.Partial() || r.held("app", "t", "true") != 100 {
		t.Error(report)
	}
	status := NewKeeper(r.cluster, KeeperConfig{Store: Store{t.TempDir()}}).Status(t.Context(), 1)
	wantText(t, status.Problems, cures...)

	r.setUp(Setup{})
	if report := r.prewarm(snapshot); report.NotSetUp+report.Failed > 0 {
		t.Error(report, report.Problems)
	}
}

func TestAStandbyComesBack(t *testing.T) {
	primary := newRig(t)
	primary.Table("app", "t", 500, "")
	primary.SQL("app", "CREATE UNLOGGED TABLE u AS SELECT generate_series(1, 5000)")
	ofPrimary := primary.capture()
	r := rigOf(t, primary.Standby())
	r.Touch("app", "t", 0, 499, 2, 1)
	snapshot := r.capture()
	r.Restart()
	r.prewarm(snapshot)
	r.wantBack(snapshot)
	if !r.read().Standby || r.held("app", "t", "true") != 250 {
		t.Error("the standby's own working set is not back")
	}
	// A standby has no main fork for an unlogged table.
	if report := r.prewarm(ofPrimary); report.Gone == 0 || report.Partial() {
		t.Error(report, report.Problems)
	}
	wantText(t, r.as("postgres").Setup(t.Context(), Setup{}, nil), "on the primary")
}

func TestPrewarmStopsWhenTheHostHasNoRoom(t *testing.T) {
	r := newRig(t)
	snapshot := r.warmTables(2500, "t")
	r.Restart()
	// The host is as large as 1,500 buffers, and each that is in use takes its share.
	const limit = 1500
	inUse := func() int64 {
		return r.Number("postgres", "SELECT count(relfilenode) FROM headroom.pg_buffercache")
	}
	r.cluster.config.MemoryWait = 10 * time.Millisecond
	r.cluster.config.Room = func() (int64, error) { return (limit - inUse()) * 8192, nil }
	report := r.prewarm(snapshot)
	if used := inUse(); report.NoMemory == 0 || report.Loaded == 0 || used > limit+100 { // its backends read catalogs
		t.Errorf("%d buffers in use: %v", used, report)
	}
	wantText(t, report, "partial load", strconv.FormatInt(report.NoMemory, 10)+" left out")

	unreadable := errors.New("unreadable")
	r.cluster.config.Room = func() (int64, error) { return 1 << 40, unreadable }
	if report, err := r.cluster.Prewarm(t.Context(), snapshot, nil); !errors.Is(err, unreadable) || report.Loaded > 0 {
		t.Error(report, err)
	}

	// Room that appears within the wait is used.
	asked := 0
	r.cluster.config.MemoryWait = time.Minute
	r.cluster.config.Room = func() (int64, error) { asked++; return int64(max(asked-2, 0)) << 30, nil }
	r.prewarm(snapshot)
	r.wantBack(snapshot)
}

func TestALostServerIsAnError(t *testing.T) {
	r := newRig(t)
	snapshot := r.warmTables(2000, "t")
	r.Restart()
	if report, err := r.cluster.Prewarm(t.Context(), snapshot, func(Report) { r.Down() }); err == nil {
		t.Error(report)
	}
}
