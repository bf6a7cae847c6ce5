package main

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"
)

const second = time.Second

// sound returns a run of 100 s with a dip at 21 s, a breach at 41 s and an OOM
// kill at 71 s, by an agent that does everything right.
func sound() *record {
	r := &record{to: 100 * second, spells: []spell{
		{what: "a dip", from: 21 * second, to: 23 * second, unhealthy: true},
		{what: "a breach", from: 41 * second, to: 46 * second, unhealthy: true, incident: true},
		{what: "an OOM kill", from: 71 * second, to: 71 * second, incident: true},
	}}
	for at := period; at < r.to; at += period {
		r.add(ping, at)
	}
	r.drop(22*second, 22*second)
	r.drop(42*second, 48*second)
	r.drop(72*second, 78*second)
	for c := range r.checks {
		r.checks[c].made = 1
	}
	r.readings = slices.Repeat([]reading{{4, 20, 30}}, 4)
	return r
}

func (r *record) add(kind requestKind, at time.Duration) {
	r.requests = append(r.requests, request{at, at, kind, true})
	slices.SortFunc(r.requests, func(a, b request) int { return cmp.Compare(a.at, b.at) })
}

func (r *record) drop(from, to time.Duration) {
	r.requests = slices.DeleteFunc(r.requests, func(q request) bool { return from <= q.at && q.at <= to })
}

func TestEachVerdictCanFail(t *testing.T) {
	failing := func(c check) func(*record) { return func(r *record) { r.checks[c].failures = []string{"so"} } }
	for _, test := range []struct {
		name   string
		change func(*record)
		// broken begins the one claim that must fail, if any.
		broken string
	}{
		{"nothing amiss", func(*record) {}, ""},
		{"a ping in transit as a dip begins", func(r *record) { r.add(ping, 21*second+transit/2) }, ""},
		{"a ping in a dip", func(r *record) { r.add(ping, 22*second) }, "no ping while unhealthy"},
		{"one ping skipped", func(r *record) { r.drop(10*second, 10*second) }, "no ping missed"},
		{"a ping refused with no outage", func(r *record) { r.requests[4].accepted = false }, "no ping missed"},
		{"silence after a mere dip", func(r *record) { r.drop(24*second, 28*second) }, "no ping missed"},
		{"more silence than is owed", func(r *record) { r.drop(80*second, 82*second) }, "no ping missed"},
		{"silence after an accepted report", func(r *record) { r.add(failureReport, 72*second) }, "no ping missed"},
		{"no pings at the end", func(r *record) { r.drop(96*second, r.to) }, "no ping missed"},
		{"less silence than the receiver needs", func(r *record) { r.add(ping, 78*second) }, "every incident"},
		{"a report in place of silence", func(r *record) {
			r.add(failureReport, 72*second)
			r.add(ping, 74*second)
			r.add(ping, 77*second)
		}, ""},
		{"a report on a healthy host", func(r *record) { r.add(failureReport, 11*second) }, "no report"},
		{"a wrong value", failing(valueCheck), "no wrong cache value"},
		{"a stale value", failing(replacedCheck), "no overwritten"},
		{"an expired value", failing(deadlineCheck), "no value past"},
		{"a torn file", failing(fileCheck), "no unreadable file"},
		{"no answer", failing(answerCheck), "it answers"},
		{"a cache that never hit", func(r *record) { r.checks[valueCheck].made = 0 }, "no wrong cache value"},
		{"memory grows", func(r *record) { r.readings[3].private += 2 }, "flat private"},
		{"descriptors grow", func(r *record) { r.readings[3].descriptors += 3 }, "flat descriptors"},
		{"goroutines grow", func(r *record) { r.readings[3].goroutines += 3 }, "flat goroutines"},
	} {
		r := sound()
		test.change(r)
		for _, v := range judge(r) {
			if want := test.broken != "" && strings.HasPrefix(v.claim, test.broken); want != (len(v.violations) > 0) {
				t.Errorf("%s: %q has the violations %q", test.name, v.claim, v.violations)
			}
		}
	}
}

func TestAReadIsHeldToTheLastWrite(t *testing.T) {
	e := entry{key: "key1", version: 2, size: 40, deadline: second}
	older, other, deleted := e, e, e
	older.version, other.key, deleted.deleted = 1, "key2", true
	for _, test := range []struct {
		name   string
		entry  entry
		got    string
		asked  time.Duration
		broken check
	}{
		{"the value", e, e.value(), second, checkCount},
		{"a miss", e, "", 2 * second, checkCount},
		{"a part of it", e, e.value()[:20], 0, valueCheck},
		{"another key's", e, other.value(), 0, valueCheck},
		{"the one before", e, older.value(), 0, replacedCheck},
		{"a deleted one", deleted, older.value(), 0, replacedCheck},
		{"a late one", e, e.value(), second + 2*rounding, deadlineCheck},
	} {
		outcomes := test.entry.judge(test.got, test.asked)
		for c := range checkCount {
			if (outcomes[c] != nil) != (c == test.broken) {
				t.Errorf("%s: check %d gave %v", test.name, c, outcomes[c])
			}
		}
	}
}
