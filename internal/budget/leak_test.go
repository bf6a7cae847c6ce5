package budget

import (
	"testing"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
	"headroom/probe"
)

// leastAvailable plays a leak on a 464 MiB host with a full 128 MiB cache, sampled
// at the agent's own pace. The leak takes 64 MiB more than was available.
func leastAvailable(spare, perSecond int64, begins time.Duration) int64 {
	const (
		tick            = 10 * time.Millisecond
		returnedPerTick = 50 * mib / 100 // half of what the smallest entries were measured to allow
	)
	var (
		b    Budget
		pace health.Pace
		next time.Duration
	)
	rule := health.MemoryRule{MinAvailable: human.Amount{Bytes: threshold}}
	resident, least := int64(largest), spare
	for now := time.Duration(0); now < time.Minute; now += tick {
		leaked := min(int64(max(now-begins, 0).Seconds()*float64(perSecond)), spare+largest/2)
		available := spare - leaked + largest - resident
		if least = min(least, available); now >= next {
			r := Reading{At: now, Known: true, Available: available, Threshold: threshold, Resident: resident, Min: smallest, Max: largest}
			b.Step(r)
			verdict := health.Verdict{Memory: &probe.Memory{Total: total, Available: uint64(max(available, 0))}}
			next = now + r.Patience(pace.Next(rule, 5*time.Second, now, verdict))
		}
		resident = max(resident-returnedPerTick, min(resident, b.Limit))
	}
	return least
}

func TestALeakIsSeenInTimeWheneverItBegins(t *testing.T) {
	for _, spare := range []int64{100, 140, 200, 300} {
		for _, rate := range []int64{4, 20, 40} {
			for begins := time.Duration(0); begins < 6*time.Second; begins += 250 * time.Millisecond {
				if least := leastAvailable(spare*mib, rate*mib, begins); least < threshold {
					t.Fatalf("%d MiB a second from %v, with %d MiB available, left %d MiB", rate, begins, spare, least/mib)
				}
			}
		}
	}
}

func TestACacheWithNothingToGiveHurriesNoSample(t *testing.T) {
	r := Reading{Known: true, Available: 60 * mib, Threshold: 46 * mib, Resident: mib, Min: 4 * mib}
	if got := r.Patience(time.Minute); got != time.Minute {
		t.Errorf("it waits %v", got)
	}
}
