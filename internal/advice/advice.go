// Package advice says how to divide a host's memory among the page cache,
// shared_buffers and the agent's cache. It is a pure function of the evidence,
// and changes nothing.
package advice

import (
	"fmt"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
)

// The subjects of a finding.
const (
	MemorySubject    = "memory"
	PageCacheSubject = "page cache"
	PoolSubject      = "shared_buffers"
	CacheSubject     = "cache"
	ExpirySubject    = "expiry"
)

// Action is the gist of a finding.
type Action string

// The actions.
const (
	Keep   Action = "keep"
	Change Action = "change"
	Wait   Action = "too_little_evidence"
)

// Finding is one piece of advice.
type Finding struct {
	Subject  string `json:"subject"`
	Action   Action `json:"action"`
	Advice   string `json:"advice"`
	Evidence string `json:"evidence"`
	// Setting is the exact line to apply, if there is one, and Where says how.
	Setting string `json:"setting,omitempty"`
	Where   string `json:"where,omitempty"`
}

// Report is all the advice.
type Report struct {
	Findings []Finding `json:"findings"`
	// WorkingSet and Curve are absent while the cache has too little evidence.
	WorkingSet int64   `json:"working_set_bytes,omitempty"`
	Curve      []Point `json:"miss_ratio_curve,omitempty"`
}

// Evidence is all that advice rests on.
type Evidence struct {
	Day Span
	// Verdict is the latest, with its memory and any PostgreSQL server.
	Verdict      health.Verdict
	MinAvailable human.Amount
	// Cache is nil if it is off.
	Cache *Cache
}

const (
	// leastWatched is the least that says anything of a host's or a pool's load.
	leastWatched = 10 * time.Minute
	// starvedShare of the time is more than a nightly job accounts for.
	starvedShare = 0.05
	// reserve times the threshold must stay available: the cache gives way below it.
	reserve = 2
)

// adviser hands out the spare memory as it goes, so that its advice adds up.
type adviser struct {
	Evidence
	total int64
	// spare is what may still be given to a cache that would use it.
	spare   int64
	starved bool
}

// Advise weighs the evidence. shared_buffers has first call on spare memory,
// since its misses can take the host down.
func Advise(e Evidence) (r Report) {
	if e.Verdict.Memory == nil {
		return Report{Findings: []Finding{{
			Subject: MemorySubject, Action: Wait, Advice: "too little evidence: memory cannot be read", Evidence: e.Verdict.Find(health.MemoryCheck).Message,
		}}}
	}
	a := adviser{Evidence: e, total: int64(e.Verdict.Memory.Total)}
	a.starved = e.Day.Watched >= leastWatched && e.Day.Starved.Seconds() >= starvedShare*e.Day.Watched.Seconds()
	r.Findings = []Finding{a.memory(), a.pageCache()}
	if e.Verdict.Postgres != nil {
		r.Findings = append(r.Findings, a.pool(*e.Verdict.Postgres))
	}
	if c := e.Cache; c != nil {
		r.Findings = append(r.Findings, a.cache(c))
		if f, ok := expiry(c); ok {
			r.Findings = append(r.Findings, f)
		}
		r.WorkingSet, r.Curve = c.curve()
	}
	return r
}

// memory sets the spare: half of what stayed available above the reserve, since
// the rest is the page cache.
func (a *adviser) memory() Finding {
	m, kept := a.Verdict.Memory, reserve*int64(a.MinAvailable.Of(a.Verdict.Memory.Total))
	above := int64(a.Day.LeastAvailable) - kept
	if !a.starved {
		a.spare = max(above/2, 0)
	}
	f := Finding{Subject: MemorySubject, Action: Keep, Evidence: fmt.Sprintf(
		"of %s, programs hold %s and the page cache %s; in the last %s, available memory was never under %s, and %s (twice the threshold) should stay",
		human.Bytes(m.Total), human.Bytes(m.Programs()), human.Bytes(m.PageCache), span(a.Day.Watched), human.Bytes(a.Day.LeastAvailable), human.Bytes(kept))}
	switch {
	case above < 0:
		f.Action, f.Advice = Change, fmt.Sprintf(`the host ran %s short: shrink what "headroom top" shows, or add memory`, human.Bytes(-above))
	case a.Day.Watched < leastWatched:
		f.Action, f.Advice = Wait, fmt.Sprintf("too little evidence: up to %s looks spare so far; ask again after a day", human.Bytes(a.spare))
	case a.spare == 0:
		f.Advice = "none is spare"
	default:
		f.Advice = fmt.Sprintf("up to %s is spare for a cache that would use it", human.Bytes(a.spare))
	}
	return f
}

func (a *adviser) pageCache() Finding {
	f := Finding{Subject: PageCacheSubject, Action: Keep, Advice: "large enough", Evidence: fmt.Sprintf(
		"readers waited for evicted pages during %s of the last %s; threshold %s of the time",
		span(a.Day.Starved), span(a.Day.Watched), human.Percent(starvedShare))}
	switch check := a.Verdict.Find(health.PageCacheCheck); {
	case a.starved:
		f.Action, f.Advice = Change, "too small: it has what is left over, so grow no other cache; shrink one, or add memory"
	case check.State == health.NotApplicable:
		f.Action, f.Advice, f.Evidence = Wait, "too little evidence", check.Message
	case a.Day.Watched < leastWatched:
		f.Action, f.Advice = Wait, "too little evidence: it takes "+span(leastWatched)
	}
	return f
}

func span(d time.Duration) string { return human.Duration(d.Round(time.Second)) }

// worthwhile reports whether going from one size to a larger is worth a restart.
func worthwhile(smaller, larger int64) bool { return larger >= smaller+smaller/5 }
