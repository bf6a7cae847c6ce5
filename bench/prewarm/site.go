package main

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"headroom/bench/internal/measure"
	"headroom/internal/pgtest"
	"headroom/pgcache"
)

// The table is pgbench's, six times the pool with its index. Most lookups go to
// activeRows scattered rows, about one pool of blocks. The rest go anywhere,
// and cause the evictions without which usage counts never fall.
const (
	scale        = 50
	rows         = scale * 100_000
	rowsPerBlock = 61
	rowsPerLeaf  = 366 // of the index
	activeRows   = 10_000
	hotRows      = 3_000 // these get hotShare of the lookups
	hotShare     = 0.9
	tailShare    = 0.02
)

// site is a server, and a Headroom to go with it.
type site struct {
	*run
	*pgtest.Server
	cluster *pgcache.Cluster
	store   pgcache.Store

	active   []int
	snapshot *pgcache.Snapshot
	peerDump []byte
}

func newSite(r *run, settings ...string) *site {
	s := &site{run: r, Server: pgtest.Start(r, settings...)}
	s.store.Dir = r.Path("snapshots")
	s.cluster = pgcache.Open(pgcache.Config{DSN: s.DSN(pgcache.DefaultRole)})
	return s
}

// warmSite leaves a stopped server, with both contenders' records of one pool.
func warmSite(r *run) *site {
	s := newSite(r, "shared_buffers = 128MB", "shared_preload_libraries = pg_prewarm", "pg_prewarm.autoprewarm = off")
	s.SQL("postgres", "CREATE DATABASE app")
	admin := pgcache.Open(pgcache.Config{DSN: s.DSN("postgres")})
	measure.Check(admin.Setup(context.Background(), pgcache.Setup{}, func(_ string, err error) { measure.Check(err) }))
	s.Run("pgbench", "--initialize", "--quiet", "--scale", strconv.Itoa(scale), "app")
	random := rand.New(rand.NewPCG(1, 1))
	for n := range activeRows {
		if r.clustered {
			s.active = append(s.active, 1+n*rowsPerBlock)
		} else {
			s.active = append(s.active, 1+random.IntN(rows))
		}
	}
	s.Restart()
	s.lookUp(s.draw(2, 200_000))
	s.SQL("app", "SELECT headroom.autoprewarm_dump_now()")
	var err error
	s.snapshot, err = s.cluster.Capture(context.Background())
	measure.Check(err)
	s.peerDump, err = os.ReadFile(s.peerPath())
	measure.Check(err)
	counts := s.snapshot.Counts()
	fmt.Printf("\nPostgreSQL %s: %d blocks in a 128 MB pool, %d of them hot\n",
		s.SQL("app", "SHOW server_version"), counts.Total(), counts.AtLeast(pgcache.HotUsage))
	s.Down()
	return s
}

func (s *site) peerPath() string { return filepath.Join(s.Data, "autoprewarm.blocks") }

var readBlocks = regexp.MustCompile(`"Shared Read Blocks": (\d+)`)

// draw returns the keys of so many lookups.
func (s *site) draw(seed uint64, lookups int) []int {
	random := rand.New(rand.NewPCG(seed, seed))
	keys := make([]int, lookups)
	for i := range keys {
		switch draw := random.Float64(); {
		case draw < hotShare:
			keys[i] = s.active[random.IntN(hotRows)]
		case draw < 1-tailShare:
			keys[i] = s.active[hotRows+random.IntN(activeRows-hotRows)]
		default:
			keys[i] = 1 + random.IntN(rows)
		}
	}
	return keys
}

// lookUp fetches rows by primary key, and returns the pool's misses.
func (s *site) lookUp(keys []int) int64 {
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(keys), "[]"), " ", ",")
	plan := s.SQL("app", `EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON)
		SELECT (SELECT abalance FROM pgbench_accounts WHERE aid = key) FROM unnest('{`+list+`}'::int[]) key`)
	misses, err := strconv.ParseInt(readBlocks.FindStringSubmatch(plan)[1], 10, 64)
	measure.Check(err)
	return misses
}

// chill drops the cluster's files from the page cache, and no others.
func (s *site) chill() {
	measure.Check(filepath.WalkDir(s.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return measure.Uncache(path)
	}))
	survey, err := pgcache.SurveyFiles(context.Background(), []string{s.Data}, 1)
	if measure.Check(err); survey.Total.Resident > 0 {
		s.Fatalf("%d bytes of %s stay in the page cache; TMPDIR must be on a disk", survey.Total.Resident, s.Data)
	}
}

// contender arranges for the next start to be prewarmed. It returns a test of
// whether that has finished, and what to call afterwards.
type contender struct {
	name    string
	prepare func(*site) (done func() bool, stop func())
}

var contenders = []contender{{"autoprewarm", (*site).preparePeer}, {"Headroom", (*site).prepareHeadroom}}

func (s *site) preparePeer() (done func() bool, stop func()) {
	const finished = "autoprewarm successfully prewarmed"
	s.Configure("pg_prewarm.autoprewarm = on")
	measure.Check(os.WriteFile(s.peerPath(), s.peerDump, 0o644))
	before := strings.Count(s.Log(), finished)
	return func() bool { return strings.Count(s.Log(), finished) > before }, func() {}
}

// prepareHeadroom runs what the agent runs, so the time that it takes to notice
// the server is counted.
func (s *site) prepareHeadroom() (done func() bool, stop func()) {
	s.Configure("pg_prewarm.autoprewarm = off")
	_, err := s.store.Save(s.snapshot, true)
	measure.Check(err)
	measure.Check(os.RemoveAll(filepath.Join(s.store.Dir, "prewarm.json")))
	keeper := pgcache.NewKeeper(s.cluster, pgcache.KeeperConfig{Store: s.store, Prewarm: true})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { keeper.Run(ctx) })
	done = func() bool { state := keeper.State(); return state.Prewarm != nil && !state.Prewarming }
	return done, func() { cancel(); running.Wait() }
}
