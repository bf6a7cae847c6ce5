package agent

import (
	"time"

	"headroom/internal/cachehost"
	"headroom/internal/history"
)

// ratioLife is how long a hit ratio stands while lookups are too few for the next.
const ratioLife = time.Minute

// cacheMeter turns the cache's counters into the history's figures.
type cacheMeter struct {
	// hits and misses are the counters at measured, when ratio was last worked out.
	hits, misses uint64
	measured     time.Time
	ratio        float64
	resident     int64
}

func (m *cacheMeter) measure(p *history.Point, s *cachehost.Status) {
	if s == nil {
		*m = cacheMeter{}
		return
	}
	p.Add(history.CacheSize, float64(s.ResidentBytes))
	// Only what a lowered limit forced out was given back: expiry and FLUSHALL are not.
	given := int64(0)
	if s.LimitBytes < s.MaxBytes {
		given = max(m.resident-max(s.ResidentBytes, s.LimitBytes), 0)
	}
	p.Add(history.CacheGivenBack, float64(given))
	m.resident = s.ResidentBytes

	if s.Hits < m.hits || s.Misses < m.misses { // the counters were reset
		m.hits, m.misses = 0, 0
	}
	if hits, misses := s.Hits-m.hits, s.Misses-m.misses; hits+misses >= history.FewestLookups {
		m.hits, m.misses, m.measured, m.ratio = s.Hits, s.Misses, p.At, float64(hits)/float64(hits+misses)
	}
	if p.At.Sub(m.measured) < ratioLife {
		p.Add(history.CacheHitRatio, m.ratio)
	}
}
