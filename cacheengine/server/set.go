package server

import (
	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
)

// condition is when SET goes ahead.
type condition uint8

const (
	always condition = iota
	ifAbsent
	ifPresent
	ifEqual
)

// setOptions are the options of SET, and of GETEX, which shares those that
// concern the deadline.
type setOptions struct {
	condition condition
	comparand []byte
	get       bool
	keep      bool // the deadline
	persist   bool
	timed     bool
	form      timeForm
	time      []byte
}

// parse reads the options from argument first on. As in Redis, an option may
// be repeated but not contradicted.
func (o *setOptions) parse(r *resp.Request, first int, forSet bool) bool {
	for i := first; i < r.Len(); i++ {
		arg, hasValue := r.Arg(i), i+1 < r.Len()
		form, isTime := timeOption(arg)
		switch {
		case isTime && hasValue && !o.keep && !o.persist && (!o.timed || o.form == form):
			i++
			o.timed, o.form, o.time = true, form, r.Arg(i)
		case !forSet && is(arg, "persist") && !o.timed:
			o.persist = true
		case !forSet:
			return false
		case is(arg, "nx") && (o.condition == always || o.condition == ifAbsent):
			o.condition = ifAbsent
		case is(arg, "xx") && (o.condition == always || o.condition == ifPresent):
			o.condition = ifPresent
		case is(arg, "ifeq") && hasValue && o.condition == always:
			i++
			o.condition, o.comparand = ifEqual, r.Arg(i)
		case is(arg, "get"):
			o.get = true
		case is(arg, "keepttl") && !o.timed:
			o.keep = true
		default:
			return false
		}
	}
	return true
}

// deadline returns the deadline that the options give, if any.
func (c *session) deadline(o *setOptions) (deadline int64, ok bool) {
	if !o.timed {
		return noDeadline, true
	}
	n, ok := c.integer(o.time)
	if !ok {
		return 0, false
	}
	if n <= 0 {
		return 0, c.badExpireTime()
	}
	return c.toDeadline(o.form, n)
}

func (c *session) set(r *resp.Request) {
	var o setOptions
	if r.Len() > 3 && !o.parse(r, 3, true) {
		c.w.Error(errSyntax)
		return
	}
	c.setWith(r.Arg(1), r.Arg(2), &o)
}

func (c *session) getSet(r *resp.Request) {
	c.setWith(r.Arg(1), r.Arg(2), &setOptions{get: true})
}

// setFor returns SETEX or PSETEX.
func setFor(form timeForm) func(*session, *resp.Request) {
	return func(c *session, r *resp.Request) {
		c.setWith(r.Arg(1), r.Arg(3), &setOptions{timed: true, form: form, time: r.Arg(2)})
	}
}

func (c *session) setWith(key, value []byte, o *setOptions) {
	deadline, ok := c.deadline(o)
	if !ok {
		return
	}
	if len(c.server.jitter) > 0 && o.form.relative && o.condition != ifAbsent {
		deadline = c.jittered(key, deadline)
	}
	mark := c.w.Len()
	if o.get || o.keep || o.condition != always {
		kept, proceed := c.examine(key, o)
		if !proceed {
			return
		}
		if o.keep {
			deadline = kept
		}
	}
	err := c.tx.Set(c.db, key, value, deadline)
	if err != nil {
		c.w.Rewind(mark) // the error replaces the old value
	}
	if c.stored(key, err) && !o.get {
		c.w.OK()
	}
}

// examine does the part of SET that concerns the old value. It has replied
// unless SET is to proceed and has no GET.
func (c *session) examine(key []byte, o *setOptions) (deadline int64, proceed bool) {
	lookUp := c.tx.Touch
	if o.get {
		lookUp = c.tx.Get
	}
	e, found := lookUp(c.db, key)
	if found && (o.get || o.condition == ifEqual) && e.Kind() != keyspace.String {
		return 0, c.fail(errWrongType)
	}
	if o.get && !c.replyValue(e, found) {
		return 0, false
	}
	switch o.condition {
	case always:
		proceed = true
	case ifAbsent:
		proceed = !found
	case ifPresent:
		proceed = found
	case ifEqual:
		proceed = found && c.holds(e, o.comparand)
	}
	if !proceed && !found {
		c.remove(key) // a stale value or a lease, which this write has outdated
	}
	if !proceed && !o.get {
		c.w.Null()
	}
	return deadlineOf(e, found), proceed
}

func (c *session) getEx(r *resp.Request) {
	key := r.Arg(1)
	var o setOptions
	if !o.parse(r, 2, false) {
		c.w.Error(errSyntax)
		return
	}
	deadline, ok := c.deadline(&o)
	if !ok {
		return
	}
	e, found, ok := c.read(key, keyspace.String)
	if ok && c.replyValue(e, found) && found && (o.timed || o.persist && e.Deadline() != noDeadline) {
		c.setDeadline(key, deadline)
	}
}

func (c *session) mset(r *resp.Request) {
	if c.paired(r, 1) && c.setPairs(r) {
		c.w.OK()
	}
}

func (c *session) msetNX(r *resp.Request) {
	if !c.paired(r, 1) {
		return
	}
	for i := 1; i < r.Len(); i += 2 {
		if c.exists(c.db, r.Arg(i)) {
			c.w.Int(0)
			return
		}
	}
	if c.setPairs(r) {
		c.w.Int(1)
	}
}

// setPairs stores all of a request's pairs or, if one is refused, deletes all
// its keys: neither half of the write nor the values before it may be served.
func (c *session) setPairs(r *resp.Request) (ok bool) {
	for i := 1; i < r.Len(); i += 2 {
		key := r.Arg(i)
		if !c.stored(key, c.tx.Set(c.db, key, r.Arg(i+1), noDeadline)) {
			c.supersedeKeys(c.cmd, r)
			return false
		}
	}
	return true
}
