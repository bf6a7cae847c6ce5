package health

import (
	"time"

	"headroom/internal/human"
)

// Policy is what every check can be told.
type Policy struct {
	// Sustain is how long a breach lasts before it is an incident.
	Sustain time.Duration
	// WarnOnly makes a breach a warning. A reading that fails is still unknown.
	WarnOnly bool
}

// Apply names a check and gives it the policy.
func (p Policy) Apply(name string, c Check) Check {
	c.Name, c.Sustain = name, p.Sustain
	if p.WarnOnly && c.State == Unhealthy {
		c.State = Warning
	}
	return c
}

// Config holds the thresholds.
type Config struct {
	Memory    MemoryRule
	OOMKill   Policy
	Thrashing ThrashingRule
	PageCache PageCacheRule
	// Disk applies to each filesystem that Disks does not name.
	Disk  DiskRule
	Disks map[string]DiskRule
	// OtherSustain is the longest of the checks that are judged elsewhere.
	OtherSustain time.Duration
}

// MemoryRule sets the least available memory.
type MemoryRule struct {
	Policy
	MinAvailable human.Amount
}

// DiskRule sets the least available space, and share of inodes.
type DiskRule struct {
	Policy
	MinAvailable human.Amount
	MinInodes    float64
}

// ThrashingRule sets the shares of time that tasks may stall while paging.
type ThrashingRule struct {
	Policy
	MaxMemoryStall, MaxIOStall float64
}

// PageCacheRule sets the refaults a second, and the share of time stalled on
// I/O, that together show a page cache too small for its readers.
type PageCacheRule struct {
	MaxRefaults int
	MaxIOStall  float64
}

// DefaultConfig returns the default thresholds, with one sustain for all.
func DefaultConfig(sustain time.Duration) Config {
	policy := Policy{Sustain: sustain}
	return Config{
		Memory:    MemoryRule{policy, human.Amount{Fraction: 0.10}},
		Thrashing: ThrashingRule{Policy: policy, MaxMemoryStall: 0.10, MaxIOStall: 0.50},
		PageCache: PageCacheRule{MaxRefaults: 500, MaxIOStall: 0.50},
		Disk:      DiskRule{policy, human.Amount{Fraction: 0.10, Bytes: 10 * human.GiB}, 0.05},
	}
}

// DiskRule returns the rule for the filesystem at path.
func (c *Config) DiskRule(path string) DiskRule {
	if rule, ok := c.Disks[path]; ok {
		return rule
	}
	return c.Disk
}

// LongestDip is how long the checks can block without causing an incident.
func (c *Config) LongestDip() time.Duration {
	longest := max(c.Memory.Sustain, c.Thrashing.Sustain, c.Disk.Sustain, c.OtherSustain)
	for _, rule := range c.Disks {
		longest = max(longest, rule.Sustain)
	}
	return longest + Hold
}
