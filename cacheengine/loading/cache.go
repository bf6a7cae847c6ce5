// Package loading is a typed cache that protects an origin, such as a database: it loads a missing
// key once however many callers want it, spreads expiry out, refreshes in the background, and never
// stores a value that was invalidated while it was being loaded.
//
// Values live in a cacheengine.Cache, within its limit. The package knows the origin only through
// the functions in its Config.
package loading

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/internal/flight"
	"headroom/cacheengine/internal/lease"
)

// MaxTags is the most tags that one value may carry.
const MaxTags = lease.MaxTags

var (
	// ErrNotFound is how a loader, and then the cache, says that a key has no value.
	ErrNotFound = errors.New("loading: not found")
	// ErrClosed is returned after Close.
	ErrClosed = errors.New("loading: the cache is closed")

	errNoLoader = errors.New("loading: no loader; set Config.Load, or pass one to GetOrLoad")
)

// Cache is a namespace of values of type V. It is safe for concurrent use.
type Cache[K, V any] struct {
	config      Config[K, V]
	store       *flight.Store[result]
	background  *flight.Background
	queue       *queue // nil without write-behind
	counters    counters
	codecCopies bool

	versionMu sync.Mutex
	version   uint64
}

// New returns an empty cache. Several may share one engine: their keys are separate, and their
// tags are common.
func New[K, V any](engine *cacheengine.Cache, config Config[K, V]) (*Cache[K, V], error) {
	if err := config.complete(); err != nil {
		return nil, fmt.Errorf("loading: %w", err)
	}
	c := &Cache[K, V]{
		config:     config,
		store:      flight.NewStore[result](engine.Keyspace()),
		background: flight.NewBackground(config.MaxBackground),
	}
	switch any(config.Codec).(type) {
	case JSON[V], verbatim[string]:
		c.codecCopies = true
	}
	if config.WriteBehind != nil {
		c.queue = newQueue(*config.WriteBehind, config.Timeout, c.store.Delete)
	}
	return c, nil
}

// Get returns the key's value, from the cache or else from Config.Load.
func (c *Cache[K, V]) Get(ctx context.Context, key K) (V, error) {
	return c.GetOrLoad(ctx, key, c.config.Load)
}

// GetOrLoad is Get with a loader of the caller's choice. Callers that miss together share the
// first one's load, and its error.
func (c *Cache[K, V]) GetOrLoad(ctx context.Context, key K, load Loader[K, V]) (value V, err error) {
	if load == nil {
		return value, errNoLoader
	}
	name := c.config.Key(key)
	view := c.look(name)
	if view.Found {
		defer c.store.Return(view)
		if left := view.FreshUntil.Sub(view.Now); left <= 0 || early(left, refreshWindow(view.Value)) {
			c.refresh(ctx, trip[K, V]{c, key, name, load}, view)
		}
		c.counters.hit(view)
		return c.decode(view.Value)
	}
	defer c.counters.miss(time.Now())
	data, err := c.await(ctx, trip[K, V]{c, key, name, load}, view)
	if err != nil {
		return value, err
	}
	return c.decode(data)
}

// look borrows a value if the codec is known to keep none of it.
func (c *Cache[K, V]) look(name string) flight.View {
	if c.codecCopies {
		if view := c.store.Borrow(name); !view.Overdrawn {
			return view
		}
	}
	return c.store.Look(name)
}

// early draws whether a hit with so much freshness left reloads its value. Hot keys are renewed at
// the start of the window, and keys that nobody reads are left to expire.
func early(left, window time.Duration) bool { return left < window && rand.N(window) >= left }

// await sees a miss through. A load that was invalidated on its way is good only for the callers
// that asked before it began; the others go round again, and the next load begins after they asked.
func (c *Cache[K, V]) await(ctx context.Context, t trip[K, V], asked flight.View) ([]byte, error) {
	for view := asked; ; view = c.store.Look(t.name) {
		switch {
		case view.Found:
			return view.Value, nil
		case c.background.Closed():
			return nil, ErrClosed
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
		f, leader := c.store.Join(t.name, view, c.config.Timeout)
		if f == nil {
			continue
		}
		if leader {
			t.start(ctx, f)
		}
		r, err := f.Wait(ctx)
		switch {
		case err != nil:
			return nil, err
		case r.err != nil && !c.background.Closed():
			return nil, r.err
		case r.data != nil && (r.current || f.BeganAfter(asked)) && !r.endedBy(asked.Now):
			return bytes.Clone(r.data), nil
		}
	}
}

// Peek returns the key's value if the cache holds a fresh one. It loads nothing and counts nothing.
func (c *Cache[K, V]) Peek(key K) (value V, ok bool) {
	view := c.store.Look(c.config.Key(key))
	if !view.Found || !view.Now.Before(view.FreshUntil) {
		return value, false
	}
	value, err := c.decode(view.Value)
	return value, err == nil
}

// Close stops the cache. It flushes queued writes, cancels loads, waits for background ones, and
// drops the values. Writes still queued when ctx ends are lost, and reported. The engine stays open.
func (c *Cache[K, V]) Close(ctx context.Context) (err error) {
	if c.queue != nil {
		err = c.queue.close(ctx)
	}
	c.background.Cancel() // first, so that the callers who are woken next do not load again
	c.store.Close()
	return errors.Join(err, c.background.Wait(ctx))
}
