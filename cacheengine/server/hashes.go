package server

import (
	"math"
	"math/rand/v2"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
)

func (c *session) hset(r *resp.Request) {
	if added, ok := c.setFields(r); ok {
		c.w.Int(int64(added))
	}
}

func (c *session) hmset(r *resp.Request) {
	if _, ok := c.setFields(r); ok {
		c.w.OK()
	}
}

func (c *session) setFields(r *resp.Request) (added int, ok bool) {
	if !c.paired(r, 2) {
		return 0, false
	}
	added, err := c.tx.HashSetFrom(c.db, r.Arg(1), r.Len()-2, func(i int) []byte { return r.Arg(2 + i) })
	return added, c.stored(r.Arg(1), err)
}

func (c *session) setField(key, field, value []byte) (ok bool) {
	_, err := c.tx.HashSet(c.db, key, append(c.server.list[:0], field, value))
	return c.stored(key, err)
}

// field returns a field of a hash that may itself be missing.
func (c *session) field(e keyspace.Entry, found bool, name []byte) (keyspace.Value, bool) {
	if !found {
		return keyspace.Value{}, false
	}
	return c.tx.HashGet(e, name)
}

func (c *session) hsetNX(r *resp.Request) {
	e, found, ok := c.inspect(r.Arg(1), keyspace.Hash)
	if !ok {
		return
	}
	if _, found = c.field(e, found, r.Arg(2)); found || c.setField(r.Arg(1), r.Arg(2), r.Arg(3)) {
		c.w.Bool(!found)
	}
}

func (c *session) replyFieldValue(value keyspace.Value, found bool) {
	if !found {
		c.w.Null()
	} else if space := c.w.BulkSpace(value.Len()); len(space) > 0 {
		value.AppendValue(space[:0])
	}
}

func (c *session) hget(r *resp.Request) {
	if e, found, ok := c.read(r.Arg(1), keyspace.Hash); ok {
		c.replyFieldValue(c.field(e, found, r.Arg(2)))
	}
}

func (c *session) hmget(r *resp.Request) {
	if e, found, ok := c.read(r.Arg(1), keyspace.Hash); ok {
		c.w.Array(r.Len() - 2)
		for i := 2; i < r.Len(); i++ {
			c.replyFieldValue(c.field(e, found, r.Arg(i)))
		}
	}
}

func (c *session) hexists(r *resp.Request) {
	if e, found, ok := c.read(r.Arg(1), keyspace.Hash); ok {
		_, found = c.field(e, found, r.Arg(2))
		c.w.Bool(found)
	}
}

func (c *session) hstrlen(r *resp.Request) {
	if e, found, ok := c.read(r.Arg(1), keyspace.Hash); ok {
		value, _ := c.field(e, found, r.Arg(2))
		c.w.Int(int64(value.Len()))
	}
}

func (c *session) hdel(r *resp.Request) {
	const chunk = len(c.server.list)
	key, removed := r.Arg(1), 0
	for first := 2; first < r.Len(); first += chunk {
		n, err := c.tx.HashDelete(c.db, key, c.gather(r, first, chunk))
		if (n > 0 || err != nil) && !c.stored(key, err) {
			return
		}
		removed += n
	}
	c.w.Int(int64(removed))
}

// readHash looks up a hash and its size, which is zero if it is missing.
func (c *session) readHash(key []byte) (e keyspace.Entry, size int, ok bool) {
	e, found, ok := c.read(key, keyspace.Hash)
	if ok && found {
		size = c.tx.HashLen(e)
	}
	return e, size, ok
}

func (c *session) hlen(r *resp.Request) {
	if _, size, ok := c.readHash(r.Arg(1)); ok {
		c.w.Int(int64(size))
	}
}

// fieldParts selects what a reply gives of each field.
type fieldParts uint8

const (
	withFields fieldParts = 1 << iota
	withValues
)

