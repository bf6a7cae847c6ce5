package agent

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"headroom/internal/cachehost"
	"headroom/internal/config"
	"headroom/internal/gate"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/human"
	"headroom/probe"
)

const (
	// warmUp separates the first two readings. The first verdict with rates needs both.
	warmUp = time.Second
	// freshFor is the longest that a reading may take and still vouch for a ping.
	freshFor = 2 * time.Second
)

// Tick is one sample and its verdict. Once published it never changes.
type Tick struct {
	At time.Time
	// Elapsed is the time since the agent started.
	Elapsed time.Duration
	// Watched is Elapsed by the root's own clock, where that is ahead.
	Watched time.Duration
	Config  *config.Config
	Sample  probe.Sample
	Verdict health.Verdict
	// Cache is its figures as of the tick before, or nil.
	Cache *cachehost.Status
}

func (a *Agent) loop(ctx context.Context) {
	a.resume()
	a.announce()
	a.alarm.set(a.step(ctx))
	a.systemd.ready()
	for ctx.Err() == nil {
		select {
		case call := <-a.calls:
			call()
		case <-a.wakeups:
			a.alarm.set(a.step(ctx))
		case <-ctx.Done():
		}
	}
	close(a.stopped)
	a.systemd.stopping()
	a.sample() // a kill or a freeze since the last one is still an incident
	a.pinger.abandon()
	a.second.abandon()
	a.saveAs(false)
}

// step samples, sends whatever that permits, and returns the wait until the next step.
// Attempts start nowhere else, so each one follows a fresh verdict.
func (a *Agent) step(ctx context.Context) time.Duration {
	began := time.Now()
	a.sample()
	a.systemd.alive(a.tick)
	a.gap = a.pace.Next(a.config.Health.Memory, a.systemd.limit(a.config.SampleInterval), a.tick.Elapsed, a.tick.Verdict)
	a.gap = cachePatience(&a.tick, a.gap)
	now := time.Now()
	switch {
	case a.tick.Elapsed < warmUp:
		a.gap = min(a.gap, warmUp-a.tick.Elapsed)
	case a.tick.Sample.DisksLate && !a.tick.Verdict.State.Blocks(): // their answer brings another step
	case now.Sub(began) < freshFor:
		a.gap = min(a.gap, a.pinger.drive(ctx, now), a.second.drive(ctx, now))
	}
	return a.gap
}

func (a *Agent) sample() {
	previous := a.tick
	t := Tick{Config: a.config, Sample: a.prober.Sample()}
	t.At = time.Now()
	t.Elapsed = t.At.Sub(a.started)
	t.Verdict = a.judge.Step(&a.config.Health, t.Elapsed, t.Sample)
	for _, f := range a.features {
		if f.judge != nil {
			f.judge(&t)
		}
	}
	a.tick = t
	a.latest.Store(&t)
	if t.Sample.OOMKills.OK() {
		a.kills = &t.Sample.OOMKills.Value
	}
	for _, f := range a.features {
		if f.observe != nil {
			f.observe(&t)
		}
	}
	a.noteChanges(previous, t)
	a.noteFreeze(t.At)
	a.begin(a.gate.Observe(t.At, t.Verdict))
	a.beginSecond(a.second.gate.Observe(t.At, t.Verdict))
}

// noteChanges emits an event for each check whose state changed. Of the first
// verdict, only what is amiss; and what a kernel lacks is said once, when warm.
func (a *Agent) noteChanges(before, now Tick) {
	warmed := before.Elapsed < warmUp && now.Elapsed >= warmUp
	for _, c := range now.Verdict.Checks {
		was := before.Verdict.Find(c.Name)
		changed := c.State != was.State || c.Pending != was.Pending
		if changed && max(c.State, was.State) > health.OK || warmed && c.State == health.NotApplicable {
			a.emit(Event{Kind: history.Changed, Cause: c.Name, State: c.State, Message: c.Name + " is " + c.State.Words() + ": " + c.Message})
		}
	}
	if warmed && now.Verdict.State == health.OK {
		a.log.printf("the host is healthy: %s", now.Verdict.Find(health.MemoryCheck).Message)
	}
}

// noteFreeze notices that the agent did not run. The freeze may have begun at
// any time since the last sample, so all of that time counts against sustain.
func (a *Agent) noteFreeze(now time.Time) {
	// A sample_interval near sustain must not make a hiccup into a freeze.
	slack := max(time.Second, a.config.Sustain/2)
	previous := a.bootTime
	a.bootTime = bootClock()
	if blind := a.bootTime - previous; previous != 0 && blind > max(a.config.Sustain, a.gap+slack) {
		a.begin(a.gate.Raise(now, gate.Freeze, fmt.Sprintf(
			"the agent or the host was frozen: no sample for %s, over the sustain of %s; look for thrashing or a paused machine",
			human.Duration(blind), human.Duration(a.config.Sustain))))
	}
}

func (a *Agent) begin(incidents []gate.Incident) {
	for _, incident := range incidents {
		a.emit(Event{Kind: history.IncidentBegan, Cause: incident.Cause, Message: "incident: " + incident.Cause + ": " + incident.Message})
		a.pinger.reports.Hasten(incident.At)
		a.shareIncident(incident)
		a.save()
	}
}

// bootClock is the time since boot. Unlike Go's monotonic clock it runs through
// a suspend, and means the same to every process.
func bootClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // cannot fail on a kernel that Go supports
	return time.Duration(now.Nano())
}
