package gate

import "time"

// Record is what a gate hands to its successor. Times are spans from the moment
// of saving, so that it does not depend on the wall clock.
type Record struct {
	Receiver      string         `json:"receiver,omitempty"`
	Deadline      time.Duration  `json:"deadline_ns,omitempty"`
	Incident      *Incident      `json:"incident,omitempty"`
	SinceSent     *time.Duration `json:"since_sent_ns,omitempty"`
	SinceAccepted *time.Duration `json:"since_accepted_ns,omitempty"`
	Owed          time.Duration  `json:"owed_ns,omitempty"`
	Unreported    bool           `json:"unreported,omitempty"`
	Alerted       bool           `json:"alerted,omitempty"`
	Maintenance   time.Duration  `json:"maintenance_ns,omitempty"`
}

// Record returns the gate's lasting state as of now.
func (g *Gate) Record(now time.Time) Record {
	since := func(t time.Time) *time.Duration {
		if t.IsZero() {
			return nil
		}
		return new(now.Sub(t))
	}
	return Record{
		Receiver: g.config.Receiver, Deadline: g.config.Deadline, Incident: g.incident,
		SinceSent: since(g.lastSent), SinceAccepted: since(g.lastAccepted),
		Owed: g.Owed(now), Unreported: g.unreported, Alerted: g.alerted,
		Maintenance: max(g.maintenanceUntil.Sub(now), 0),
	}
}

// Restore returns a gate that carries on from a record made at saved.
func Restore(config Config, r Record, saved time.Time) *Gate {
	ago := func(since *time.Duration) time.Time {
		if since == nil {
			return time.Time{}
		}
		return saved.Add(-*since)
	}
	g := New(Config{Receiver: r.Receiver, Deadline: r.Deadline})
	g.incident, g.unreported, g.alerted = r.Incident, r.Unreported, r.Alerted
	g.lastSent, g.lastAccepted = ago(r.SinceSent), ago(r.SinceAccepted)
	if r.Owed > 0 && r.Incident != nil {
		g.owedUntil = saved.Add(r.Owed)
	}
	if r.Maintenance > 0 {
		g.maintenanceUntil = saved.Add(r.Maintenance)
	}
	g.Reconfigure(config)
	return g
}
