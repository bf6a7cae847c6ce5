package keyspace

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// fields is a run of a hash's fields and values, each after its length.
type fields []byte

func (f fields) cutString() (s []byte, rest fields) {
	length, n := binary.Uvarint(f)
	end := n + int(length)
	return f[n:end:end], f[end:]
}

// cut splits off the first field and its value.
func (f fields) cut() (field, value []byte, rest fields) {
	field, rest = f.cutString()
	value, rest = rest.cutString()
	return field, value, rest
}

func (f fields) add(field, value []byte) fields {
	f = append(binary.AppendUvarint(f, uint64(len(field))), field...)
	return append(binary.AppendUvarint(f, uint64(len(value))), value...)
}

// find returns a field's value, and the span that the pair takes.
func (f fields) find(field []byte) (value []byte, from, to int, ok bool) {
	for rest := f; len(rest) > 0; from = to {
		var name []byte
		name, value, rest = rest.cut()
		if to = len(f) - len(rest); bytes.Equal(name, field) {
			return value, from, to, true
		}
	}
	return nil, len(f), len(f), false
}

// set keeps a field's place, so that a small hash lists fields in the order they came.
func (f fields) set(field, value []byte) (_ fields, added bool) {
	_, from, to, ok := f.find(field)
	end := len(f)
	f = f.add(field, value)
	if !ok {
		return f, true
	}
	pair := f[end:]
	return slices.Replace(f[:end], from, to, pair...), false
}

func (f fields) remove(field []byte) (_ fields, removed bool) {
	_, from, to, ok := f.find(field)
	return append(f[:from], f[to:]...), ok
}
