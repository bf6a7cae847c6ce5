package eventloop

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// When clients want more memory than there is, they take turns. A request that
// does not fit waits, in the kernel's socket buffer as far as possible, while
// requests that need nothing from the pool go on as usual. Clients that are
// moving data finish and make room. Clients that sit on a buffer are closed,
// but only when somebody is waiting for it. A request that has waited too long
// is refused, which also breaks any cycle of waiters that hold memory.

func (l *Loop) tight() bool { return len(l.waiters) > 0 || l.pool.unused() < reserveSize }

func (l *Loop) roomy() bool { return len(l.waiters) == 0 && l.pool.unused() > roomyAbove }

// wait parks c until c.want bytes are to be had.
func (c *Conn) wait() {
	if c.out.Len() > 0 { // its own replies go first, and may be all it lacks
		c.readAhead()
		c.block()
		return
	}
	if c.waitingSince.IsZero() {
		c.waitingSince = time.Now()
		c.loop.waiters = append(c.loop.waiters, c)
		c.loop.sweepWithin(busySweep)
	}
	// Edge-triggered, since the input stays readable. More of it may complete
	// a small request, which then needs no memory after all.
	c.watch(unix.EPOLLIN | unix.EPOLLET)
}

func (c *Conn) stopWaiting() {
	if !c.waitingSince.IsZero() {
		c.waitingSince = time.Time{}
		i := slices.Index(c.loop.waiters, c)
		c.loop.waiters = slices.Delete(c.loop.waiters, i, i+1)
	}
}

func (c *Conn) satisfiable() bool { return c.affords(roundToPage(c.want)) }

// resume gives a turn to each waiter that is ready, longest waiting first.
func (l *Loop) resume(ready func(*Conn) bool) {
	l.resuming = append(l.resuming[:0], l.waiters...)
	for _, c := range l.resuming {
		if !c.waitingSince.IsZero() && ready(c) {
			l.serve(c)
		}
	}
}

// sweep enforces the timeouts and returns idle memory. It arms the timer again
// only while there is something to time, so an idle loop never wakes.
func (l *Loop) sweep() {
	l.sweepPeriod = 0
	now := time.Now()
	l.shedStalled(now)
	l.resume(func(c *Conn) bool {
		c.impatient = now.Sub(c.waitingSince) >= l.timeouts.waiting
		if c.impatient {
			c.stopWaiting()
		}
		return c.impatient || c.satisfiable()
	})
	for _, c := range l.conns {
		if c == nil || c.events&unix.EPOLLOUT == 0 {
			continue
		}
		if now.Sub(c.progressAt) >= l.timeouts.unread {
			c.shed()
		}
		c.block() // there may be room to read ahead again
		l.sweepWithin(idleSweep)
	}
	l.reap()
	l.resumeAccepting()
	if len(l.waiters) > 0 {
		l.sweepWithin(busySweep)
	} else {
		l.pool.dropSpares()
	}
}

// shedStalled makes room for the newest waiter whose request is whole, then for
// the newest of all. The older ones have queued behind clients that do not read,
// and are the likelier to be such clients. An unfinished request may never end.
func (l *Loop) shedStalled(now time.Time) {
	for _, c := range slices.Backward(l.waiters) {
		if c.expect == 0 {
			l.makeRoom(c, now)
			break
		}
	}
	if len(l.waiters) > 0 {
		l.makeRoom(l.waiters[len(l.waiters)-1], now)
	}
}

func (l *Loop) makeRoom(waiter *Conn, now time.Time) {
	stalled := func(c *Conn) bool {
		return c.waitingSince.IsZero() && now.Sub(c.progressAt) >= l.timeouts.stalled
	}
	for !waiter.satisfiable() {
		c := l.largestHolder(stalled)
		if c == nil {
			return
		}
		c.shed()
		l.reap()
	}
	l.serve(waiter)
}

// largestHolder returns the eligible connection that holds the most, if any does.
func (l *Loop) largestHolder(eligible func(*Conn) bool) (largest *Conn) {
	for _, c := range l.conns {
		if c != nil && c.held > 0 && (largest == nil || c.held > largest.held) && eligible(c) {
			largest = c
		}
	}
	return largest
}

// sweepWithin makes sure that a sweep follows, at most about period from now.
func (l *Loop) sweepWithin(period time.Duration) {
	if l.sweepPeriod != 0 && l.sweepPeriod <= period {
		return
	}
	l.sweepPeriod = period
	// This fails only for a bad descriptor or time.
	_ = unix.TimerfdSettime(l.timer, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(period))}, nil)
}
