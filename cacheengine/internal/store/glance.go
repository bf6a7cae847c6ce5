package store

// Several goroutines may call the functions below at once, while nothing else
// uses the store. They write only stamps. Two that stamp one entry together may
// lose a hit of its count, which eviction can bear.

// Glance finds a key's entry, expired or not, and removes nothing.
func (s *Store) Glance(space Space, key []byte) (Entry, bool) {
	r := s.lookup(s.spaces[space], s.hash(key), key)
	return Entry{s, r}, r != 0
}

// Restamp is the part of Touch that concerns the entry alone. It reports whether
// the use is still to be counted, with CountUses.
func (e Entry) Restamp() (uncounted bool) {
	rec := e.store.unsized(e.ref)
	used, counts := e.store.ranker.used(rec.stamp())
	if used != rec.stamp() { // a hot entry's cache line stays shared
		rec.setStamp(used)
	}
	return counts
}

// UsesBeforeTick returns how many uses may stay uncounted at no cost to eviction.
func (s *Store) UsesBeforeTick() uint64 { return uint64(max(s.live/ticksPerTurn-s.ranker.stamped, 0)) }
