package config

import (
	"path/filepath"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
)

const longestSustain = time.Hour

// allDisks is the path of the [[disk]] entry that sets the defaults for the rest.
const allDisks = "*"

func (t *table) policy(fallback health.Policy) health.Policy {
	return health.Policy{
		Sustain:  t.duration("sustain", fallback.Sustain, 0, longestSustain),
		WarnOnly: t.boolean("warn_only", fallback.WarnOnly),
	}
}

// stall reads a share of the time. Zero would be crossed by every host.
func (t *table) stall(key string, fallback float64) float64 {
	share := t.percent(key, fallback)
	if share == 0 {
		t.fail(key, "is zero, which every host reaches; write, for example, %q", human.Percent(fallback))
	}
	return share
}

func readChecks(root *table, c *Config) {
	c.Health = health.DefaultConfig(c.Sustain)
	h := &c.Health

	memory := root.table("memory")
	h.Memory.Policy = memory.policy(h.Memory.Policy)
	if h.Memory.MinAvailable = memory.amount("min_available", h.Memory.MinAvailable); h.Memory.MinAvailable == (human.Amount{}) {
		memory.fail("min_available", `is zero, which can never be crossed; write, for example, "10%%", or set warn_only = true`)
	}

	h.OOMKill.WarnOnly = root.table("oom_kill").boolean("warn_only", false)

	thrashing := root.table("thrashing")
	h.Thrashing.Policy = thrashing.policy(h.Thrashing.Policy)
	h.Thrashing.MaxMemoryStall = thrashing.stall("max_memory_stall", h.Thrashing.MaxMemoryStall)
	h.Thrashing.MaxIOStall = thrashing.stall("max_io_stall", h.Thrashing.MaxIOStall)

	pageCache := root.table("page_cache")
	h.PageCache.MaxRefaults = pageCache.integer("max_refaults", h.PageCache.MaxRefaults, 1, 1e9)
	h.PageCache.MaxIOStall = pageCache.stall("max_io_stall", h.PageCache.MaxIOStall)
}

func readDisks(root *table, c *Config) {
	entries := root.tables("disk")
	for _, entry := range entries {
		if entry.text("path", "") == allDisks {
			c.Health.Disk = entry.diskRule(c.Health.Disk)
		}
	}
	seen := map[string]bool{}
	for _, entry := range entries {
		path := filepath.Clean(entry.text("path", ""))
		ignore := entry.boolean("ignore", false)
		if path == allDisks && !ignore && !seen[path] {
			seen[path] = true
			continue
		}
		switch rule := entry.diskRule(c.Health.Disk); {
		case seen[path]:
			entry.fail("path", "%q has two entries; merge them", path)
		case !filepath.IsAbs(path):
			entry.fail("path", `must be a full path, such as "/var"; "*" sets thresholds for every disk`)
		case ignore:
			c.Probe.IgnoredDisks = append(c.Probe.IgnoredDisks, path)
		default:
			if c.Health.Disks == nil {
				c.Health.Disks = map[string]health.DiskRule{}
			}
			c.Probe.Disks, c.Health.Disks[path] = append(c.Probe.Disks, path), rule
		}
		seen[path] = true
	}
}

func (t *table) diskRule(fallback health.DiskRule) health.DiskRule {
	return health.DiskRule{
		Policy:       t.policy(fallback.Policy),
		MinAvailable: t.amount("min_available", fallback.MinAvailable),
		MinInodes:    t.percent("min_inodes", fallback.MinInodes),
	}
}
