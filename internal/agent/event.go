package agent

import (
	"time"

	"headroom/internal/health"
	"headroom/internal/history"
)

// Event is a change worth keeping.
type Event struct {
	At   time.Time
	Kind history.Kind
	// Cause is the check that changed, or the cause of an incident.
	Cause string
	// State is the check's new one.
	State   health.State
	Message string
	// Routine keeps it out of the log.
	Routine bool
}

// emit logs an event and tells the features.
func (a *Agent) emit(e Event) {
	e.At = time.Now()
	if !e.Routine {
		a.log.printf("%s", e.Message)
	}
	for _, f := range a.features {
		if f.event != nil {
			f.event(e)
		}
	}
}
