package store

import (
	"slices"

	"headroom/cacheengine/internal/slab"
)

const (
	// While at least this fraction of a store has to go, victims are found page by page.
	bulkShare      = 4
	bulkEntries    = 4096 // a smaller store is soon done either way
	cutoffSample   = 64
	pagesPerSearch = 64
	pagesPerCut    = 8
)

// evictExcess evicts one entry if the store is above its limit, and reports whether it did.
func (s *Store) evictExcess() bool {
	if s.budget == s.target || s.heap.UsedPages() <= s.target {
		return false
	}
	if len(s.victims) == 0 {
		s.chooseFromPage()
	}
	s.ranker.advance(s.live) // so that entries used meanwhile stand out from the few that stay
	return s.evictOne()
}

// chooseFromPage is for a deep cut. It takes every entry of the next page that is
// colder than a cutoff, which reads memory in order and so costs far less than
// sampling for each.
func (s *Store) chooseFromPage() {
	used := s.heap.UsedPages()
	excess := used - s.target
	if excess < used/bulkShare || s.live < bulkEntries {
		return
	}
	p := s.nextRecordPage()
	if p == 0 {
		return
	}
	cutoff := s.cutoff(excess, used)
	size := s.heap.Class(p).Size()
	for i := range s.heap.Count(p) {
		r := p.Slot(i, size)
		if use := s.unsized(r).stamp(); s.ranker.score(use) > cutoff {
			s.victims = append(s.victims, candidate{ref: r, stamp: use})
			s.prefetchBucketOf(r)
		}
	}
}

// A cut is the score above which entries go. It stands for a few pages, or until the clock ticks.
type cut struct {
	score uint32
	at    stamp
	pages int
}

// cutoff selects little more than half of the share that has to go, so that a
// lucky sample condemns nothing that should stay.
func (s *Store) cutoff(excess, used int) uint32 {
	if s.cut.pages--; s.cut.pages > 0 && s.cut.at == s.ranker.now {
		return s.cut.score
	}
	var scores [cutoffSample]uint32
	for i, r := range s.sample(len(scores)) {
		scores[i] = s.ranker.score(s.unsized(r).stamp())
	}
	slices.Sort(scores[:])
	s.cut = cut{scores[len(scores)-1-len(scores)*5/8*excess/used], s.ranker.now, pagesPerCut}
	return s.cut.score
}

// nextRecordPage goes round the heap, and returns 0 if it finds none nearby.
func (s *Store) nextRecordPage() slab.Page {
	for range pagesPerSearch {
		if s.hand = s.heap.After(s.hand); s.heap.Class(s.hand).Role() == slab.Record {
			return s.hand
		}
	}
	return 0
}
