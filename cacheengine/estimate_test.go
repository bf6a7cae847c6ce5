// These are long runs on one goroutine, in which the race detector could find nothing.

//go:build !race

package cacheengine_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"headroom/cacheengine"
)

// workload reads 10,000 keys a second on the cache's clock, and fills each miss.
type workload struct {
	key func(random *rand.Rand, read int) int
	ttl time.Duration
	// deleteEvery makes every so many reads an invalidation.
	deleteEvery int
}

func (w workload) run(t *testing.T, limit int64) (missRatio float64, e cacheengine.Estimate) {
	const reads = 150_000
	var elapsed atomic.Int64
	start := time.Now()
	c, err := cacheengine.New(cacheengine.Config{MaxMemory: limit, Now: func() time.Time { return start.Add(time.Duration(elapsed.Load())) }})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	c.StartEstimator()
	random, value := rand.New(rand.NewPCG(1, 2)), make([]byte, 1500)
	for read := range reads {
		n := w.key(random, read)
		key := strconv.Itoa(n)
		if _, ok := c.AppendValue(value[:0], key); !ok {
			if err := c.Set(key, value[:500+n%3*500], w.ttl); err != nil {
				t.Fatal(err)
			}
		}
		if w.deleteEvery > 0 && read%w.deleteEvery == 0 {
			c.Delete(strconv.Itoa(w.key(random, read)))
		}
		elapsed.Add(int64(100 * time.Microsecond))
	}
	e, enough := c.Estimate()
	if !enough {
		t.Fatalf("%d reads are too little evidence", e.Reads())
	}
	return float64(c.Stats().Misses) / reads, e
}

func skewed(random *rand.Rand, _ int) int { return int(40_000 * math.Pow(random.Float64(), 4)) }

func TestPredictionsMatchCachesOfOtherSizes(t *testing.T) {
	const limit = 4 << 20
	for name, w := range map[string]workload{
		"skewed":      {key: skewed},
		"uniform":     {key: func(random *rand.Rand, _ int) int { return random.IntN(12_000) }},
		"expiring":    {key: skewed, ttl: 2 * time.Second},
		"invalidated": {key: skewed, deleteEvery: 4},
		"a crawler":   {key: func(_ *rand.Rand, read int) int { return read }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, estimate := w.run(t, limit)
			for _, other := range []int64{limit / 2, limit * 2} {
				measured, _ := w.run(t, other)
				predicted := estimate.MissRatio(other)
				if t.Logf("%d MiB: measured %.3f, predicted %.3f", other>>20, measured, predicted); math.Abs(predicted-measured) > 0.03 {
					t.Fail()
				}
			}
		})
	}
}

func TestTheWorkingSetHoldsWhatIsReread(t *testing.T) {
	w := workload{key: func(random *rand.Rand, _ int) int { return random.IntN(6000) }}
	_, estimate := w.run(t, 2<<20)
	size := estimate.WorkingSet()
	const cold = 6000.0 / 150_000
	if fitted, _ := w.run(t, size*21/20); size > 8<<20 || fitted > cold+0.03 {
		t.Errorf("a working set of %d bytes misses %.3f", size, fitted)
	}
}

func TestThereIsNoEstimateWithoutTraffic(t *testing.T) {
	c, err := cacheengine.New(cacheengine.Config{MaxMemory: cacheengine.MinMemory})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for range 2 {
		c.Get("absent")
		if e, enough := c.Estimate(); enough || math.IsNaN(e.MissRatio(1<<20)) {
			t.Errorf("an estimate from %d reads", e.Reads())
		}
		c.StartEstimator()
	}
}

func TestLifetimesAreAFairSample(t *testing.T) {
	now := time.Now()
	c, err := cacheengine.New(cacheengine.Config{MaxMemory: 4 << 20, Now: func() time.Time { return now }})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for n := range 20_000 {
		if err := c.Set(strconv.Itoa(n), nil, time.Duration(n/15_000)*time.Hour); err != nil {
			t.Fatal(err)
		}
	}
	counts := map[time.Duration]int{}
	for _, left := range c.SampleLifetimes(1000) {
		counts[left]++
	}
	if len(counts) != 2 || counts[time.Hour] < 160 || counts[time.Hour] > 350 || counts[0] > 900 {
		t.Error(counts)
	}
}

func TestKeysLoadedTooFastToFollowDoNotInflateTheWorkingSet(t *testing.T) {
	var elapsed atomic.Int64
	start := time.Now()
	c, err := cacheengine.New(cacheengine.Config{MaxMemory: 256 << 20, Now: func() time.Time { return start.Add(time.Duration(elapsed.Load())) }})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	c.StartEstimator()
	const keys = 20_000
	for n := range 300_000 + keys {
		if err := c.Set(strconv.Itoa(max(n-300_000, 0)), make([]byte, 100), 0); err != nil {
			t.Fatal(err)
		}
	}
	elapsed.Add(int64(time.Minute))
	for n := range 3 * keys {
		c.Get(strconv.Itoa(n % keys))
	}
	if e, enough := c.Estimate(); !enough || e.WorkingSet() > 2*c.Stats().ResidentBytes {
		t.Errorf("a working set of %d, in a cache that holds %d", e.WorkingSet(), c.Stats().ResidentBytes)
	}
}
