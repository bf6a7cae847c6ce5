package health

import (
	"cmp"
	"fmt"
	"time"

	"headroom/internal/human"
	"headroom/pgcache"
)

// The checks of a configured PostgreSQL server.
const (
	PostgresCheck      = "postgres"
	SharedBuffersCheck = "shared_buffers"
)

// The hit ratio misleads: a pg_dump gave 15% with the hot set intact. Pressure
// is the pool being turned over, and is judged only in a full and busy pool.
const (
	fullPool     = 0.95
	busyAccesses = 100 // a second
	// Under this share of accesses, allocations are the tail of a workload that fits.
	pressedAllocations = 0.05
	// Severe pressure also needs a pool in which little is used twice, and a
	// host that shows the page cache is not absorbing the misses.
	severeColdShare = 0.8
	severeIOStall   = 0.10
	severeRefaults  = 500 // a second
)

// PostgresRule holds the thresholds of both checks.
type PostgresRule struct {
	// Each Sustain is how long the condition lasts before the check reports it,
	// and so an unhealthy result is an incident at once.
	Unreachable, Pressure Policy
	// WarmUp is how long after a restart pressure is not judged.
	WarmUp time.Duration
	// The turnovers are pools a minute.
	MaxTurnover, SevereTurnover int
}

// DefaultPostgresRule returns the default thresholds.
func DefaultPostgresRule() PostgresRule {
	policy := Policy{Sustain: 5 * time.Minute}
	return PostgresRule{Unreachable: policy, Pressure: policy, WarmUp: pgcache.WarmUp, MaxTurnover: 1, SevereTurnover: 5}
}

// PostgresJudge is the state that one judgement of a server hands to the next.
// Its zero value has seen nothing.
type PostgresJudge struct {
	pressed, severe spell
	// strained outlasts a gap in the host's signals, which cover only seconds.
	strained Latch
	// last is the state that the pool was last given.
	last State
}

// spell is a Latch that knows for how long it has been set.
type spell struct {
	latch Latch
	since time.Duration
}

// lasted reports whether the latch has been set for sustain.
func (s *spell) lasted(now, sustain time.Duration, crossed, clear bool) bool {
	if !s.latch.set {
		s.since = now
	}
	return s.latch.Step(now, crossed, clear) && now-s.since >= sustain
}

// Step adds both checks to v, whose rates it uses. The server last answered
// silence ago.
func (j *PostgresJudge) Step(rule PostgresRule, now time.Duration, s pgcache.State, silence time.Duration, v *Verdict) {
	server := judgeServer(rule.Unreachable, s, silence)
	pool := Check{Message: "needs a reading of the server"}
	if server.State == OK {
		pool = j.judgePool(rule, now, s, v.Rates)
		j.last = pool.State
	} else {
		*j = PostgresJudge{}
	}
	v.Postgres = &s
	policy := Policy{WarnOnly: rule.Unreachable.WarnOnly}
	if server.State == Warning {
		policy.Sustain = Hold // a quick restart is no incident, even to a heartbeat that heeds warnings
	}
	v.Add(policy.Apply(PostgresCheck, server))
	v.Add(Policy{WarnOnly: rule.Pressure.WarnOnly}.Apply(SharedBuffersCheck, pool))
}

// Glance is Step for a command that has one look and no history. It cannot tell
// how long a server has been away, so it does not vouch for one that is.
func (rule PostgresRule) Glance(s pgcache.State, v *Verdict) {
	if s.Error == "" || s.Refused {
		new(PostgresJudge).Step(rule, 0, s, 0, v)
		return
	}
	v.Postgres = &s
	v.Add(rule.Unreachable.Apply(PostgresCheck, Check{State: Unhealthy, Message: "unreachable: " + s.Error + serverRemedy}))
}

const serverRemedy = "; check that it runs, and postgres.dsn"

// hungAfter is well over the longest gap between two readings of a live server.
const hungAfter = 90 * time.Second

