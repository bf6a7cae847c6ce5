package report

import (
	"fmt"
	"time"

	"headroom/internal/agent"
	"headroom/internal/human"
)

// statusSections each write their part of the status, in this order.
var statusSections = []func(*Printer, agent.Status){
	(*Printer).heartbeat,
	(*Printer).warningHeartbeat,
	(*Printer).cache,
	(*Printer).postgres,
	(*Printer).agent,
}

// Status writes the running agent's verdict and state.
func (p *Printer) Status(s agent.Status) {
	p.Verdict(s.Verdict)
	fmt.Fprintln(p)
	for _, section := range statusSections {
		section(p, s)
	}
}

// When gives a time and its distance from now: "03:12:09 (4m ago)".
func When(t, now time.Time) string {
	layout := time.DateTime
	if t.Local().Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		layout = time.TimeOnly
	}
	if t.Before(now) {
		return fmt.Sprintf("%s (%s ago)", t.Local().Format(layout), human.Duration(now.Sub(t).Round(time.Second)))
	}
	return fmt.Sprintf("%s (in %s)", t.Local().Format(layout), human.Duration(t.Sub(now).Round(time.Second)))
}

func (p *Printer) heartbeat(s agent.Status) {
	h := s.Heartbeat
	if h.Notice != "" {
		p.Row("heartbeat", Yellow, "%s", h.Notice)
	}
	if h.Host == "" {
		return
	}
	p.Row("receiver", Plain, "%s (%s); %s", h.Host, h.Provider, h.Advice)
	if h.Armed {
		p.Row("last ping", Plain, "%s", When(h.LastPing, s.At))
	}
	if h.LastError != "" {
		p.Row("last attempt", Red, "failed: %s", h.LastError)
	}
	if h.Withheld != "" {
		p.Row("next ping", Yellow, "withheld: %s", h.Withheld)
	} else {
		p.Row("next ping", Plain, "%s", When(h.NextPing, s.At))
	}
	if !h.SilenceOwedUntil.IsZero() {
		p.Row("silence owed", Yellow, `until %s; "headroom ack" clears it once the host is healthy`, When(h.SilenceOwedUntil, s.At))
	}
}

func (p *Printer) agent(s agent.Status) {
	if !s.MaintenanceUntil.IsZero() {
		p.Row("maintenance", Yellow, "breaches are excused until %s", When(s.MaintenanceUntil, s.At))
	}
	if i := s.LastIncident; i != nil {
		p.Row("last incident", Plain, "%s: %s: %s", When(i.At, s.At), i.Cause, i.Message)
	}
	p.Row("agent", Plain, "%s, process %d, up %s", s.Version, s.PID, human.Duration(s.At.Sub(s.Started).Round(time.Second)))
}
