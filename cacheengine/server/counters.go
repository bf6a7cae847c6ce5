package server

import (
	"math"
	"strconv"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/longdouble"
	"headroom/cacheengine/internal/resp"
)

func (c *session) incr(r *resp.Request) { c.addToString(r.Arg(1), 1) }

func (c *session) decr(r *resp.Request) { c.addToString(r.Arg(1), -1) }

func (c *session) incrBy(r *resp.Request) {
	if n, ok := c.integer(r.Arg(2)); ok {
		c.addToString(r.Arg(1), n)
	}
}

func (c *session) decrBy(r *resp.Request) {
	switch n, ok := c.integer(r.Arg(2)); {
	case !ok:
	case n == math.MinInt64:
		c.w.Error("ERR decrement would overflow")
	default:
		c.addToString(r.Arg(1), -n)
	}
}

// value is a string or a hash's field.
type value interface {
	Len() int
	AppendValue(dst []byte) []byte
}

// numberText returns a value that is to be counted on: "0" if it is missing,
// and nothing if it is too long to be a number.
func numberText[V value](c *session, e V, found bool) []byte {
	text := c.server.scratch[:0]
	switch {
	case !found:
		return append(text, '0')
	case e.Len() > cap(text):
		return nil
	}
	return e.AppendValue(text)
}

func (c *session) addToString(key []byte, delta int64) {
	e, found, ok := c.inspect(key, keyspace.String)
	if !ok {
		return
	}
	sum, text, ok := c.add(numberText(c, e, found), delta, errNotInteger)
	if ok && c.stored(key, c.tx.Set(c.db, key, text, deadlineOf(e, found))) {
		c.w.Int(sum)
	}
}

func (c *session) add(old []byte, delta int64, notInteger string) (sum int64, text []byte, ok bool) {
	n, ok := resp.Int(old)
	if !ok {
		return 0, nil, c.fail(notInteger)
	}
	if sum = n + delta; sum > n != (delta > 0) {
		return 0, nil, c.fail("ERR increment or decrement would overflow")
	}
	return sum, strconv.AppendInt(c.server.scratch[:0], sum, 10), true
}

func (c *session) incrByFloat(r *resp.Request) {
	key := r.Arg(1)
	e, found, ok := c.inspect(key, keyspace.String)
	if !ok {
		return
	}
	old, okOld := c.server.calculator.Parse(numberText(c, e, found))
	delta, okDelta := c.server.calculator.Parse(r.Arg(2))
	if !okOld || !okDelta {
		c.w.Error(errNotFloat)
		return
	}
	if text, ok := c.addFloats(old, delta); ok && c.stored(key, c.tx.Set(c.db, key, text, deadlineOf(e, found))) {
		c.w.Bulk(text)
	}
}

// fieldText is numberText for a hash's field.
func (c *session) fieldText(key, field []byte) (text []byte, ok bool) {
	e, found, ok := c.inspect(key, keyspace.Hash)
	if !ok {
		return nil, false
	}
	v, found := c.field(e, found, field)
	return numberText(c, v, found), true
}

func (c *session) hincrBy(r *resp.Request) {
	delta, ok := c.integer(r.Arg(3))
	if !ok {
		return
	}
	old, ok := c.fieldText(r.Arg(1), r.Arg(2))
	if !ok {
		return
	}
	if sum, text, ok := c.add(old, delta, "ERR hash value is not an integer"); ok && c.setField(r.Arg(1), r.Arg(2), text) {
		c.w.Int(sum)
	}
}

func (c *session) hincrByFloat(r *resp.Request) {
	delta, ok := c.server.calculator.Parse(r.Arg(3))
	if !ok {
		c.w.Error(errNotFloat)
		return
	}
	if delta.IsInf() {
		c.w.Error("ERR value is NaN or Infinity")
		return
	}
	oldText, ok := c.fieldText(r.Arg(1), r.Arg(2))
	if !ok {
		return
	}
	if old, ok := c.server.calculator.Parse(oldText); !ok {
		c.w.Error("ERR hash value is not a float")
	} else if text, ok := c.addFloats(old, delta); ok && c.setField(r.Arg(1), r.Arg(2), text) {
		c.w.Bulk(text)
	}
}

func (c *session) addFloats(a, b longdouble.Number) (sum []byte, ok bool) {
	n := c.server.calculator.Add(a, b)
	if n.IsInf() {
		return nil, c.fail("ERR increment would produce NaN or Infinity")
	}
	return c.server.calculator.Append(c.server.scratch[:0], n), true
}
