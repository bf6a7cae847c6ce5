package loading

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"time"

	"headroom/cacheengine/internal/lease"
)

// A stored value opens with one uvarint: the refresh-ahead window in milliseconds, shifted left
// over a bit that marks a remembered ErrNotFound. The codec's bytes follow.
const absentBit = 1

// answer is what the origin says of a key, encoded, with the terms for caching it.
type answer struct {
	data     []byte
	ttl      time.Duration // jittered; not positive if the answer is not to be cached
	stale    time.Duration
	deadline time.Time
	tags     []lease.Tag
}

// encode applies the configured terms to item. If absent, its value is ignored.
func (c *Cache[K, V]) encode(item Item[V], absent bool) (a answer, err error) {
	if len(item.Tags) > MaxTags {
		return a, fmt.Errorf("loading: %d tags on one value; the limit is %d", len(item.Tags), MaxTags)
	}
	for _, tag := range item.Tags {
		a.tags = append(a.tags, lease.TagOf(tag))
	}
	ttl := c.config.TTL
	if absent {
		ttl = c.config.NegativeTTL
	}
	a.ttl, a.deadline = lease.Shorten(cmp.Or(item.TTL, ttl), c.config.Jitter), item.Deadline
	if absent {
		a.data = []byte{absentBit}
		return a, nil
	}

	var ahead time.Duration
	if a.deadline.IsZero() && a.ttl > 0 {
		a.stale, ahead = c.config.StaleWhileRevalidate, min(c.config.RefreshAhead, a.ttl/2)
	}
	a.data = binary.AppendUvarint(nil, uint64(ahead.Milliseconds())<<1)
	if a.data, err = c.config.Codec.Append(a.data, item.Value); err != nil {
		return a, fmt.Errorf("loading: encoding the value: %w", err)
	}
	return a, nil
}

// record dates the answer. One that is not to be cached has expired already, so that storing it
// removes what it supersedes.
func (a *answer) record(now time.Time) lease.Record {
	fresh := a.deadline
	if fresh.IsZero() {
		fresh = now.Add(a.ttl)
	}
	return lease.Record{Value: a.data, FreshUntil: fresh.UnixMilli(), StaleUntil: fresh.Add(a.stale).UnixMilli(), Tags: a.tags}
}

// decode takes over data.
func (c *Cache[K, V]) decode(data []byte) (value V, err error) {
	header, size := binary.Uvarint(data)
	if header&absentBit != 0 {
		return value, ErrNotFound
	}
	if value, err = c.config.Codec.Decode(data[size:]); err != nil {
		err = fmt.Errorf("loading: decoding the value: %w", err)
	}
	return value, err
}

func refreshWindow(data []byte) time.Duration {
	header, _ := binary.Uvarint(data)
	return time.Duration(header>>1) * time.Millisecond
}
