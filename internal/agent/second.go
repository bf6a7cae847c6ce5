package agent

import (
	"time"

	"headroom/internal/config"
	"headroom/internal/gate"
	"headroom/internal/history"
)

// The second heartbeat is a pinger with a gate of its own, which warnings close
// too. It is meant for a channel that pages nobody.

// wanted is the pinger's part of the agent's configuration.
func (p *pinger) wanted() config.Heartbeat {
	if p.warnings {
		return p.a.config.WarningHeartbeat
	}
	return p.a.config.Heartbeat
}

func (p *pinger) emit(e Event) {
	if p.warnings {
		e.Kind, e.Message = history.SecondHeartbeat, "warning heartbeat: "+e.Message
	}
	p.a.emit(e)
}

func (a *Agent) beginSecond(incidents []gate.Incident) {
	if len(incidents) > 0 && a.second.client != nil {
		a.second.reports.Hasten(incidents[0].At)
		a.save()
	}
}

// shareIncident passes on an incident that no verdict shows.
func (a *Agent) shareIncident(i gate.Incident) {
	if i.Cause == gate.Freeze || i.Cause == gate.UncleanStop || i.Cause == gate.Drill {
		a.beginSecond(a.second.gate.Raise(i.At, i.Cause, i.Message))
	}
}

// acknowledgeSecond returns the silence that it forgave: none while a warning stands.
func (a *Agent) acknowledgeSecond() time.Duration {
	now := time.Now()
	owed := a.second.gate.Owed(now)
	if a.second.gate.Acknowledge() != nil || owed == 0 {
		return 0
	}
	a.second.pings.Hasten(now)
	return owed
}
