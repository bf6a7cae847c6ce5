package store

import "headroom/cacheengine/internal/slab"

// A piece continues a long value:
//
//	next(4) previous(4) bytes
//
// The link back, to a piece or to the record, is what lets a piece be moved. A piece
// that fills a page has its link onward in the page table instead, so a walk along
// a long value takes few cache misses.
type piece []byte

const pieceHeader = 8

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

func (s *Store) payloadSize(r slab.Ref) int { return s.heap.Class(r.Page()).Size() - pieceHeader }

func (s *Store) nextPiece(r slab.Ref) slab.Ref {
	if s.heap.Class(r.Page()) == slab.FirstPieceClass {
		return s.heap.Link(r.Page())
	}
	return slab.Ref(le.Uint32(s.piece(r)))
}

// link makes next, which may be zero, follow a record or a piece.
func (s *Store) link(previous, next slab.Ref) {
	switch class := s.heap.Class(previous.Page()); {
	case class == slab.FirstPieceClass:
		s.heap.SetLink(previous.Page(), next)
	case class.Role() == slab.Record:
		le.PutUint32(s.record(previous)[chainAt:], uint32(next))
	default:
		le.PutUint32(s.piece(previous), uint32(next))
	}
	if next != 0 {
		s.piece(next).setPrevious(previous)
	}
}

// chainEnd returns a record's last slot, and how long a value all its slots hold.
func (s *Store) chainEnd(owner slab.Ref) (last slab.Ref, capacity int) {
	rec := s.record(owner)
	last, capacity = owner, len(rec.room())
	for r := rec.firstPiece(); r != 0; r = s.nextPiece(r) {
		last, capacity = r, capacity+s.payloadSize(r)
	}
	return last, capacity
}

func (s *Store) writeChain(last slab.Ref, l *layout, rest []byte) {
	for i, n := range l.pieces {
		last, rest = s.addPieces(last, pieceClass(i), int(n), rest)
	}
}

// addPieces ends a chain with n more, filled from the front of rest.
func (s *Store) addPieces(last slab.Ref, class slab.Class, n int, rest []byte) (slab.Ref, []byte) {
	for range n {
		r := s.heap.Alloc(class)
		rest = rest[copy(s.piece(r).payload(), rest):]
		s.link(last, r)
		last = r
	}
	s.link(last, 0)
	return last, rest
}

// freeChain unlinks each piece before freeing it, because the piece that moves
// into its place may be a later one of the same chain.
func (s *Store) freeChain(owner slab.Ref) {
	rec := s.record(owner)
	for r := rec.firstPiece(); r != 0; r = rec.firstPiece() {
		if s.heap.Class(r.Page()) == slab.FirstPieceClass && s.heap.Class(s.nextPiece(r).Page()) == slab.FirstPieceClass {
			// Freeing a whole page moves nothing, so the next one need not be touched.
			le.PutUint32(rec[chainAt:], uint32(s.nextPiece(r)))
			s.heap.Free(r)
			continue
		}
		s.link(owner, s.nextPiece(r))
		if s.heap.Free(r) != r {
			s.link(s.piece(r).previous(), r)
			s.link(r, s.nextPiece(r))
		}
	}
}
