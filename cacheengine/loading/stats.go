package loading

import (
	"math"
	"sync/atomic"
	"time"

	"headroom/cacheengine/internal/flight"
)

// Stats counts what a Cache has done since it was made.
type Stats struct {
	Hits      uint64 // answers from the cache, including stale ones and remembered ErrNotFound
	StaleHits uint64
	Misses    uint64 // calls that waited for a load

	Loads      uint64 // including refreshes
	Refreshes  uint64
	LoadErrors uint64
	Discarded  uint64 // values not stored, because they were invalidated on their way

	QueuedWrites int
	LostWrites   uint64

	// MissLatency is how long the misses waited.
	MissLatency Latency
}

// HitRatio is the share of calls that were answered from the cache.
func (s Stats) HitRatio() float64 { return float64(s.Hits) / float64(max(s.Hits+s.Misses, 1)) }

// Latency sums up durations. The percentiles are rounded up, by less than a fifth.
type Latency struct{ Mean, P50, P99 time.Duration }

// Each doubling of latency is split into four buckets, up to about five hours.
const (
	bucketsPerDoubling = 4
	latencyBuckets     = 44 * bucketsPerDoubling
)

type counters struct {
	hits, staleHits, loads, refreshes, loadErrors, discarded atomic.Uint64

	waitedMicros atomic.Int64
	misses       [latencyBuckets]atomic.Uint64
}

func (c *counters) hit(view flight.View) {
	c.hits.Add(1)
	if !view.Now.Before(view.FreshUntil) {
		c.staleHits.Add(1)
	}
}

func (c *counters) miss(began time.Time) {
	waited := max(time.Since(began), 1)
	c.waitedMicros.Add(waited.Round(time.Microsecond).Microseconds())
	c.misses[min(int(math.Ceil(math.Log2(float64(waited))*bucketsPerDoubling)), latencyBuckets-1)].Add(1)
}

// Stats returns the cache's figures.
func (c *Cache[K, V]) Stats() Stats {
	n := &c.counters
	s := Stats{
		Hits: n.hits.Load(), StaleHits: n.staleHits.Load(), Loads: n.loads.Load(),
		Refreshes: n.refreshes.Load(), LoadErrors: n.loadErrors.Load(), Discarded: n.discarded.Load(),
	}
	var upTo [latencyBuckets]uint64
	for i := range upTo {
		s.Misses += n.misses[i].Load()
		upTo[i] = s.Misses
	}
	if s.Misses > 0 {
		mean := time.Duration(uint64(n.waitedMicros.Load())/s.Misses) * time.Microsecond
		s.MissLatency = Latency{Mean: mean, P50: percentile(upTo[:], 0.5), P99: percentile(upTo[:], 0.99)}
	}
	if c.queue != nil {
		s.QueuedWrites, s.LostWrites = c.queue.figures()
	}
	return s
}

// percentile reads a cumulative histogram.
func percentile(upTo []uint64, share float64) time.Duration {
	bucket := 0
	for float64(upTo[bucket]) < share*float64(upTo[len(upTo)-1]) {
		bucket++
	}
	return time.Duration(math.Ceil(math.Exp2(float64(bucket) / bucketsPerDoubling)))
}
