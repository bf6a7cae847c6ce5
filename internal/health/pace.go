package health

import (
	"math"
	"time"
)

// FastestInterval is the gap between samples at the threshold.
const FastestInterval = 100 * time.Millisecond

// Pace chooses the gap between samples. Its zero value has seen nothing.
type Pace struct {
	at        time.Duration
	available uint64
}

// Next returns the gap to leave after a verdict given at now. It shrinks
// geometrically from longest, at three times the threshold, to FastestInterval;
// and it lets falling memory cover only a quarter of its way to the threshold.
func (p *Pace) Next(rule MemoryRule, longest, now time.Duration, v Verdict) time.Duration {
	const calmAt, steps = 3, 4
	if v.Memory == nil {
		return min(longest, time.Second)
	}
	available := float64(v.Memory.Available)
	threshold := max(float64(rule.MinAvailable.Of(v.Memory.Total)), 1)
	calm := min(max((available/threshold-1)/(calmAt-1), 0), 1)
	gap := float64(FastestInterval) * math.Pow(float64(longest)/float64(FastestInterval), calm)
	if fall := float64(p.available) - available; fall > 0 {
		gap = min(gap, float64(now-p.at)*(available-threshold)/fall/steps)
	}
	if v.State.Blocks() {
		gap = min(gap, float64(time.Second)) // so that a dip is timed well against sustain
	}
	*p = Pace{now, v.Memory.Available}
	return min(max(time.Duration(gap).Round(time.Millisecond), FastestInterval), longest)
}
