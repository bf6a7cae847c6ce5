package history

import (
	"encoding/json"
	"time"

	"headroom/internal/consumers"
	"headroom/internal/health"
	"headroom/internal/human"
)

// Event is something that happened.
type Event struct {
	At time.Time `json:"at"`
	// Order is the place among all points and events, whatever the clock did.
	Order   uint32       `json:"-"`
	Kind    Kind         `json:"kind"`
	Cause   string       `json:"cause,omitempty"`
	State   health.State `json:"state,omitempty"`
	Message string       `json:"message,omitempty"`
	// Boot tells one boot of the host from another.
	Boot    string             `json:"boot,omitempty"`
	Holders *consumers.Holders `json:"holders,omitempty"`
	Victims []consumers.Victim `json:"victims,omitempty"`
	Absence *Absence           `json:"absence,omitempty"`
}

// Absence is a stretch in which no agent ran. It ends at its event.
type Absence struct {
	// Since is the time of the last record before it.
	Since time.Time `json:"since"`
	// Clean says that the agent was stopped, and not killed or cut off.
	Clean    bool `json:"clean"`
	Rebooted bool `json:"rebooted"`
}

// NoteAbsence adds to an event what lies between it and the end of the history,
// and reports whether that was more than a quick restart.
func (e *Event) NoteAbsence(tail Tail) bool {
	if tail.At.IsZero() {
		return false
	}
	gone := Absence{
		Since: tail.At, Clean: tail.Last.Kind == Stopped,
		Rebooted: tail.Last.Boot != "" && e.Boot != "" && tail.Last.Boot != e.Boot,
	}
	if gone.Clean && !gone.Rebooted && e.At.Sub(gone.Since) < time.Minute {
		return false
	}
	if e.Absence = &gone; !gone.Clean {
		e.Holders = tail.Latest.Holders
	}
	return true
}

// Shelf is where an event is kept. Each forgets its own oldest first, so a
// flapping check cannot push out an incident.
type Shelf int

// The shelves.
const (
	// Lasting is for incidents and their evidence.
	Lasting = Shelf(lastingRing)
	// Passing is for everything else that is worth reading later.
	Passing = Shelf(passingRing)
	// Latest is for a state of which only the last counts, as Tail.Latest.
	Latest = Shelf(latestRing)
)

// encode fits the event into room bytes, giving up first the least of its
// holders, and then the end of its message. It returns nil if that is not enough.
func (e Event) encode(room int) []byte {
	e.At, e.Message = e.At.Truncate(time.Second), human.Text(e.Message)
	for {
		text, err := json.Marshal(e)
		switch {
		case err != nil:
			return nil
		case len(text) <= room:
			return text
		case e.Holders != nil && len(e.Holders.List) > 1:
			fewer := *e.Holders
			fewer.List = fewer.List[:len(fewer.List)-1]
			e.Holders = &fewer
		case e.Message != "":
			e.Message = human.Clip(e.Message, min(len(e.Message), room)*7/8)
		case len(e.Victims) > 1:
			e.Victims = e.Victims[:1]
		default:
			return nil
		}
	}
}

func decodeEvent(order uint32, payload []byte) (e Event, ok bool) {
	err := json.Unmarshal(trimPadding(payload), &e)
	e.Order = order
	return e, err == nil
}
