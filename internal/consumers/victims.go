package consumers

import (
	"strings"

	"headroom/internal/human"
	"headroom/probe"
)

// mostVictims bounds a report when the killer goes through many units at once.
const mostVictims = 3

// Victim is a consumer that lost a process to the OOM killer.
type Victim struct {
	Name string `json:"name"`
	// Bytes is what it held when it was last seen before the kill.
	Bytes uint64 `json:"bytes"`
	// Inferred says that the kernel's count was gone with the victim, and that
	// this is the consumer which vanished or collapsed at that moment.
	Inferred bool `json:"inferred,omitempty"`
}

// Describe says who was killed, in a few words.
func Describe(victims []Victim) string {
	if len(victims) == 0 {
		return "the OOM killer took a process that had not been seen"
	}
	names := make([]string, len(victims))
	for i, v := range victims {
		if names[i] = v.Name; v.Inferred {
			names[i] += " (inferred)"
		}
		if v.Bytes > 0 {
			names[i] += ", which held " + human.Bytes(v.Bytes)
		}
	}
	return "the OOM killer took a process of " + strings.Join(names, "; and of ")
}

// victims compares the censuses on either side of a kill. A unit that lives on
// has counted the kill itself. But systemd removes or replaces the cgroup of one
// that died, and processes count nothing, so those are known by their absence.
func victims(before, after *census) (found []Victim) {
	was, counted := before.byName(), uint64(0)
	for _, now := range after.List {
		old := was[now.Name]
		if old.Instance != now.Instance || old.OOMKills > now.OOMKills {
			old.OOMKills = 0
		}
		if now.OOMKills > old.OOMKills {
			counted += now.OOMKills - old.OOMKills
			found = append(found, Victim{Name: safeName(now), Bytes: old.Bytes})
		}
	}
	if counted < after.kills.Value-before.kills.Value {
		if lost, ok := collapsed(before, after); ok {
			found = append([]Victim{{Name: safeName(lost), Bytes: lost.Bytes, Inferred: true}}, found...)
		}
	}
	return found[:min(len(found), mostVictims)]
}

// collapsed returns the consumer that lost most, of those that are gone,
// restarted or halved, in a slice that saw a kill.
func collapsed(before, after *census) (victim probe.Consumer, ok bool) {
	if before.Source != after.Source {
		return victim, false
	}
	is, most := after.byName(), int64(0)
	for _, old := range before.List {
		now := is[old.Name]
		loss := held(old) - held(now)
		kills, known := after.SliceKills[old.Slice]
		switch {
		case old.Instance == 0, now.OOMKills > old.OOMKills: // the kernel or tmpfs; or named already
		case known && kills == before.SliceKills[old.Slice]:
		case now.Instance == old.Instance && loss < held(old)/2:
		case before.Source == probe.FromProcesses && loss <= 0: // another of its processes is now the largest
		case !ok || loss > most:
			victim, most, ok = old, loss, true
		}
	}
	return victim, ok
}
