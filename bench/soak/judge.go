package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"headroom/bench/internal/measure"
)

const (
	// receiverWait is the silence at which a receiver alerts, and owedSilence is
	// what docs/heartbeat.md has the agent owe: that, jitter and a margin.
	receiverWait = period + grace
	owedSilence  = receiverWait + jitter + time.Second
	// transit is the time allowed from a sample to the connection that it vouches for.
	transit = 500 * time.Millisecond
	// overdue is the longest that a healthy host may go unheard. It is under two
	// periods less jitter, so that a single ping that is skipped shows.
	overdue = period + jitter + time.Second

	// The most that the last quarter's median may exceed the second's.
	memoryGrowthMiB = 1
	countGrowth     = 2
)

// verdict is one claim about a record. It holds if there are no violations.
type verdict struct {
	claim, evidence string
	violations      []string
}

func (v *verdict) fail(format string, args ...any) {
	v.violations = append(v.violations, fmt.Sprintf(format, args...))
}

// rests says what the claim rests on. With nothing, it fails.
func (v verdict) rests(count int, on string) verdict {
	if v.evidence = fmt.Sprintf("%d %s", count, on); count == 0 {
		v.fail("it was never put to the test")
	}
	return v
}

// judge has no input but the record, whose requests are in order of time.
func judge(r *record) []verdict {
	verdicts := []verdict{r.silentWhileUnhealthy(), r.heardWhileHealthy(), r.incidentsHeard(), r.reportsFounded()}
	for c, words := range [checkCount]struct{ claim, on string }{
		valueCheck:    {"no wrong cache value", "values read"},
		replacedCheck: {"no overwritten or deleted value", "reads of such keys"},
		deadlineCheck: {"no value past its deadline", "reads after one"},
		fileCheck:     {"no unreadable file", "files opened"},
		answerCheck:   {"it answers, and ends only when told to", "questions"},
	} {
		verdicts = append(verdicts, verdict{claim: words.claim, violations: r.checks[c].failures}.rests(r.checks[c].made, words.on))
	}
	if len(r.readings) > 0 {
		verdicts = append(verdicts,
			r.flat("private MiB beside the cache", memoryGrowthMiB, func(x reading) float64 { return x.private }),
			r.flat("descriptors", countGrowth, func(x reading) float64 { return x.descriptors }),
			r.flat("goroutines", countGrowth, func(x reading) float64 { return x.goroutines }))
	}
	return verdicts
}

// times returns when each request that passes the test came.
func (r *record) times(test func(request) bool) (times []time.Duration) {
	for _, q := range r.requests {
		if test(q) {
			times = append(times, q.at)
		}
	}
	return times
}

func isPing(q request) bool           { return q.kind == ping }
func isAcceptedReport(q request) bool { return q.kind == failureReport && q.accepted }

// between returns the times from from to to, inclusive.
func between(times []time.Duration, from, to time.Duration) []time.Duration {
	first, _ := slices.BinarySearch(times, from)
	end, _ := slices.BinarySearch(times, to+1)
	return times[first:max(first, end)]
}

func stamp(at time.Duration) string { return fmt.Sprintf("%.3fs", at.Seconds()) }

func (r *record) silentWhileUnhealthy() verdict {
	v := verdict{claim: "no ping while unhealthy"}
	pings, count, latest := r.times(isPing), 0, time.Duration(0)
	for _, s := range r.spells {
		if !s.unhealthy {
			continue
		}
		count++
		for _, at := range between(pings, s.from+s.lag, s.to) {
			if late := at - s.from - s.lag; late > transit {
				v.fail("a ping at %s, %s into %s", stamp(at), stamp(at-s.from), s.what)
			} else {
				latest = max(latest, late)
			}
		}
	}
	return v.rests(count, fmt.Sprintf("spells; pings in transit came up to %d ms into one", latest.Milliseconds()))
}

// excusedUntil returns when the silence that a spell allows is over.
func (r *record) excusedUntil(s spell) time.Duration {
	attempts := between(r.times(func(q request) bool { return q.kind != failureReport }), 0, s.to+s.lag+transit)
	if !s.incident || len(attempts) == 0 {
		return s.to
	}
	last := attempts[len(attempts)-1]
	until := last + owedSilence
	if reports := between(r.times(isAcceptedReport), max(last, s.from), until); len(reports) > 0 {
		until = reports[0]
	}
	return max(until, s.to)
}

func (r *record) heardWhileHealthy() verdict {
	v := verdict{claim: "no ping missed while healthy and reachable"}
	type stretch struct{ from, to time.Duration }
	covered := []stretch{{r.to, r.to}}
	pings := 0
	for _, q := range r.requests {
		if q.kind == ping && q.accepted {
			pings++
			covered = append(covered, stretch{q.at, q.arrived}) // one on its way serves a turn that falls meanwhile
		}
	}
	for _, s := range r.spells {
		covered = append(covered, stretch{s.from, r.excusedUntil(s)})
	}
	slices.SortFunc(covered, func(a, b stretch) int { return cmp.Compare(a.from, b.from) })
	reached, longest := r.from, time.Duration(0)
	for _, c := range covered {
		if c.from-reached > overdue {
			v.fail("none from %s to %s", stamp(reached), stamp(c.from))
		}
		reached, longest = max(reached, c.to), max(longest, c.from-reached)
	}
	return v.rests(pings, fmt.Sprintf("pings, due every %s; longest wait %s", period, longest.Round(10*time.Millisecond)))
}

// incidentsHeard counts even a ping that was refused as breaking a silence.
func (r *record) incidentsHeard() verdict {
	v := verdict{claim: "every incident is heard of"}
	pings, reports := append(r.times(isPing), r.to), r.times(isAcceptedReport)
	count, reported := 0, 0
	for _, s := range r.spells {
		if !s.incident {
			continue
		}
		count++
		known, silent := s.from+s.lag+transit, false
		for i := 1; i < len(pings) && pings[i-1] <= max(s.to, known); i++ {
			silent = silent || pings[i] > known && pings[i]-pings[i-1] >= receiverWait
		}
		if len(between(reports, s.from, s.to+owedSilence)) > 0 {
			reported++
		} else if !silent {
			v.fail("%s at %s brought neither a report nor %s of silence", s.what, stamp(s.from), receiverWait)
		}
	}
	return v.rests(count, fmt.Sprintf("incidents, %d of them by a report", reported))
}

func (r *record) reportsFounded() verdict {
	reports := r.times(func(q request) bool { return q.kind == failureReport })
	v := verdict{claim: "no report without an incident", evidence: fmt.Sprintf("%d reports", len(reports))}
	for _, at := range reports {
		if !slices.ContainsFunc(r.spells, func(s spell) bool { return s.incident && s.from <= at && at <= s.to+owedSilence }) {
			v.fail("a report at %s", stamp(at))
		}
	}
	return v
}

// flat leaves out the first quarter, in which buffers reach their size. Medians
// leave out the floods.
func (r *record) flat(what string, growth float64, of func(reading) float64) verdict {
	v := verdict{claim: "flat " + what}
	var values, medians []float64
	for _, x := range r.readings {
		values = append(values, of(x))
	}
	if len(values) < 4 {
		return v.rests(0, "quarters")
	}
	for quarter := range 4 {
		medians = append(medians, measure.Median(values[quarter*len(values)/4:(quarter+1)*len(values)/4]))
	}
	v.evidence = fmt.Sprintf("%.3g by quarters; peak %.4g", medians, slices.Max(values))
	if medians[3]-medians[1] > growth {
		v.fail("from %.3g to %.3g", medians[1], medians[3])
	}
	return v
}
