// These are long runs on one goroutine, in which the race detector could find nothing.

//go:build !race

package forecast

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const (
	day = 24 * time.Hour
	// The figures are percentages of a host's memory.
	floor = 10
	seeds = 8
)

// shape gives a figure at a time.
type shape func(at time.Duration) float64

func periods(at, period time.Duration) float64 { return float64(at) / float64(period) }

func level(value float64) shape { return func(time.Duration) float64 { return value } }

// leak is level for a while, and then reaches the floor after lasting.
func leak(start, lasting time.Duration) shape {
	return func(at time.Duration) float64 { return 60 - 50*periods(max(at-start, 0), lasting) }
}

func sawtooth(high, low float64, period time.Duration) shape {
	return func(at time.Duration) float64 { return high - (high-low)*periods(at%period, period) }
}

func (s shape) plus(other shape) shape {
	return func(at time.Duration) float64 { return s(at) + other(at) }
}

// noise wanders by about size, and forgets where it was over memory.
func noise(seed uint64, size float64, memory time.Duration) shape {
	random, value, last := rand.New(rand.NewPCG(seed, 1)), 0.0, time.Duration(0)
	return func(at time.Duration) float64 {
		kept := math.Exp(-periods(at-last, memory))
		value, last = value*kept+size*math.Sqrt(1-kept*kept)*random.NormFloat64(), at
		return value
	}
}

// jobs take up to size for up to five minutes, about every half hour.
func jobs(seed uint64, size float64) shape {
	random, taken, until := rand.New(rand.NewPCG(seed, 2)), 0.0, time.Duration(0)
	return func(at time.Duration) float64 {
		if at >= until && taken == 0 {
			taken, until = size*random.Float64(), at+time.Duration(random.Int64N(int64(5*time.Minute)))
		} else if at >= until {
			taken, until = 0, at+time.Duration(random.Int64N(int64(time.Hour)))
		}
		return -taken
	}
}

func (w warning) String() string {
	return fmt.Sprintf("from %v to %v: %v left after %v", w.at, w.ended, w.Left.Round(time.Second), w.Span)
}

type warning struct {
	at, ended time.Duration
	Outlook
}

// warnings samples a shape, and returns each stretch of warning with its first outlook.
func warnings(s shape, span time.Duration) (all []warning) {
	var trend Trend
	was, gap := false, min(max(span/50_000, 5*time.Second), time.Minute)
	for at := time.Duration(0); at < span; at += gap {
		outlook, is := trend.Step(at, s(at), floor)
		if is && !was {
			all = append(all, warning{at: at, Outlook: outlook})
		}
		if was = is; is {
			all[len(all)-1].ended = at + gap
		}
	}
	return all
}

func TestNoiseRaisesNoWarning(t *testing.T) {
	t.Parallel()
	for seed := range uint64(seeds) {
		for name, s := range map[string]shape{
			"white":          level(40).plus(noise(seed, 8, time.Second)),
			"wandering":      level(45).plus(noise(seed, 7, 20*time.Minute)),
			"near the floor": level(14).plus(noise(seed, 0.8, 10*time.Minute)),
			"jobs":           level(60).plus(jobs(seed, 48)).plus(noise(seed, 0.5, time.Minute)),
			"day and night": noise(seed, 1, time.Minute).plus(func(at time.Duration) float64 {
				return 45 + 15*math.Cos(2*math.Pi*periods(at, day))
			}),
		} {
			if got := warnings(s, 3*day); len(got) > 0 {
				t.Errorf("%s, seed %d: %+v", name, seed, got)
			}
		}
	}
}

func TestSawtoothRaisesNoWarning(t *testing.T) {
	for i, period := range []time.Duration{17 * time.Second, 2 * time.Minute, 11 * time.Minute, time.Hour, 7 * time.Hour, day, 7 * day} {
		s := sawtooth(60, 30, period).plus(noise(uint64(i), 0.5, time.Minute))
		if got := warnings(s, max(6*period, day)); len(got) > 0 {
			t.Errorf("period %v: %+v", period, got)
		}
	}
}

func TestADeepSawtoothIsLearntFromItsFirstTooth(t *testing.T) {
	for _, period := range []time.Duration{10 * time.Minute, 3 * time.Hour, day, 7 * day} {
		got := warnings(sawtooth(60, 15, period), 12*period)
		if len(got) != 1 || got[0].ended > period+time.Minute {
			t.Errorf("period %v: %+v", period, got)
		}
	}
}

