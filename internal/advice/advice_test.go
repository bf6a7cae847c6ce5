package advice

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"headroom/cacheengine"
	"headroom/internal/health"
	"headroom/internal/human"
	"headroom/pgcache"
	"headroom/probe"
)

const mib = human.MiB

// uniform is the estimate for reads spread evenly over so many bytes.
type uniform int64

func (uniform) Reads() int64                    { return 50_000 }
func (uniform) Reach() int64                    { return 256 * mib }
func (u uniform) WorkingSet() int64             { return int64(u) }
func (u uniform) MissRatio(limit int64) float64 { return max(1-float64(limit)/float64(u), 0.01) }

// calm is a day on a host of 500 MiB, whose pool of 128 MiB and cache of 32 MiB both suit it.
func calm() Evidence {
	e := Evidence{
		Day:          Span{Watched: human.Day, LeastAvailable: 260 * mib, Busy: 10 * time.Hour, Turnover: 0.3},
		MinAvailable: human.Amount{Fraction: 0.1},
		Cache:        &Cache{Stats: cacheengine.Stats{MaxMemory: 32 * mib, Limit: 32 * mib, ResidentBytes: 32 * mib}, Estimate: uniform(28 * mib), Estimated: true},
	}
	e.Verdict.Memory = &probe.Memory{Total: 500 * mib}
	e.Verdict.Postgres = &pgcache.State{
		Reading: pgcache.Reading{Pool: pgcache.Pool{Buffers: 16384, BlockSize: 8192}, Uptime: 3 * human.Day},
		Usage:   pgcache.Usage{Counts: pgcache.Histogram{1: 4384, 5: 12000}},
	}
	e.Verdict.Add(health.Check{Name: health.PageCacheCheck, State: health.OK})
	return e
}

func TestAdvice(t *testing.T) {
	pressed := func(e *Evidence) { e.Day.Pressed, e.Day.Turnover = 3*time.Hour, 4 }
	for name, c := range map[string]struct {
		change func(*Evidence)
		// want gives, for each subject that is not to be kept, part of its advice or its whole setting.
		want map[string]string
	}{
		"a calm host": {func(*Evidence) {}, nil},
		"a small cache": {func(e *Evidence) { e.Cache.Estimate = uniform(64 * mib) },
			map[string]string{CacheSubject: `max_memory = "80MiB"`}},
		"a large cache": {func(e *Evidence) { e.Cache.Estimate = uniform(8 * mib) },
			map[string]string{CacheSubject: `max_memory = "10MiB"`}},
		"a cache that is hardly filled": {func(e *Evidence) { e.Cache.Estimate, e.Cache.ResidentBytes = uniform(2*mib), 2*mib }, nil},
		"a cache that has given way": {func(e *Evidence) { e.Cache.Estimate, e.Cache.Limit = uniform(64*mib), 8*mib },
			map[string]string{CacheSubject: "too little memory is spare"}},
		"a small pool": {pressed, map[string]string{PoolSubject: "ALTER SYSTEM SET shared_buffers = '200MB';"}},
		"both small, sharing what is spare": {func(e *Evidence) { pressed(e); e.Cache.Estimate = uniform(64 * mib) },
			map[string]string{PoolSubject: "'200MB'", CacheSubject: `"40MiB"`}},
		"a small pool on a large host": {func(e *Evidence) { pressed(e); e.Verdict.Memory.Total, e.Day.LeastAvailable = 4096*mib, 3000*mib },
			map[string]string{PoolSubject: "'1024MB'"}},
		"a starved page cache": {func(e *Evidence) { pressed(e); e.Day.Starved, e.Cache.Estimate = 2*time.Hour, uniform(64*mib) },
			map[string]string{PageCacheSubject: "too small", PoolSubject: "too little memory is spare", CacheSubject: "too little memory is spare"}},
		"a host that ran short": {func(e *Evidence) { e.Day.LeastAvailable = 70 * mib }, map[string]string{MemorySubject: "ran 30 MiB short"}},
		"a nightly report":      {func(e *Evidence) { e.Day.Pressed, e.Day.Turnover = 20*time.Minute, 6 }, nil},
		"an idle pool": {func(e *Evidence) {
			e.Day.Turnover, e.Verdict.Postgres.Usage.Counts = 0, pgcache.Histogram{1: 13000, 5: 2560}
		},
			map[string]string{PoolSubject: "'40MB'"}},
		"a pool that has just restarted": {func(e *Evidence) {
			e.Day.Turnover, e.Verdict.Postgres.Usage.Counts, e.Verdict.Postgres.Reading.Uptime = 0, pgcache.Histogram{5: 100}, time.Hour
		}, nil},
		"a pool of half the memory": {func(e *Evidence) {
			e.Verdict.Postgres.Reading.Buffers, e.Verdict.Postgres.Usage.Counts = 32000, pgcache.Histogram{5: 1000}
		}, map[string]string{PoolSubject: "'128MB'"}},
		"a remote pool larger than this host": {func(e *Evidence) {
			e.Verdict.Postgres.Reading.Remote, e.Verdict.Postgres.Reading.Buffers = true, 1<<17
		}, nil},
		"a small remote pool, which takes nothing from the cache": {func(e *Evidence) {
			pressed(e)
			e.Verdict.Postgres.Reading.Remote, e.Cache.Estimate = true, uniform(64*mib)
		}, map[string]string{PoolSubject: "own host", CacheSubject: `"80MiB"`}},
		"a server that is down": {func(e *Evidence) { e.Verdict.Postgres.Error = "refused" }, map[string]string{PoolSubject: "too little evidence"}},
		"a minute's watching": {func(e *Evidence) { e.Day.Watched, e.Day.Busy, e.Cache.Estimated = time.Minute, time.Minute, false }, map[string]string{
			MemorySubject: "too little evidence", PageCacheSubject: "too little evidence", PoolSubject: "too little evidence", CacheSubject: "too little evidence"}},
		"no memory": {func(e *Evidence) { e.Verdict.Memory = nil }, map[string]string{MemorySubject: "cannot be read"}},
	} {
		e := calm()
		c.change(&e)
		given := 0
		for _, f := range Advise(e).Findings {
			want := c.want[f.Subject]
			if want != "" {
				given++
			}
			if (want == "") != (f.Action == Keep) || !strings.Contains(f.Advice+f.Setting, want) {
				t.Errorf("%s: want %q of %+v", name, want, f)
			}
		}
		if given != len(c.want) {
			t.Errorf("%s: a finding is missing", name)
		}
	}
}

