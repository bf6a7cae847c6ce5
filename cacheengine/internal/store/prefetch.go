package store

import (
	"headroom/cacheengine/internal/mem"
	"headroom/cacheengine/internal/slab"
)

// prefetchBatch is about as many loads as a processor keeps in flight.
const prefetchBatch = 32

// Prefetch overlaps the cache misses of several lookups that are about to
// happen: first all their buckets, then all their records.
func (s *Store) Prefetch(space Space, keys [][]byte) {
	t := s.spaces[space]
	if t.count == 0 {
		return
	}
	var homes [prefetchBatch]*bucket
	var tags [prefetchBatch]uint8
	keys = keys[:min(len(keys), prefetchBatch)]
	for i, key := range keys {
		hash := s.hash(key)
		homes[i], tags[i] = s.home(t, hash), tagOf(hash)
		homes[i].prefetch()
	}
	for i, b := range homes[:len(keys)] {
		m := b.match(tags[i])
		if m == 0 && b.overflow != 0 {
			b = s.bucket(b.overflow)
			m = b.match(tags[i])
		}
		if m != 0 {
			s.prefetchRecord(b.refs[m.first()])
		}
	}
}

// prefetchRecord loads the start of a record; the processor streams the rest.
func (s *Store) prefetchRecord(r slab.Ref) {
	const cacheLine, lines = 64, 3
	rec := s.record(r)
	rec = rec[:min(len(rec), cacheLine*lines)]
	for at := 0; at < len(rec)-1; at += cacheLine {
		mem.Prefetch(&rec[at])
	}
	mem.Prefetch(&rec[len(rec)-1])
}

func (s *Store) prefetchMembers(b *bucket) {
	for _, r := range b.refs[:b.len()] {
		s.prefetch(r)
	}
}

func (b *bucket) prefetch() { mem.Prefetch(&b.tags[0]) }

func (s *Store) prefetch(r slab.Ref) { mem.Prefetch(&s.heap.Memory[r.Offset()]) }

func (s *Store) prefetchBucketOf(r slab.Ref) {
	rec := s.unsized(r)
	s.home(&s.tables[rec.header().table()], s.hash(rec.key())).prefetch()
}
