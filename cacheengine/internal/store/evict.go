package store

import (
	"math/rand/v2"
	"slices"

	"headroom/cacheengine/internal/slab"
)

// sweepsPerWrite bounds the pages that one write searches in vain for expired
// entries before it evicts a live one. Upkeep searches the rest.
const sweepsPerWrite = 32

// allocate returns a slot for a record, with room for its pieces, or zero if
// nothing more can be evicted. It does no more work than the record needs: while
// the store is shrinking, the budget is its present size.
func (s *Store) allocate(l *layout) slab.Ref {
	sweeps := sweepsPerWrite
	for s.heap.UsedPages()+s.pagesFor(l) > s.budget {
		if s.reclaim(&sweeps) {
			continue
		}
		victim := s.victim()
		if victim == 0 {
			return 0
		}
		s.noteEviction(victim)
		s.detach(victim)
		if !l.chained && s.heap.Class(victim.Page()) == l.class && s.heap.UsedPages() <= s.budget {
			return victim // taking over its slot saves moving another into it
		}
		s.free(victim)
	}
	return s.heap.Alloc(l.class)
}

// makeRoom is allocate for n pieces, and leaves the caller to take them.
func (s *Store) makeRoom(class slab.Class, n int) bool {
	sweeps := sweepsPerWrite
	for s.heap.UsedPages()+s.heap.PagesFor(class, n) > s.budget {
		if !s.reclaim(&sweeps) && !s.evictOne() {
			return false
		}
	}
	return true
}

func (s *Store) evictOne() bool {
	victim := s.victim()
	if victim != 0 {
		s.Evict(Entry{s, victim})
	}
	return victim != 0
}

func (s *Store) pagesFor(l *layout) int {
	pages := s.heap.PagesFor(l.class, 1)
	if l.chained {
		for i, n := range l.pieces {
			pages += s.heap.PagesFor(pieceClass(i), int(n))
		}
	}
	return pages
}

// reclaim removes something that nobody can read, and reports whether it did.
func (s *Store) reclaim(sweeps *int) bool {
	if s.hooks.Reclaim() || s.drainFlushed() {
		return true
	}
	for ; *sweeps > 0 && s.expiryDue(); *sweeps-- {
		if s.sweep() > 0 {
			return true
		}
	}
	return false
}

// Evict removes an entry and counts it as evicted.
func (s *Store) Evict(e Entry) {
	s.noteEviction(e.ref)
	s.remove(e.ref)
}

func (s *Store) noteEviction(r slab.Ref) {
	if s.expired(s.unsized(r).header()) {
		s.Expirations++
		return
	}
	s.Evictions++
	s.hooks.Evicting(Entry{s, r})
}

// A candidate is a sampled record's slot, and how it stood then.
type candidate struct {
	ref   slab.Ref
	stamp stamp
	score uint32
}

const (
	// victimBatch victims are chosen at once, from that many times the sample.
	// That overlaps the cache misses, and ranks better than separate samples do.
	victimBatch = 8
	// A small store takes one victim at a time per this many entries.
	entriesPerVictim = 256
)

// victim returns an entry to evict, or zero if there is none.
func (s *Store) victim() slab.Ref {
	if s.live == 0 || s.live == 1 && s.pinned|s.source != 0 {
		return 0
	}
	for {
		if len(s.victims) == 0 {
			s.chooseVictims(min(1+s.live/entriesPerVictim, victimBatch))
		}
		c := s.victims[len(s.victims)-1]
		s.victims = s.victims[:len(s.victims)-1]
		if s.stillStands(c) {
			return c.ref
		}
	}
}

// stillStands reports whether a candidate's slot holds an evictable record with
// the same stamp. It may be another record by now, but then it is just as cold.
func (s *Store) stillStands(c candidate) bool {
	if !s.heap.Holds(c.ref, slab.Record) || c.ref == s.pinned || c.ref == s.source {
		return false
	}
	rec := s.unsized(c.ref)
	return rec.stamp() == c.stamp && s.tables[rec.header().table()].state == evictable
}

// chooseVictims keeps the worst n of a sample, with the worst of all last.
func (s *Store) chooseVictims(n int) {
	worst := s.victims[:0]
	for _, r := range s.sample(n * s.samples) {
		c := candidate{ref: r, stamp: s.unsized(r).stamp()}
		c.score = s.ranker.score(c.stamp)
		if len(worst) < n {
			worst = slices.Insert(worst, 0, c)
		} else if c.score <= worst[0].score {
			continue
		}
		i := 0
		for ; i+1 < len(worst) && worst[i+1].score < c.score; i++ {
			worst[i] = worst[i+1]
		}
		worst[i] = c
	}
	for _, c := range worst {
		s.prefetchRecord(c.ref)
	}
	s.victims = worst
}

// sample returns n evictable records, with repeats if the store is small. It
// takes whole buckets, whose members are unrelated because the hash is seeded,
// and picks them as inserts do, so that fuller buckets are picked more often.
func (s *Store) sample(n int) []slab.Ref {
	refs := s.refs[:0]
	for len(refs) < n {
		var buf [victimBatch]*bucket
		homes := buf[:min((n-len(refs))/maxLoad+1, len(buf))]
		for i := range homes {
			homes[i] = s.home(s.randomTable(), rand.Uint64())
			homes[i].prefetch()
		}
		for _, b := range homes {
			refs = s.appendRefs(refs, b)
		}
	}
	for len(refs) > n {
		last := len(refs) - 1
		refs[rand.IntN(len(refs))] = refs[last]
		refs = refs[:last]
	}
	for _, r := range refs {
		s.prefetch(r)
	}
	s.refs = refs
	return refs
}

// randomTable picks an evictable table in proportion to its size.
func (s *Store) randomTable() *table {
	if t := s.spaces[0]; t.count == s.live {
		return t
	}
	n := rand.IntN(s.live)
	for _, t := range s.spaces[:Parts] {
		if n -= t.count; n < 0 {
			return t
		}
	}
	panic("cache has miscounted its entries")
}
