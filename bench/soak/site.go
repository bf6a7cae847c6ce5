package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/scratch"
	"headroom/internal/fakehost"
	"headroom/internal/pgtest"
)

const cachePassword = "soak"

// site is one agent with its host, disks, receiver, PostgreSQL and load.
type site struct {
	*scratch.Space
	trial
	// random belongs to the goroutine that injects faults.
	random   *rand.Rand
	host     *fakehost.Host
	receiver *receiver
	postgres *pgtest.Server
	agent    *process
	log      *log.Logger

	metricsAddress, cacheAddress string
	onUnhealthy                  string
	turns                        map[string]int
	history                      extent
	clockOffset                  time.Duration
	stopWork                     context.CancelFunc
	workers                      sync.WaitGroup
	goroutines                   atomic.Int64

	mu       sync.Mutex
	record   record
	oomKills uint64
}

func newSite(t trial, random *rand.Rand) *site {
	s := &site{
		Space: scratch.New(t.name), trial: t, random: random, receiver: newReceiver(), onUnhealthy: "silence", turns: map[string]int{},
		metricsAddress: scratch.FreeAddress(), cacheAddress: scratch.FreeAddress(), record: record{counts: map[string]int{}},
	}
	s.Cleanup(s.receiver.Close)
	s.log = log.New(measure.Must(os.Create(filepath.Join(os.TempDir(), t.name+".log"))), "", 0)
	mountTmpfs(s.Dir, 4)
	s.Cleanup(func() { unmount(s.Dir) })
	mountTmpfs(s.Path("state"), 8) // the history takes 5 MiB
	mountTmpfs(s.Path("data"), 1)
	s.host = fakehost.New(s)
	s.host.SetUnit("system.slice/app.service", fakehost.Unit{Anon: 100})
	s.host.SetBoot("first")
	s.host.SetProcess(100, "app", 100, 0)
	s.Write("root.pem", s.receiver.root())
	s.setClock(0)

	s.postgres = pgtest.Start(s, "max_wal_size = 64MB", "min_wal_size = 32MB")
	s.postgres.Run("pgbench", "--initialize", "--quiet")
	s.Write("agent.toml", s.config())
	measure.Must(s.ask("pg", "setup", "--apply", "--dsn", s.postgres.DSN("postgres")))
	s.start()
	s.record.from = now()
	s.Cleanup(func() { s.stop(unix.SIGTERM) })
	s.startWork()
	return s
}

func (s *site) config() string {
	return fmt.Sprintf(`state_dir = "state"
runtime_dir = "run"
host = {root = %q, sample_interval = "%s", sustain = "%s"}
disk = [{path = %q}]
heartbeat = {url = %q, provider = "healthchecks", schedule = "@every %s", jitter = "%s", grace = "%s", timeout = "%s", on_unhealthy = %q}
postgres = {dsn = %q, poll_interval = "%s", sustain = "%s", snapshot_schedule = "@every 20s"}
cache = {listen = [%q, %q], password = %q, max_memory = "8MiB", notify = {dsn = %q, key_prefixes = ["row:"]}}
metrics = {listen = %q}
`, s.host.Root, sampleInterval, sustain, s.Path("data"),
		s.receiver.URL+"/ping/soak", period, jitter, grace, pingTimeout, s.onUnhealthy,
		s.postgres.DSN("headroom"), postgresPoll, postgresSustain,
		"unix:"+s.Path("run/cache.sock"), "tcp:"+s.cacheAddress, cachePassword, s.postgres.DSN("headroom"), s.metricsAddress)
}

func mountTmpfs(dir string, mib int) {
	measure.Check(os.MkdirAll(dir, 0o700))
	measure.Check(unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mib)))
}

func unmount(dir string) { measure.Check(unix.Unmount(dir, unix.MNT_DETACH)) }

// startWork starts all that goes on whatever the fault.
func (s *site) startWork() {
	var ctx context.Context
	ctx, s.stopWork = context.WithCancel(context.Background())
	repeat := func(pause time.Duration, work func()) {
		s.workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				work()
			}
		})
	}
	repeat(time.Second, func() { s.advanceCounters(0) })
	repeat(loadPause, newLoad(s).burst)
	repeat(time.Second, func() {
		pgbench := s.postgres.Command("pgbench", "--no-vacuum", "--client=2", "--rate=20", "--time=60")
		measure.Check(pgbench.Start())
		defer context.AfterFunc(ctx, func() { _ = pgbench.Process.Kill() })()
		_ = pgbench.Wait() // it ends with each outage
	})
	if s.lasting {
		repeat(2*time.Second, s.takeReading)
	}
}

func (s *site) advanceCounters(oomKills uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.oomKills += oomKills
	s.host.SetCounters(fakehost.Counters{UptimeSeconds: 100 + now().Seconds(), OOMKills: s.oomKills})
}

// note puts a line among the agent's own, for whoever looks into a violation.
func (s *site) note(format string, args ...any) {
	s.log.Printf("%s %s", stamp(now()), fmt.Sprintf(format, args...))
}

func (s *site) update(change func(*record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.record)
}

func (s *site) count(what string) { s.update(func(r *record) { r.counts[what]++ }) }

// verify records the outcome of a check.
func (s *site) verify(c check, err error) {
	s.update(func(r *record) {
		if r.checks[c].made++; err != nil {
			s.note("VIOLATION %v", err)
			r.checks[c].failures = append(r.checks[c].failures, fmt.Sprintf("at %s: %v", stamp(now()), err))
		}
	})
}

// during records a spell that begins once begin returns, and lasts until end is called.
func (s *site) during(p spell, begin func()) (end func()) {
	before := now()
	begin()
	p.from, p.lag = before, p.lag+now()-before
	return func() {
		p.to = now()
		s.note("spell: %+v", p)
		s.update(func(r *record) { r.spells = append(r.spells, p) })
	}
}

// settle waits until a ping is overdue, and for a random part of a period more.
func (s *site) settle() {
	r := record{requests: s.receiver.requests()}
	until := now()
	for _, p := range s.record.spells[max(len(s.record.spells)-8, 0):] {
		until = max(until, r.excusedUntil(p))
	}
	time.Sleep(until - now() + overdue + transit + time.Duration(s.random.Int64N(int64(period))))
}

func (s *site) finish() *record {
	to, requests := now(), s.receiver.requests()
	s.stopWork()
	s.workers.Wait()
	s.record.to, s.record.requests = to, requests
	for _, q := range requests {
		s.log.Printf("%s request: %+v", stamp(q.at), q)
	}
	return &s.record
}
