//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"headroom/internal/fakehost"
	"headroom/internal/health"
	"headroom/internal/pgtest"
	"headroom/pgcache"
)

// pgSite is a site with a server that is set up. Its 16 MB pool is 2,048 blocks.
type pgSite struct {
	*site
	pg *pgtest.Server
}

// newPGSite makes table t in database app. settings continues [postgres].
func newPGSite(t *testing.T, blocks int, settings string) pgSite {
	t.Parallel()
	pg := pgtest.Start(t, "shared_buffers = 16MB")
	pg.SQL("postgres", "CREATE DATABASE app")
	pg.Table("app", "t", blocks, "")
	pg.SQL("app", "VACUUM t")
	s := pgSite{newSite(t, fmt.Sprintf("[postgres]\ndsn = %q\npoll_interval = \"100ms\"\n%s", pg.DSN("headroom"), settings)), pg}
	s.expect(0, `database "app" is set up`, "pg", "setup", "--apply", "--dsn", pg.DSN("postgres"))
	pg.Restart()
	return s
}

// pooled asks the server itself how many blocks of t it holds.
func (s pgSite) pooled() int64 {
	return s.pg.Number("app", "SELECT count(*) FROM headroom.pg_buffercache WHERE relfilenode = pg_relation_filenode('t') AND relforknumber = 0")
}

func (s pgSite) awaitCheck(name string, state health.State, says string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("%s is %v and says %q", name, state, says), func() bool {
		c := s.status().Find(name)
		return c.State == state && strings.Contains(c.Message, says)
	})
}

func (s pgSite) awaitPrewarms(n int) {
	s.t.Helper()
	s.eventually("a prewarm", func() bool { return strings.Count(s.log(), "prewarm: loaded") >= n })
}

// A clean reboot, as far as the two programs can tell: both stop, and they start in either order.
func TestPostgresComesBackWarmWithNoCommand(t *testing.T) {
	s := newPGSite(t, 1200, "")
	s.start()
	s.awaitCheck(health.PostgresCheck, health.OK, "primary")
	s.pg.Touch("app", "t", 0, 1199, 1, 3)
	for i, boot := range [][]func(){{s.start, s.pg.Up}, {s.pg.Up, s.start}} {
		s.stop() // its parting snapshot is the only one
		s.pg.Down()
		boot[0]()
		boot[1]()
		if s.awaitPrewarms(i + 1); s.pooled() != 1200 {
			t.Fatalf("boot %d: %d blocks are back", i, s.pooled())
		}
	}
	s.pg.Crash()
	if s.awaitPrewarms(3); s.pooled() != 1200 {
		t.Fatalf("after a crash, %d blocks are back", s.pooled())
	}
	s.eventually("status shows it", func() bool { out, _ := s.run("status"); return strings.Contains(out, "last prewarm") })
	s.expect(0, "app: public.t", "pg", "status")
	s.expect(1, "--force", "pg", "snapshot")

	s.stop()
	s.start()
	s.eventually("the snapshot is found", func() bool { pg := s.status().Postgres; return pg != nil && pg.Snapshot != nil })
	s.expect(0, "already in the pool", "pg", "prewarm") // takes its turn after any automatic one
	if n := strings.Count(s.log(), "prewarm: loaded"); n != 3 {
		t.Errorf("%d prewarms, after restarting only the agent", n)
	}
}

// A power cut, as far as the two programs can tell: neither stops in good order,
// the runtime directory is empty, the boot is new, and either may start first.
func TestPostgresSnapshotsOnScheduleSurviveAPowerCut(t *testing.T) {
	s := newPGSite(t, 500, `snapshot_schedule = "@every 1s"`)
	s.pg.Touch("app", "t", 0, 499, 1, 1)
	s.start()
	s.eventually("a snapshot", func() bool { pg := s.status().Postgres; return pg != nil && pg.Snapshot != nil })
	for i, boot := range [][]func(){{s.start, s.pg.Up}, {s.pg.Up, s.start}} {
		s.pg.SQL("postgres", "CHECKPOINT")
		s.kill()
		s.pg.Kill()
		if err := os.RemoveAll(s.path("run")); err != nil {
			t.Fatal(err)
		}
		s.host.SetBoot(fmt.Sprint("boot-", i))
		boot[0]()
		boot[1]()
		if s.awaitPrewarms(i + 1); s.pooled() != 500 || strings.Count(s.pg.Log(), "automatic recovery") != i+1 {
			t.Fatalf("boot %d: %d blocks are back\n%s", i, s.pooled(), s.pg.Log())
		}
	}
}

func TestPostgresADatabaseCreatedLaterFailsAPrewarmUntilItIsSetUp(t *testing.T) {
	s := newPGSite(t, 100, `snapshot_schedule = "@every 1s"`)
	s.pg.SQL("postgres", "CREATE DATABASE later")
	s.pg.Table("later", "t", 100, "")
	s.pg.Touch("app", "t", 0, 99, 1, 1)
	s.start()
	s.awaitLog("headroom pg setup --apply later")
	s.pg.Restart()
	if s.expect(1, "headroom pg setup --apply later", "pg", "prewarm"); s.pooled() != 100 {
		t.Errorf("%d blocks of the other database are back", s.pooled())
	}
	// The server is the configured one, and the role is the caller's. PGHOST is a
	// directory of this test's, with no server in it.
	s.env = []string{"PGUSER=postgres", "PGHOST=" + s.dir}
	s.expect(0, `database "later" is set up`, "pg", "setup", "--apply", "later")
	s.expect(0, "loaded", "pg", "prewarm")
}

