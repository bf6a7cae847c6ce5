package store

import (
	"math/rand/v2"
	"slices"

	"headroom/cacheengine/internal/slab"
)

// Space is a set of keys, with an index of its own.
type Space uint8

// Parts is the space for records that belong to another record. They are never
// evicted: their owner removes them. The spaces below it are all alike.
const Parts Space = 20

// Len returns how many keys a space has, and how many of them have a deadline.
// Both include expired keys that have yet to be reclaimed.
func (s *Store) Len(space Space) (keys, expiring int) {
	t := s.spaces[space]
	return t.count, t.expiring
}

// Entries returns the number of keys in all spaces but Parts.
func (s *Store) Entries() int { return s.live }

// Swap exchanges the contents of two spaces below Parts.
func (s *Store) Swap(a, b Space) { s.spaces[a], s.spaces[b] = s.spaces[b], s.spaces[a] }

// Clear empties every space, and calls no hook.
func (s *Store) Clear() {
	s.heap.FreeAll()
	s.forgetRecords()
}

// Reset is Clear for a store whose operation was cut short by a panic.
func (s *Store) Reset() {
	s.heap.Reset()
	s.forgetRecords()
}

func (s *Store) forgetRecords() {
	s.calendar.region.Zero()
	s.live, s.pinned, s.source = 0, 0, 0
	s.flushed, s.victims, s.budget = s.flushed[:0], s.victims[:0], s.target
	for i := range s.tables {
		s.tables[i] = table{id: uint8(i), segments: s.tables[i].segments[:0]}
	}
	for i := range s.spaces {
		s.spaces[i] = &s.tables[i]
		s.spaces[i].state = evictable
	}
	s.spaces[Parts].state = owned
}

// Flush empties a space below Parts at once, by giving it a new table. The old
// one's records are removed by upkeep, or sooner when their room is needed.
func (s *Store) Flush(space Space) {
	old := s.spaces[space]
	if old.count == 0 {
		return
	}
	s.spaces[space] = s.vacantTable()
	s.spaces[space].state, old.state = evictable, flushed
	s.live -= old.count
	s.flushed = append(s.flushed, old)
	// Draining takes the last, so the smallest table is the first to be vacant.
	slices.SortFunc(s.flushed, func(a, b *table) int { return b.count - a.count })
}

func (s *Store) vacantTable() *table {
	for {
		for i := range s.tables {
			if s.tables[i].state == vacant {
				return &s.tables[i]
			}
		}
		s.drainFlushed()
	}
}

// drainFlushed takes a step towards emptying the flushed tables, and reports
// whether there was one to take.
func (s *Store) drainFlushed() bool {
	if len(s.flushed) == 0 {
		return false
	}
	t := s.flushed[len(s.flushed)-1]
	if t.count == 0 {
		t.state = vacant
		s.flushed = s.flushed[:len(s.flushed)-1]
	} else if last := s.bucketAt(t, uint32(t.shape)-1); last.len() > 0 {
		if last.len() == 1 && t.shape > 2 {
			s.prefetchMembers(s.bucketAt(t, uint32(t.shape)-3))
		}
		s.remove(last.refs[0])
	} else {
		s.merge(t)
	}
	return true
}

// Scan visits about count keys from a cursor, which starts as 0, and returns the
// next cursor, or 0 at the end. visit must not change the store.
func (s *Store) Scan(space Space, cursor uint64, count int, visit func(Entry)) uint64 {
	t := s.spaces[space]
	if t.count == 0 {
		return 0
	}
	for {
		s.refs = s.appendRefs(s.refs[:0], s.home(t, cursor))
		for _, r := range s.refs {
			s.prefetch(r)
		}
		for _, r := range s.refs {
			if !s.expired(s.unsized(r).header()) {
				visit(Entry{s, r})
			}
		}
		count -= max(len(s.refs), 1)
		if cursor = t.shape.Next(cursor); cursor == 0 || count <= 0 {
			return cursor
		}
	}
}

// Each visits the entries of a space until visit, which must not change the store,
// returns false. If the space has much of the store it reads the pages in order,
// which is several times faster than following the index.
func (s *Store) Each(space Space, visit func(Entry) bool) {
	const leastShare = 4
	t, more := s.spaces[space], true
	if t.count <= (s.live+s.spaces[Parts].count)/leastShare {
		for cursor, first := uint64(0), true; more && (first || cursor != 0); first = false {
			cursor = s.Scan(space, cursor, 1, func(e Entry) { more = more && visit(e) })
		}
		return
	}
	for p := range s.heap.Pages(slab.Record) {
		for i, size := 0, s.heap.Class(p).Size(); i < s.heap.Count(p); i++ {
			r := p.Slot(i, size)
			if h := s.unsized(r).header(); h.table() == t.id && !s.expired(h) && !visit(Entry{s, r}) {
				return
			}
		}
	}
}

// randomTries bounds Random's search among keys that have nearly all expired.
const randomTries = 1000

// Random returns any live entry of a space.
func (s *Store) Random(space Space) (Entry, bool) {
	t := s.spaces[space]
	for try := 0; try < randomTries && t.count > 0; try++ {
		s.refs = s.appendRefs(s.refs[:0], s.home(t, rand.Uint64()))
		if len(s.refs) == 0 {
			continue
		}
		r := s.refs[rand.IntN(len(s.refs))]
		if !s.expired(s.unsized(r).header()) {
			return Entry{s, r}, true
		}
		s.expire(r)
	}
	return Entry{}, false
}
