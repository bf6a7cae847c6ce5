// Package store keeps opaque records under keys, within a bound on resident
// memory. It indexes, expires and evicts them. It knows nothing of what records
// mean, takes no locks and starts no goroutines: its owner serialises calls, and
// runs Upkeep.
package store

import (
	"errors"
	"hash/maphash"

	"headroom/cacheengine/internal/mem"
	"headroom/cacheengine/internal/slab"
)

// Hooks connect the store to its owner. All must be set.
type Hooks struct {
	// Now reads the clock that deadlines are on, in milliseconds above zero.
	Now func() int64
	// Evicting sees each live entry that is evicted. It must not change the store.
	Evicting func(Entry)
	// Dropping sees each entry with a kind as it is removed or overwritten, for
	// whatever reason. It must not change the store.
	Dropping func(Entry)
	// Reclaim is asked to delete an unwanted record of the Parts space before
	// anything is evicted, and reports whether there was one.
	Reclaim func() bool
}

// Config sizes a store. The caller has validated it.
type Config struct {
	MaxMemory int64
	Policy    Policy
	Samples   int
	Hooks     Hooks
}

// Store is a bounded map from keys to records.
type Store struct {
	Evictions, Expirations uint64

	heap     *slab.Heap
	buckets  []bucket // the heap's memory, seen as buckets
	seed     maphash.Seed
	spaces   [Parts + 1]*table
	tables   [1 << tableBits]table
	flushed  []*table
	live     int // keys in evictable tables
	calendar calendar
	ranker   ranker
	samples  int
	victims  []candidate // chosen, and not yet evicted
	hand     slab.Page   // the last that chooseFromPage searched
	cut      cut
	pinned   slab.Ref
	source   slab.Ref // of the Copy in progress; it is kept and followed as pinned is
	hooks    Hooks
	now      int64 // 0 until the clock is read

	limit, fixedBytes int64
	target            int // pages that the limit leaves for records
	budget            int // pages that a write may leave in use: target, or more while shrinking
	granule           int
	keepsMargin       bool

	refs  []slab.Ref // scratch
	chain []bucket   // scratch
}

// New reserves the address space of a store.
func New(cfg Config) (*Store, error) {
	fixed := bookkeeping(cfg.MaxMemory)
	pages := int((cfg.MaxMemory-fixed)/slab.PageSize) + indexPages
	heap, err := slab.New(pages)
	if err != nil {
		return nil, err
	}
	region, err := mem.Map((pages + 1) * calendarBytesPerPage)
	if err != nil {
		return nil, errors.Join(err, heap.Close())
	}
	s := &Store{
		heap:       heap,
		buckets:    mem.View[bucket](heap.Memory),
		seed:       maphash.MakeSeed(),
		calendar:   calendar{region, mem.View[int64](region)},
		ranker:     ranker{policy: cfg.Policy},
		samples:    cfg.Samples,
		hooks:      cfg.Hooks,
		fixedBytes: fixed,
	}
	s.SetLimit(cfg.MaxMemory)
	s.forgetRecords()
	return s, nil
}

// Close unmaps the store. It then reads as empty, and must not be written to.
func (s *Store) Close() error {
	s.Clear()
	err := errors.Join(s.heap.Close(), s.calendar.region.Unmap())
	s.buckets, s.calendar, s.fixedBytes = nil, calendar{nodes: make([]int64, 2)}, 0
	return err
}

// Now returns the time. It stands still until Tick.
func (s *Store) Now() int64 {
	if s.now == 0 {
		s.now = s.hooks.Now()
	}
	return s.now
}

// Tick makes the store read the clock again when it next needs the time.
func (s *Store) Tick() { s.now = 0 }

func (s *Store) record(r slab.Ref) record { return s.heap.Bytes(r) }

// unsized returns a record without looking up where it ends, which only its
// value depends on.
func (s *Store) unsized(r slab.Ref) record { return record(s.heap.Memory[r.Offset():]) }

// Find returns a key's entry, unless it has expired.
func (s *Store) Find(space Space, key []byte) (Entry, bool) {
	r := s.find(s.spaces[space], s.hash(key), key)
	return Entry{s, r}, r != 0
}

// Inspect is Find that removes nothing, so that other entries stay valid.
func (s *Store) Inspect(space Space, key []byte) (Entry, bool) {
	e, ok := s.Glance(space, key)
	return e, ok && !s.expired(s.unsized(e.ref).header())
}

func (s *Store) find(t *table, hash uint64, key []byte) slab.Ref {
	r := s.lookup(t, hash, key)
	if r != 0 && s.expired(s.unsized(r).header()) {
		s.expire(r)
		return 0
	}
	return r
}

