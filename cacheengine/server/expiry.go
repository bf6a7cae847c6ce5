package server

import (
	"math"

	"headroom/cacheengine/internal/resp"
)

// Deadlines are Unix milliseconds.
const noDeadline = 0

// timeForm is one of the four ways in which commands give a deadline.
type timeForm struct {
	millis   int64 // in a unit
	relative bool
}

var (
	inSeconds = timeForm{1000, true}
	inMillis  = timeForm{1, true}
	atSeconds = timeForm{1000, false}
	atMillis  = timeForm{1, false}
)

func timeOption(arg []byte) (timeForm, bool) {
	switch {
	case is(arg, "ex"):
		return inSeconds, true
	case is(arg, "px"):
		return inMillis, true
	case is(arg, "exat"):
		return atSeconds, true
	case is(arg, "pxat"):
		return atMillis, true
	}
	return timeForm{}, false
}

// origin returns the time from which a form counts.
func (c *session) origin(form timeForm) int64 {
	if form.relative {
		return c.tx.Now()
	}
	return 0
}

func (c *session) toDeadline(form timeForm, n int64) (deadline int64, ok bool) {
	origin := c.origin(form)
	if form.millis > 1 && (n > math.MaxInt64/1000 || n < math.MinInt64/1000) || n*form.millis > math.MaxInt64-origin {
		return 0, c.badExpireTime()
	}
	// The epoch itself is in the past, and must not read as noDeadline.
	return max(origin+n*form.millis, 1), true
}

func (c *session) badExpireTime() (ok bool) {
	return c.failWith(c.compose("ERR invalid expire time in '", c.cmd.name, "' command"))
}

func (c *session) setDeadline(key []byte, deadline int64) {
	c.tx.SetDeadline(c.db, key, deadline)
	c.changed(c.db, key)
}

// expireOptions are the conditions of EXPIRE.
type expireOptions struct{ nx, xx, gt, lt bool }

func (c *session) expireOptions(r *resp.Request) (o expireOptions, ok bool) {
	for i := 3; i < r.Len(); i++ {
		switch arg := r.Arg(i); {
		case is(arg, "nx"):
			o.nx = true
		case is(arg, "xx"):
			o.xx = true
		case is(arg, "gt"):
			o.gt = true
		case is(arg, "lt"):
			o.lt = true
		default:
			return o, c.failWith(c.compose("ERR Unsupported option ").quote(arg))
		}
	}
	switch {
	case o.nx && (o.xx || o.gt || o.lt):
		return o, c.fail("ERR NX and XX, GT or LT options at the same time are not compatible")
	case o.gt && o.lt:
		return o, c.fail("ERR GT and LT options at the same time are not compatible")
	}
	return o, true
}

// allow treats no deadline as later than any.
func (o expireOptions) allow(current, next int64) bool {
	if current == noDeadline {
		return !o.xx && !o.gt
	}
	return !o.nx && (!o.gt || next > current) && (!o.lt || next < current)
}

// expire returns EXPIRE or one of its three kin.
func expire(form timeForm) func(*session, *resp.Request) {
	return func(c *session, r *resp.Request) {
		o, ok := c.expireOptions(r)
		if !ok {
			return
		}
		n, ok := c.integer(r.Arg(2))
		if !ok {
			return
		}
		deadline, ok := c.toDeadline(form, n)
		if !ok {
			return
		}
		e, found := c.tx.Touch(c.db, r.Arg(1))
		allowed := found && o.allow(e.Deadline(), deadline)
		if allowed {
			c.setDeadline(r.Arg(1), deadline)
		} else if !found && deadline <= c.tx.Now() {
			c.remove(r.Arg(1)) // a stale value or a lease
		}
		c.w.Bool(allowed)
	}
}

// reportDeadline returns TTL or one of its three kin.
func reportDeadline(form timeForm) func(*session, *resp.Request) {
	return func(c *session, r *resp.Request) {
		const missing, endless = -2, -1
		switch e, found := c.tx.Peek(c.db, r.Arg(1)); {
		case !found:
			c.w.Int(missing)
		case e.Deadline() == noDeadline:
			c.w.Int(endless)
		default:
			c.w.Int((e.Deadline() - c.origin(form) + form.millis/2) / form.millis)
		}
	}
}

func (c *session) persist(r *resp.Request) {
	timed := deadlineOf(c.tx.Touch(c.db, r.Arg(1))) != noDeadline
	if timed {
		c.setDeadline(r.Arg(1), noDeadline)
	}
	c.w.Bool(timed)
}