func TestALeakWarnsEachTimeIfItEndsInAKill(t *testing.T) {
	if got := warnings(sawtooth(60, 2, 5*time.Hour), 20*time.Hour); len(got) != 4 {
		t.Errorf("%+v", got)
	}
}

func TestALeakPastALearntTroughWarns(t *testing.T) {
	got := warnings(func(at time.Duration) float64 {
		if at < 9*time.Hour {
			return sawtooth(60, 20, 3*time.Hour)(at)
		}
		return leak(9*time.Hour, 4*time.Hour)(at)
	}, 13*time.Hour)
	if len(got) != 2 || got[1].at > 12*time.Hour+30*time.Minute {
		t.Errorf("%+v", got)
	}
}

func TestStepsAndWarmingUpRaiseNoWarning(t *testing.T) {
	for name, s := range map[string]shape{
		"one step":   func(at time.Duration) float64 { return 60 - 48*min(math.Floor(periods(at, time.Hour)), 1) },
		"two steps":  func(at time.Duration) float64 { return 60 - 24*min(math.Floor(periods(at, time.Hour)), 2) },
		"warming up": func(at time.Duration) float64 { return 25 + 55*math.Exp(-periods(at, 20*time.Minute)) },
		"rising":     func(at time.Duration) float64 { return 11 + periods(at, time.Hour) },
		"under":      level(5),
	} {
		if got := warnings(s, day); len(got) > 0 {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestALeakWarnsOnceInGoodTime(t *testing.T) {
	for _, lasting := range []time.Duration{2 * time.Minute, 10 * time.Minute, 2 * time.Hour, day, 10 * day} {
		t.Run(fmt.Sprint(lasting), func(t *testing.T) {
			leastLead, worstError := 1.0, 0.0
			for seed := range uint64(seeds) {
				start := lasting * time.Duration(seed) / 7
				s := leak(start, lasting).plus(noise(seed, 0.5, 20*time.Second))
				got := warnings(s, start+lasting)
				if len(got) != 1 || got[0].ended < start+lasting {
					t.Fatalf("seed %d: %+v", seed, got)
				}
				left := start + lasting - got[0].at
				leastLead, worstError = min(leastLead, periods(left, lasting)), max(worstError, math.Abs(periods(got[0].Left, left)-1))
			}
			t.Logf("warned with at least %.2f of the fall to go; time left within %.2f", leastLead, worstError)
			if leastLead < 0.15 || worstError > 0.3 {
				t.Fail()
			}
		})
	}
}

func TestALeakShowsThroughJobsAndGarbageCollection(t *testing.T) {
	for seed := range uint64(seeds) {
		for name, s := range map[string]shape{
			"jobs":      leak(time.Hour, day).plus(jobs(seed, 5)),
			"collector": leak(time.Hour, day).plus(sawtooth(10, 0, 97*time.Second)).plus(noise(seed, 0.5, time.Minute)),
			"stairs":    func(at time.Duration) float64 { return leak(time.Hour, day)(at.Truncate(time.Hour)) },
		} {
			if got := warnings(s, day); len(got) != 1 || got[0].at > 21*time.Hour || got[0].ended < day {
				t.Errorf("%s, seed %d: %+v", name, seed, got)
			}
		}
	}
}

func TestANoisyLeakIsNotExcusedByTheLeaksBeforeIt(t *testing.T) {
	got := warnings(sawtooth(60, 2, day).plus(noise(1, 2, 20*time.Minute)), 4*day)
	for start := time.Duration(0); start < 4*day; start += day {
		if !slices.ContainsFunc(got, func(w warning) bool { return w.at > start && w.at < start+18*time.Hour }) {
			t.Errorf("none after %v: %+v", start, got)
		}
	}
}

func TestAWarningEndsWhenTheFallDoes(t *testing.T) {
	const end = 9 * time.Hour
	falling := leak(0, 10*time.Hour)
	for after, within := range map[float64]time.Duration{60: 10 * time.Second, falling(end): 4 * time.Hour} {
		got := warnings(func(at time.Duration) float64 {
			if at < end {
				return falling(at)
			}
			return after
		}, 2*day)
		if len(got) != 1 || got[0].ended > end+within {
			t.Errorf("level at %v: %+v", after, got)
		}
	}
}

func BenchmarkTrend(b *testing.B) {
	var trend Trend
	s, at := level(45).plus(noise(1, 1, time.Hour)), time.Duration(0)
	b.ReportAllocs()
	for b.Loop() {
		at += 5 * time.Second
		trend.Step(at, s(at), floor)
	}
}
