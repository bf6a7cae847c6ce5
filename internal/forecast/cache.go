package forecast

import (
	"fmt"
	"slices"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
)

// The cache is judged a minute at a time. A fault must show in each of the
// recent minutes, which a flush or a wave of expiry does not.
const (
	recentMinutes = 5
	// A minute with fewer reads says nothing, and one with fewer misses harms nobody.
	leastReads, leastMisses = 100, 60
	// The usual miss ratio is the median of this many minutes with traffic.
	leastUsual, mostUsual = 15, 180
	// acceptAfter is how many minutes a higher miss ratio lasts before it is the usual one.
	acceptAfter = 6 * 60
	// leastRise, over all but the worst tenth of them, keeps 99.99% to 99.9% from being news.
	leastRise = 0.005
	// thrashingMisses is the least miss ratio of a cache that thrashes.
	thrashingMisses = 0.3
)

// CacheReading is the cache's counters at one moment.
type CacheReading struct {
	Hits, Misses, Evictions uint64
	Entries, Limit          int64
	// WorkingSet is the size that would hold what is reread, and FittedMisses the
	// miss ratio at that size. WorkingSet is zero if it is not known.
	WorkingSet   int64
	FittedMisses float64
}

// minute is the traffic of one.
type minute struct{ reads, misses, evictions float32 }

func (m minute) missRatio() float64 { return float64(m.misses / max(m.reads, 1)) }

// Cache follows a cache's traffic. Its zero value has seen nothing.
type Cache struct {
	last    CacheReading
	lastAt  time.Duration
	started bool

	recent, usual []minute
	// risen and thrashed count the minutes for which each warning has stood.
	risen, thrashed int
	checks          [2]health.Check
}

// Step takes a reading at now, which never goes back, and returns the checks.
func (c *Cache) Step(config Config, now time.Duration, r CacheReading) [2]health.Check {
	switch elapsed := now - c.lastAt; {
	case !c.started || r.Hits < c.last.Hits || r.Misses < c.last.Misses || r.Evictions < c.last.Evictions:
		c.recent, c.started = nil, true
	case elapsed < time.Minute:
		return c.checks
	default:
		per := func(count uint64) float32 { return float32(float64(count) / elapsed.Minutes()) }
		c.add(minute{per(r.Hits + r.Misses - c.last.Hits - c.last.Misses), per(r.Misses - c.last.Misses), per(r.Evictions - c.last.Evictions)})
	}
	c.last, c.lastAt = r, now
	c.checks = [...]health.Check{
		health.Policy{}.Apply(CacheMissesCheck, c.judgeMisses(config)),
		health.Policy{}.Apply(CacheThrashingCheck, c.judgeThrashing(r)),
	}
	return c.checks
}

func (c *Cache) add(m minute) {
	if c.risen >= acceptAfter {
		c.usual, c.risen = c.usual[:0], 0
	}
	if c.recent = append(c.recent, m); len(c.recent) <= recentMinutes {
		return
	}
	if oldest := c.recent[0]; oldest.reads >= leastReads && c.risen == 0 {
		c.usual = append(slices.Delete(c.usual, 0, max(len(c.usual)+1-mostUsual, 0)), oldest)
	}
	c.recent = slices.Delete(c.recent, 0, 1)
}

// lately is the mean of the recent minutes.
func (c *Cache) lately() (mean minute) {
	for _, m := range c.recent {
		n := float32(len(c.recent))
		mean = minute{mean.reads + m.reads/n, mean.misses + m.misses/n, mean.evictions + m.evictions/n}
	}
	return mean
}

// stands reports whether a warning is due, and counts its minutes. It begins when
// every recent minute shows the fault, and ends when none does.
func (c *Cache) stands(minutes *int, shows func(minute) bool) bool {
	shown := 0
	for _, m := range c.recent {
		if m.reads >= leastReads && m.misses >= leastMisses && shows(m) {
			shown++
		}
	}
	if *minutes++; shown == 0 || shown < recentMinutes && *minutes == 1 {
		*minutes = 0
	}
	return *minutes > 0
}

func (c *Cache) judgeMisses(config Config) health.Check {
	if len(c.usual) < leastUsual {
		return health.Check{State: health.OK, Message: fmt.Sprintf("learning the usual hit ratio: %d of %d minutes with %d reads or more",
			len(c.usual), leastUsual, leastReads)}
	}
	ratio := func(i int) float64 { return c.usual[i].missRatio() }
	usual, usualWorst := median(len(c.usual), ratio), quantile(0.9, len(c.usual), ratio)
	usualLoad := median(len(c.usual), func(i int) float64 { return float64(c.usual[i].misses) })
	rise, now := float64(config.MaxMissRise), c.lately()
	// A ratio also falls at night, when the origin has less to do than ever.
	if !c.stands(&c.risen, func(m minute) bool {
		return m.missRatio() >= max(rise*usual, usualWorst+leastRise) && float64(m.misses) >= 2*usualLoad
	}) {
		return health.Check{State: health.OK, Message: fmt.Sprintf("%.0f misses a minute, at a usual hit ratio of %s; threshold %d times the usual misses",
			now.misses, human.Percent(1-usual), config.MaxMissRise)}
	}
	load := "where it had next to none"
	if usualLoad >= 1 {
		load = fmt.Sprintf("%.1f times its usual load", float64(now.misses)/usualLoad)
	}
	return health.Check{State: health.Warning, Message: fmt.Sprintf(
		`the hit ratio fell from %s to %s, so the origin takes %.0f misses a minute, %s (threshold %d times the miss ratio); look for changed keys or shorter lifetimes, and run "headroom advise"`,
		human.Percent(1-usual), human.Percent(1-now.missRatio()), now.misses, load, config.MaxMissRise)}
}

// judgeThrashing needs the misses to be of keys that were evicted. A crawler
// also turns the cache over, and no size would help it.
func (c *Cache) judgeThrashing(r CacheReading) health.Check {
	now := c.lately()
	if !c.stands(&c.thrashed, func(m minute) bool {
		return float64(m.evictions)*recentMinutes >= float64(r.Entries) && m.missRatio() >= thrashingMisses &&
			r.WorkingSet > r.Limit && r.FittedMisses <= m.missRatio()/2
	}) {
		return health.Check{State: health.OK, Message: fmt.Sprintf(
			"%.0f evictions a minute from %d entries; threshold all of them in %d minutes, to be read again", now.evictions, r.Entries, recentMinutes)}
	}
	return health.Check{State: health.Warning, Message: fmt.Sprintf(
		`%s of reads miss, with %.0f evictions a minute from %d entries: the working set is about %s and the limit %s; run "headroom advise"`,
		human.Percent(now.missRatio()), now.evictions, r.Entries, human.Bytes(r.WorkingSet), human.Bytes(r.Limit))}
}
