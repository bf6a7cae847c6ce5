package store

import (
	"bytes"
	"hash/maphash"
	"math/bits"

	"headroom/cacheengine/internal/linear"
	"headroom/cacheengine/internal/slab"
)

const (
	bucketSlots       = 12
	bucketsPerSegment = slab.PageSize / slab.BucketSize
	// A table splits a bucket when the mean load passes maxLoad, and merges one
	// below minLoad. At 8, overflow included, the index costs 9 bytes a key.
	maxLoad = 8
	minLoad = 5
)

// A bucket is one cache line of the index. A tag is a byte of the key's hash, so
// a lookup reads hardly any record but the one it wants; 0 marks an empty slot.
// A chain of buckets has no gaps, and no empty overflow bucket.
type bucket struct {
	tags     [bucketSlots]uint8
	overflow slab.Ref
	refs     [bucketSlots]slab.Ref
}

// A table indexes the records of one space. While empty it has no memory.
type table struct {
	segments []slab.Ref
	shape    linear.Shape
	count    int
	expiring int
	id       uint8
	state    tableState
}

type tableState uint8

const (
	vacant    tableState = iota
	evictable            // serves a space that eviction samples
	owned                // serves the Parts space
	flushed              // serves no space, and is being emptied
)

func tagOf(hash uint64) uint8 { return max(uint8(hash>>56), 1) }

// matches is a set of slots: bit 8i stands for slot i, and bit 8i+1 for slot 8+i.
type matches uint64

func (b *bucket) match(tag uint8) matches {
	const ones, low7 = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	zeroBytes := func(x uint64) uint64 { return ^((x&low7 + low7) | x | low7) }
	pattern := ones * uint64(tag)
	front := zeroBytes(le.Uint64(b.tags[:8]) ^ pattern)
	back := uint32(zeroBytes(uint64(le.Uint32(b.tags[8:])) ^ pattern))
	return matches(front>>7 | uint64(back>>6))
}

func (m matches) first() int {
	bit := bits.TrailingZeros64(uint64(m))
	return bit>>3 | bit&1<<3
}

func (m matches) rest() matches { return m & (m - 1) }

func (b *bucket) len() int { return bucketSlots - bits.OnesCount64(uint64(b.match(0))) }

func (s *Store) hash(key []byte) uint64 { return maphash.Bytes(s.seed, key) }

func (s *Store) bucket(r slab.Ref) *bucket { return &s.buckets[r.Offset()/slab.BucketSize] }

func (s *Store) bucketAt(t *table, i uint32) *bucket {
	segment := t.segments[i/bucketsPerSegment]
	return &s.buckets[uint(segment.Offset())/slab.BucketSize+uint(i%bucketsPerSegment)]
}

func (s *Store) home(t *table, hash uint64) *bucket { return s.bucketAt(t, t.shape.Bucket(hash)) }

// lookup returns the record of a key, expired or not, or zero.
func (s *Store) lookup(t *table, hash uint64, key []byte) slab.Ref {
	if t.count == 0 {
		return 0
	}
	tag := tagOf(hash)
	for b := s.home(t, hash); ; b = s.bucket(b.overflow) {
		for m := b.match(tag); m != 0; m = m.rest() {
			if r := b.refs[m.first()]; bytes.Equal(s.unsized(r).key(), key) {
				return r
			}
		}
		if b.overflow == 0 {
			return 0
		}
	}
}

// locate returns the slot that points to r.
func (s *Store) locate(t *table, hash uint64, r slab.Ref) (*bucket, int) {
	tag := tagOf(hash)
	for b := s.home(t, hash); ; b = s.bucket(b.overflow) {
		for m := b.match(tag); m != 0; m = m.rest() {
			if i := m.first(); b.refs[i] == r {
				return b, i
			}
		}
		if b.overflow == 0 {
			panic("cache index has lost a record")
		}
	}
}

// appendRefs appends the records of a chain of buckets.
func (s *Store) appendRefs(dst []slab.Ref, b *bucket) []slab.Ref {
	for ; b.overflow != 0; b = s.bucket(b.overflow) {
		dst = append(dst, b.refs[:]...)
	}
	return append(dst, b.refs[:b.len()]...)
}

