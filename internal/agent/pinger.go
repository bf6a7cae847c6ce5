package agent

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"headroom/heartbeat"
	"headroom/internal/config"
	"headroom/internal/gate"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/human"
)

const (
	never = time.Duration(math.MaxInt64)
	// savePatience is how long a ping waits for the record of it to reach the disk.
	savePatience = time.Second
)

// NobodyAlerted is said wherever a missing heartbeat could go unnoticed.
const NobodyAlerted = `no heartbeat is configured, so nobody will be alerted; run "headroom init"`

// pinger makes the attempts that are due and that the gate allows, one at a time.
type pinger struct {
	a *Agent
	// warnings marks the second heartbeat, which warnings silence too.
	warnings bool
	gate     *gate.Gate
	config   config.Heartbeat
	client   *heartbeat.Client // nil without a receiver
	plan     heartbeat.Plan
	// pings and reports each have their own retries.
	pings, reports *heartbeat.Pacer
	flight         *attempt
	// lastError is that of the latest attempt; withheld says that a due ping is being held.
	lastError string
	withheld  bool
	// waiters are the commands that await the outcome of each kind of attempt.
	waiters map[gate.Action][]chan<- Delivery
}

type attempt struct {
	action gate.Action
	// incident is the one being reported.
	incident *gate.Incident
	cancel   context.CancelFunc
}

// Delivery is the outcome of a ping or a failure report that a command asked for.
type Delivery struct {
	Accepted bool `json:"accepted"`
	// Withheld says that the gate, and not the receiver, stopped it.
	Withheld bool   `json:"withheld"`
	Message  string `json:"message"`
	// Advice gives the settings that the receiver needs.
	Advice string `json:"advice,omitempty"`
}

func newPinger(a *Agent, warnings bool) *pinger {
	p := &pinger{a: a, warnings: warnings, waiters: map[gate.Action][]chan<- Delivery{}}
	p.adopt(a.started)
	p.gate = gate.New(p.gateConfig())
	return p
}

// adopt takes the agent's configuration. A new receiver is armed at once.
func (p *pinger) adopt(now time.Time) {
	old, receiver := p.config, p.gateConfig().Receiver
	p.config = p.wanted()
	if p.client = p.config.Client(); p.client != nil {
		p.plan = p.client.Plan(p.config.Timing)
	}
	switch timing := p.config.Timing; {
	case p.pings == nil || receiver != p.gateConfig().Receiver:
		p.pings, p.reports = heartbeat.NewPacer(timing, now), heartbeat.NewPacer(timing, now)
		p.lastError, p.withheld = "", false
	case timing.Schedule.String() != old.Timing.Schedule.String() || timing.Jitter != old.Timing.Jitter:
		p.pings.Retime(timing, now)
		p.reports.Retime(timing, now)
	}
	if p.lastError != "" { // the new settings may be the cure
		p.pings.Hasten(now)
		p.reports.Hasten(now)
	}
}

func (p *pinger) reconfigure(now time.Time) {
	if p.wanted().Receiver != p.config.Receiver {
		p.abandon()
	}
	p.adopt(now)
	p.gate.Reconfigure(p.gateConfig())
}

func (p *pinger) gateConfig() gate.Config {
	if p.client == nil {
		return gate.Config{Warnings: p.warnings}
	}
	return gate.Config{Receiver: p.client.Fingerprint(), Deadline: p.plan.Deadline, Report: p.config.Report, Warnings: p.warnings}
}

func (p *pinger) announcement() string {
	if p.client == nil {
		return NobodyAlerted
	}
	text := fmt.Sprintf("pinging %s (%s) %s; %s", p.client.Host(), p.client.Provider(), p.config.Timing.Schedule, p.plan)
	if p.gate.LastAccepted().IsZero() {
		text += "; nobody will be alerted until it accepts a ping"
	}
	return text
}

// drive acts on a verdict given just now, and returns the wait until it next needs one.
func (p *pinger) drive(ctx context.Context, now time.Time) time.Duration {
	if p.client == nil {
		p.answer(gate.Ping, Delivery{Message: NobodyAlerted})
		p.answer(gate.Report, Delivery{Message: NobodyAlerted})
		return never
	}
	decision := p.gate.Decide(now)
	if p.flight != nil && p.flight.action == gate.Ping && decision.Action != gate.Ping {
		p.abandon()
	}
	if p.flight != nil || !p.a.daemon && len(p.waiters) == 0 {
		return never
	}
	if decision.Action != gate.Report {
		p.answer(gate.Report, Delivery{Withheld: true, Message: "there is no failure left to report"})
	}
	pacer := p.pings
	switch decision.Action {
	case gate.Withhold:
		return p.withhold(now, decision.Reason)
	case gate.Report:
		pacer = p.reports
	case gate.Ping:
	}
	if wait := pacer.Due().Sub(now); wait > 0 {
		return wait
	}
	p.launch(ctx, now, decision)
	return never
}

