package flight

import (
	"crypto/sha256"
	"encoding/binary"
	"sync/atomic"
	"time"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/lease"
)

const (
	database = 0   // the one that the engine's Go API uses
	longKey  = 512 // keys beyond this are stored as their hash
)

var stores atomic.Uint64

// Store is a namespace of its own in a keyspace, with the flights under way for its keys.
type Store[R any] struct {
	keys   *keyspace.Keyspace
	leases *lease.Table
	tag    lease.Tag // on every record, so that all can be dropped at once
	prefix int       // the length of the namespace in scratch

	// Guarded by the keyspace's lock.
	flights map[lease.Stamp]*Flight[R]
	loans   map[lease.Stamp]*loan
	lent    int64 // the bytes of their values
	scratch []byte
	tags    []lease.Tag
	closed  bool
}

// NewStore returns an empty namespace.
func NewStore[R any](keys *keyspace.Keyspace) *Store[R] {
	namespace := binary.AppendUvarint([]byte{0}, stores.Add(1))
	tx := keys.Lock()
	defer tx.Unlock()
	s := &Store[R]{
		keys: keys, leases: lease.For(tx), tag: lease.TagOf(string(namespace)),
		prefix: len(namespace), scratch: namespace,
		flights: map[lease.Stamp]*Flight[R]{}, loans: map[lease.Stamp]*loan{},
	}
	s.leases.Pin(s.tag)
	return s
}

// View is what a key held at one moment.
type View struct {
	Found      bool
	Value      []byte // may be stale
	FreshUntil time.Time
	Now        time.Time
	// Overdrawn says that Borrow left Value out, since shared copies would pass the cache's limit.
	Overdrawn bool

	loan          *loan
	leased        bool
	stored, taken lease.Stamp
}

// Look copies the key's value, if it has one.
func (s *Store[R]) Look(key string) View {
	tx := s.keys.Lock()
	defer tx.Unlock()
	v, entry := s.view(tx, key)
	if v.Found {
		v.Value = entry.AppendValue(nil)
	}
	return v
}

func (s *Store[R]) view(tx *keyspace.Tx, key string) (View, keyspace.Entry) {
	state := s.leases.Look(tx, database, s.name(key))
	v := View{Now: time.UnixMilli(tx.Now()), leased: state.Lease != 0, stored: state.Stored, taken: s.leases.Latest()}
	if state.HasValue {
		v.Found, v.FreshUntil = true, time.UnixMilli(state.FreshUntil)
	}
	return v, state.Entry
}

// Put stores r without a lease, unless one of its tags was invalidated after since was taken.
// Its results are those of Commit.
func (s *Store[R]) Put(key string, since View, r lease.Record) (current bool, err error) {
	tx := s.keys.Lock()
	defer tx.Unlock()
	if s.closed {
		return false, nil
	}
	return s.leases.Put(tx, database, s.name(key), since.taken, s.own(r))
}

// Delete removes the key's value and its lease.
func (s *Store[R]) Delete(key string) {
	tx := s.keys.Lock()
	defer tx.Unlock()
	tx.Delete(database, s.name(key))
}

// Invalidate drops whatever carries one of the tags, in any namespace of the keyspace.
func (s *Store[R]) Invalidate(tags ...string) {
	tx := s.keys.Lock()
	defer tx.Unlock()
	for _, tag := range tags {
		s.leases.Invalidate(tx, lease.TagOf(tag))
	}
}

// Clear drops the whole namespace, and voids the flights under way.
func (s *Store[R]) Clear() {
	tx := s.keys.Lock()
	defer tx.Unlock()
	s.leases.Invalidate(tx, s.tag)
}

// Close drops the whole namespace for good, and wakes those who wait with a zero result.
func (s *Store[R]) Close() {
	tx := s.keys.Lock()
	defer tx.Unlock()
	s.closed = true
	s.leases.Unpin(s.tag)
	for _, f := range s.flights {
		s.land(f, *new(R))
	}
}

// Now reads the keyspace's clock.
func (s *Store[R]) Now() time.Time {
	tx := s.keys.Lock()
	defer tx.Unlock()
	return time.UnixMilli(tx.Now())
}

// name returns the key as it is stored. The result is valid until the next call.
func (s *Store[R]) name(key string) []byte {
	if len(key) > longKey {
		sum := sha256.Sum256([]byte(key))
		s.scratch = append(append(s.scratch[:s.prefix], '#'), sum[:]...)
	} else {
		s.scratch = append(append(s.scratch[:s.prefix], ':'), key...)
	}
	return s.scratch
}

// own adds the namespace's tag to r.
func (s *Store[R]) own(r lease.Record) lease.Record {
	s.tags = append(append(s.tags[:0], s.tag), r.Tags...)
	r.Tags = s.tags
	return r
}
