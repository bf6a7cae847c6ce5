// Package resp reads Redis requests and writes RESP2 and RESP3 replies. It
// knows nothing of commands, sockets or the store, and it does not allocate
// per request: arguments are views of the caller's buffer.
package resp

// indexedArgs is how many leading arguments a Request finds by table. The
// rest are found by walking, so a request with a million arguments costs no
// more memory than one with three.
const indexedArgs = 6

type span struct{ start, end uint32 }

// Request is one command and its arguments. It is valid until the bytes it was
// parsed from change.
type Request struct {
	raw   []byte
	count int
	index [indexedArgs]span

	// walked is the argument that the last walk stopped at, and walkedSpan
	// is where it lies. Reading arguments in order is therefore linear.
	walked     int
	walkedSpan span

	rewritten []byte // holds raw for an inline request
}

// Len returns the number of arguments, the command's name included. It is zero
// for a blank line or an empty array, which a server ignores.
func (r *Request) Len() int { return r.count }

// Raw returns the request as a RESP array, even if it arrived inline.
func (r *Request) Raw() []byte { return r.raw }

// Arg returns argument i, which must be less than Len. Argument 0 is the
// command's name.
func (r *Request) Arg(i int) []byte {
	if i >= indexedArgs {
		return r.walk(i)
	}
	s := r.index[i]
	return r.raw[s.start:s.end]
}

func (r *Request) walk(i int) []byte {
	if r.walked < indexedArgs || r.walked > i {
		r.walked, r.walkedSpan = indexedArgs-1, r.index[indexedArgs-1]
	}
	for ; r.walked < i; r.walked++ {
		size, start, _ := bulkHeader(r.raw, int(r.walkedSpan.end)+len(crlf))
		r.walkedSpan = span{uint32(start), uint32(start + size)}
	}
	return r.raw[r.walkedSpan.start:r.walkedSpan.end]
}

// Int parses a decimal integer as strictly as Redis does: no sign but a minus,
// no leading zero, no space.
func Int(b []byte) (int64, bool) {
	const maxDigits = 19
	negative := len(b) > 0 && b[0] == '-'
	if negative {
		b = b[1:]
	}
	if len(b) == 0 || len(b) > maxDigits || b[0] == '0' && (negative || len(b) > 1) {
		return 0, false
	}
	var n uint64
	for _, c := range b {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	if negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n < 1<<63
}
