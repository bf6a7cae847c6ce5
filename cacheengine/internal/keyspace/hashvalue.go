package keyspace

import "headroom/cacheengine/internal/store"

// A long value is kept apart from its hash's fields, in a record of its own in
// the Parts space. Fields are edited in scratch memory on the Go heap, which no
// limit counts, so they must stay short whatever the values are.
const (
	apartBytes = smallHashBytes // a value this long is kept apart
	idBytes    = 8
)

// fieldValue is a value as fields hold it.
type fieldValue struct {
	length int
	held   []byte // the value, or the id of its record
}

func (v fieldValue) apart() bool { return v.length >= apartBytes }

func (v fieldValue) id() uint64 { return le.Uint64(v.held) }

// Value is the value of a hash's field. It is valid until the transaction's
// next call. The zero Value is empty.
type Value struct {
	fieldValue
	tx *Tx
}

// Len returns the value's length.
func (v Value) Len() int { return v.length }

// AppendValue appends a copy of the value to dst.
func (v Value) AppendValue(dst []byte) []byte {
	if v.apart() {
		return v.tx.appendPart(dst, v.id(), 0)
	}
	return append(dst, v.held...)
}

// keep returns a value as fields are to hold it, after storing a long one.
func (w *hashWriter) keep(value []byte, id *[idBytes]byte) fieldValue {
	v := fieldValue{len(value), value}
	if v.apart() {
		v.held = id[:]
		key := w.rekey(v)
		if _, ok := w.tx.store.Put(store.Parts, key[:], &store.Record{Value: value}); !ok {
			w.failed = true
		}
		w.bytes += int64(v.length)
	}
	return v
}

// rekey writes a new id into a long value, and returns the key of its record.
func (w *hashWriter) rekey(v fieldValue) [12]byte {
	le.PutUint64(v.held, w.tx.newHashID())
	return partKey(v.id(), 0)
}

// forget removes a field's record, if it has one, ahead of a change to the field.
func (w *hashWriter) forget(v fieldValue) {
	if v.apart() {
		w.tx.deletePart(v.id(), 0)
		w.bytes -= int64(v.length)
	}
}

// copyApart gives fields that were copied from another hash their own records.
func (w *hashWriter) copyApart(f fields) {
	for _, v := range f.all {
		if v.apart() {
			key := partKey(v.id(), 0)
			from, _ := w.tx.store.Find(store.Parts, key[:])
			if key = w.rekey(v); !w.tx.store.Copy(store.Parts, key[:], store.Record{}, from) {
				w.failed = true
			}
		}
	}
}

// deleteApart removes the records of fields that are going.
func (tx *Tx) deleteApart(f fields) {
	for _, v := range f.all {
		if v.apart() {
			tx.deletePart(v.id(), 0)
		}
	}
}
