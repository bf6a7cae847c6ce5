// Package forecast gives early warning: of memory or a disk that will soon run
// short, of writes that pile up, and of a cache that has stopped sparing its
// origin. Like health it is a pure step with no I/O and no clock of its own. Its
// checks are never worse than a warning.
package forecast

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
	"headroom/probe"
)

// The names of the checks.
const (
	LeakCheck           = "leak"
	DiskFillingCheck    = "disk_filling"
	DirtyPagesCheck     = "dirty_pages"
	CacheMissesCheck    = "cache_misses"
	CacheThrashingCheck = "cache_thrashing"
)

// mostDisks bounds the memory that trends take, at 7 KiB a filesystem.
const mostDisks = 32

// Config holds the thresholds of the warnings.
type Config struct {
	// Horizon is the most time left that is worth a warning.
	Horizon time.Duration
	// MaxDirty is how much may wait to be written, if the disks are behind.
	MaxDirty human.Amount
	// MaxMissRise is the multiple of its usual miss ratio at which the cache warns.
	MaxMissRise int
}

// DefaultConfig returns the default thresholds.
func DefaultConfig() Config {
	return Config{Horizon: 7 * human.Day, MaxDirty: human.Amount{Fraction: 0.05}, MaxMissRise: 3}
}

// Forecast is the time left until something crosses its threshold.
type Forecast struct {
	// Resource is "memory", "swap", "disk" or "inodes"; the last two have a Path.
	Resource    string  `json:"resource"`
	Path        string  `json:"path,omitempty"`
	SecondsLeft float64 `json:"seconds_left"`
}

// Clock measures trends by the root's own uptime, which runs through a suspend, and
// by the agent's where that stands still. Its zero value has seen nothing.
type Clock struct {
	// origin is the uptime at which now was zero.
	origin, now time.Duration
	started     bool
}

// Advance returns the time of a sample taken at elapsed. It never goes back.
func (c *Clock) Advance(elapsed time.Duration, s probe.Sample) time.Duration {
	c.now = max(c.now, elapsed)
	if s.Uptime.OK() && !c.started {
		c.origin, c.started = s.Uptime.Value-c.now, true
	} else if s.Uptime.OK() {
		c.now = max(c.now, s.Uptime.Value-c.origin)
	}
	return c.now
}

// Host follows a host's samples. Its zero value has seen nothing.
type Host struct {
	memory, withSwap Trend
	disks            map[string]*diskTrends
	dirty            backlog
	// Forecasts are those of the latest step.
	Forecasts []Forecast
}

type diskTrends struct{ space, inodes Trend }

// Step returns the checks for a sample taken at now, which never goes back.
// lent is memory that the agent will give back before the host runs short.
func (h *Host) Step(config Config, rules *health.Config, now time.Duration, s probe.Sample, lent uint64) [3]health.Check {
	h.Forecasts = nil
	policy := health.Policy{Sustain: rules.Memory.Sustain}
	return [...]health.Check{
		policy.Apply(LeakCheck, h.judgeMemory(config, rules.Memory, now, s.Memory, lent)),
		policy.Apply(DiskFillingCheck, h.judgeDisks(config, rules, now, s.Disks)),
		policy.Apply(DirtyPagesCheck, h.dirty.judge(config, now, s)),
	}
}

// follow steps a trend, and notes its forecast if that is within the horizon.
func (h *Host) follow(config Config, t *Trend, f Forecast, now time.Duration, value, floor uint64) (Outlook, bool) {
	o, ok := t.Step(now, float64(value), float64(floor))
	if !ok || o.Left > config.Horizon {
		return o, false
	}
	f.SecondsLeft = o.Left.Seconds()
	h.Forecasts = append(h.Forecasts, f)
	return o, true
}

