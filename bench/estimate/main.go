// Estimate compares the cache's predicted miss ratios with measured ones, and
// measures what the estimator costs.
//
//	go run ./estimate -traces DIR
package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/trace"
	"headroom/cacheengine"
)

const memory = 4 * measure.MiB

func main() {
	dir := flag.String("traces", "", "compare miss ratios on the traces in `DIR`")
	runs := flag.Int("runs", 5, "predictions for each row, each with another sample of keys")
	cost := flag.Bool("cost", true, "measure time and memory")
	flag.Parse()
	if *cost {
		compareCost()
	}
	traces := trace.ReadAll(*dir)
	if len(traces) > 0 {
		measure.Table("Miss ratios, measured / predicted from a 4 MiB cache:",
			"trace", "policy", "keys that fit", "half", "twice", "worst error at 10,000 reads a second", "at 1,000,000")
	}
	for _, t := range traces {
		keys := names(t.Distinct)
		for _, policy := range []cacheengine.Policy{cacheengine.LRU, cacheengine.LFU} {
			for _, percent := range []int{1, 5, 20} {
				replay{t.Reads, keys, policy, memory * 100 / percent / t.Distinct}.compare(t.Name, percent, *runs)
			}
		}
	}
}

func names(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = string(measure.AppendKey(nil, i))
	}
	return keys
}

// replay reads through a cache, and fills each miss. Values vary from half to
// one and a half times meanSize.
type replay struct {
	reads    []int
	keys     []string
	policy   cacheengine.Policy
	meanSize int
}

func (r replay) through(c *cacheengine.Cache, each func()) {
	buffer := make([]byte, 2*r.meanSize)
	for _, n := range r.reads {
		if _, ok := c.AppendValue(buffer[:0], r.keys[n]); !ok {
			measure.Check(c.Set(r.keys[n], buffer[:r.meanSize*(50+n*37%101)/100], 0))
		}
		each()
	}
}

// The gaps between reads, on the cache's clock. At the second, the estimator rests most of the time.
const busy, saturated = 100 * time.Microsecond, time.Microsecond

func (r replay) run(limit int64, gap time.Duration) (missRatio float64, e cacheengine.Estimate) {
	now := newClock()
	c := measure.Must(cacheengine.New(cacheengine.Config{MaxMemory: limit, Policy: r.policy, Now: now.read}))
	defer c.Close()
	c.StartEstimator()
	r.through(c, func() { now.elapsed.Add(int64(gap)) })
	e, _ = c.Estimate()
	return float64(c.Stats().Misses) / float64(len(r.reads)), e
}

func (r replay) compare(name string, percent, runs int) {
	half, _ := r.run(memory/2, saturated)
	twice, _ := r.run(memory*2, saturated)
	var last cacheengine.Estimate
	worst := func(gap time.Duration) (worst float64) {
		for range runs {
			_, last = r.run(memory, gap)
			worst = max(worst, math.Abs(last.MissRatio(memory/2)-half), math.Abs(last.MissRatio(memory*2)-twice))
		}
		return worst
	}
	flatOut, paced := worst(saturated), worst(busy)
	measure.Row(name, r.policy.String(), fmt.Sprint(percent, "%"),
		fmt.Sprintf("%.3f / %.3f", half, last.MissRatio(memory/2)), fmt.Sprintf("%.3f / %.3f", twice, last.MissRatio(memory*2)),
		fmt.Sprintf("%.3f", paced), fmt.Sprintf("%.3f", flatOut))
}

// compareCost has two caches take turns of a few milliseconds, so that both meet
// the same noise. Each one's clock runs only during its own turns.
func compareCost() {
	const turn = 1 << 14
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	measure.Table("Cost to the Go API, flat out:", "keys", "ns a read, off", "on", "cost", "heap")
	for _, distinct := range []int{1000, 20_000, 200_000} {
		r := replay{reads: make([]int, turn), keys: names(distinct), meanSize: 100}
		clocks := [2]*clock{newClock(), newClock()}
		var caches [2]*cacheengine.Cache
		for i, now := range clocks {
			caches[i] = measure.Must(cacheengine.New(cacheengine.Config{MaxMemory: memory, Now: now.read}))
		}
		before := liveHeap()
		caches[1].StartEstimator()
		var spent [2]time.Duration
		turns := 0
		for round := 0; spent[0] < 2*time.Second; round++ {
			for i := range r.reads {
				r.reads[i] = rand.IntN(distinct)
			}
			for _, on := range [...]int{round % 2, 1 - round%2} {
				began := threadTime()
				r.through(caches[on], func() {})
				took := threadTime() - began
				clocks[on].elapsed.Add(int64(took))
				spent[on] += took
			}
			if turns++; round == 32 { // by now the caches are full, and the estimator's savings are spent
				spent, turns = [2]time.Duration{}, 0
			}
		}
		each := func(d time.Duration) string { return fmt.Sprintf("%.1f", float64(d)/float64(turns)/turn) }
		heap := liveHeap() - before
		measure.Row(fmt.Sprint(len(r.keys)), each(spent[0]), each(spent[1]),
			fmt.Sprintf("%.1f%%", 100*(float64(spent[1])/float64(spent[0])-1)), fmt.Sprint(heap/1024, " KiB"))
		runtime.KeepAlive(r)
		measure.Check(errors.Join(caches[0].Close(), caches[1].Close()))
	}
}

// threadTime is CPU time, which leaves out the waits of a shared machine.
func threadTime() time.Duration {
	var usage syscall.Rusage
	measure.Check(syscall.Getrusage(syscall.RUSAGE_THREAD, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// clock is safe for the cache's upkeep to read.
type clock struct {
	start   time.Time
	elapsed atomic.Int64
}

func newClock() *clock { return &clock{start: time.Now()} }

func (c *clock) read() time.Time { return c.start.Add(time.Duration(c.elapsed.Load())) }
