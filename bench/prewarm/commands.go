package main

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"headroom/bench/internal/measure"
	"headroom/internal/human"
	"headroom/pgcache"
)

// shape is a cluster of some size. fill leaves its pool warm.
type shape struct {
	name      string
	megabytes int
	databases int
	fill      func(*site, shape)
}

var shapes = []shape{
	{"128 MB, full", 128, 1, fillPool},
	{"2 GB, full", 2048, 1, fillPool},
	{"1,000 tables", 512, 1, fillTables(1_000)},
	{"10,000 tables", 512, 1, fillTables(10_000)},
	{"1,000 in 5 databases", 512, 5, fillTables(1_000)},
	{"10,000 in 50 databases", 512, 50, fillTables(10_000)},
}

// fillPool makes the worst case, in which no two neighbouring blocks have the
// same usage count.
func fillPool(s *site, shape shape) {
	blocks := shape.megabytes * 128 * 98 / 100
	s.Table("d0", "t", blocks, "")
	s.Restart()
	s.SQL("d0", "SELECT headroom.pg_prewarm('t')")
	s.Touch("d0", "t", 0, blocks-1, 2, 2)
}

func fillTables(tables int) func(*site, shape) {
	return func(s *site, shape shape) {
		each := func(statement string) {
			for i := range shape.databases {
				s.SQL(fmt.Sprint("d", i), fmt.Sprintf(
					"DO $$ BEGIN FOR n IN 1..%d LOOP EXECUTE format('%s', n); COMMIT; END LOOP; END $$", tables/shape.databases, statement))
			}
		}
		each("CREATE TABLE t%s AS SELECT generate_series(1, 400)")
		s.Restart()
		each("SELECT count(*) FROM t%s")
	}
}

// measureCommands times the built program, with no agent running and the
// cluster's files in the page cache. Status leaves out its second of watching.
func measureCommands(r *run) {
	program := r.build()
	fmt.Printf("\n"+commandLayout, "pg ...", "setup", "status", "snapshot", "prewarm", "allocated", "file")
	for _, shape := range shapes {
		run{rounds: min(r.rounds, 3)}.do(func(r *run) { shape.time(r, program) })
	}
}

const commandLayout = "%-24s %9s %9s %9s %9s %10s %9s\n"

func (shape shape) time(r *run, program string) {
	s := newSite(r, fmt.Sprintf("shared_buffers = %dMB", shape.megabytes), "max_wal_size = 4GB")
	for i := range shape.databases {
		s.SQL("postgres", fmt.Sprint("CREATE DATABASE d", i))
	}
	config := r.Write("agent.toml", fmt.Sprintf("state_dir = 'state'\nruntime_dir = 'run'\n[postgres]\ndsn = %q\n", s.DSN(pgcache.DefaultRole)))
	pg := func(before func(), args ...string) time.Duration {
		return r.timeCommands(before, append([]string{program, "--config", config, "pg"}, args...))[0]
	}
	setup := pg(nil, "setup", "--apply", "--dsn", s.DSN("postgres"))
	shape.fill(s, shape)
	allocated, size := s.snapshotCost()
	snapshot, status := pg(nil, "snapshot"), pg(nil, "status")-time.Second
	fmt.Printf(commandLayout, shape.name, human.Duration(setup), human.Duration(status), human.Duration(snapshot),
		human.Duration(pg(s.Restart, "prewarm")), human.Bytes(allocated), human.Bytes(size))
}

// snapshotCost counts all that a snapshot allocates, as if nothing were collected.
// It is the second, so it includes comparing with the one before.
func (s *site) snapshotCost() (allocated uint64, fileSize int64) {
	keeper := pgcache.NewKeeper(s.cluster, pgcache.KeeperConfig{Store: s.store})
	var before, after runtime.MemStats
	for range 2 {
		runtime.ReadMemStats(&before)
		summary, err := keeper.Snapshot(context.Background(), false)
		runtime.ReadMemStats(&after)
		measure.Check(err)
		fileSize = summary.FileSize
	}
	return after.TotalAlloc - before.TotalAlloc, fileSize
}

func (r *run) build() (program string) {
	program = r.Path("headroom")
	r.execute("env", "CGO_ENABLED=0", "go", "-C", "..", "build", "-o", program, "./cmd/headroom")
	return program
}

func (r *run) execute(command ...string) {
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		r.Fatalf("%v: %v\n%s", command, err, out)
	}
}

// timeCommands runs the commands in turn, and returns each one's median time.
// It calls before, if that is not nil, ahead of every run.
func (r *run) timeCommands(before func(), commands ...[]string) (medians []time.Duration) {
	times := make([][]time.Duration, len(commands))
	for range r.rounds {
		for i, command := range commands {
			if before != nil {
				before()
			}
			began := time.Now()
			r.execute(command...)
			times[i] = append(times[i], time.Since(began))
		}
	}
	for _, each := range times {
		medians = append(medians, time.Duration(median(each, time.Duration.Nanoseconds)))
	}
	return medians
}
