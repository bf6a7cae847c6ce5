package loading

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
)

// Codec turns values into the bytes that the engine holds, and back. Every caller gets a value of
// its own, which it may change.
type Codec[V any] interface {
	// Append adds the encoding of value to dst.
	Append(dst []byte, value V) ([]byte, error)
	// Decode may keep data.
	Decode(data []byte) (V, error)
}

// JSON is a Codec that uses encoding/json.
type JSON[V any] struct{}

// Append implements Codec.
func (JSON[V]) Append(dst []byte, value V) ([]byte, error) {
	data, err := json.Marshal(value)
	return append(dst, data...), err
}

// Decode implements Codec.
func (JSON[V]) Decode(data []byte) (value V, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

type verbatim[V string | []byte] struct{}

func (verbatim[V]) Append(dst []byte, value V) ([]byte, error) { return append(dst, value...), nil }
func (verbatim[V]) Decode(data []byte) (V, error)              { return V(data), nil }

func defaultCodec[V any]() (Codec[V], error) {
	for _, candidate := range []any{verbatim[string]{}, verbatim[[]byte]{}} {
		if codec, ok := candidate.(Codec[V]); ok {
			return codec, nil
		}
	}
	if lost := lostInJSON(reflect.TypeFor[V](), map[reflect.Type]bool{}); lost != "" {
		return nil, fmt.Errorf("JSON would lose %s; set Config.Codec (to loading.JSON, if that is fine)", lost)
	}
	return JSON[V]{}, nil
}

// lostInJSON names a part of t that would not come back from JSON as it went in.
func lostInJSON(t reflect.Type, seen map[reflect.Type]bool) string {
	pointer := reflect.PointerTo(t)
	if seen[t] || pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return fmt.Sprintf("the concrete type in %v", t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return lostInJSON(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			promoted := field.Anonymous && field.Type.Kind() == reflect.Struct
			if !field.IsExported() && !promoted || field.Tag.Get("json") == "-" {
				return fmt.Sprintf("the field %s of %v", field.Name, t)
			}
			if lost := lostInJSON(field.Type, seen); lost != "" {
				return lost
			}
		}
	}
	return ""
}
