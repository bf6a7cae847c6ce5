package server

import (
	"math"
	"slices"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
)

const (
	defaultScanCount = 10
	// maxScanCount bounds the time and the reply of one step. COUNT is a hint.
	maxScanCount = 10_000
)

type scanOptions struct {
	cursor   uint64
	count    int
	pattern  []byte // nil matches everything
	kind     []byte // nil for any
	noValues bool
}

func (o *scanOptions) matches(name []byte) bool {
	return o.pattern == nil || matchGlob(o.pattern, name)
}

func (c *session) scanCursor(arg []byte) (cursor uint64, ok bool) {
	for _, digit := range arg {
		if digit -= '0'; digit > 9 || cursor > (math.MaxUint64-uint64(digit))/10 {
			return 0, c.fail(errCursor)
		}
		cursor = cursor*10 + uint64(digit)
	}
	return cursor, len(arg) > 0 || c.fail(errCursor)
}

// scanOptions reads what follows the cursor, from argument first on.
func (c *session) scanOptions(r *resp.Request, first int, ofHash bool) (o scanOptions, ok bool) {
	o.count = defaultScanCount
	for i := first; i < r.Len(); i += 2 {
		switch arg, hasValue := r.Arg(i), i+1 < r.Len(); {
		case is(arg, "count") && hasValue:
			n, ok := c.integer(r.Arg(i + 1))
			if !ok || n < 1 {
				return o, ok && c.fail(errSyntax)
			}
			o.count = int(min(n, maxScanCount))
		case is(arg, "match") && hasValue:
			o.pattern = r.Arg(i + 1)
		case is(arg, "type") && hasValue && !ofHash:
			if o.kind = r.Arg(i + 1); !isTypeName(o.kind) {
				return o, c.failWith(c.compose("ERR unknown type name '").quote(o.kind).add("'"))
			}
		case is(arg, "novalues") && ofHash:
			o.noValues = true
			i--
		case is(arg, "novalues"):
			return o, c.fail("ERR NOVALUES option can only be used in HSCAN")
		default:
			return o, c.fail(errSyntax)
		}
	}
	return o, true
}

func isTypeName(arg []byte) bool {
	names := [...]string{"string", "hash", "list", "set", "zset", "stream"}
	return slices.ContainsFunc(names[:], func(name string) bool { return is(arg, name) })
}

// scanKeys writes the keys that one step finds and accepts.
func (c *session) scanKeys(o *scanOptions) (written int) {
	o.cursor = c.tx.Scan(c.db, o.cursor, o.count, func(key []byte, kind keyspace.Kind) {
		if o.matches(key) && (o.kind == nil || is(o.kind, typeName(kind))) {
			c.w.Bulk(key)
			written++
		}
	})
	return written
}

// replyScan wraps the elements that step writes with the cursor it leaves.
func (c *session) replyScan(o *scanOptions, step func() int) {
	c.w.Array(2)
	mark := c.w.Len()
	c.w.ArrayAt(mark, step())
	c.w.BulkAt(mark, o.cursor)
}

func (c *session) scan(r *resp.Request) {
	cursor, ok := c.scanCursor(r.Arg(1))
	if !ok {
		return
	}
	if o, ok := c.scanOptions(r, 2, false); ok {
		o.cursor = cursor
		c.replyScan(&o, func() int { return c.scanKeys(&o) })
	}
}

func (c *session) keys(r *resp.Request) {
	pattern, mark, written := r.Arg(1), c.w.Len(), 0
	c.tx.Keys(c.db, func(key []byte) bool {
		if matchGlob(pattern, key) {
			c.w.Bulk(key)
			written++
		}
		return c.w.Missing() < ClientMemory
	})
	c.w.ArrayAt(mark, written)
}

func (c *session) hscan(r *resp.Request) {
	cursor, ok := c.scanCursor(r.Arg(2))
	if !ok {
		return
	}
	e, found, ok := c.read(r.Arg(1), keyspace.Hash)
	if !ok {
		return
	}
	var o scanOptions
	if found { // Redis does not look at the options otherwise
		if o, ok = c.scanOptions(r, 3, true); !ok {
			return
		}
	}
	parts := withFields | withValues
	if o.noValues {
		parts = withFields
	}
	c.replyScan(&o, func() (written int) {
		if found {
			o.cursor = c.tx.HashScan(e, cursor, o.count, func(field []byte, value keyspace.Value) {
				if o.matches(field) {
					written += c.replyField(parts, field, value)
				}
			})
		}
		return written
	})
}
