package store

import "headroom/cacheengine/internal/slab"

// Copy is Put with the value of another key's entry in place of rec.Value. The
// value goes from slot to slot, since a buffer for it would be outside the limit.
func (s *Store) Copy(space Space, key []byte, rec Record, from Entry) bool {
	s.source = from.ref
	rec.Value, rec.copied = nil, from.Len()
	to, ok := s.Put(space, key, &rec)
	from.ref, s.source = s.source, 0
	if !ok {
		return false
	}
	src, dst := from.spans(), to.spans()
	for left := rec.copied; left > 0; {
		n := copy(dst.current(s), src.current(s))
		src.span, dst.span, left = src.span[n:], dst.span[n:], left-n
	}
	return true
}

// spans is a position in a value: the rest of one slot, and the piece after it.
type spans struct {
	span []byte
	next slab.Ref
}

func (e Entry) spans() spans {
	start, _ := e.record().value()
	return spans{start, e.record().firstPiece()}
}

func (c *spans) current(s *Store) []byte {
	if len(c.span) == 0 {
		p := s.piece(c.next)
		c.span, c.next = p.payload(), p.next()
	}
	return c.span
}
