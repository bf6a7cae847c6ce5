package store

import "headroom/cacheengine/internal/slab"

// A cursor is a position in a value: the rest of one slot, and the piece after it.
type cursor struct {
	store *Store
	span  []byte
	next  slab.Ref
}

// cursor returns the position at an offset, which the entry's slots must reach.
func (e Entry) cursor(offset int) cursor {
	s, rec := e.store, e.record()
	room, next := rec.room(), rec.firstPiece()
	if offset <= len(room) {
		return cursor{s, room[offset:], next}
	}
	for offset -= len(room); offset > s.payloadSize(next); next = s.nextPiece(next) {
		offset -= s.payloadSize(next)
	}
	return cursor{s, s.piece(next).payload()[offset:], s.nextPiece(next)}
}

// take returns from 1 to most bytes of the value itself, and moves past them.
func (c *cursor) take(most int) []byte {
	if len(c.span) == 0 {
		c.span, c.next = c.store.piece(c.next).payload(), c.store.nextPiece(c.next)
		c.store.prefetch(c.next)
	}
	part := c.span[:min(most, len(c.span))]
	c.span = c.span[len(part):]
	return part
}

func (c *cursor) write(p []byte) {
	for len(p) > 0 {
		p = p[copy(c.take(len(p)), p):]
	}
}

// Chained reports whether the value goes on beyond the record's own slot.
func (e Entry) Chained() bool { return e.record().firstPiece() != 0 }

// WriteAt puts p into a chained value, in place. A value that is too short grows,
// with zeros up to offset. If there is no room for that, it reports false and the
// entry is gone. Either way e is spent.
func (s *Store) WriteAt(e Entry, offset int, p []byte) bool {
	length := e.Len()
	if end := offset + len(p); end > length && !s.lengthen(&e, end) {
		s.remove(e.ref)
		return false
	}
	c := e.cursor(min(offset, length))
	for gap := offset - length; gap > 0; {
		part := c.take(gap)
		clear(part)
		gap -= len(part)
	}
	c.write(p)
	return true
}

// lengthen adds pieces of up to a quarter of the new length, so a value that is
// built bit by bit has few of them, and wastes little.
func (s *Store) lengthen(e *Entry, length int) bool {
	if _, capacity := s.chainEnd(e.ref); capacity < length {
		i := 0
		for i < slab.PieceClasses-1 && pieceClass(i).Size() > length/4 {
			i++
		}
		class := pieceClass(i)
		n := (length-capacity-1)/(class.Size()-pieceHeader) + 1
		s.Pin(*e)
		ok := s.makeRoom(class, n)
		if *e, _ = s.Unpin(); !ok {
			return false
		}
		last, _ := s.chainEnd(e.ref)
		s.addPieces(last, class, n, nil)
	}
	rec := e.record()
	rec.setLength(length, rec.gap())
	return true
}
