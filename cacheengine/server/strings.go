package server

import (
	"bytes"
	"iter"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
)

// replyValue writes a string's value, or null, and reports whether it fitted.
func (c *session) replyValue(e keyspace.Entry, found bool) bool {
	if !found {
		c.w.Null()
	} else if space := c.w.BulkSpace(e.Len()); len(space) > 0 {
		e.AppendValue(space[:0])
	}
	return c.w.Missing() == 0
}

// holds reports whether a string's value is want, without copying it whole.
func (c *session) holds(e keyspace.Entry, want []byte) bool {
	if e.Len() != len(want) {
		return false
	}
	piece := c.server.scratch[:]
	for at := 0; at < len(want); at += len(piece) {
		piece = e.AppendRange(piece[:0], at, min(len(piece), len(want)-at))
		if !bytes.HasPrefix(want[at:], piece) {
			return false
		}
	}
	return true
}

func (c *session) get(r *resp.Request) {
	if e, found, ok := c.read(r.Arg(1), keyspace.String); ok {
		c.replyValue(e, found)
	}
}

func (c *session) mget(r *resp.Request) {
	c.w.Array(r.Len() - 1)
	for key := range c.keysOf(r) {
		e, found := c.tx.Get(c.db, key)
		c.replyValue(e, found && e.Kind() == keyspace.String)
	}
}

// keysOf yields a request's arguments, which are all keys, fetching them from memory in batches.
func (c *session) keysOf(r *resp.Request) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for first := 1; first < r.Len(); first += batchRequests {
			keys := c.gather(r, first, batchRequests)
			if len(keys) > 1 {
				c.tx.Prefetch(c.db, keys)
			}
			for _, key := range keys {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// gather lists up to most arguments from first on, until its next call.
func (c *session) gather(r *resp.Request, first, most int) [][]byte {
	list := c.server.list[:min(most, r.Len()-first)]
	for i := range list {
		list[i] = r.Arg(first + i)
	}
	return list
}

func (c *session) getDel(r *resp.Request) {
	if e, found, ok := c.read(r.Arg(1), keyspace.String); ok && c.replyValue(e, found) {
		c.remove(r.Arg(1))
	}
}

func (c *session) delIfEq(r *resp.Request) {
	if e, found, ok := c.inspect(r.Arg(1), keyspace.String); ok {
		// A key that is not found may still have a stale value or a lease.
		c.w.Bool((!found || c.holds(e, r.Arg(2))) && c.remove(r.Arg(1)))
	}
}

func (c *session) strlen(r *resp.Request) {
	if e, found, ok := c.read(r.Arg(1), keyspace.String); ok {
		c.w.Int(int64(lengthOf(e, found)))
	}
}

func lengthOf(e keyspace.Entry, found bool) int {
	if !found {
		return 0
	}
	return e.Len()
}

func deadlineOf(e keyspace.Entry, found bool) int64 {
	if !found {
		return noDeadline
	}
	return e.Deadline()
}

func (c *session) getRange(r *resp.Request) {
	start, ok := c.integer(r.Arg(2))
	if !ok {
		return
	}
	end, ok := c.integer(r.Arg(3))
	if !ok {
		return
	}
	e, found, ok := c.read(r.Arg(1), keyspace.String)
	if !ok {
		return
	}
	offset, n := clampRange(start, end, int64(lengthOf(e, found)))
	if space := c.w.BulkSpace(n); len(space) > 0 {
		e.AppendRange(space[:0], offset, n)
	}
}

// clampRange turns inclusive bounds, negative from the end, into a slice.
func clampRange(start, end, length int64) (offset, n int) {
	if start < 0 && end < 0 && start > end {
		return 0, 0
	}
	if start < 0 {
		start = max(start+length, 0)
	}
	if end < 0 {
		end = max(end+length, 0)
	}
	if end = min(end, length-1); start > end {
		return 0, 0
	}
	return int(start), int(end - start + 1)
}

func (c *session) append(r *resp.Request) {
	if e, found, ok := c.inspect(r.Arg(1), keyspace.String); ok {
		c.overwrite(r.Arg(1), e, found, lengthOf(e, found), r.Arg(2))
	}
}

func (c *session) setRange(r *resp.Request) {
	key, part := r.Arg(1), r.Arg(3)
	offset, ok := c.integer(r.Arg(2))
	if !ok {
		return
	}
	if offset < 0 {
		c.w.Error("ERR offset is out of range")
		return
	}
	switch e, found, ok := c.inspect(key, keyspace.String); {
	case !ok:
	case len(part) == 0:
		c.w.Int(int64(lengthOf(e, found)))
	case offset > int64(resp.MaxBulk-len(part)):
		c.w.Error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
	default:
		c.overwrite(key, e, found, int(offset), part)
	}
}

// overwrite puts part into a string at offset, and replies with the length.
func (c *session) overwrite(key []byte, e keyspace.Entry, found bool, offset int, part []byte) {
	size := max(lengthOf(e, found), offset+len(part))
	var err error
	switch {
	case size > min(c.tx.MaxValueSize(), maxBuilt):
		c.remove(key)
		c.refuseValue(keyspace.ErrTooLarge)
		return
	case found && e.Editable():
		err = c.tx.WriteAt(c.db, key, e, offset, part)
	default: // it is rebuilt in the reply's space
		value, ok := c.w.Scratch(size)
		if !ok {
			return
		}
		if found {
			value = e.AppendValue(value)
		}
		clear(value[len(value):size])
		copy(value[offset:size], part)
		err = c.tx.Set(c.db, key, value[:size], deadlineOf(e, found))
	}
	if c.stored(key, err) {
		c.w.Int(int64(size))
	}
}

// maxBuilt keeps APPEND from making a value too large to be read back.
const maxBuilt = ClientMemory / 2
