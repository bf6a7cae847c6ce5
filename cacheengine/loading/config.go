package loading

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

// NoJitter, as Config.Jitter, makes every TTL exact.
const NoJitter = -1

// Item is a value with the terms on which it may be cached.
type Item[V any] struct {
	Value V
	// TTL replaces the configured TTL, or NegativeTTL, for this value. It is jittered likewise.
	// A negative one keeps the value out of the cache.
	TTL time.Duration
	// Deadline, if set, replaces any TTL. It is exact: never jittered, and never served stale.
	Deadline time.Time
	// Tags name what the value depends on, for InvalidateTags. There may be up to MaxTags.
	Tags []string
}

// Loader fetches a key's value from the origin. Its context has the values of the caller that
// missed first, but not that caller's cancellation. It returns ErrNotFound if there is no such
// value; the item's terms then apply to that answer.
type Loader[K, V any] func(ctx context.Context, key K) (Item[V], error)

// Config describes a Cache. Only TTL is required.
type Config[K, V any] struct {
	// TTL is the longest that a value is fresh, counted from when it is stored.
	TTL time.Duration
	// Jitter is the largest share by which a TTL is shortened at random, so that values stored
	// together do not expire together. The default is 0.1; see NoJitter.
	Jitter float64
	// StaleWhileRevalidate is how long after its TTL a value is still served, while it is reloaded
	// in the background.
	StaleWhileRevalidate time.Duration
	// RefreshAhead is how long before a value's TTL ends a hit may reload it in the background.
	// The chance rises from nothing to certainty over that time, which is half the TTL at most.
	RefreshAhead time.Duration
	// NegativeTTL is how long ErrNotFound is remembered. By default it is not.
	NegativeTTL time.Duration

	// Load is the loader for Get and Warm.
	Load Loader[K, V]
	// Write and Remove carry Set and Delete to the origin.
	Write  func(ctx context.Context, key K, value V) error
	Remove func(ctx context.Context, key K) error
	// WriteBehind, if set, makes them do so from a queue.
	WriteBehind *WriteBehind

	// Timeout ends each load and each attempt to write. The default is 30 seconds.
	Timeout time.Duration
	// MaxBackground bounds the loads that no caller is waiting for: refreshes, and those whose
	// callers gave up. The default is 16.
	MaxBackground int
	// OnError hears of failures that have no caller: a refresh, a queued write, a value too large to
	// store. It may be called from several goroutines, and must not wait on the cache. The default
	// logs the error, without the key.
	OnError func(key K, err error)

	// Key spells a key, usually with the function Key. Strings and integers need none.
	Key func(K) string
	// Codec turns values into bytes. The default keeps a string or a []byte as it is, and encodes
	// other types as JSON.
	Codec Codec[V]
}

// complete checks c and fills in its defaults.
func (c *Config[K, V]) complete() (err error) {
	switch {
	case c.TTL < time.Millisecond:
		return fmt.Errorf("TTL is %v; give at least a millisecond, such as 5*time.Minute", c.TTL)
	case c.Jitter != NoJitter && !(c.Jitter >= 0 && c.Jitter < 1):
		return fmt.Errorf("the Jitter of %v is not a share of the TTL; give a number below 1, such as 0.1, or NoJitter", c.Jitter)
	case min(c.StaleWhileRevalidate, c.RefreshAhead, c.NegativeTTL, c.Timeout) < 0 || c.MaxBackground < 0:
		return errors.New("StaleWhileRevalidate, RefreshAhead, NegativeTTL, Timeout and MaxBackground cannot be negative")
	case c.WriteBehind != nil && c.Write == nil:
		return errors.New("WriteBehind needs Write")
	}
	c.Jitter = max(cmp.Or(c.Jitter, 0.1), 0)
	c.Timeout = cmp.Or(c.Timeout, 30*time.Second)
	c.MaxBackground = cmp.Or(c.MaxBackground, 16)
	if c.OnError == nil {
		c.OnError = func(_ K, err error) { log.Print(err) }
	}
	if c.Key == nil {
		if c.Key, err = defaultKey[K](); err != nil {
			return err
		}
	}
	if c.Codec == nil {
		c.Codec, err = defaultCodec[V]()
	}
	return err
}
