package cacheengine

import (
	"time"

	"headroom/cacheengine/internal/shards"
)

// StartEstimator has the cache follow a sample of its traffic, from which
// Estimate predicts. The sample takes up to 240 KiB outside the limit, from the
// first write on.
func (c *Cache) StartEstimator() {
	tx := c.keys.Lock()
	defer tx.Unlock()
	tx.StartEstimator()
}

// Estimate predicts how the last few hours' traffic would fare at other limits.
// It assumes that a miss is followed by a write of that key.
type Estimate struct {
	curve    *shards.Curve
	overhead int64
}

// Estimate returns the evidence so far, and false if there is too little.
func (c *Cache) Estimate() (Estimate, bool) {
	const leastReads, leastSampled = 10_000, 1000
	tx := c.keys.Lock()
	defer tx.Unlock()
	curve, overhead := tx.Curve()
	if curve == nil {
		curve = new(shards.Curve)
	}
	return Estimate{curve, overhead}, curve.Reads >= leastReads && curve.Sampled >= leastSampled
}

// Reads returns how many reads the estimate rests on. Old ones count for less.
func (e Estimate) Reads() int64 { return int64(e.curve.Reads) }

// Reach returns the largest limit that the estimate knows of: eight times Config.MaxMemory.
func (e Estimate) Reach() int64 { return int64(e.curve.Reach) }

// MissRatio returns the share of reads that would miss under a limit.
func (e Estimate) MissRatio(limit int64) float64 {
	return e.curve.MissRatio(float64(max(limit-e.overhead, 1)))
}

// WorkingSet returns the least limit at which no more than one read in a hundred
// misses for want of room, as far as Reach.
func (e Estimate) WorkingSet() int64 { return int64(e.curve.Fitting(0.01)) + e.overhead }

// SampleLifetimes returns the time left to each of about n entries, which are a
// fair sample of all. An entry with no deadline gives zero.
func (c *Cache) SampleLifetimes(n int) []time.Duration {
	const longest = 100 * 365 * 24 * time.Hour
	tx := c.keys.Lock()
	defer tx.Unlock()
	deadlines := tx.SampleDeadlines(n)
	lifetimes := make([]time.Duration, len(deadlines))
	for i, deadline := range deadlines {
		if deadline != 0 {
			lifetimes[i] = time.Duration(min(deadline-tx.Now(), longest.Milliseconds())) * time.Millisecond
		}
	}
	return lifetimes
}
