package loading

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"headroom/cacheengine/internal/flight"
)

// refreshPause keeps the readers of a stale value from hammering an origin that fails quickly.
const refreshPause = time.Second

var errNoReturn = fmt.Errorf("loading: the loader did not return: %w", context.DeadlineExceeded)

// PanicError is the error of a loader or writer that panicked.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("loading: panic: %v", e.Value) }

// shielded runs f, turning a panic into an error.
func shielded(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = &PanicError{Value: p, Stack: debug.Stack()}
		}
	}()
	return f()
}

// result ends a flight. The zero value tells its callers to look again.
type result struct {
	data    []byte
	current bool // nothing invalidated it on its way
	err     error

	deadline time.Time // the value's, if it was still to come when the load began
}

// endedBy reports whether the value's deadline came before a caller asked for it.
func (r *result) endedBy(asked time.Time) bool {
	return !r.deadline.IsZero() && !asked.Before(r.deadline)
}

// trip is one load.
type trip[K, V any] struct {
	*Cache[K, V]
	key  K
	name string
	load Loader[K, V]
}

// start runs the load apart from the caller that began it, so that the others do not depend on that
// caller. Once nobody waits, it goes on only if there is room in the background.
func (t trip[K, V]) start(parent context.Context, f *flight.Flight[result]) {
	ctx, cancel := t.background.Context(parent, t.config.Timeout)
	ended := make(chan struct{})
	f.OnDeserted = func() {
		if !t.background.TryAcquire() {
			t.store.Finish(f, result{})
			cancel()
			return
		}
		go func() {
			<-ended
			t.background.Release()
		}()
	}
	go func() {
		defer close(ended)
		defer cancel()
		t.store.Finish(f, t.run(ctx, f))
	}()
}

// refresh reloads a value in the background, unless that is under way or there is no room.
func (c *Cache[K, V]) refresh(parent context.Context, t trip[K, V], seen flight.View) {
	f := c.store.JoinInBackground(c.background, t.name, seen, c.config.Timeout)
	if f == nil {
		return
	}
	c.counters.refreshes.Add(1)
	ctx, cancel := c.background.Context(parent, c.config.Timeout)
	go func(t trip[K, V]) {
		defer c.background.Release()
		defer cancel()
		r := t.run(ctx, f)
		c.store.FinishAndRest(f, r, refreshPause)
		if r.err != nil && !c.background.Closed() {
			c.config.OnError(t.key, fmt.Errorf("loading: refresh failed: %w", r.err))
		}
	}(t)
}

// run asks the origin and stores its answer under the flight's lease.
func (t trip[K, V]) run(ctx context.Context, f *flight.Flight[result]) result {
	// The callers are released even by a loader that ignores its context, or ends its goroutine.
	watchdog := time.AfterFunc(t.config.Timeout, func() { t.store.Finish(f, result{err: errNoReturn}) })
	t.counters.loads.Add(1)
	began := t.store.Now()
	var a answer
	err := shielded(func() (err error) {
		a, err = t.ask(ctx)
		return err
	})
	watchdog.Stop()
	if err != nil {
		t.counters.loadErrors.Add(1)
		return result{err: err}
	}
	r := result{data: a.data, current: t.commit(t.key, f, &a)}
	if a.deadline.After(began) {
		r.deadline = a.deadline
	}
	return r
}

// ask prefers a queued write to the origin, which has yet to hear of it.
func (t trip[K, V]) ask(ctx context.Context) (answer, error) {
	if t.queue != nil {
		if a, ok := t.queue.pending(t.name); ok {
			return a, nil
		}
	}
	item, err := t.load(context.WithValue(ctx, versionKey{}, t.Version()), t.key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return answer{}, err
	}
	return t.encode(item, err != nil)
}

// commit stores a, and reports whether it was still current.
func (c *Cache[K, V]) commit(key K, f *flight.Flight[result], a *answer) bool {
	current, err := c.store.Commit(f, a.record(c.store.Now()))
	if !current {
		c.counters.discarded.Add(1)
	}
	if err != nil {
		c.config.OnError(key, fmt.Errorf("loading: not cached: %w", err))
	}
	return current
}
