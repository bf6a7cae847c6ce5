package store

import (
	"slices"

	"headroom/cacheengine/internal/slab"
)

// Entry is a handle on a stored record. Records move, so it is valid only until
// something is written or removed, which a lookup does if it finds an expired key.
type Entry struct {
	store *Store
	ref   slab.Ref
}

func (e Entry) record() record { return e.store.record(e.ref) }

// Kind returns the record's kind.
func (e Entry) Kind() uint8 { return e.store.unsized(e.ref).kind() }

// Extended is false only of a record with no kind and no metadata. It is cheaper than Kind.
func (e Entry) Extended() bool { return e.store.unsized(e.ref).header().extended() }

// Deadline returns the record's deadline, or 0.
func (e Entry) Deadline() int64 { return e.store.unsized(e.ref).header().deadline() }

// Len returns the length of the value.
func (e Entry) Len() int {
	_, length := e.record().value()
	return length
}

// AppendKey appends the key to dst.
func (e Entry) AppendKey(dst []byte) []byte { return append(dst, e.record().key()...) }

// AppendMeta appends the metadata to dst.
func (e Entry) AppendMeta(dst []byte) []byte { return append(dst, e.record().meta()...) }

// SetMeta overwrites the metadata in place. Its length cannot change.
func (e Entry) SetMeta(meta []byte) { copy(e.record().meta(), meta) }

// AppendValue appends the value to dst.
func (e Entry) AppendValue(dst []byte) []byte {
	start, length := e.record().value()
	if len(start) == length {
		return append(dst, start...)
	}
	return e.AppendRange(dst, 0, length)
}

// AppendRange appends n bytes of the value, from offset on, or as many as it has.
func (e Entry) AppendRange(dst []byte, offset, n int) []byte {
	if n = min(n, e.Len()-offset); n <= 0 {
		return dst
	}
	dst = slices.Grow(dst, n)
	c := e.cursor(offset)
	for e.store.prefetch(c.next); n > 0; {
		part := c.take(n)
		dst, n = append(dst, part...), n-len(part)
	}
	return dst
}

// Touch tells the eviction policy that the entry was used.
func (e Entry) Touch() {
	rec := e.store.unsized(e.ref)
	rec.setStamp(e.store.ranker.touch(rec.stamp(), e.store.live))
}

// SetDeadline changes the deadline in place; 0 removes it.
func (e Entry) SetDeadline(deadline int64) {
	rec := e.record()
	h := rec.header()
	e.store.untrackDeadline(h)
	h = h&^MaxDeadline | header(deadline)
	rec.setHeader(h)
	e.store.trackDeadline(e.ref, h)
}
