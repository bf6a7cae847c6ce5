package config

import (
	"time"

	"headroom/internal/forecast"
	"headroom/internal/human"
)

func readWarnings(root *table, c *Config) {
	t, defaults := root.table("warnings"), forecast.DefaultConfig()
	c.Warnings = forecast.Config{
		Horizon:     t.duration("horizon", defaults.Horizon, time.Second, 30*human.Day),
		MaxDirty:    t.amount("max_dirty", defaults.MaxDirty),
		MaxMissRise: t.integer("max_miss_rise", defaults.MaxMissRise, 2, 1000),
	}
	if c.Warnings.MaxDirty == (human.Amount{}) {
		t.fail("max_dirty", "is zero, which every host reaches; write, for example, %q", defaults.MaxDirty)
	}
}
