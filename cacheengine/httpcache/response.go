package httpcache

import (
	"encoding/binary"
	"net/http"
	"strings"
	"time"
)

// The first byte of a stored value says what it is.
const (
	kindResponse = iota // see response.encode
	kindVariants        // the names in Vary; the responses are under variant keys
	kindPass            // the last response was not shareable, so nobody waits for the next
)

// response is a response held in the cache.
type response struct {
	freshness
	status int
	header http.Header
	body   []byte
	vary   []string // set on arrival only; afterwards it is in the key
}

func (r *response) hasValidator() bool {
	return first(r.header, "Etag") != "" || first(r.header, "Last-Modified") != ""
}

// answers reports whether the response may be shared with, or from, a request with these fields.
func (r *response) answers(request http.Header) bool {
	return r.forAuthorized || len(request["Authorization"]) == 0
}

// encode writes the kind, the text of all fields, a run of varints and then the body. The format
// never leaves this process.
func (r *response) encode() []byte {
	numbers := []int64{
		int64(r.status), r.born.UnixMilli(), int64(r.lifetime / time.Millisecond),
		int64(r.staleWhileRevalidate / time.Second), int64(r.staleIfError / time.Second),
		bit(r.neverStale), bit(r.forAuthorized), int64(len(r.header)),
	}
	var text []byte
	for name, lines := range r.header {
		numbers = append(numbers, int64(len(name)), int64(len(lines)))
		text = append(text, name...)
		for _, line := range lines {
			numbers = append(numbers, int64(len(line)))
			text = append(text, line...)
		}
	}
	out := append(make([]byte, 0, 3*len(numbers)+len(text)+len(r.body)+16), kindResponse)
	out = append(binary.AppendVarint(out, int64(len(text))), text...)
	for _, n := range numbers {
		out = binary.AppendVarint(out, n)
	}
	return append(out, r.body...)
}

// decodeResponse reverses encode. The body shares memory with value.
func decodeResponse(value []byte) *response {
	value = value[1:]
	number := func() int64 {
		n, size := binary.Varint(value)
		value = value[size:]
		return n
	}
	size := number()
	text := string(value[:size])
	value = value[size:]
	word := func() (s string) {
		n := number()
		s, text = text[:n], text[n:]
		return s
	}

	r := &response{status: int(number())}
	r.born = time.UnixMilli(number())
	r.lifetime = time.Duration(number()) * time.Millisecond
	r.staleWhileRevalidate = time.Duration(number()) * time.Second
	r.staleIfError = time.Duration(number()) * time.Second
	r.neverStale, r.forAuthorized = number() == 1, number() == 1
	fields := number()
	r.header = make(http.Header, fields)
	lines := make([]string, 0, fields) // one allocation for the usual one line a field
	for range fields {
		name, start := word(), len(lines)
		for range number() {
			lines = append(lines, word())
		}
		r.header[name] = lines[start:len(lines):len(lines)]
	}
	r.body = value
	return r
}

func encodeVariants(vary []string) []byte {
	return append([]byte{kindVariants}, strings.Join(vary, ",")...)
}

func decodeVariants(value []byte) []string { return strings.Split(string(value[1:]), ",") }

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
