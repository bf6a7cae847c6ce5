package agent

import (
	"os"
	"time"

	"headroom/heartbeat"
	"headroom/internal/cachehost"
	"headroom/internal/forecast"
	"headroom/internal/gate"
	"headroom/internal/health"
)

// Status is what the running agent says of itself.
type Status struct {
	health.Verdict
	At        time.Time       `json:"at"`
	Version   string          `json:"version"`
	PID       int             `json:"pid"`
	Started   time.Time       `json:"started"`
	Heartbeat HeartbeatStatus `json:"heartbeat"`
	// WarningHeartbeat is nil unless one is configured.
	WarningHeartbeat *HeartbeatStatus `json:"warning_heartbeat,omitempty"`
	// Cache is nil when the cache is off.
	Cache *cachehost.Status `json:"cache,omitempty"`
	// Forecasts give the time left for each early warning that has one.
	Forecasts []forecast.Forecast `json:"forecasts,omitempty"`
	// LastIncident is nil if there has never been one.
	LastIncident     *gate.Incident `json:"last_incident,omitempty"`
	MaintenanceUntil time.Time      `json:"maintenance_until,omitzero"`
}

// HeartbeatStatus is the state of the switch.
type HeartbeatStatus struct {
	// Armed says that a receiver has accepted a ping, so that silence will alert someone.
	Armed bool `json:"armed"`
	// Notice says why nobody will be alerted.
	Notice   string             `json:"notice,omitempty"`
	Provider heartbeat.Provider `json:"provider,omitempty"`
	Host     string             `json:"host,omitempty"`
	Advice   string             `json:"advice,omitempty"`
	LastPing time.Time          `json:"last_ping,omitzero"`
	// NextPing is the earliest that one can go, if the host is healthy by then.
	NextPing  time.Time `json:"next_ping,omitzero"`
	LastError string    `json:"last_error,omitempty"`
	// Withheld says why no ping may leave now.
	Withheld         string    `json:"withheld,omitempty"`
	SilenceOwedUntil time.Time `json:"silence_owed_until,omitzero"`
}

func (a *Agent) status() Status {
	now := time.Now()
	s := Status{
		Verdict: a.tick.Verdict, At: now, Version: a.options.Version, PID: os.Getpid(), Started: onWallClock(a.started, now),
		Heartbeat: a.pinger.status(now), LastIncident: a.gate.LastIncident(),
	}
	if a.second.client != nil {
		s.WarningHeartbeat = new(a.second.status(now))
	}
	s.Checks = s.Checks[:len(s.Checks):len(s.Checks)] // a feature may add to its copy
	if a.gate.InMaintenance(now) {
		s.MaintenanceUntil = onWallClock(a.gate.MaintenanceUntil(), now)
	}
	for _, f := range a.features {
		if f.status != nil {
			f.status(&s)
		}
	}
	return s
}

func (a *Agent) addFigures(s *Status) {
	for _, f := range a.features {
		if f.figures != nil {
			f.figures(s)
		}
	}
}

func (p *pinger) status(now time.Time) HeartbeatStatus {
	if p.client == nil {
		return HeartbeatStatus{Notice: NobodyAlerted}
	}
	g := p.gate
	s := HeartbeatStatus{
		Armed: !g.LastAccepted().IsZero(), Provider: p.client.Provider(), Host: p.client.Host(), Advice: p.plan.String(),
		NextPing: now.Add(max(p.pings.Due().Sub(now), g.Owed(now))), LastError: p.lastError, Withheld: g.Decide(now).Reason,
	}
	if s.Armed {
		s.LastPing = onWallClock(g.LastAccepted(), now)
	} else {
		s.Notice = "no ping has been accepted yet, so nobody will be alerted"
	}
	if owed := g.Owed(now); owed > 0 {
		s.SilenceOwedUntil = now.Add(owed)
	}
	return s
}

// onWallClock gives t as the wall clock reads now, whatever steps it has taken since.
func onWallClock(t, now time.Time) time.Time { return now.Add(t.Sub(now)) }
