package agent

import (
	"time"

	"headroom/internal/health"
)

// EventKind names something that happened.
type EventKind string

// The kinds of event.
const (
	Started        EventKind = "started"
	Stopped        EventKind = "stopped"
	Reloaded       EventKind = "reloaded"
	Changed        EventKind = "changed"
	IncidentBegan  EventKind = "incident"
	PingAccepted   EventKind = "ping_accepted"
	PingFailed     EventKind = "ping_failed"
	PingWithheld   EventKind = "ping_withheld"
	ReportAccepted EventKind = "report_accepted"
	ReportFailed   EventKind = "report_failed"
	Maintenance    EventKind = "maintenance"
	Acknowledged   EventKind = "acknowledged"
)

// Event is a change worth keeping.
type Event struct {
	At   time.Time
	Kind EventKind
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
