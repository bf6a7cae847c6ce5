// Package linear is the arithmetic of linear hashing: a table that grows and
// shrinks one bucket at a time, and so never rehashes in bulk. It knows nothing
// of what a bucket holds.
package linear

import "math/bits"

// Shape is a table's number of buckets, at least one.
type Shape uint32

// mask covers the hash bits of a bucket that has been split in this round.
func (s Shape) mask() uint32 { return 1<<bits.Len32(uint32(s)-1) - 1 }

// Bucket returns the bucket that a hash belongs in.
func (s Shape) Bucket(hash uint64) uint32 {
	mask := s.mask()
	b := uint32(hash) & mask
	if b >= uint32(s) {
		b &= mask >> 1
	}
	return b
}

// Parent returns the bucket that b is split from, and merges back into.
// Bucket 0 has none.
func Parent(b uint32) uint32 { return b &^ (1 << (bits.Len32(b) - 1)) }

// Next returns the cursor that follows one whose bucket has been visited, or 0
// at the end. Cursors count with their bits reversed, which visits a bucket and
// all that split from it in one run. So a walk meets every key that stays in the
// table, however the table changes meanwhile; after a merge it may meet one twice.
func (s Shape) Next(cursor uint64) uint64 {
	mask := s.mask()
	if upperHalf := uint32(cursor)&mask | (mask ^ mask>>1); upperHalf >= uint32(s) {
		mask >>= 1
	}
	return uint64(bits.Reverse32(bits.Reverse32(uint32(cursor)|^mask) + 1))
}