func (p *pinger) withhold(now time.Time, reason string) time.Duration {
	p.answer(gate.Ping, Delivery{Withheld: true, Message: "ping withheld: " + reason})
	if wait := p.pings.Due().Sub(now); wait > 0 {
		return wait
	}
	if !p.withheld {
		p.withheld = true
		p.emit(Event{Kind: history.PingWithheld, Message: "ping withheld: " + reason})
	}
	if owed := p.gate.Owed(now); owed > 0 {
		return owed
	}
	return never
}

func (p *pinger) launch(ctx context.Context, now time.Time, decision gate.Decision) {
	a, client, features := p.a, p.client, p.a.features
	sending, cancel := context.WithCancel(ctx)
	flight := &attempt{decision.Action, p.gate.LastIncident(), cancel}
	p.flight = flight
	message := heartbeat.Message{Failure: true, Text: "FAIL " + decision.Reason}
	var saved <-chan struct{}
	if decision.Action == gate.Ping {
		message = heartbeat.Message{Text: summary(a.tick.Verdict, p.gate.InMaintenance(now))}
		p.gate.Sending(now)
		saved = a.save() // so that a crash straight after still owes from this ping
	}
	go func() {
		defer cancel()
		if saved != nil {
			await(saved, savePatience)
		}
		for _, f := range features {
			if message.Failure && f.detail != nil {
				message.Text = strings.TrimSuffix(message.Text+". "+f.detail(), ". ")
			}
		}
		err := client.Send(sending, message)
		_ = a.do(ctx, func() { // stopping abandons the attempt
			if p.flight == flight && ctx.Err() == nil {
				p.land(time.Now(), err)
			}
		})
	}()
}

// abandon gives up the attempt in flight, which stays due.
func (p *pinger) abandon() {
	if p.flight == nil {
		return
	}
	p.flight.cancel()
	if p.flight.action == gate.Ping {
		p.gate.Sent(time.Now(), false)
	}
	p.flight = nil
}

func (p *pinger) land(now time.Time, err error) {
	flight, previous := p.flight, p.lastError
	p.flight, p.lastError = nil, ""
	if err != nil {
		p.lastError = err.Error()
	}
	defer p.a.wake()
	defer p.a.save()
	if flight.action == gate.Report {
		p.landReport(now, flight, err)
		return
	}
	routine := !p.withheld && previous == "" && !p.gate.LastAccepted().IsZero()
	p.gate.Sent(now, err == nil)
	switch retry := p.pings.Done(now, err); {
	case retry:
	case err != nil:
		p.settle(gate.Ping, Event{Kind: history.PingFailed, Cause: failureCause(err), Message: "ping failed: " + p.lastError})
	default:
		p.settle(gate.Ping, Event{Kind: history.PingAccepted, Message: "ping accepted by " + p.client.Host(), Routine: routine})
	}
	p.withheld = false
}

func (p *pinger) landReport(now time.Time, flight *attempt, err error) {
	if flight.incident != p.gate.LastIncident() {
		return // a newer incident needs a report of its own, and is due one now
	}
	if p.reports.Done(now, err) {
		return
	}
	p.gate.Reported(err == nil)
	if err != nil {
		p.settle(gate.Report, Event{Kind: history.ReportFailed, Cause: failureCause(err), Message: "failure report not delivered: " + p.lastError})
		p.answer(gate.Ping, Delivery{Withheld: true, Message: "ping withheld: an incident could not be reported: " + p.lastError})
		return
	}
	p.pings.Hasten(now) // the receiver should hear of the recovery at once
	p.withheld = true
	p.settle(gate.Report, Event{Kind: history.ReportAccepted, Message: "failure report accepted by " + p.client.Host()})
}

func (p *pinger) settle(action gate.Action, e Event) {
	p.emit(e)
	p.answer(action, Delivery{Accepted: e.Kind == history.PingAccepted || e.Kind == history.ReportAccepted, Message: e.Message})
}

// request makes an attempt due now, and returns where its outcome will arrive.
func (p *pinger) request(action gate.Action) <-chan Delivery {
	outcome := make(chan Delivery, 1)
	p.waiters[action] = append(p.waiters[action], outcome)
	if action == gate.Ping {
		p.pings.Hasten(time.Now())
	}
	p.reports.Hasten(time.Now())
	p.a.wake()
	return outcome
}

func (p *pinger) answer(action gate.Action, d Delivery) {
	for _, waiter := range p.waiters[action] {
		if p.client != nil {
			d.Advice = p.plan.String()
		}
		waiter <- d
	}
	delete(p.waiters, action)
}

// summary is the text of a healthy ping. It avoids the word "healthy", which a
// receiver's keyword filter would also find in "unhealthy".
func summary(v health.Verdict, maintenance bool) string {
	parts := []string{"OK"}
	if maintenance {
		parts[0] = "OK (maintenance)"
	}
	if m := v.Memory; m != nil {
		parts = append(parts, fmt.Sprintf("memory %s available of %s, page cache %s", human.Bytes(m.Available), human.Bytes(m.Total), human.Bytes(m.PageCache)))
	}
	for _, c := range v.Checks {
		if c.State >= health.Warning {
			parts = append(parts, "warning: "+c.Name+": "+c.Message)
		}
	}
	if disk := v.Find(health.DiskCheck); disk.State == health.OK {
		parts = append(parts, "disk "+disk.Message)
	}
	return strings.Join(parts, ". ")
}
