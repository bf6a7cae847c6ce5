// Package flight lets goroutines wait on a lease instead of polling it, as the server's clients
// have to. It is the part that the loading cache and the HTTP cache share, and the daemon does not
// link it. Which write wins is decided in package lease alone.
package flight

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/lease"
)

// Flight is one trip to the origin, whose result R its callers share.
type Flight[R any] struct {
	// OnDeserted, if the leader sets it before it waits, is called once, when every caller has
	// given up waiting.
	OnDeserted func()

	key      string
	lease    lease.Stamp
	callers  atomic.Int32
	deserted sync.Once
	finished bool // guarded by the keyspace's lock
	done     chan struct{}
	result   R
}

// Wait returns the flight's result, or the context's error. Each caller of Join waits at most once.
func (f *Flight[R]) Wait(ctx context.Context) (result R, err error) {
	select {
	case <-f.done:
		return f.result, nil
	case <-ctx.Done():
		if f.callers.Add(-1) == 0 && f.OnDeserted != nil {
			f.deserted.Do(f.OnDeserted)
		}
		return result, ctx.Err()
	}
}

// Shared reports whether anybody besides the leader is waiting.
func (f *Flight[R]) Shared() bool { return f.callers.Load() > 1 }

// BeganAfter reports whether the flight set out after v was taken. If so, its result is new enough
// for whoever took v, whatever has been invalidated since.
func (f *Flight[R]) BeganAfter(v View) bool { return f.lease > v.taken }

// Join returns the flight for key, and starts one with a lease of the given length if there is
// none. The leader must Finish it. The flight is nil if a value has arrived since seen was taken.
func (s *Store[R]) Join(key string, seen View, length time.Duration) (f *Flight[R], leader bool) {
	tx := s.keys.Lock()
	defer tx.Unlock()
	state := s.leases.Peek(tx, database, s.name(key))
	if state.HasValue && state.Stored != seen.stored {
		return nil, false
	}
	if f := s.flights[state.Lease]; f != nil {
		f.callers.Add(1)
		return f, false
	}
	return s.start(tx, key, length), true
}

// JoinInBackground starts a flight and takes one of b's places for it. It returns nil if the key is
// leased or has changed, or if b has no room.
func (s *Store[R]) JoinInBackground(b *Background, key string, seen View, length time.Duration) *Flight[R] {
	if seen.leased {
		return nil
	}
	tx := s.keys.Lock()
	defer tx.Unlock()
	state := s.leases.Peek(tx, database, s.name(key))
	if state.Lease != 0 || state.Stored != seen.stored || !b.TryAcquire() {
		return nil
	}
	return s.start(tx, key, length)
}

// Seize starts a flight for a write. One already under way loses its lease.
func (s *Store[R]) Seize(key string, length time.Duration) *Flight[R] {
	tx := s.keys.Lock()
	defer tx.Unlock()
	return s.start(tx, key, length)
}

func (s *Store[R]) start(tx *keyspace.Tx, key string, length time.Duration) *Flight[R] {
	f := &Flight[R]{key: key, done: make(chan struct{})}
	// A lease that cannot be recorded is one that was forgotten at once: nothing gets stored.
	f.lease, _ = s.leases.Grant(tx, database, s.name(key), tx.Now()+max(length.Milliseconds(), 1))
	f.callers.Store(1)
	s.flights[f.lease] = f
	return f
}

// Commit stores r under the flight's lease. It reports whether r was still current; the error says
// why a current record did not fit.
func (s *Store[R]) Commit(f *Flight[R], r lease.Record) (current bool, err error) {
	tx := s.keys.Lock()
	defer tx.Unlock()
	if s.closed || f.finished {
		return false, nil
	}
	return s.leases.Commit(tx, database, s.name(f.key), f.lease, s.own(r))
}

// Finish gives up the lease and wakes the flight's callers. Only the first call counts.
func (s *Store[R]) Finish(f *Flight[R], result R) { s.FinishAndRest(f, result, 0) }

// FinishAndRest is Finish, but no background flight for the key starts during the pause.
func (s *Store[R]) FinishAndRest(f *Flight[R], result R, pause time.Duration) {
	tx := s.keys.Lock()
	defer tx.Unlock()
	if f.finished {
		return
	}
	s.leases.EndAt(tx, database, s.name(f.key), f.lease, tx.Now()+pause.Milliseconds())
	s.land(f, result)
}

func (s *Store[R]) land(f *Flight[R], result R) {
	delete(s.flights, f.lease)
	f.finished, f.result = true, result
	close(f.done)
}
