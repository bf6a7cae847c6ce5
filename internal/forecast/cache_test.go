package forecast

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"headroom/internal/health"
)

// traffic gives the reads of a minute and their miss ratio.
type traffic func(minute int) (reads int, missRatio float64)

// changing is one traffic for an hour, and then another.
func changing(reads int, ratio float64, thenReads int, thenRatio float64) traffic {
	return func(minute int) (int, float64) {
		if minute < 60 {
			return reads, ratio
		}
		return thenReads, thenRatio
	}
}

// cacheWarnings returns the minutes of ten hours in which a check warns, and its
// first message. Each miss evicts an entry.
func cacheWarnings(check int, r CacheReading, load traffic) (minutes []int, message string) {
	var cache Cache
	random := rand.New(rand.NewPCG(1, 2))
	for minute := range 600 {
		if c := cache.Step(DefaultConfig(), time.Duration(minute)*time.Minute, r)[check]; c.State == health.Warning {
			if minutes = append(minutes, minute); message == "" {
				message = c.Message
			}
		}
		reads, ratio := load(minute)
		for range reads {
			if random.Float64() < ratio {
				r.Misses++
				r.Evictions++
			} else {
				r.Hits++
			}
		}
	}
	return minutes, message
}

func TestAFallInTheHitRatioIsLoadOnTheOrigin(t *testing.T) {
	minutes, message := cacheWarnings(0, CacheReading{}, changing(6000, 0.01, 6000, 0.10))
	if len(minutes) != acceptAfter || minutes[0] != 60+recentMinutes {
		t.Errorf("warned in minutes %v", minutes)
	}
	if !strings.Contains(message, "from 99% to 90") || !strings.Contains(message, "times its usual load") {
		t.Error(message)
	}
}

func TestOrdinaryTrafficRaisesNoMissWarning(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for name, load := range map[string]traffic{
		"idle":        changing(0, 0, 0, 0),
		"stopping":    changing(3000, 0.02, 0, 0),
		"night":       changing(6000, 0.02, 400, 0.30),
		"busier":      changing(600, 0.05, 6000, 0.05),
		"a trickle":   changing(200, 0.01, 200, 0.10),
		"from cold":   func(m int) (int, float64) { return 3000, 0.02 + 1/float64(m+2) },
		"noise":       func(int) (int, float64) { return 3000, 0.05 * random.ExpFloat64() },
		"hourly wave": func(m int) (int, float64) { return 3000, max(0.02, 0.8-0.2*float64(m%60)) },
	} {
		if minutes, message := cacheWarnings(0, CacheReading{}, load); len(minutes) > 0 {
			t.Errorf("%s: minutes %v: %s", name, minutes, message)
		}
	}
}

func TestThrashingNeedsMissesThatRoomWouldCure(t *testing.T) {
	for name, c := range map[string]struct {
		reading CacheReading
		warns   bool
	}{
		"too small":     {CacheReading{Entries: 1000, Limit: 4 << 20, WorkingSet: 12 << 20, FittedMisses: 0.02}, true},
		"a crawler":     {CacheReading{Entries: 1000, Limit: 4 << 20, WorkingSet: 5 << 20, FittedMisses: 0.55}, false},
		"no estimate":   {CacheReading{Entries: 1000, Limit: 4 << 20}, false},
		"slow turnover": {CacheReading{Entries: 90000, Limit: 4 << 20, WorkingSet: 12 << 20, FittedMisses: 0.02}, false},
	} {
		minutes, message := cacheWarnings(1, c.reading, changing(2000, 0.6, 2000, 0.01))
		if c.warns != (len(minutes) > 0) || c.warns && (len(minutes) != 60 || !strings.Contains(message, "working set is about 12 MiB")) {
			t.Errorf("%s: minutes %v: %s", name, minutes, message)
		}
	}
}
