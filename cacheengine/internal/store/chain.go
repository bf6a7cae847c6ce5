package store

import (
	"headroom/cacheengine/internal/slab"
)

// A piece continues a long value:
//
//	next(4) previous(4) bytes
//
// The link back, to a piece or to the record, is what lets a piece be moved.
type piece []byte

const pieceHeader = 8

func (p piece) next() slab.Ref         { return slab.Ref(le.Uint32(p)) }
func (p piece) previous() slab.Ref     { return slab.Ref(le.Uint32(p[4:])) }
func (p piece) setPrevious(r slab.Ref) { le.PutUint32(p[4:], uint32(r)) }
func (p piece) payload() []byte        { return p[pieceHeader:] }

func pieceClass(i int) slab.Class { return slab.FirstPieceClass + slab.Class(i) }

// planPieces covers a value with the fewest pieces that it fills, and returns
// the remainder, at most room, which goes in the record's own slot.
func (l *layout) planPieces(length, room int) (remainder int) {
	for i := range l.pieces {
		payload := pieceClass(i).Size() - pieceHeader
		n := length / payload
		if length <= room {
			break
		}
		if i == len(l.pieces)-1 && length%payload > room {
			n++
		}
		l.pieces[i], l.chained = int32(n), true
		length -= n * payload
	}
	return max(length, 0)
}

func (s *Store) piece(r slab.Ref) piece { return s.heap.Bytes(r) }

// link makes next, which may be zero, follow a record or a piece.
func (s *Store) link(previous, next slab.Ref) {
	at := s.heap.Bytes(previous)
	if s.heap.Class(previous.Page()).Role() == slab.Record {
		at = at[chainAt:]
	}
	le.PutUint32(at, uint32(next))
	if next != 0 {
		s.piece(next).setPrevious(previous)
	}
}

func (s *Store) writeChain(last slab.Ref, l *layout, rest []byte) {
	for i, n := range l.pieces {
		for range n {
			r := s.heap.Alloc(pieceClass(i))
			rest = rest[copy(s.piece(r).payload(), rest):]
			s.link(last, r)
			last = r
		}
	}
	s.link(last, 0)
}

// freeChain unlinks each piece before freeing it, because the piece that moves
// into its place may be a later one of the same chain.
func (s *Store) freeChain(owner slab.Ref) {
	rec := s.record(owner)
	for r := rec.firstPiece(); r != 0; r = rec.firstPiece() {
		s.link(owner, s.piece(r).next())
		if s.heap.Free(r) != r {
			moved := s.piece(r)
			s.link(moved.previous(), r)
			s.link(r, moved.next())
		}
	}
}

// appendChain appends n bytes of a chain, starting skip bytes in.
func (s *Store) appendChain(dst []byte, r slab.Ref, skip, n int) []byte {
	for n > 0 {
		p := s.piece(r)
		r = p.next()
		s.prefetch(r)
		part := p.payload()
		if skip >= len(part) {
			skip -= len(part)
			continue
		}
		part = part[skip:min(len(part), skip+n)]
		dst = append(dst, part...)
		skip, n = 0, n-len(part)
	}
	return dst
}
