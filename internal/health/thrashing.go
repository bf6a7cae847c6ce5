package health

import (
	"fmt"
	"time"

	"headroom/internal/human"
	"headroom/probe"
)

// Stalls alone prove nothing: a file larger than memory, read in a loop, stalls
// its reader and refaults tens of thousands of pages a second on a host that is
// well. Thrashing is stalling while pages in real use come back from disk, at
// these rates a second.
const (
	busyRestores    = 50
	busyMajorFaults = 100
	busySwapIns     = 100

	// Faults on mapped files stall mostly as I/O, so they have a rule of their own.
	mappedMajorFaults = 50
	mappedRefaults    = 500

	// streamingRead is the mean request size from which reads count as
	// sequential. Readahead asks for 128 KiB or more at a time.
	streamingRead = 96 * human.KiB

	// eased scales the thresholds down to where a check is clear of them.
	eased = 0.7
)

// thrashes returns the evidence that the host thrashes, or "".
func (rule ThrashingRule) thrashes(r *Rates, scale float64) string {
	switch {
	case r.MemoryFull >= rule.MaxMemoryStall*scale &&
		(r.Restores >= busyRestores*scale || r.MajorFaults >= busyMajorFaults*scale || r.SwapIns >= busySwapIns*scale):
		return fmt.Sprintf("all tasks wait on memory %s of the time (threshold %s), with %.0f major faults, %.0f swap-ins and %.0f active pages reread a second",
			human.Percent(r.MemoryFull), human.Percent(rule.MaxMemoryStall), r.MajorFaults, r.SwapIns, r.Restores)
	case r.IOSome >= rule.MaxIOStall*scale && r.MajorFaults >= mappedMajorFaults*scale &&
		r.Refaults >= mappedRefaults*scale && r.Refaults > r.PagesRead/2:
		return fmt.Sprintf("tasks wait on disk %s of the time (threshold %s) for mapped files that were just evicted, with %.0f major faults a second",
			human.Percent(r.IOSome), human.Percent(rule.MaxIOStall), r.MajorFaults)
	}
	return ""
}

func (j *Judge) judgeThrashing(rule ThrashingRule, now time.Duration, s probe.Sample, r *Rates) Check {
	switch {
	case s.Pressure.Absent():
		return Check{Message: "this kernel does not report pressure stalls; booting with psi=1 may enable them"}
	case !s.Pressure.OK():
		return unreadable("pressure stalls", s.Pressure.Err)
	case s.Paging.Absent():
		return Check{Message: "this kernel does not report paging"}
	case !s.Paging.OK():
		return unreadable("paging counters", s.Paging.Err)
	case !s.Uptime.OK():
		return unreadable("the uptime", s.Uptime.Err)
	case r == nil:
		return Check{Message: "needs two readings, some time apart"}
	}
	evidence := rule.thrashes(r, 1)
	figure := fmt.Sprintf("memory stalls %s of the time, %.0f major faults a second; threshold %s while paging",
		human.Percent(r.MemoryFull), r.MajorFaults, human.Percent(rule.MaxMemoryStall))
	switch held := j.thrashing.Step(now, evidence != "", rule.thrashes(r, eased) == ""); {
	case evidence != "":
		return Check{State: Unhealthy, Message: evidence + "; what runs does not fit, so stop or shrink something"}
	case held:
		return Check{State: Unhealthy, Recovering: true, Message: "easing: " + figure}
	}
	return Check{State: OK, Message: figure}
}

// starved reports whether readers wait for scattered pages that were cached a
// moment ago. A stream is left out: no cache of any likely size would hold it.
func (rule PageCacheRule) starved(r *Rates, scale float64) bool {
	return r.Refaults >= float64(rule.MaxRefaults)*scale && r.IOSome >= rule.MaxIOStall*scale && r.ReadSize < streamingRead
}

func (j *Judge) judgePageCache(rule PageCacheRule, now time.Duration, s probe.Sample, r *Rates) Check {
	if !s.Memory.OK() {
		return Check{Message: "needs a reading of memory"}
	}
	m := s.Memory.Value
	figure := human.Bytes(m.PageCache) + " cached, " + human.Bytes(m.Dirty+m.Writeback) + " not yet on disk"
	if r == nil || !s.Pressure.OK() {
		return Check{Message: figure + "; judging it needs two readings of pressure stalls"}
	}
	figure += fmt.Sprintf(", %.0f pages reread a second, I/O stalls %s of the time; threshold %d at random with %s",
		r.Refaults, human.Percent(r.IOSome), rule.MaxRefaults, human.Percent(rule.MaxIOStall))
	if j.pageCache.Step(now, rule.starved(r, 1), !rule.starved(r, eased)) {
		return Check{State: Warning, Message: "too small for the files in use: " + figure + "; leave it more memory, or use a faster disk"}
	}
	return Check{State: OK, Message: figure}
}
