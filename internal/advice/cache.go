package advice

import (
	"fmt"
	"slices"
	"time"

	"headroom/cacheengine"
	"headroom/internal/human"
)

// Cache is the evidence on the agent's cache.
type Cache struct {
	cacheengine.Stats
	Estimate Estimate
	// Estimated says that the estimate rests on enough reads.
	Estimated bool
	// Lifetimes are what a fair sample of the entries have left; zero is no deadline.
	Lifetimes []time.Duration
}

// Estimate is documented as cacheengine.Estimate.
type Estimate interface {
	Reads() int64
	Reach() int64
	WorkingSet() int64
	MissRatio(limit int64) float64
}

// Point is the miss ratio that is predicted under a limit.
type Point struct {
	Limit     int64   `json:"limit_bytes"`
	MissRatio float64 `json:"miss_ratio"`
}

// Points returns the predictions from a quarter of a limit to four times it.
func Points(e Estimate, limit int64) (points []Point) {
	for size := limit / 4; len(points) < 5; size *= 2 {
		points = append(points, Point{size, e.MissRatio(size)})
	}
	return points
}

func (c *Cache) curve() (workingSet int64, points []Point) {
	if !c.Estimated {
		return 0, nil
	}
	return c.Estimate.WorkingSet(), Points(c.Estimate, c.MaxMemory)
}

// More memory must spare the origin this share of its load, and this share of all reads.
const leastRelief, leastGain = 0.1, 0.015

func (a *adviser) cache(c *Cache) Finding {
	f, e := Finding{Subject: CacheSubject, Action: Keep}, c.Estimate
	f.Evidence = fmt.Sprintf("it holds %s of %s; ", human.Bytes(c.ResidentBytes), human.Bytes(c.MaxMemory))
	if !c.Estimated {
		f.Action, f.Advice = Wait, "too little evidence: an estimate takes 10,000 reads, and more if they come in one burst or the keys are many"
		f.Evidence += human.Count(e.Reads(), "read", "reads") + " so far"
		return f
	}
	fitting, now := e.WorkingSet(), e.MissRatio(c.MaxMemory)
	about := "about"
	if !worthwhile(fitting, e.Reach()) {
		about = "at least"
	}
	f.Evidence += fmt.Sprintf("over %d reads its working set is %s %s", e.Reads(), about, human.Bytes(fitting))
	if c.Limit < c.MaxMemory {
		f.Evidence += ", and it has given way to " + human.Bytes(c.Limit)
	}
	helps := func(size int64) bool { return now-e.MissRatio(size) >= max(leastRelief*now, leastGain) }
	change := func(size int64) string {
		return fmt.Sprintf("misses go from %s to %s", human.Percent(now), human.Percent(e.MissRatio(size)))
	}
	ample := wholeMiB(fitting + fitting/4)
	switch affordable := min(ample, (c.MaxMemory+a.spare)/human.MiB*human.MiB); {
	case affordable > c.MaxMemory && helps(affordable) && c.Limit == c.MaxMemory:
		a.spare -= affordable - c.MaxMemory
		return f.resizeCache(affordable, change(affordable), "; the cache restarts empty")
	case helps(ample):
		f.Action = Change
		f.Advice = fmt.Sprintf("too small, but too little memory is spare: at %s, %s; cache less, or add memory", human.Bytes(ample), change(ample))
	case ample <= c.ResidentBytes/2:
		return f.resizeCache(ample, "the rest is not read again, and "+change(ample), "")
	default:
		f.Advice = fmt.Sprintf("keep %s: more would hardly cut its %s of misses, and it takes only what it fills", human.Bytes(c.MaxMemory), human.Percent(now))
	}
	return f
}

func wholeMiB(size int64) int64 { return (size + human.MiB - 1) / human.MiB * human.MiB }

func (f Finding) resizeCache(size int64, why, note string) Finding {
	f.Action, f.Advice = Change, "make it "+human.Bytes(size)+": "+why
	f.Setting, f.Where = fmt.Sprintf(`max_memory = "%dMiB"`, size/human.MiB), "under [cache]; then reload the agent"+note
	return f
}

// Keys expire together when this share of them, and this many, do so within a
// hundredth of the time until then. Written at once with jitter of 10%, a tenth would.
const (
	waveShare, waveKeys = 0.25, 200
	waveSpread          = 100
	longestWave         = time.Minute
)

// expiry flags the largest wave of expiry to come, if there is one.
func expiry(c *Cache) (Finding, bool) {
	left := slices.Sorted(slices.Values(c.Lifetimes))
	var most int
	var at, width time.Duration
	for i, start := range left {
		if end, _ := slices.BinarySearch(left, start+min(start/waveSpread, longestWave)); end-i > most {
			most, at, width = end-i, start, left[end-1]-start
		}
	}
	share := float64(most) / float64(max(len(left), 1))
	keys := share * float64(c.Entries)
	return Finding{
		Subject: ExpirySubject, Action: Change, Advice: "spread the lifetimes: many keys expire together, and the origin will take their misses at once",
		Evidence: fmt.Sprintf("about %.0f keys, %s of all, expire within %s of each other, %s from now",
			keys, human.Percent(share), span(max(width, time.Second)), span(at)),
		Setting: "[[cache.jitter]]\nprefix = \"\"\nshare = \"10%\"", Where: "in the configuration, with those keys' prefix; then reload the agent",
	}, share >= waveShare && keys >= waveKeys
}