func judgeServer(rule Policy, s pgcache.State, silence time.Duration) Check {
	switch {
	case s.Refused && silence < hungAfter:
		return Check{State: Warning, Message: "is up, but cannot be watched or prewarmed: " + s.Error}
	case s.Error != "" || silence >= hungAfter:
		c := Check{State: Warning, Message: fmt.Sprintf("unreachable for %s, threshold %s: %s%s",
			human.Duration(silence.Round(time.Second)), human.Duration(rule.Sustain), cmp.Or(s.Error, "it does not answer"), serverRemedy)}
		if silence >= rule.Sustain {
			c.State = Unhealthy
		}
		return c
	case s.Reading.Time.IsZero():
		return Check{Message: "connecting"}
	}
	return Check{State: OK, Message: fmt.Sprintf("%s %s, up %s; threshold %s unreachable",
		s.Reading.Role(), s.Reading.Version, human.Duration(s.Reading.Uptime.Round(time.Second)), human.Duration(rule.Sustain))}
}

// unjudged says why the pool's turnover means nothing at present, or returns "".
func (rule PostgresRule) unjudged(s pgcache.State) string {
	switch {
	case s.Reading.Uptime < rule.WarmUp:
		return "not judged for " + human.Duration(rule.WarmUp) + " after a restart"
	case s.Fill() < fullPool:
		return "not judged until it is " + human.Percent(fullPool) + " full"
	case s.Activity == nil:
		return "judging it needs two readings"
	case float64(s.Activity.Accesses()) < busyAccesses*s.Activity.Window.Seconds():
		return fmt.Sprintf("idle, at under %d accesses a second", busyAccesses)
	}
	return ""
}

// Load reports whether a pool is warm and in use, and whether it is also under pressure.
func (rule PostgresRule) Load(s pgcache.State) (busy, pressed bool) {
	if s.Activity != nil && s.Reading.Uptime >= rule.WarmUp && !s.Reading.Dumping {
		_, busy = s.Activity.HitRatio()
	}
	return busy, busy && rule.unjudged(s) == "" && rule.pressed(s, 1)
}

func (rule PostgresRule) pressed(s pgcache.State, scale float64) bool {
	a := s.Activity
	return a.Turnover >= float64(rule.MaxTurnover)*scale && float64(a.Allocations) >= pressedAllocations*scale*float64(a.Accesses())
}

func (rule PostgresRule) churning(s pgcache.State, scale float64) bool {
	return rule.pressed(s, scale) && s.Activity.Turnover >= float64(rule.SevereTurnover)*scale && s.Usage.ColdShare() >= severeColdShare*scale
}

func (j *PostgresJudge) judgePool(rule PostgresRule, now time.Duration, s pgcache.State, host *Rates) Check {
	figure := fmt.Sprintf("%s, %s full", human.Bytes(s.Reading.Bytes()), human.Percent(s.Fill()))
	why := rule.unjudged(s)
	// A dump turns the pool over too. It neither starts nor worsens a verdict, and ends none.
	if why == "" && s.Reading.Dumping && j.last < Warning {
		why = "not judged while pg_dump runs"
	}
	if s.Reading.Dumping && j.last < Unhealthy {
		j.severe = spell{}
	}
	if why != "" {
		*j = PostgresJudge{}
		return Check{State: OK, Message: figure + "; " + why}
	}
	ratio, _ := s.Activity.HitRatio()
	figure += fmt.Sprintf(", %s hits, turned over %.1f times a minute", human.Percent(ratio), s.Activity.Turnover)
	threshold := func(turnover int) string {
		return fmt.Sprintf("; threshold %d for %s", turnover, human.Duration(rule.Pressure.Sustain))
	}
	if host == nil {
		host = &Rates{}
	}
	strained := j.strained.Step(now, host.IOSome >= severeIOStall || host.Refaults >= severeRefaults, false)
	churning := strained && rule.churning(s, 1)
	severe := j.severe.lasted(now, rule.Pressure.Sustain, churning, !strained || !rule.churning(s, eased))
	pressed := j.pressed.lasted(now, rule.Pressure.Sustain, rule.pressed(s, 1), !rule.pressed(s, eased))
	switch {
	case severe:
		return Check{State: Unhealthy, Recovering: !churning, Message: fmt.Sprintf(
			"%s, and the misses reach the disk (I/O stalls %s of the time, %.0f pages reread a second)%s;"+
				` "headroom pg status" shows what churns: read less of it, or add memory`,
			figure, human.Percent(host.IOSome), host.Refaults, threshold(rule.SevereTurnover))}
	case pressed:
		return Check{State: Warning, Message: "too small for the working set: " + figure + threshold(rule.MaxTurnover) +
			`; "headroom pg status" shows what holds it: read less of that, or raise shared_buffers`}
	}
	return Check{State: OK, Message: figure + threshold(rule.MaxTurnover)}
}
