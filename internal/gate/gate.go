// Package gate turns verdicts into incidents and owed silence, and alone says
// whether a ping may leave. It has no clock, and knows nothing of how pings travel.
package gate

import (
	"fmt"
	"slices"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
)

// The causes of an incident, other than the name of a check.
const (
	Freeze      = "freeze"
	UncleanStop = "unclean_stop"
	Drill       = "drill"
)

// Incident is something that the receiver must hear of.
type Incident struct {
	// Cause is a check's name, or one of the causes above.
	Cause   string    `json:"cause"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
}

// Config describes the receiver.
type Config struct {
	// Receiver identifies the monitor. Empty means that there is none.
	Receiver string
	// Deadline is the silence after a ping by which the receiver has surely noticed.
	Deadline time.Duration
	// Report says to send the failure signal for each incident.
	Report bool
	// Warnings makes a warning stop the ping too.
	Warnings bool
}

// Action is what may be sent now.
type Action uint8

// The actions.
const (
	Withhold Action = iota
	Ping
	Report
)

// Decision is an Action and, unless it is Ping, the reason.
type Decision struct {
	Action Action
	Reason string
}

// Gate is not safe for concurrent use.
type Gate struct {
	config   Config
	verdict  *health.Verdict
	breaches map[string]*breach

	incident *Incident
	// lastSent is the latest moment at which a healthy ping may have arrived.
	lastSent, lastAccepted time.Time
	// owedUntil ends the silence that the receiver needs to notice the incident.
	owedUntil time.Time
	// unreported says that the failure signal is still to be accepted; tried, that it failed.
	unreported, tried bool
	// alerted says that the receiver has accepted a failure since the last healthy ping.
	alerted          bool
	maintenanceUntil time.Time
}

// New returns a gate that has seen nothing, and so lets nothing through.
func New(config Config) *Gate { return &Gate{config: config, breaches: map[string]*breach{}} }

// Reconfigure adopts new settings. What was owed to one monitor is not owed to another.
// Having none forgives nothing: a command cannot see a URL that is a credential.
func (g *Gate) Reconfigure(config Config) {
	if config.Receiver == "" {
		config.Receiver, config.Deadline = g.config.Receiver, g.config.Deadline
	}
	if config.Receiver != g.config.Receiver {
		g.lastSent, g.lastAccepted, g.owedUntil = time.Time{}, time.Time{}, time.Time{}
		g.unreported, g.alerted = g.ongoing(), false
	}
	if !g.owedUntil.IsZero() {
		g.owedUntil = g.lastSent.Add(config.Deadline)
	}
	g.config = config
}

func (g *Gate) blocks(s health.State) bool {
	return s.Blocks() || g.config.Warnings && s == health.Warning
}

// Observe takes each verdict, and returns the incidents that it begins.
func (g *Gate) Observe(now time.Time, v health.Verdict) (begun []Incident) {
	g.verdict = &v
	if g.InMaintenance(now) {
		clear(g.breaches)
		return nil
	}
	for name := range g.breaches {
		if !slices.ContainsFunc(v.Checks, func(c health.Check) bool { return c.Name == name }) {
			delete(g.breaches, name)
		}
	}
	for _, c := range v.Checks {
		b := g.breaches[c.Name]
		if b == nil && !g.blocks(c.State) {
			continue
		}
		if b == nil {
			b = &breach{}
			g.breaches[c.Name] = b
		}
		if how, incident := b.step(now, c, g.blocks(c.State)); incident {
			begun = append(begun, g.Raise(now, c.Name, how+c.Message)...)
		}
	}
	return begun
}

// Raise begins an incident, and returns it unless maintenance excuses it.
func (g *Gate) Raise(now time.Time, cause, message string) []Incident {
	if g.InMaintenance(now) && cause != Drill {
		return nil
	}
	g.incident = &Incident{Cause: cause, Message: message, At: now}
	g.unreported, g.tried = true, false
	// A receiver that has never been pinged is not waiting, so silence tells it nothing.
	if !g.lastSent.IsZero() && !g.alerted {
		g.owedUntil = g.lastSent.Add(g.config.Deadline)
	}
	return []Incident{*g.incident}
}

// ongoing reports whether a check is still in the breach that made it an incident.
func (g *Gate) ongoing() bool {
	for _, b := range g.breaches {
		if b.incident {
			return true
		}
	}
	return false
}

// Decide says what may be sent, on the strength of the latest verdict. The
// caller must have given it one just now.
func (g *Gate) Decide(now time.Time) Decision {
	owed := g.Owed(now)
	if g.config.Report && g.unreported && g.incident != nil && (!g.tried || owed > 0 || g.ongoing()) {
		return Decision{Report, g.incident.Cause + ": " + g.incident.Message}
	}
	switch {
	case g.verdict == nil:
		return Decision{Withhold, "there is no verdict yet"}
	case g.blocks(g.verdict.State) && !g.InMaintenance(now):
		worst := g.verdict.Worst()
		return Decision{Withhold, fmt.Sprintf("%s is %s: %s", worst.Name, worst.State, worst.Message)}
	case owed > 0:
		return Decision{Withhold, fmt.Sprintf("silence is owed for another %s, so that the receiver notices the %s incident",
			human.Duration(owed), g.incident.Cause)}
	}
	return Decision{Action: Ping}
}

// Sending notes that a healthy ping is on its way. Even if its answer is lost,
// it may arrive and restart the receiver's wait.
func (g *Gate) Sending(now time.Time) {
	g.lastSent, g.owedUntil = now, time.Time{}
	g.unreported, g.alerted = false, false
}

// Sent notes the end of a healthy ping's attempt. If an incident began while it
// was in flight, the silence counts from here.
func (g *Gate) Sent(now time.Time, accepted bool) {
	if g.lastSent = now; accepted {
		g.lastAccepted = now
	}
	if !g.owedUntil.IsZero() {
		g.owedUntil = now.Add(g.config.Deadline)
	}
}

// Reported notes the outcome of sending the failure signal.
func (g *Gate) Reported(accepted bool) {
	if g.tried = true; accepted {
		g.unreported, g.alerted, g.owedUntil = false, true, time.Time{}
	}
}

// Owed returns how much longer the receiver must hear nothing.
func (g *Gate) Owed(now time.Time) time.Duration {
	if g.owedUntil.IsZero() {
		return 0
	}
	return max(g.owedUntil.Sub(now), 0)
}

// Overdue reports whether the receiver has had reason to alert since the last
// healthy ping, so that more silence would tell it nothing.
func (g *Gate) Overdue(now time.Time) bool {
	return g.alerted || !g.lastSent.IsZero() && now.Sub(g.lastSent) >= g.config.Deadline
}

// Acknowledge forgives what is owed: the operator already knows. It refuses
// while the host is not healthy.
func (g *Gate) Acknowledge() error {
	if g.verdict != nil && g.blocks(g.verdict.State) {
		worst := g.verdict.Worst()
		return fmt.Errorf("%s is still %s: %s", worst.Name, worst.State, worst.Message)
	}
	g.owedUntil, g.unreported = time.Time{}, false
	clear(g.breaches)
	return nil
}

// Maintain excuses breaches until the given time. Silence already owed stays owed.
func (g *Gate) Maintain(until time.Time) { g.maintenanceUntil = until }

// InMaintenance reports whether breaches are excused.
func (g *Gate) InMaintenance(now time.Time) bool { return now.Before(g.maintenanceUntil) }

// MaintenanceUntil returns when the latest maintenance ends.
func (g *Gate) MaintenanceUntil() time.Time { return g.maintenanceUntil }

// LastIncident returns the latest incident, or nil.
func (g *Gate) LastIncident() *Incident { return g.incident }

// LastAccepted returns when the receiver last accepted a healthy ping, or the zero time.
func (g *Gate) LastAccepted() time.Time { return g.lastAccepted }
