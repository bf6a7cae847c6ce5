package heartbeat

import (
	"fmt"
	"math/rand/v2"
	"time"

	"headroom/internal/human"
	"headroom/internal/schedule"
)

// Schedule says when pings are due.
type Schedule = schedule.Schedule

// ParseSchedule reads "@every 15m", or a five-field cron expression.
func ParseSchedule(text string) (Schedule, error) { return schedule.Parse(text) }

const (
	// attempts is the most that one ping is tried in a round.
	attempts = 4
	// rounds, roundPause apart, outlast a restart of the receiver or the network
	// within the shortest default grace. One round can be over in 14 s.
	rounds     = 3
	roundPause = time.Minute
	// firstBackoff doubles with each retry.
	firstBackoff = 2 * time.Second
)

// Timing is when pings go, and how long the receiver waits for one.
type Timing struct {
	Schedule Schedule
	// Jitter is the most that a ping is made late by.
	Jitter time.Duration
	// Postponement is the most that the caller holds back a ping while all is well.
	Postponement time.Duration
	// Grace is the receiver's own. Nil means the provider's default.
	Grace *time.Duration
}

// DefaultJitter is a minute, or a tenth of the period if that is less.
func DefaultJitter(s Schedule) time.Duration { return min(time.Minute, s.ShortestGap()/10) }

// backoff is the pause after the given number of failures.
func (t Timing) backoff(failures int) time.Duration {
	return min(firstBackoff, t.Schedule.ShortestGap()/4) << (failures - 1)
}

// Plan is what the receiver must be set to, so that it alerts on silence and
// never on a healthy host.
type Plan struct {
	Provider Provider
	// Period is the longest gap in the schedule.
	Period time.Duration
	Grace  time.Duration
	// Needed is how late a healthy host's ping can be: jitter, a postponement and retries.
	Needed time.Duration
	// Deadline is the silence after a ping by which the receiver has surely noticed.
	Deadline time.Duration

	graceless bool
	also      string
}

// Plan works out the receiver's settings.
func (c *Client) Plan(t Timing) Plan {
	needed := t.Jitter + t.Postponement + attempts*c.config.Timeout
	for failures := 1; failures < attempts; failures++ {
		needed += t.backoff(failures)
	}
	needed = (needed + time.Minute - 1).Truncate(time.Minute)
	p := Plan{Provider: c.Provider(), Period: t.Schedule.LongestGap(), Needed: needed, graceless: c.dialect.graceless, also: c.dialect.also}
	if p.Grace = max(c.dialect.grace, needed); t.Grace != nil {
		p.Grace = *t.Grace
	}
	wait := p.Period + p.Grace
	if c.dialect.windowed {
		if c.Provider() == Snitch && t.Grace == nil {
			wait = snitchInterval(wait)
			p.Grace = wait - p.Period
		}
		wait *= 2
	}
	// The margin covers jitter, and a receiver that looks only now and then.
	p.Deadline = wait + t.Jitter + min(max(p.Period/10, time.Second), 2*time.Minute)
	return p
}

// snitchInterval rounds up to an interval that every Dead Man's Snitch plan offers.
func snitchInterval(wait time.Duration) time.Duration {
	for _, interval := range []time.Duration{time.Hour, human.Day, 7 * human.Day} {
		if wait <= interval {
			return interval
		}
	}
	return max(wait, 31*human.Day)
}

// String tells the user what to set.
func (p Plan) String() string {
	period, grace := human.Duration(p.Period), human.Duration(p.Grace)
	advice := fmt.Sprintf("set the receiver to period %s and grace %s", period, grace)
	if p.graceless {
		advice = fmt.Sprintf("set the receiver's interval to %s (period %s plus grace %s)", human.Duration(p.Period+p.Grace), period, grace)
	}
	advice += p.also
	if p.Grace < p.Needed {
		advice += fmt.Sprintf("; a healthy ping can be up to %s late, so a longer heartbeat.grace is safer", human.Duration(p.Needed))
	}
	return advice
}

// Pacer says when the next attempt is due. It has no clock of its own.
type Pacer struct {
	timing Timing
	// slot is the latest time given by the schedule; regular is that plus jitter.
	slot, regular time.Time
	// early is an attempt out of turn: the first ping, a retry, or one asked for.
	early                  time.Time
	failures, failedRounds int
}

// NewPacer returns a Pacer whose first ping is due at once.
func NewPacer(timing Timing, now time.Time) *Pacer {
	p := &Pacer{early: now}
	p.Retime(timing, now)
	return p
}

// Retime adopts new timing. A ping that was due sooner stays due, since the
// receiver is still waiting by the old timing.
func (p *Pacer) Retime(timing Timing, now time.Time) {
	if !p.regular.IsZero() {
		p.early = p.Due()
	}
	p.timing, p.slot = timing, now
	p.advance(now)
}

// Due returns when the next attempt should start. It stays in the past for as
// long as the caller holds that attempt back.
func (p *Pacer) Due() time.Time {
	if !p.early.IsZero() && (p.failures > 0 || p.early.Before(p.regular)) {
		return p.early
	}
	return p.regular
}

// Hasten makes a ping due now, with all its attempts.
func (p *Pacer) Hasten(now time.Time) { p.early, p.failures, p.failedRounds = now, 0, 0 }

// Done takes the outcome of an attempt, and reports whether its round goes on.
func (p *Pacer) Done(now time.Time, err error) (retry bool) {
	if p.failures++; Retryable(err) && p.failures < attempts {
		p.early = now.Add(p.timing.backoff(p.failures))
		return true
	}
	p.early, p.failures = time.Time{}, 0
	if p.failedRounds++; Retryable(err) && p.failedRounds < rounds {
		p.early = now.Add(roundPause)
	} else {
		p.failedRounds = 0
	}
	if !now.Before(p.regular) {
		p.advance(now)
	}
	return false
}

func (p *Pacer) advance(now time.Time) {
	p.slot = p.timing.Schedule.Next(p.slot, now)
	p.regular = p.slot.Add(rand.N(p.timing.Jitter + 1))
}