// index adds a record to a table. It takes at most indexPages pages.
func (s *Store) index(t *table, hash uint64, r slab.Ref) {
	if t.count == 0 {
		s.addBucket(t)
	}
	s.push(s.home(t, hash), tagOf(hash), r)
	if t.count++; t.count > int(t.shape)*maxLoad {
		s.split(t)
	}
}

// unindex takes a record out of a table, filling the gap with the chain's last.
func (s *Store) unindex(t *table, hash uint64, r slab.Ref) {
	b, i := s.locate(t, hash, r)
	var beforeLast *bucket
	last := s.home(t, hash)
	for last.overflow != 0 {
		beforeLast, last = last, s.bucket(last.overflow)
	}
	end := last.len() - 1
	b.tags[i], b.refs[i] = last.tags[end], last.refs[end]
	last.tags[end] = 0
	if end == 0 && beforeLast != nil {
		s.freeOverflow(beforeLast)
	}
	t.count--
	for t.shape > 1 && t.count < int(t.shape)*minLoad {
		s.merge(t)
	}
	if t.count == 0 {
		s.dropBucket(t)
	}
}

func (s *Store) push(b *bucket, tag uint8, r slab.Ref) {
	for b.overflow != 0 {
		b = s.bucket(b.overflow)
	}
	i := b.len()
	if i == bucketSlots {
		b.overflow = s.heap.Alloc(slab.BucketClass)
		b, i = s.bucket(b.overflow), 0
		*b = bucket{}
	}
	b.tags[i], b.refs[i] = tag, r
}

// freeOverflow cuts the bucket after b out of its chain. The bucket that moves
// into the hole finds its own chain through any record that it holds.
func (s *Store) freeOverflow(b *bucket) {
	r := b.overflow
	b.overflow = s.bucket(r).overflow
	from := s.heap.Free(r)
	if from == r {
		return
	}
	rec := s.unsized(s.bucket(r).refs[0])
	owner := s.home(&s.tables[rec.header().table()], s.hash(rec.key()))
	for owner.overflow != from {
		owner = s.bucket(owner.overflow)
	}
	owner.overflow = r
}

// takeChain empties a chain of buckets and returns copies of them, which are
// valid until the next call.
func (s *Store) takeChain(b *bucket) []bucket {
	s.chain = append(s.chain[:0], *b)
	for b.overflow != 0 {
		s.chain = append(s.chain, *s.bucket(b.overflow))
		s.freeOverflow(b)
	}
	*b = bucket{}
	return s.chain
}

func (s *Store) split(t *table) {
	chain := s.takeChain(s.bucketAt(t, linear.Parent(uint32(t.shape))))
	s.addBucket(t)
	for i := range chain {
		refs := chain[i].refs[:chain[i].len()]
		for _, r := range refs {
			s.prefetch(r)
		}
		for _, r := range refs {
			hash := s.hash(s.unsized(r).key())
			s.push(s.home(t, hash), tagOf(hash), r)
		}
	}
}

func (s *Store) merge(t *table) {
	last := uint32(t.shape) - 1
	chain := s.takeChain(s.bucketAt(t, last))
	s.dropBucket(t)
	parent := s.bucketAt(t, linear.Parent(last))
	for i := range chain {
		for j, r := range chain[i].refs[:chain[i].len()] {
			s.push(parent, chain[i].tags[j], r)
		}
	}
}

func (s *Store) addBucket(t *table) {
	if t.shape%bucketsPerSegment == 0 {
		t.segments = append(t.segments, s.heap.Alloc(slab.SegmentClass))
	}
	*s.bucketAt(t, uint32(t.shape)) = bucket{}
	t.shape++
}

// dropBucket removes the last bucket. A segment fills its page, so freeing one
// moves no other.
func (s *Store) dropBucket(t *table) {
	if t.shape--; t.shape%bucketsPerSegment == 0 {
		last := len(t.segments) - 1
		s.heap.Free(t.segments[last])
		t.segments = t.segments[:last]
	}
}