func (c *session) replyField(parts fieldParts, field []byte, value keyspace.Value) (written int) {
	if parts&withFields != 0 {
		c.w.Bulk(field)
		written++
	}
	if parts&withValues != 0 {
		c.replyFieldValue(value, true)
		written++
	}
	return written
}

// eachField visits a whole hash, unless the reply is past all hope of fitting.
func (c *session) eachField(e keyspace.Entry, size int, visit func(field []byte, value keyspace.Value)) {
	if size == 0 {
		return
	}
	cursor := c.tx.HashScan(e, 0, maxScanCount, visit)
	for cursor != 0 && c.w.Missing() < ClientMemory {
		cursor = c.tx.HashScan(e, cursor, maxScanCount, visit)
	}
}

// listHash returns HKEYS, HVALS or HGETALL.
func listHash(parts fieldParts) func(*session, *resp.Request) {
	return func(c *session, r *resp.Request) {
		e, size, ok := c.readHash(r.Arg(1))
		if !ok {
			return
		}
		if parts == withFields|withValues {
			if size > 0 && !c.w.Reserve(c.tx.HashListing(e)) {
				return // so as not to list it twice
			}
			c.w.Map(size)
		} else {
			c.w.Array(size)
		}
		c.eachField(e, size, func(field []byte, value keyspace.Value) { c.replyField(parts, field, value) })
	}
}

func (c *session) hrandField(r *resp.Request) {
	count, parts, ok := c.randomFieldOptions(r)
	if !ok {
		return
	}
	e, size, ok := c.readHash(r.Arg(1))
	if !ok {
		return
	}
	picks, repeats := min(count, int64(size)), count < 0
	if repeats && size > 0 {
		picks = -count
	}
	switch picks = max(picks, 0); {
	case picks > ClientMemory:
		c.refuseReply(r)
		return
	case r.Len() == 2 && size == 0:
		c.w.Null()
	case r.Len() == 2:
	case parts == withFields || c.resp3:
		c.w.Array(int(picks))
	default:
		c.w.Array(2 * int(picks))
	}
	reply := func(field []byte, value keyspace.Value) {
		if parts != withFields && c.resp3 {
			c.w.Array(2)
		}
		c.replyField(parts, field, value)
	}
	mark := c.w.Len()
	if picks == 0 || c.w.Missing() > 0 || c.tx.HashSample(e, int(picks), repeats, reply) {
		return
	}
	c.w.Rewind(mark)
	s := sampler{picks: int(picks), unseen: size, repeats: repeats}
	c.eachField(e, size, func(field []byte, value keyspace.Value) {
		for range s.next() {
			reply(field, value)
		}
	})
}

func (c *session) randomFieldOptions(r *resp.Request) (count int64, parts fieldParts, ok bool) {
	if r.Len() == 2 {
		return 1, withFields, true
	}
	switch count, ok = c.integer(r.Arg(2)); {
	case !ok:
		return 0, 0, false
	case count == math.MinInt64:
		return 0, 0, c.fail("ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807")
	case r.Len() == 3:
		return count, withFields, true
	case r.Len() > 4 || !is(r.Arg(3), "withvalues"):
		return 0, 0, c.fail(errSyntax)
	}
	return count, withFields | withValues, max(count, -count) <= math.MaxInt64/2 || c.fail("ERR value is out of range")
}

// sampler picks at random from items that pass by once, without keeping any.
type sampler struct {
	picks, unseen int // still to make, and still to come
	repeats       bool
}

// next returns how many times the next item is picked.
func (s *sampler) next() (times int) {
	if !s.repeats {
		if rand.IntN(s.unseen) < s.picks {
			times = 1
		}
	} else {
		// Each remaining pick lands here with chance 1/unseen. Jumping over
		// the misses, whose runs are geometric, keeps the whole linear.
		miss := math.Log1p(-1 / float64(s.unseen))
		for left := float64(s.picks); ; times++ {
			if left -= 1 + math.Floor(math.Log(1-rand.Float64())/miss); left < 0 {
				break
			}
		}
	}
	s.picks, s.unseen = s.picks-times, s.unseen-1
	return times
}