func TestPostgresStatusAsAnAdministratorWhoCannotLogInAsTheAgent(t *testing.T) {
	s := newPGSite(t, 100, "")
	s.pg.SQL("postgres", "ALTER ROLE headroom NOLOGIN")
	s.expect(1, "user=headroom", "pg", "status")
	s.env = []string{"PGUSER=postgres"}
	s.expect(0, "PAGE CACHE", "pg", "status")
}

func TestPostgresStatusOfAServerThatIsDown(t *testing.T) {
	s := newPGSite(t, 100, "")
	s.expect(0, "recorded", "pg", "snapshot")
	s.pg.Down()
	for _, agent := range []func(){func() {}, s.start} {
		agent()
		for _, says := range []string{"failed to connect", "of them hot", "start the server"} {
			s.expect(1, says, "pg", "status")
		}
		s.expect(1, `.snapshot"`, "pg", "status", "--json")
	}
}

func TestPostgresCommandsWorkWithoutTheAgent(t *testing.T) {
	s := newPGSite(t, 1200, `prewarm_memory_wait = "10ms"`)
	s.expect(1, "headroom pg snapshot", "pg", "prewarm")
	s.pg.Touch("app", "t", 0, 1199, 1, 1)
	s.expect(0, "recorded", "pg", "snapshot")
	s.pg.Touch("app", "t", 0, 1199, 1, 1)
	s.expect(0, "recorded", "pg", "snapshot")
	files, _ := filepath.Glob(s.path("state/postgres/*.snapshot"))
	if len(files) != 2 || os.WriteFile(files[1], []byte("damaged"), 0o600) != nil {
		t.Fatal(files)
	}

	s.pg.Restart()
	s.host.SetAvailable(19) // healthy, but not well above its threshold of 10%
	s.expect(1, "short of memory", "pg", "prewarm")
	if s.pooled() != 0 {
		t.Errorf("%d blocks were loaded with no room", s.pooled())
	}
	s.host.SetAvailable(50)
	s.expect(0, "used an older snapshot", "pg", "prewarm")

	var status pgcache.Status
	out, _ := s.run("pg", "status", "--json", "--top", "1")
	if json.Unmarshal([]byte(out), &status) != nil || len(status.Relations) != 1 ||
		status.Relations[0].Buffers.Total() < 1200 || status.Relations[0].PageCache.Resident < 1200*8192 {
		t.Error(out)
	}
	s.expect(0, "shared_buffers", "check")
	s.pg.Down()
	s.expect(2, "unreachable", "check")
	s.expect(1, "failed to connect", "pg", "prewarm", "--wait", "50ms")
}

func TestPostgresPrintedSQLRunsInPsql(t *testing.T) {
	s := newPGSite(t, 1, "")
	s.expect(0, "nothing of Headroom's left", "pg", "setup", "--remove", "--dsn", s.pg.DSN("postgres"))
	s.start()
	s.awaitCheck(health.PostgresCheck, health.Warning, "headroom pg setup")
	sql, _ := s.run("pg", "setup")
	s.pg.Run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--command", sql)
	s.awaitCheck(health.PostgresCheck, health.OK, "primary")

	s.configure("")
	s.signal(syscall.SIGHUP)
	s.eventually("the reload lets go of the server", func() bool {
		return s.status().Postgres == nil && s.pg.Number("postgres", "SELECT count(*) FROM pg_stat_activity WHERE usename = 'headroom'") == 0
	})
}

func TestPostgresPressure(t *testing.T) {
	const blocks = 5 * 2048
	s := newPGSite(t, blocks, "[shared_buffers]\nsustain = \"0s\"\nwarm_up = \"0s\"\nsevere_turnover = 2")
	lookUp := func() { s.pg.Touch("app", "t", 0, blocks-1, 1, 1) }
	s.start()
	s.pg.Run("pg_dump", "--file", s.pg.Dir+"/dump", "app")
	s.eventually("the dump's reads are counted", func() bool { return s.status().Postgres.Reading.Reads >= blocks })
	if strings.Contains(s.log(), "shared_buffers is") {
		t.Error("an idle server or a dump raised the check")
	}
	// Whatever is named so and does nothing is a dump that has stuck.
	s.stop()
	stuck := s.pg.Connect("postgres", "app")
	if err := stuck.Exec(t.Context(), "SET application_name = pg_dump; BEGIN").Close(); err != nil {
		t.Fatal(err)
	}
	s.start()
	s.eventually("a working set five times the pool is noticed", func() bool {
		lookUp()
		return s.status().Find(health.SharedBuffersCheck).State == health.Warning
	})
	counters := fakehost.Counters{UptimeSeconds: 1e6}
	s.eventually("it is severe once the host waits on its disk", func() bool {
		counters.UptimeSeconds++
		counters.IOStall += 300_000
		s.host.SetCounters(counters)
		lookUp()
		return s.status().Find(health.SharedBuffersCheck).State == health.Unhealthy
	})
	s.awaitLog("incident: shared_buffers")
}

func TestPostgresHungOrGoneDelaysNoSample(t *testing.T) {
	s := newPGSite(t, 1, `sustain = "1s"`)
	s.start()
	s.awaitCheck(health.PostgresCheck, health.OK, "primary")
	thaw := s.pg.Freeze()
	s.host.SetAvailable(2)
	s.awaitCheck(health.MemoryCheck, health.Unhealthy, "under the threshold")
	s.host.SetAvailable(50)
	s.awaitCheck(health.MemoryCheck, health.OK, "")
	s.stop()
	thaw()

	s.pg.Down()
	s.start()
	s.awaitCheck(health.PostgresCheck, health.Unhealthy, "unreachable")
	s.awaitLog("incident: postgres")
	s.pg.Up()
	s.awaitCheck(health.PostgresCheck, health.OK, "primary")
}
