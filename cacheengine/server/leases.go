package server

import (
	"time"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/lease"
	"headroom/cacheengine/internal/resp"
)

const (
	maxLease = 24 * time.Hour
	maxTTL   = 100 * 365 * 24 * time.Hour

	// A client is told to wait for a hundredth of what remains of the lease, within these bounds:
	// a load usually takes a small part of its lease.
	waitShare                    = 100
	minWaitMillis, maxWaitMillis = 5, 50
)

// leaseGet is LEASE.GET key lease-ms.
func (c *session) leaseGet(r *resp.Request) {
	length, ok := c.millis(r.Arg(2), "lease-ms", time.Millisecond, maxLease)
	if !ok {
		return
	}
	key, leases, now := r.Arg(1), lease.For(c.tx), c.tx.Now()
	switch s := leases.Look(c.tx, c.db, key); {
	case s.HasValue && s.Entry.Kind() != keyspace.String:
		c.w.Error(errWrongType)
	case s.HasValue && now < s.FreshUntil:
		c.outcome("hit")
		c.replyValue(s.Entry, true)
	case s.Lease == 0 || s.Withheld:
		c.grant(leases, key, now+length.Milliseconds())
	case s.HasValue:
		c.outcome("stale")
		c.replyValue(s.Entry, true)
	default:
		left := s.LeasedUntil - now
		c.outcome("wait")
		c.w.Int(min(max(left/waitShare, minWaitMillis), maxWaitMillis, left))
	}
}

func (c *session) outcome(word string) {
	c.w.Array(2)
	c.w.BulkString(word)
}

func (c *session) grant(leases *lease.Table, key []byte, until int64) {
	granted, err := leases.Grant(c.tx, c.db, key, until)
	if err != nil {
		c.refuseValue(err)
		return
	}
	c.outcome("lease")
	c.w.Bulk(leases.AppendToken(c.server.scratch[:0], granted))
}

// leaseSet is LEASE.SET key token value ttl-ms [STALE ms] [TAGS tag...].
func (c *session) leaseSet(r *resp.Request) {
	ttl, ok := c.millis(r.Arg(4), "ttl-ms", time.Millisecond, maxTTL)
	if !ok {
		return
	}
	next, stale := 5, time.Duration(0)
	if next+1 < r.Len() && is(r.Arg(next), "stale") {
		if stale, ok = c.millis(r.Arg(next+1), "STALE", 0, maxTTL); !ok {
			return
		}
		next += 2
	}
	switch {
	case next < r.Len() && !is(r.Arg(next), "tags"):
		c.w.Error(errSyntax)
		return
	case r.Len()-next-1 > lease.MaxTags:
		c.failWith(c.compose("ERR a value may have ").number(lease.MaxTags).add(" tags at most"))
		return
	}
	tags := c.server.tags[:0]
	for i := next + 1; i < r.Len(); i++ {
		tags = append(tags, lease.TagOfBytes(r.Arg(i)))
	}

	key, leases := r.Arg(1), lease.For(c.tx)
	fresh := c.jittered(key, c.tx.Now()+ttl.Milliseconds())
	record := lease.Record{Value: r.Arg(3), FreshUntil: fresh, StaleUntil: fresh + stale.Milliseconds(), Tags: tags}
	if current, err := leases.Commit(c.tx, c.db, key, leases.ParseToken(r.Arg(2)), record); !current || c.stored(key, err) {
		c.w.Bool(current)
	}
}

// tagDel is TAG.DEL tag..., which counts the tags that the cache remembered.
func (c *session) tagDel(r *resp.Request) {
	var known int64
	for i := 1; i < r.Len(); i++ {
		if lease.For(c.tx).Invalidate(c.tx, lease.TagOfBytes(r.Arg(i))) {
			known++
		}
	}
	c.w.Int(known)
}

func (c *session) millis(arg []byte, name string, least, most time.Duration) (d time.Duration, ok bool) {
	n, ok := resp.Int(arg)
	if !ok || n < least.Milliseconds() || n > most.Milliseconds() {
		return 0, c.failWith(c.compose("ERR ", name, " must be a whole number of milliseconds, from ").
			number(least.Milliseconds()).add(" to ").number(most.Milliseconds()))
	}
	return time.Duration(n) * time.Millisecond, true
}
