package health

import (
	"fmt"
	"time"

	"headroom/internal/human"
	"headroom/probe"
)

func (j *Judge) judgeMemory(rule MemoryRule, now time.Duration, reading probe.Reading[probe.Memory]) Check {
	if !reading.OK() {
		return unreadable("memory", reading.Err)
	}
	m := reading.Value
	threshold := rule.MinAvailable.Of(m.Total)
	whole := human.Bytes(m.Total)
	if m.Container {
		whole = "the container's " + whole
	}
	figure := fmt.Sprintf("%s available (%s of %s)", human.Bytes(m.Available), share(m.Available, m.Total), whole)
	limit := human.Bytes(threshold)
	if rule.MinAvailable.Fraction > 0 {
		limit += " (" + rule.MinAvailable.String() + ")"
	}

	crossed := m.Available < threshold
	switch held := j.memory.Step(now, crossed, m.Available >= withMargin(threshold)); {
	case threshold >= m.Total && crossed:
		return Check{State: Unhealthy, Message: figure + ", under the threshold of " + limit + ", which is all there is; lower memory.min_available"}
	case crossed:
		return Check{State: Unhealthy, Message: figure + ", under the threshold of " + limit + "; restart or limit the service that grew, or add memory"}
	case held:
		return Check{State: Unhealthy, Recovering: true, Message: fmt.Sprintf("%s, barely over the threshold of %s; clears at %s, or after %s",
			figure, limit, human.Bytes(withMargin(threshold)), human.Duration(Hold))}
	}
	return Check{State: OK, Message: figure + "; threshold " + limit}
}

func share(part, whole uint64) string { return human.Percent(float64(part) / float64(whole)) }

// killCount follows the kernel's count of OOM kills. Memory recovers within
// seconds of a kill, so nothing else shows one.
type killCount struct {
	known bool
	total uint64
	// warnUntil keeps a kill that is only a warning in view, for a ping to carry.
	warnUntil time.Duration
}

const killWarning = 30 * time.Minute

// KnowKills gives the count of OOM kills as an earlier process left it in this
// boot, so that a kill between the two is not missed.
func (j *Judge) KnowKills(total uint64) { j.kills.known, j.kills.total = true, total }

func (j *Judge) judgeKills(config *Config, now time.Duration, reading probe.Reading[uint64]) Check {
	c := Check{State: OK, Message: "none since boot; one is an incident"}
	switch total := reading.Value; {
	case reading.Absent():
		c = Check{Message: "this kernel does not count OOM kills"}
	case !reading.OK():
		// A kill is an incident at once, but a failed reading may pass.
		return Policy{Sustain: config.Memory.Sustain}.Apply(OOMKillCheck, unreadable("the count of OOM kills", reading.Err))
	case j.kills.known && total > j.kills.total:
		c = Check{State: Unhealthy, Message: "the kernel killed " + human.Count(total-j.kills.total, "process", "processes") +
			" for lack of memory; see which with \"journalctl -k -g oom\", and check that it came back"}
		j.kills.warnUntil = now + killWarning
	case config.OOMKill.WarnOnly && now < j.kills.warnUntil:
		c = Check{State: Warning, Message: "a process was killed for lack of memory " + human.Duration(now+killWarning-j.kills.warnUntil) +
			" ago; see which with \"headroom why\""}
	case total > 0:
		c.Message = fmt.Sprintf("no new kill (%d since boot); one is an incident", total)
	}
	if reading.OK() {
		j.KnowKills(reading.Value)
	}
	return Policy{WarnOnly: config.OOMKill.WarnOnly}.Apply(OOMKillCheck, c)
}
