package loading

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

var keyEscaper = strings.NewReplacer(`\`, `\\`, `:`, `\:`)

// Key joins parts into a key or a tag. Different parts never give the same result, whatever they
// contain: Key("a:b", "c") is `a\:b:c`, and Key("a", "b:c") is `a:b\:c`.
func Key(first string, rest ...string) string {
	key := append(make([]byte, 0, 128), keyEscaper.Replace(first)...)
	for _, part := range rest {
		key = append(append(key, ':'), keyEscaper.Replace(part)...)
	}
	return string(key)
}

func defaultKey[K any]() (func(K) string, error) {
	if same, ok := any(func(key string) string { return key }).(func(K) string); ok {
		return same, nil
	}
	switch zero := reflect.Zero(reflect.TypeFor[K]()); {
	case zero.Kind() == reflect.String:
		return func(key K) string { return reflect.ValueOf(key).String() }, nil
	case zero.CanInt():
		return func(key K) string { return strconv.FormatInt(reflect.ValueOf(key).Int(), 10) }, nil
	case zero.CanUint():
		return func(key K) string { return strconv.FormatUint(reflect.ValueOf(key).Uint(), 10) }, nil
	default:
		return nil, fmt.Errorf("keys of type %v need Config.Key; build it with loading.Key", zero.Type())
	}
}
