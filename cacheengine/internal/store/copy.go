package store

import "headroom/cacheengine/internal/slab"

// Copy is Put with the value of another key's entry in place of rec.Value. The
// value goes from slot to slot, since a buffer for it would be outside the limit.
func (s *Store) Copy(space Space, key []byte, rec Record, from Entry) bool {
	rec.copied = from.Len()
	to, ok := s.putBeside(space, key, &rec, &from)
	if !ok {
		return false
	}
	src, dst := from.cursor(0), to.cursor(0)
	for left := rec.copied; left > 0; {
		part := src.take(left)
		dst.write(part)
		left -= len(part)
	}
	return true
}

// Move is Copy for an entry that the caller will delete. A long value hands over
// its pieces, which leaves the old entry empty.
func (s *Store) Move(space Space, key []byte, rec Record, from Entry) bool {
	start, length := from.record().value()
	size := fullSize + len(key) + len(rec.Meta) + len(start)
	if length == len(start) || size > slab.PageSize || recordClass(size, s.granule).Size()-size > maxGap {
		return s.Copy(space, key, rec, from)
	}
	rec.copied, rec.inSlot = len(start), true
	to, ok := s.putBeside(space, key, &rec, &from)
	if !ok {
		return false
	}
	old, slot := from.record(), to.record()
	slot.setLength(length, len(slot)-size)
	copy(slot.room(), old.room())
	s.link(to.ref, old.firstPiece())
	s.link(from.ref, 0)
	old.setLength(0, 0)
	return true
}

// putBeside is Put that neither evicts another entry nor loses track of it.
func (s *Store) putBeside(space Space, key []byte, rec *Record, other *Entry) (Entry, bool) {
	s.source, rec.Value = other.ref, nil
	e, ok := s.Put(space, key, rec)
	other.ref, s.source = s.source, 0
	return e, ok
}
