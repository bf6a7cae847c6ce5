package store

import (
	"math/bits"

	"headroom/cacheengine/internal/slab"
)

const (
	// MinMemory is the smallest limit.
	MinMemory = 1 << 20
	// MaxMemory is the largest limit: 16 GiB, all that a 32-bit reference
	// reaches, or 1 GiB where addresses themselves have 32 bits.
	MaxMemory int64 = 1 << (30 + 4*(bits.UintSize/64))

	// indexPages is kept back from records, so that adding one to the index,
	// which may take a segment and an overflow bucket, needs no eviction.
	indexPages = 2
	minPages   = 32
	// keptPages stay resident when empty, to spare a busy store the system calls.
	keptPages = 2

	// The margin is for the Go heap of a process that is nothing but its cache. The
	// agent's was measured to rise and fall by 1.1 MiB between collections.
	marginShare, mostMargin = 25, 1280 << 10

	// One step of upkeep takes about 100 µs.
	removalsPerStep = 200
	sweepsPerStep   = 16
	releasesPerStep = 32
	// Over the limit the host is waiting for memory, so steps are this many times
	// longer, and the pauses between them a smaller share.
	haste = 2
)

// bookkeeping returns the size of the per-page tables, in whole pages.
func bookkeeping(maxMemory int64) int64 {
	size := maxMemory / slab.PageSize * (slab.PageOverhead + calendarBytesPerPage)
	return (size/slab.PageSize + 1) * slab.PageSize
}

// Limit returns the bound on resident memory.
func (s *Store) Limit() int64 { return s.limit }

// SetLimit changes the bound, up to the size given to New. Upkeep removes any
// excess. The bound stays above the store's fixed bookkeeping, 0.15% of that size.
func (s *Store) SetLimit(limit int64) {
	s.limit = max(limit, s.fixedBytes+minPages*slab.PageSize)
	s.target = int((s.limit-s.fixedBytes-s.Margin())/slab.PageSize) - indexPages
	s.tightenBudget()
	s.cut = cut{}
	// Each class in use leaves half a page empty, so a small store uses fewer.
	switch {
	case s.limit < 2<<20:
		s.granule = 32
	case s.limit < 8<<20:
		s.granule = 8
	default:
		s.granule = 1
	}
}

// Reserve charges memory that the owner holds to the limit, for good.
func (s *Store) Reserve(size int64) {
	s.fixedBytes += size
	s.SetLimit(s.limit)
}

// KeepMargin makes the store leave a little of its limit unused, for good.
func (s *Store) KeepMargin() {
	s.keepsMargin = true
	s.SetLimit(s.limit)
}

// Margin returns how much that is.
func (s *Store) Margin() int64 {
	if !s.keepsMargin {
		return 0
	}
	return min((s.limit-s.fixedBytes)/marginShare, mostMargin)
}

// ResidentBytes returns the memory that the store holds.
func (s *Store) ResidentBytes() int64 {
	return s.fixedBytes + int64(s.heap.UsedPages()+s.heap.SparePages())*slab.PageSize
}

// UsedBytes returns the memory that records and index fill.
func (s *Store) UsedBytes() int64 { return s.heap.SlotBytes() }

// HasRoom reports whether size more bytes fit with no eviction.
func (s *Store) HasRoom(size int64) bool {
	return int64(s.target-s.heap.UsedPages()-1)*slab.PageSize >= size
}

// OverLimit reports whether the store has yet to shrink to its limit.
func (s *Store) OverLimit() bool { return s.budget > s.target || s.ResidentBytes() > s.limit }

// Untidy reports whether there is memory to give back, expiry aside.
func (s *Store) Untidy() bool { return len(s.flushed) > 0 || s.heap.SparePages() > keptPages }

// Upkeep does a short step of shrinking, flushing, expiring and returning memory,
// and reports whether there is more to do.
func (s *Store) Upkeep() (more bool) {
	removals, releases := removalsPerStep, releasesPerStep
	if s.OverLimit() {
		removals, releases = haste*removals, haste*releases
	}
	if s.heap.SparePages() > keptPages || s.ResidentBytes() > s.limit {
		s.heap.Release(releases)
	}
	sweeps := sweepsPerStep
	before := s.heap.SlotBytes()
	for work := 0; work < removals && before-s.heap.SlotBytes() < int64(releases)*slab.PageSize; work++ {
		expirations := s.Expirations
		if !s.reclaim(&sweeps) && (sweeps == 0 || !s.evictExcess()) {
			more = sweeps == 0
			break
		}
		work += int(s.Expirations - expirations)
		more = true
	}
	s.tightenBudget()
	return more || s.Untidy() || s.OverLimit()
}

// tightenBudget follows a shrinking store down, so that writes cannot undo the work.
func (s *Store) tightenBudget() { s.budget = max(s.target, min(s.budget, s.heap.UsedPages())) }
