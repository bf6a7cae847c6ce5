package health

import (
	"time"

	"headroom/probe"
)

// The names of the checks that every host has.
const (
	MemoryCheck    = "memory"
	DiskCheck      = "disk"
	OOMKillCheck   = "oom_kill"
	ThrashingCheck = "thrashing"
	PageCacheCheck = "page_cache"
)

// Judge is the state that one verdict hands to the next. Its zero value has seen nothing.
type Judge struct {
	window                       window
	kills                        killCount
	memory, thrashing, pageCache Latch
	disks                        map[string]Latch
}

// Step judges a sample taken at now, which may count from any origin but never
// goes back. Rates use the sample's own uptime instead, so that captures replay.
func (j *Judge) Step(config *Config, now time.Duration, s probe.Sample) Verdict {
	v := Verdict{Checks: make([]Check, 0, 8), Disks: s.Disks.Value}
	if s.Memory.OK() {
		memory := s.Memory.Value
		v.Memory = &memory
	}
	v.Rates = j.window.advance(s, rateSpan(config.Thrashing.Sustain))
	v.Add(config.Memory.Apply(MemoryCheck, j.judgeMemory(config.Memory, now, s.Memory)))
	v.Add(j.judgeDisks(config, now, s.Disks))
	v.Add(j.judgeKills(config, now, s.OOMKills))
	v.Add(config.Thrashing.Apply(ThrashingCheck, j.judgeThrashing(config.Thrashing, now, s, v.Rates)))
	v.Add(Policy{Sustain: config.Thrashing.Sustain}.Apply(PageCacheCheck, j.judgePageCache(config.PageCache, now, s, v.Rates)))
	return v
}

func unreadable(what string, err error) Check {
	return Check{State: Unknown, Message: "cannot read " + what + ": " + err.Error() + "; check host.root and the service's sandbox"}
}
