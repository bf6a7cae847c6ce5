package health

import (
	"testing"
	"time"

	"headroom/pgcache"
)

// busyPool is a full pool of 16,384 buffers, long after its start.
func busyPool(turnover, missShare float64, counts pgcache.Histogram) pgcache.State {
	allocations := int64(turnover * 16384)
	return pgcache.State{
		Reading: pgcache.Reading{Pool: pgcache.Pool{Buffers: 16384, BlockSize: 8192}, Time: time.Unix(1, 0), Uptime: time.Hour},
		Usage:   pgcache.Usage{Counts: counts},
		Activity: &pgcache.Activity{Window: time.Minute, Turnover: turnover, Allocations: allocations,
			Reads: allocations, Hits: int64(float64(allocations) * (1/missShare - 1))},
	}
}

func TestSharedBuffersPressure(t *testing.T) {
	cold, hot := pgcache.Histogram{8000, 8000, 384}, pgcache.Histogram{4000, 4000, 0, 0, 0, 8384}
	with := func(s pgcache.State, change func(*pgcache.State)) pgcache.State { change(&s); return s }
	churn, stalled := busyPool(8, 0.5, cold), &Rates{IOSome: 0.3}
	for name, test := range map[string]struct {
		pool pgcache.State
		host *Rates
		want State
	}{
		"a dump, on a busy disk":      {with(busyPool(0.05, 0.5, hot), func(s *pgcache.State) { s.Activity.Reads = 1e6 }), stalled, OK},
		"a dump of TOAST, on one":     {with(churn, func(s *pgcache.State) { s.Reading.Dumping = true }), stalled, OK},
		"idle":                        {busyPool(0, 1, cold), stalled, OK},
		"the tail of a fast workload": {busyPool(2, 0.01, hot), stalled, OK},
		"just restarted":              {with(churn, func(s *pgcache.State) { s.Reading.Uptime = 9 * time.Minute }), stalled, OK},
		"still filling":               {busyPool(8, 0.5, pgcache.Histogram{1: 15000}), stalled, OK},
		"counters reset":              {with(churn, func(s *pgcache.State) { s.Activity = nil }), stalled, OK},
		"turning over":                {busyPool(2, 0.2, cold), stalled, Warning},
		"a hot core survives":         {busyPool(8, 0.5, hot), stalled, Warning},
		"the page cache absorbs it":   {churn, &Rates{}, Warning},
		"no signal from the host":     {churn, nil, Warning},
		"waiting on the disk":         {churn, stalled, Unhealthy},
		"refaulting":                  {churn, &Rates{Refaults: 2000}, Unhealthy},
	} {
		var judge PostgresJudge
		step := func(now time.Duration, pool pgcache.State) Check {
			v := Verdict{Rates: test.host}
			judge.Step(DefaultPostgresRule(), now, pool, 0, &v)
			return v.Find(SharedBuffersCheck)
		}
		for now := time.Duration(0); now < 5*time.Minute; now += 5 * time.Second {
			if got := step(now, test.pool); got.State != OK {
				t.Fatalf("%s, after only %v: %+v", name, now, got)
			}
		}
		if got := step(5*time.Minute, test.pool); got.State != test.want {
			t.Errorf("%s: %+v, want %v", name, got, test.want)
		}
		if calm, again := step(6*time.Minute, busyPool(0.1, 0.01, hot)), step(7*time.Minute, test.pool); calm.State != OK || again.State != OK {
			t.Errorf("%s: relief did not restart the clock: %+v, %+v", name, calm, again)
		}
	}
}

func TestADumpNeitherEndsNorWorsensAVerdict(t *testing.T) {
	churn := busyPool(8, 0.5, pgcache.Histogram{8000, 8000, 384})
	for want, before := range map[State]*Rates{Warning: {}, Unhealthy: {IOSome: 0.3}} {
		var judge PostgresJudge
		for now := time.Duration(0); now < 30*time.Minute; now += 5 * time.Second {
			v := Verdict{Rates: before}
			if churn.Reading.Dumping = now > 10*time.Minute; churn.Reading.Dumping {
				v.Rates = &Rates{IOSome: 0.3}
			}
			judge.Step(DefaultPostgresRule(), now, churn, 0, &v)
			if got := v.Find(SharedBuffersCheck); churn.Reading.Dumping && got.State != want {
				t.Fatalf("after %v: %+v, want %v", now, got, want)
			}
		}
	}
}

func TestAnUnreachableServer(t *testing.T) {
	up, down := busyPool(0, 1, pgcache.Histogram{}), pgcache.State{Error: "no such socket"}
	for name, test := range map[string]struct {
		state    pgcache.State
		silence  time.Duration
		warnOnly bool
		want     State
	}{
		"answering":               {up, 10 * time.Second, false, OK},
		"connecting":              {pgcache.State{}, time.Second, false, NotApplicable},
		"restarting":              {down, 299 * time.Second, false, Warning},
		"gone":                    {down, 5 * time.Minute, false, Unhealthy},
		"gone, but only to warn":  {down, time.Hour, true, Warning},
		"hung, with no error yet": {up, 5 * time.Minute, false, Unhealthy},
		"not set up":              {pgcache.State{Error: "run setup", Refused: true}, time.Second, false, Warning},
	} {
		rule := DefaultPostgresRule()
		rule.Unreachable.WarnOnly = test.warnOnly
		var v Verdict
		new(PostgresJudge).Step(rule, time.Hour, test.state, test.silence, &v)
		if got := v.Find(PostgresCheck); got.State != test.want || got.State == Unhealthy && got.Sustain != 0 {
			t.Errorf("%s: %+v, want %v", name, got, test.want)
		}
	}
	var v Verdict
	if DefaultPostgresRule().Glance(down, &v); v.State != Unhealthy {
		t.Errorf("one look vouched for a server that is away: %+v", v)
	}
}
