package keyspace

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// fields is a run of a hash's fields and values, each after its length.
type fields []byte

// Lengths under oneByte take one, and most do.
const oneByte = 0x80

// cut splits off the first field and its value.
func (f fields) cut() (field []byte, value fieldValue, rest fields) {
	if end := 1 + int(f[0]); f[0] < oneByte && f[end] < oneByte {
		next := end + 1 + int(f[end])
		return f[1:end], fieldValue{int(f[end]), f[end+1 : next]}, f[next:]
	}
	length, n := binary.Uvarint(f)
	field, f = f[n:n+int(length)], f[n+int(length):]
	length, n = binary.Uvarint(f)
	value.length = int(length)
	end := n + value.length
	if value.apart() {
		end = n + idBytes
	}
	value.held = f[n:end]
	return field, value, f[end:]
}

func (f fields) all(yield func(field []byte, value fieldValue) bool) {
	for len(f) > 0 {
		field, value, rest := f.cut()
		if f = rest; !yield(field, value) {
			return
		}
	}
}

func (f fields) add(field []byte, value fieldValue) fields {
	f = append(binary.AppendUvarint(f, uint64(len(field))), field...)
	return append(binary.AppendUvarint(f, uint64(value.length)), value.held...)
}

// find returns a field's value, and the span that the pair takes. That of a
// missing field is empty, and at the end.
func (f fields) find(field []byte) (value fieldValue, from, to int, ok bool) {
	for rest := f; len(rest) > 0; from = to {
		var name []byte
		name, value, rest = rest.cut()
		if to = len(f) - len(rest); bytes.Equal(name, field) {
			return value, from, to, true
		}
	}
	return fieldValue{}, len(f), len(f), false
}

// set puts a pair in place of a span, so that a small hash lists its fields in
// the order they came.
func (f fields) set(from, to int, field []byte, value fieldValue) fields {
	end := len(f)
	if f = f.add(field, value); from == end {
		return f
	}
	return slices.Replace(f[:end], from, to, f[end:]...)
}