// Put stores a record, evicting others as needed. The key, metadata and deadline
// must be within their maxima. If even that leaves no room, it reports false and
// the key is absent.
func (s *Store) Put(space Space, key []byte, rec *Record) (Entry, bool) {
	var l layout
	l.plan(key, rec, s.granule)
	t, hash := s.spaces[space], s.hash(key)
	var use stamp
	if old := s.find(t, hash, key); old != 0 {
		use = s.ranker.touch(s.unsized(old).stamp(), s.live)
		if !l.chained && s.heap.Class(old.Page()) == l.class {
			s.discard(old)
			s.fill(old, t, key, rec, &l, use)
			return Entry{s, old}, true
		}
		if l.chained && s.refill(Entry{s, old}, t, key, rec, use) {
			return Entry{s, old}, true
		}
		s.remove(old)
	} else if t.state == evictable {
		use = s.ranker.advance(s.live)
	}
	r := s.allocate(&l)
	if r == 0 {
		return Entry{}, false
	}
	s.fill(r, t, key, rec, &l, use)
	s.index(t, hash, r)
	if t.state == evictable {
		s.live++
	}
	return Entry{s, r}, true
}

func (s *Store) fill(r slab.Ref, t *table, key []byte, rec *Record, l *layout, use stamp) {
	slot := s.record(r)
	slot.setStamp(use)
	rest := slot.write(t.id, key, rec, l.extended)
	if l.chained {
		s.writeChain(r, l, rest)
	}
	s.trackDeadline(r, slot.header())
}

// refill overwrites a chained record that is laid out as the new one can be, and
// reports whether it was. That saves moving other pieces into the places of its own.
func (s *Store) refill(e Entry, t *table, key []byte, rec *Record, use stamp) bool {
	slot := e.record()
	first := slot.firstPiece()
	if first == 0 || slot.gap() != 0 || e.Len() != len(rec.Value) || len(slot.meta()) != len(rec.Meta) {
		return false
	}
	s.disown(e.ref)
	slot.setStamp(use)
	rest := slot.write(t.id, key, rec, true)
	s.link(e.ref, first)
	c := e.cursor(len(slot.room()))
	c.write(rest)
	s.trackDeadline(e.ref, slot.header())
	return true
}

// Delete removes an entry.
func (s *Store) Delete(e Entry) { s.remove(e.ref) }

// Pin keeps one entry from eviction until Unpin, and follows it as it moves.
func (s *Store) Pin(e Entry) { s.pinned = e.ref }

// Unpin returns the pinned entry, unless it was removed.
func (s *Store) Unpin() (Entry, bool) {
	r := s.pinned
	s.pinned = 0
	return Entry{s, r}, r != 0
}

func (s *Store) remove(r slab.Ref) {
	s.detach(r)
	s.free(r)
}

// discard undoes fill, leaving the slot allocated and indexed.
func (s *Store) discard(r slab.Ref) {
	if s.disown(r); s.unsized(r).header().extended() {
		s.freeChain(r)
	}
}

// disown tells those who keep track of a record that it is going.
func (s *Store) disown(r slab.Ref) {
	rec := s.unsized(r)
	if s.untrackDeadline(rec.header()); rec.kind() != 0 {
		s.hooks.Dropping(Entry{s, r})
	}
}

// detach leaves nothing of a record but its slot.
func (s *Store) detach(r slab.Ref) {
	s.discard(r)
	rec := s.unsized(r)
	t := &s.tables[rec.header().table()]
	s.unindex(t, s.hash(rec.key()), r)
	if t.state == evictable {
		s.live--
	}
	if s.pinned == r {
		s.pinned = 0
	}
}

// free gives up a detached record's slot, and repairs all that pointed to the
// record that moves into it.
func (s *Store) free(r slab.Ref) {
	from := s.heap.Free(r)
	if n := s.heap.Count(from.Page()); n == 0 {
		s.calendar.forget(from.Page())
	} else {
		s.prefetchBucketOf(from.Page().Slot(n-1, s.heap.Class(from.Page()).Size())) // the next to move
	}
	if from == r {
		return
	}
	rec := s.unsized(r)
	h := rec.header()
	b, i := s.locate(&s.tables[h.table()], s.hash(rec.key()), from)
	b.refs[i] = r
	if first := rec.firstPiece(); first != 0 {
		s.link(r, first)
	}
	if h.deadline() != 0 {
		s.calendar.note(r.Page(), h.deadline())
	}
	if s.pinned == from {
		s.pinned = r
	}
	if s.source == from {
		s.source = r
	}
}
