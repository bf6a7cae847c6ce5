package config

import (
	"time"

	"headroom/internal/health"
	"headroom/internal/schedule"
	"headroom/pgcache"
)

// Postgres is a server to watch and keep warm.
type Postgres struct {
	// Enabled says that the file has the section.
	Enabled bool
	// DSN may be empty, which leaves everything to libpq's conventions.
	DSN string
	// DSNUnread says that the DSN is in a file of secrets, which was left alone.
	DSNUnread        bool
	PollInterval     time.Duration
	SnapshotSchedule schedule.Schedule
	Prewarm          bool
	MemoryWait       time.Duration
	Rule             health.PostgresRule
}

func readPostgres(root *table, c *Config) {
	t, p := root.table("postgres"), &c.Postgres
	p.Enabled = t.present()
	var source string
	p.DSN, source = t.secret("dsn", "postgres-dsn")
	p.DSNUnread = t.has("dsn_file") && t.doc.secrets == WithoutSecrets
	if p.Enabled && t.doc.secrets == WithSecrets { // it may name files, such as a client's key
		if err := pgcache.CheckDSN(p.DSN); err != nil {
			t.fail(source, "%v", err)
		}
	}
	p.PollInterval = t.duration("poll_interval", pgcache.DefaultPoll, 100*time.Millisecond, time.Minute)
	p.SnapshotSchedule = t.schedule("snapshot_schedule", 10*time.Minute)
	p.Prewarm = t.boolean("prewarm", true)
	p.MemoryWait = t.duration("prewarm_memory_wait", pgcache.DefaultMemoryWait, time.Millisecond, time.Hour)

	rule := health.DefaultPostgresRule()
	rule.Unreachable = t.policy(rule.Unreachable)
	pool := root.table("shared_buffers")
	rule.Pressure = pool.policy(rule.Pressure)
	rule.WarmUp = pool.duration("warm_up", rule.WarmUp, 0, time.Hour)
	rule.MaxTurnover = pool.integer("max_turnover", rule.MaxTurnover, 1, 1e6)
	rule.SevereTurnover = pool.integer("severe_turnover", max(rule.SevereTurnover, rule.MaxTurnover), rule.MaxTurnover, 1e6)
	p.Rule = rule
}
