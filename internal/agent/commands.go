package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"headroom/internal/control"
	"headroom/internal/gate"
	"headroom/internal/history"
	"headroom/internal/human"
)

// The commands that every agent answers.
const (
	StatusCommand      = "status"
	PingCommand        = "ping"
	ReloadCommand      = "reload"
	DrillCommand       = "drill"
	AckCommand         = "ack"
	MaintenanceCommand = "maintenance"
)

// LongestMaintenance keeps a slip of the finger from muting the alarm for days.
const LongestMaintenance = 4 * time.Hour

// none is the arguments or the result of a command that has none.
type none struct{}

func (a *Agent) handleCommands() {
	control.Handle(&a.commands, StatusCommand, func(ctx context.Context, _ none, _ func(any)) (s Status, err error) {
		if err = a.do(ctx, func() { s = a.status() }); err == nil {
			a.addFigures(&s)
		}
		return s, err
	})
	control.Handle(&a.commands, PingCommand, func(ctx context.Context, _ none, _ func(any)) (Delivery, error) {
		return a.deliver(ctx, func() <-chan Delivery { return a.pinger.request(gate.Ping) })
	})
	control.Handle(&a.commands, ReloadCommand, func(ctx context.Context, _ none, _ func(any)) (none, error) {
		return none{}, a.reload(ctx)
	})
	control.Handle(&a.commands, DrillCommand, func(ctx context.Context, _ none, _ func(any)) (Delivery, error) {
		return a.deliver(ctx, a.drill)
	})
	control.Handle(&a.commands, AckCommand, func(ctx context.Context, _ none, _ func(any)) (string, error) {
		return a.change(ctx, a.acknowledge)
	})
	control.Handle(&a.commands, MaintenanceCommand, func(ctx context.Context, span time.Duration, _ func(any)) (string, error) {
		return a.change(ctx, func() (Event, error) { return a.maintain(span) })
	})
}

// deliver runs request on the loop, and waits for the outcome that it promises.
func (a *Agent) deliver(ctx context.Context, request func() <-chan Delivery) (Delivery, error) {
	var outcome <-chan Delivery
	if err := a.do(ctx, func() { outcome = request() }); err != nil {
		return Delivery{}, err
	}
	select {
	case delivery := <-outcome:
		return delivery, nil
	case <-ctx.Done():
		return Delivery{}, errStopping
	}
}

// change runs apply on a fresh verdict, and returns its event's message once the state is saved.
func (a *Agent) change(ctx context.Context, apply func() (Event, error)) (string, error) {
	var (
		e       Event
		refusal error
		saved   <-chan struct{}
	)
	err := a.do(ctx, func() {
		a.sample()
		if e, refusal = apply(); refusal == nil {
			a.emit(e)
			saved = a.save()
			a.wake()
		}
	})
	if err = errors.Join(err, refusal); err == nil {
		await(saved, exitPatience)
		if cause := a.store.lost.Load(); cause != nil && !a.daemon {
			err = fmt.Errorf("nothing changed, since no agent is running and the state cannot be saved: %w; run this with sudo, or check state_dir", *cause)
		}
	}
	return e.Message, err
}

// drill raises an incident. Its outcome is Accepted once the alert is bound to come.
func (a *Agent) drill() <-chan Delivery {
	outcome, now := make(chan Delivery, 1), time.Now()
	if notice := a.pinger.status(now).Notice; notice != "" {
		outcome <- Delivery{Message: notice}
		return outcome
	}
	if d := a.gate.Decide(now); d.Action != gate.Ping { // "nothing is wrong" must not replace a real reason
		outcome <- Delivery{Withheld: true, Message: "no drill while pings are withheld: " + d.Reason}
		return outcome
	}
	if a.gate.Overdue(now) {
		outcome <- Delivery{Advice: a.pinger.plan.String(), Message: fmt.Sprintf(
			`no drill: the last ping was %s ago, so the receiver should have alerted already; run "headroom ping" to arm it again`,
			human.Duration(now.Sub(a.gate.LastAccepted())))}
		return outcome
	}
	a.begin(a.gate.Raise(now, gate.Drill, "this is a drill; nothing is wrong"))
	if a.config.Heartbeat.Report {
		return a.pinger.request(gate.Report)
	}
	a.wake()
	outcome <- Delivery{Accepted: true, Advice: a.pinger.plan.String(), Message: fmt.Sprintf(
		`pings are withheld for %s, and the alert should arrive before that ends; then run "headroom ack" to resume sooner`,
		human.Duration(a.gate.Owed(now)))}
	return outcome
}

func (a *Agent) acknowledge() (Event, error) {
	owed := a.gate.Owed(time.Now())
	if err := a.gate.Acknowledge(); err != nil {
		return Event{}, fmt.Errorf("not acknowledged: %w", err)
	}
	if owed = max(owed, a.acknowledgeSecond()); owed == 0 {
		return Event{Kind: history.Acknowledged, Message: "no silence was owed", Routine: true}, nil
	}
	a.pinger.pings.Hasten(time.Now())
	return Event{Kind: history.Acknowledged, Message: "acknowledged: " + human.Duration(owed) + " of owed silence cleared, so pings resume"}, nil
}

func (a *Agent) maintain(span time.Duration) (Event, error) {
	if span > LongestMaintenance {
		return Event{}, fmt.Errorf("maintenance lasts %s at most; start it again if the work runs over", human.Duration(LongestMaintenance))
	}
	now := time.Now()
	a.gate.Maintain(now.Add(span))
	a.second.gate.Maintain(now.Add(span))
	if span <= 0 {
		return Event{Kind: history.Maintenance, Message: "maintenance is off: breaches count again"}, nil
	}
	message := fmt.Sprintf("maintenance for %s: breaches are excused until %s", human.Duration(span), now.Add(span).Format(time.DateTime))
	if a.gate.Owed(now) > 0 {
		message += `; silence owed for an earlier incident stands until "headroom ack"`
	}
	return Event{Kind: history.Maintenance, Message: message}, nil
}
