// Package budget decides how much memory the cache may hold, given how the host
// is doing. It is a pure step from a state and a reading to a limit, with no I/O
// and no clock of its own, and knows nothing of how a cache shrinks.
package budget

import "time"

// Levels of available memory, in quarters of the alarm threshold. The cache gives
// way below shrinkBelow, until shrinkTo, and grows only into what is above
// growAbove. So its own growth can never be what makes it shrink again.
const (
	shrinkBelow = 8
	shrinkTo    = 9
	growAbove   = 10
)

const (
	// Thrashing does not say how much is missing, so the cache gives up a
	// quarter of itself, and waits for the rates to show whether that was enough.
	thrashShare = 4
	thrashPause = 5 * time.Second

	// Calm is how long there must be room before the cache regrows.
	Calm = 30 * time.Second
	// Regrowth is how long growing from nothing to the maximum would take.
	Regrowth = 2 * time.Minute
	// Each relapse doubles the wait, so a load that keeps returning finds the
	// cache still small. An hour with no shortage clears the record.
	mostRelapses = 6
	forgiveAfter = time.Hour
	// longestStep keeps a gap between readings from becoming a leap.
	longestStep = 15 * time.Second

	// fastestLeak, in bytes a second, must be seen before it reaches the threshold.
	fastestLeak = 64 << 20
	// leastPatience is for a host that is at the threshold already.
	leastPatience = 100 * time.Millisecond
)

// Reading is the host and the cache at one moment. Sizes are bytes.
type Reading struct {
	At time.Duration // on any clock that never goes back
	// Known is false if memory could not be read. The cache then does not grow.
	Known     bool
	Available int64
	Threshold int64 // the available memory under which the host is unhealthy
	Thrashing bool

	Resident int64 // what the cache holds
	Min, Max int64
}

// ShrinkBelow returns the available memory under which the cache gives way.
func (r Reading) ShrinkBelow() int64 { return r.level(shrinkBelow) }

// GrowAbove returns the available memory over which it regrows.
func (r Reading) GrowAbove() int64 { return r.level(growAbove) }

// Patience returns how long the next reading may wait, up to longest. A cache that
// has memory to give must not sleep through a leak that it could have absorbed.
func (r Reading) Patience(longest time.Duration) time.Duration {
	if !r.Known || r.Resident <= r.Min {
		return longest
	}
	seconds := min(float64(r.Available-r.Threshold)/fastestLeak, longest.Seconds())
	return min(max(time.Duration(seconds*float64(time.Second)), leastPatience), longest)
}

func (r Reading) level(quarters int64) int64 { return r.Threshold * quarters / 4 }

// Phase is where the cache stands in an episode of giving way.
type Phase uint8

// The phases.
const (
	Full      Phase = iota // no episode: the limit is the maximum
	Shrunk                 // the host was short, and has not had room for long
	Regrowing              // the limit has risen since it last fell
)

// Budget is the state between readings. Its zero value is a cache at full size.
type Budget struct {
	Phase Phase
	Limit int64
	// Began is when the episode did, and ByThrashing why the limit last fell.
	Began       time.Duration
	ByThrashing bool
	// GaveBack is the most that the episode took from what the cache held.
	GaveBack int64

	held         int64 // the most that the cache has held in this episode
	relapses     int
	everShort    bool
	last         time.Duration // the previous reading
	lastShort    time.Duration // the host needed memory
	lastCrowded  time.Duration // there was no room to grow
	nextThrashed time.Duration // thrashing may take another share
}

// Step takes a reading, and sets Limit and Phase.
func (b *Budget) Step(r Reading) {
	if b.Phase == Full {
		b.Limit = r.Max
	}
	b.Limit = max(min(b.Limit, r.Max), r.Min)
	short := r.Known && r.Available < r.ShrinkBelow()
	switch {
	case short || r.Thrashing:
		b.shrink(r, short)
		b.everShort, b.lastShort, b.lastCrowded = true, r.At, r.At
	case !r.Known || r.Available <= r.GrowAbove():
		b.lastCrowded = r.At
	case b.Phase != Full && r.At-b.lastCrowded >= Calm<<b.relapses:
		step := float64(r.Max) * float64(min(r.At-b.last, longestStep)) / float64(Regrowth)
		b.Limit = min(b.Limit+min(int64(step), r.Available-r.GrowAbove()), r.Max)
		b.Phase = Regrowing
	}
	if b.Limit == r.Max {
		b.Phase = Full
	}
	b.last = r.At
}

// shrink works from what the cache holds, not from its limit. Memory that it has
// yet to return is missing from Available too, so a shortage is counted once.
func (b *Budget) shrink(r Reading, short bool) {
	limit := b.Limit
	if short {
		limit = min(limit, r.Resident-(r.level(shrinkTo)-r.Available))
	}
	if r.Thrashing && r.At >= b.nextThrashed {
		limit = min(limit, r.Resident-r.Resident/thrashShare)
		b.nextThrashed = r.At + thrashPause
	}
	if limit = max(limit, r.Min); limit >= b.Limit {
		return
	}
	switch {
	case !b.everShort || r.At-b.lastShort >= forgiveAfter:
		b.relapses = 0
	case b.Phase != Shrunk:
		b.relapses = min(b.relapses+1, mostRelapses)
	}
	if b.Phase == Full {
		b.Began, b.held, b.GaveBack = r.At, 0, 0
	}
	b.held = max(b.held, r.Resident)
	b.Phase, b.Limit, b.ByThrashing, b.GaveBack = Shrunk, limit, !short, max(b.GaveBack, b.held-limit)
}