func (h *Host) judgeMemory(config Config, rule health.MemoryRule, now time.Duration, reading probe.Reading[probe.Memory], lent uint64) health.Check {
	const next = `; find the service that grows with "headroom top", and restart or limit it`
	if !reading.OK() {
		return health.Check{Message: "needs a reading of memory"}
	}
	m := reading.Value
	available, threshold := m.Available+lent, rule.MinAvailable.Of(m.Total)
	c := health.Check{State: health.OK, Message: "no steady fall of available memory is near the threshold"}
	// A leak's idle pages go to swap, and leave available memory level until that is full.
	if m.SwapTotal > 0 {
		if o, ok := h.follow(config, &h.withSwap, Forecast{Resource: "swap"}, now, available+m.SwapTotal-m.SwapUsed, threshold); ok {
			c = health.Check{State: health.Warning, Message: o.words("available memory plus unused swap", threshold, human.Bytes) + next}
		}
	}
	if o, ok := h.follow(config, &h.memory, Forecast{Resource: "memory"}, now, available, threshold); ok {
		c = health.Check{State: health.Warning, Message: o.words("available memory", threshold, human.Bytes) + next}
	}
	return c
}

func (h *Host) judgeDisks(config Config, rules *health.Config, now time.Duration, reading probe.Reading[[]probe.Disk]) health.Check {
	const listed = 3
	if !reading.OK() {
		return health.Check{Message: "needs a reading of the disks"}
	}
	maps.DeleteFunc(h.disks, func(path string, _ *diskTrends) bool {
		return !slices.ContainsFunc(reading.Value, func(d probe.Disk) bool { return d.Path == path })
	})
	var filling []string
	unfollowed := 0
	for _, d := range reading.Value {
		if d.Size == 0 || d.Failure != "" {
			continue
		}
		if trends := h.trendsOf(d.Path); trends != nil {
			filling = append(filling, h.judgeDisk(config, rules.DiskRule(d.Path), now, trends, d)...)
		} else {
			unfollowed++
		}
	}
	switch {
	case len(filling) > 0:
		return health.Check{State: health.Warning, Message: strings.Join(filling[:min(len(filling), listed)], ". ") +
			`; find what grows with "du -x", or grow the disk`}
	case len(h.disks) == 0:
		return health.Check{Message: "no filesystem to follow"}
	case unfollowed > 0:
		return health.Check{State: health.OK, Message: fmt.Sprintf(
			"none of %d filesystems is filling; %d more are past the limit, so ignore some with [[disk]]", mostDisks, unfollowed)}
	}
	return health.Check{State: health.OK, Message: "no steady fall of space or inodes is near its threshold"}
}

func (h *Host) trendsOf(path string) *diskTrends {
	if h.disks == nil {
		h.disks = map[string]*diskTrends{}
	}
	if h.disks[path] == nil && len(h.disks) < mostDisks {
		h.disks[path] = &diskTrends{}
	}
	return h.disks[path]
}

func (h *Host) judgeDisk(config Config, rule health.DiskRule, now time.Duration, t *diskTrends, d probe.Disk) (filling []string) {
	space, inodes := rule.Thresholds(d)
	if o, ok := h.follow(config, &t.space, Forecast{Resource: "disk", Path: d.Path}, now, d.Available, space); ok {
		filling = append(filling, o.words("available space on "+human.Text(d.Path), space, human.Bytes))
	}
	if o, ok := h.follow(config, &t.inodes, Forecast{Resource: "inodes", Path: d.Path}, now, d.InodesAvailable, inodes); ok {
		count := func(n float64) string { return fmt.Sprintf("%.0f", n) }
		filling = append(filling, o.words("the number of available inodes on "+human.Text(d.Path), inodes, count))
	}
	return filling
}

func (o Outlook) words(subject string, threshold uint64, quantity func(float64) string) string {
	per, unit := time.Hour, "an hour"
	if o.Span < time.Hour {
		per, unit = time.Minute, "a minute"
	} else if o.Span > 2*human.Day {
		per, unit = human.Day, "a day"
	}
	limit := "the threshold of " + quantity(float64(threshold))
	end := "has reached " + limit
	if o.Left >= time.Second {
		end = fmt.Sprintf("has about %s left until %s", human.Duration(o.Left.Round(time.Second)), limit)
	}
	return fmt.Sprintf("%s has fallen by %s %s for %s, and %s", subject, quantity(o.Rate*per.Seconds()), unit, human.Duration(o.Span), end)
}
