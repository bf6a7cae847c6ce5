package agent

import (
	"errors"
	"io/fs"
	"time"

	"headroom/internal/gate"
)

const stateVersion = 1

// state is what outlasts the process.
type state struct {
	Version int `json:"version"`
	// SavedAt, BootID and BootClock all give the moment of saving. Within one
	// boot the last two are used, which no step of the wall clock disturbs.
	SavedAt   time.Time     `json:"saved_at"`
	BootID    string        `json:"boot_id"`
	BootClock time.Duration `json:"boot_clock_ns"`
	// Running is cleared by a clean stop.
	Running     bool        `json:"running"`
	OOMKills    *uint64     `json:"oom_kills,omitempty"`
	Gate        gate.Record `json:"gate"`
	WarningGate gate.Record `json:"warning_gate,omitzero"`
}

// age is how long ago the state was saved.
func (s state) age(now time.Time, sameBoot bool) time.Duration {
	if sameBoot {
		return max(bootClock()-s.BootClock, 0)
	}
	return max(now.Sub(s.SavedAt), 0)
}

// resume carries on from the state that the last process left.
func (a *Agent) resume() {
	defer a.save()
	now := time.Now()
	saved, err := a.store.load()
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err != nil {
		// What was owed is lost, so assume the most: a ping just now, then a crash.
		a.gate.Sending(now)
		a.second.gate.Sending(now)
		a.begin(a.gate.Raise(now, gate.UncleanStop, "the saved state is unreadable: "+err.Error()))
		return
	}
	sameBoot := saved.BootID == a.boot
	savedAt := now.Add(-saved.age(now, sameBoot))
	*a.gate = *gate.Restore(a.pinger.gateConfig(), saved.Gate, savedAt)
	*a.second.gate = *gate.Restore(a.second.gateConfig(), saved.WarningGate, savedAt)
	if sameBoot && saved.OOMKills != nil {
		a.kills = saved.OOMKills
		a.judge.KnowKills(*saved.OOMKills)
	}
	switch {
	case saved.Running && sameBoot:
		a.begin(a.gate.Raise(now, gate.UncleanStop, `the agent was killed or crashed; see "journalctl -u headroom"`))
	case saved.Running:
		a.begin(a.gate.Raise(now, gate.UncleanStop, `the host went down without stopping the agent; see "journalctl -b -1 -e"`))
	}
}

// save writes the state beside the loop. The channel closes once that is over.
func (a *Agent) save() <-chan struct{} { return a.saveAs(a.daemon) }

func (a *Agent) saveAs(running bool) <-chan struct{} {
	now := time.Now()
	return a.store.save(state{
		Version: stateVersion, SavedAt: now, BootID: a.boot, BootClock: bootClock(),
		Running: running, OOMKills: a.kills, Gate: a.gate.Record(now), WarningGate: a.second.gate.Record(now),
	})
}
