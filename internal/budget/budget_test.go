package budget

import (
	"math/rand/v2"
	"testing"
	"time"
)

const (
	mib       = 1 << 20
	total     = 464 * mib
	threshold = total / 10
	smallest  = 4 * mib
	largest   = 128 * mib
)

// host simulates a machine whose cache follows its limit at a finite speed.
type host struct {
	Budget
	now       time.Duration
	others    int64 // what everything else holds
	resident  int64
	speed     int64 // bytes that the cache gains or returns between readings
	thrashing bool
	blind     bool

	leastAvailable int64
	shrinks        int // times that the limit turned from not falling to Shrunk
}

func newHost(others int64) *host {
	return &host{others: others, resident: largest, speed: largest, leastAvailable: total}
}

func (h *host) available() int64 { return total - h.others - h.resident }

// run takes a reading each second, after letting the load act.
func (h *host) run(d time.Duration, load func()) {
	for end := h.now + d; h.now < end; h.now += time.Second {
		if load != nil {
			load()
		}
		h.leastAvailable = min(h.leastAvailable, h.available())
		before := h.Phase
		h.Step(Reading{
			At: h.now, Known: !h.blind, Available: h.available(), Threshold: threshold,
			Thrashing: h.thrashing, Resident: h.resident, Min: smallest, Max: largest,
		})
		if h.Phase == Shrunk && before != Shrunk {
			h.shrinks++
		}
		h.resident += max(min(h.Limit-h.resident, h.speed), -h.speed)
	}
}

func TestAHostWithRoomKeepsItsCache(t *testing.T) {
	h := newHost(total - largest - 2*threshold)
	h.run(time.Hour, nil)
	if h.shrinks != 0 || h.Limit != largest {
		t.Errorf("shrank %d times, to %d", h.shrinks, h.Limit)
	}
}

func TestShrinksOnlyAsFarAsNeeded(t *testing.T) {
	for _, speed := range []int64{largest, mib} {
		h := newHost(total - largest - 2*threshold + 20*mib)
		h.speed = speed
		h.run(time.Hour, nil)
		if want := int64(largest - 20*mib - threshold/4); h.Limit < want-4 || h.Limit > want+4 || h.GaveBack != largest-h.Limit {
			t.Errorf("at %d bytes a second: limit %d, gave back %d; want a limit of %d", speed, h.Limit, h.GaveBack, want)
		}
	}
}

func TestAbsorbsALeakAndRegrowsSlowly(t *testing.T) {
	h := newHost(200 * mib)
	h.run(20*time.Second, func() { h.others += 10 * mib }) // 64 MiB more than the host has
	if h.leastAvailable < threshold || h.Limit != smallest {
		t.Fatalf("available memory fell to %d, with the limit at %d", h.leastAvailable, h.Limit)
	}
	h.others = 200 * mib
	h.run(Calm-time.Second, nil)
	if h.Limit != smallest {
		t.Fatalf("regrew to %d without waiting", h.Limit)
	}
	h.run(Regrowth/2, nil)
	if h.Phase != Regrowing || h.Limit > smallest+largest/2 {
		t.Fatalf("halfway: phase %d, limit %d", h.Phase, h.Limit)
	}
	h.run(Regrowth/2, nil)
	if h.Phase != Full || h.Limit != largest || h.shrinks != 1 {
		t.Fatalf("at the end: phase %d, limit %d, %d shrinks", h.Phase, h.Limit, h.shrinks)
	}
}

func TestSettlesWhereOnlyPartFits(t *testing.T) {
	h := newHost(400 * mib)
	h.run(time.Minute, nil)
	rng := rand.New(rand.NewPCG(1, 1))
	h.run(24*time.Hour, func() { h.others = 290*mib + rng.Int64N(10*mib) })
	if h.shrinks != 1 || h.Limit < 40*mib || h.Limit == largest {
		t.Errorf("shrank %d times, and ended at %d", h.shrinks, h.Limit)
	}
}

func TestARecurringLoadFindsTheCacheStillSmall(t *testing.T) {
	h := newHost(0)
	h.run(24*time.Hour, func() {
		if h.others = 200 * mib; h.now%(5*time.Minute) < 20*time.Second {
			h.others = 330 * mib
		}
	})
	if h.shrinks > 5 {
		t.Errorf("shrank %d times for a load that comes every five minutes", h.shrinks)
	}
	h.others = 200 * mib
	h.run(2*forgiveAfter, nil)
	h.others = 330 * mib
	h.run(time.Second, nil)
	h.others = 200 * mib
	if h.run(Calm+Regrowth, nil); h.Phase != Full {
		t.Error("an old record of relapses still delays regrowth")
	}
}

func TestThrashingTakesAShareAtATime(t *testing.T) {
	h := newHost(100 * mib)
	h.thrashing = true
	if h.run(thrashPause, nil); h.Limit != largest*3/4 || !h.ByThrashing {
		t.Fatalf("limit %d after the first step", h.Limit)
	}
	if h.run(2*time.Minute, nil); h.Limit != smallest {
		t.Fatalf("limit %d after two minutes", h.Limit)
	}
}

func TestHoldsStillWithoutAReading(t *testing.T) {
	h := newHost(300 * mib)
	h.run(time.Second, nil)
	limit := h.Limit
	h.blind = true
	for _, h.others = range []int64{0, total} {
		if h.run(time.Hour, nil); h.Limit != limit {
			t.Errorf("the limit moved from %d to %d", limit, h.Limit)
		}
	}
}

func TestFollowsNewBounds(t *testing.T) {
	var b Budget
	r := Reading{Known: true, Threshold: threshold, Resident: largest / 2, Min: smallest, Max: largest}
	b.Step(r)
	r.Min = 16 * mib
	if b.Step(r); b.Limit != r.Min || b.Phase != Shrunk {
		t.Errorf("a higher minimum: %+v", b)
	}
	r.Min, r.Max = 8*mib, 8*mib
	if b.Step(r); b.Limit != r.Max || b.Phase != Full {
		t.Errorf("a maximum equal to the minimum: %+v", b)
	}
}