func TestOnlyKeysThatExpireTogetherAreFlagged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	upTo := func(most time.Duration) time.Duration { return time.Duration(random.Int64N(int64(most))) }
	for name, c := range map[string]struct {
		entries  int64
		lifetime func(key int) time.Duration
		flagged  bool
	}{
		"loaded at once":     {5000, func(int) time.Duration { return time.Hour + upTo(3*time.Second) }, true},
		"a third of them":    {5000, func(key int) time.Duration { return time.Duration(key%3/2) * time.Hour }, true},
		"with jitter":        {5000, func(int) time.Duration { return time.Hour - upTo(6*time.Minute) }, false},
		"briefly, jittered":  {5000, func(int) time.Duration { return time.Minute - upTo(6*time.Second) }, false},
		"written steadily":   {5000, func(int) time.Duration { return upTo(30 * time.Second) }, false},
		"short and long":     {5000, func(key int) time.Duration { return upTo([]time.Duration{time.Minute, human.Day}[key%2]) }, false},
		"no deadlines":       {5000, func(int) time.Duration { return 0 }, false},
		"only a few of them": {50, func(int) time.Duration { return time.Hour }, false},
	} {
		cache := &Cache{Stats: cacheengine.Stats{Entries: c.entries}}
		for key := range 1000 {
			cache.Lifetimes = append(cache.Lifetimes, c.lifetime(key))
		}
		if f, flagged := expiry(cache); flagged != c.flagged {
			t.Errorf("%s: %v: %s", name, flagged, f.Evidence)
		}
	}
}

func TestTheDiaryKeepsADay(t *testing.T) {
	var d Diary
	e, rule := calm(), health.DefaultPostgresRule()
	pg := e.Verdict.Postgres
	pg.Activity = &pgcache.Activity{Window: time.Minute, Turnover: 2, Allocations: 30_000, Hits: 60_000, Reads: 30_000}
	run := func(span time.Duration, available uint64) Span {
		e.Verdict.Memory.Available = available
		for end := d.at + span; d.at < end; {
			d.Note(d.at+time.Minute, e.Verdict, rule)
		}
		return d.Day()
	}
	run(time.Hour, 50*mib)
	if day := run(23*time.Hour, 200*mib); day.LeastAvailable != 50*mib || day.Watched != human.Day || day.Pressed != human.Day || day.Turnover != 2 {
		t.Errorf("%+v", day)
	}
	pg.Reading.Buffers *= 2
	if day := run(2*time.Hour, 300*mib); day.LeastAvailable != 200*mib || day.Busy != 2*time.Hour || day.Pressed != 0 {
		t.Errorf("after the pool grew: %+v", day)
	}
}
