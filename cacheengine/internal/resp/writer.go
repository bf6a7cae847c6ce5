package resp

import "strconv"

// Grower enlarges a Writer's buffer.
type Grower interface {
	// Grow returns a buffer with buf's contents and room for n more bytes,
	// or nil if there is none to be had.
	Grow(buf []byte, n int) []byte
}

// Writer appends replies to a buffer that it never enlarges itself. Once its
// Grower refuses, it drops what follows and counts it in Missing; the caller
// then rewinds to the start of the reply and decides what to do.
type Writer struct {
	// RESP3 selects the protocol for nulls, maps, pushes and verbatim text.
	RESP3 bool

	buf     []byte
	limit   int // cap(buf), or 0 once something was dropped
	missing int
	grower  Grower
}

// Reset makes w append to buf.
func (w *Writer) Reset(buf []byte, g Grower) {
	w.buf, w.limit, w.missing, w.grower = buf, cap(buf), 0, g
}

// Bytes returns everything written.
func (w *Writer) Bytes() []byte { return w.buf }

// Len returns the number of bytes written, which serves as a mark for Rewind.
func (w *Writer) Len() int { return len(w.buf) }

// Missing returns how many more bytes of room the dropped writes called for.
func (w *Writer) Missing() int { return w.missing }

// Rewind forgets everything after mark, dropped writes included.
func (w *Writer) Rewind(mark int) {
	w.buf, w.limit, w.missing = w.buf[:mark], cap(w.buf), 0
}

// Reserve reports whether n more bytes fit, enlarging the buffer if it must.
// If they do not, they count as dropped.
func (w *Writer) Reserve(n int) bool {
	return len(w.buf)+n <= w.limit || w.grow(n, 0)
}

// Scratch returns an empty slice with room for n bytes, valid until the next
// write. It fails as Reserve does.
func (w *Writer) Scratch(n int) ([]byte, bool) {
	if !w.Reserve(n) {
		return nil, false
	}
	return w.buf[len(w.buf):], true
}

// room is Reserve for n bytes and their framing.
func (w *Writer) room(n int) bool {
	return len(w.buf)+n+framing <= w.limit || w.grow(n, framing)
}

// framing is the most that a header and a line ending add to a payload.
const framing = maxHeader + len("txt:") + len(crlf)

func (w *Writer) grow(n, spare int) bool {
	if w.missing > 0 {
		// Counting typical framing keeps the estimate for many short
		// elements near the truth. The cap keeps it from overflowing.
		w.missing = min(w.missing+n+len("$99\r\n\r\n"), 2*MaxBulk)
		return false
	}
	if buf := w.grower.Grow(w.buf, n+spare); buf != nil {
		w.buf, w.limit = buf, cap(buf)
		return true
	}
	w.missing, w.limit = n+framing, 0
	return false
}

// Raw writes bytes that are already in protocol form.
func (w *Writer) Raw(b []byte) {
	if w.Reserve(len(b)) {
		w.buf = append(w.buf, b...)
	}
}

func (w *Writer) literal(s string) {
	if w.Reserve(len(s)) {
		w.buf = append(w.buf, s...)
	}
}

// OK writes the usual acknowledgement.
func (w *Writer) OK() {
	if w.Reserve(len("+OK\r\n")) {
		w.buf = append(w.buf, "+OK\r\n"...)
	}
}

// Status writes a simple string.
func (w *Writer) Status(s string) { writeLine(w, '+', s) }

// Error writes an error, which starts with its code, such as "ERR".
func (w *Writer) Error(s string) { writeLine(w, '-', s) }

// ErrorBytes is Error for a text that has been put together.
func (w *Writer) ErrorBytes(b []byte) { writeLine(w, '-', b) }

// writeLine turns line breaks into spaces, so that text quoted from a request
// cannot pass for a second reply.
func writeLine[T string | []byte](w *Writer, kind byte, s T) {
	if !w.room(len(s)) {
		return
	}
	w.buf = append(w.buf, kind)
	for i := range len(s) {
		c := s[i]
		if c == '\r' || c == '\n' {
			c = ' '
		}
		w.buf = append(w.buf, c)
	}
	w.buf = append(w.buf, crlf...)
}

// Int writes an integer.
func (w *Writer) Int(n int64) { w.header(':', n) }

// Bool writes 1 or 0, as Redis's commands do in both protocols.
func (w *Writer) Bool(b bool) {
	if b {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Null writes a missing value.
func (w *Writer) Null() { w.null("$-1\r\n") }

// NullArray writes a missing array.
func (w *Writer) NullArray() { w.null("*-1\r\n") }

func (w *Writer) null(resp2 string) {
	if w.RESP3 {
		w.literal("_\r\n")
	} else {
		w.literal(resp2)
	}
}

// Bulk writes a binary-safe string.
func (w *Writer) Bulk(b []byte) { copy(w.BulkSpace(len(b)), b) }

// BulkString is Bulk for a string.
func (w *Writer) BulkString(s string) { copy(w.BulkSpace(len(s)), s) }

// BulkSpace writes a string of n bytes and returns them for the caller to fill
// before its next write. It returns nil if the string was dropped.
func (w *Writer) BulkSpace(n int) []byte {
	if !w.room(n) {
		return nil
	}
	buf := appendHeader(w.buf, '$', int64(n))
	start := len(buf)
	w.buf = append(buf[:start+n], crlf...)
	return buf[start : start+n : start+n]
}

// Text writes a report meant to be shown as it is, such as INFO's.
func (w *Writer) Text(b []byte) {
	const format = "txt:"
	if !w.RESP3 {
		w.Bulk(b)
	} else if w.room(len(b)) {
		w.buf = appendHeader(w.buf, '=', int64(len(format)+len(b)))
		w.buf = append(append(append(w.buf, format...), b...), crlf...)
	}
}

// Array opens an array of n elements.
func (w *Writer) Array(n int) { w.header('*', int64(n)) }

// ArrayAt makes an array of the n elements written since mark, for a caller
// that could not count them beforehand.
func (w *Writer) ArrayAt(mark, n int) {
	if w.room(0) {
		w.buf = insertHeader(w.buf, mark, '*', n)
	}
}

// MapAt is ArrayAt for n pairs.
func (w *Writer) MapAt(mark, n int) {
	if !w.RESP3 {
		w.ArrayAt(mark, 2*n)
	} else if w.room(0) {
		w.buf = insertHeader(w.buf, mark, '%', n)
	}
}

// BulkAt inserts the digits of n as a string at mark. A scan learns its cursor
// last and replies with it first.
func (w *Writer) BulkAt(mark int, n uint64) {
	var space [maxHeader]byte
	digits := append(strconv.AppendUint(space[:0], n, 10), crlf...)
	if w.room(len(digits)) {
		w.buf = insertHeader(insert(w.buf, mark, digits), mark, '$', len(digits)-len(crlf))
	}
}

// Map opens a map of n pairs, which RESP2 sends as a flat array.
func (w *Writer) Map(n int) { w.aggregate('%', n, 2*n) }

// Set opens a set of n elements.
func (w *Writer) Set(n int) { w.aggregate('~', n, n) }

// Push opens an out-of-band message of n elements.
func (w *Writer) Push(n int) { w.aggregate('>', n, n) }

// MarkPush makes a written array into a push for one protocol or the other, so
// that a message need be built only once for all its recipients.
func MarkPush(array []byte, resp3 bool) {
	array[0] = '*'
	if resp3 {
		array[0] = '>'
	}
}

func (w *Writer) aggregate(kind byte, n, resp2Elements int) {
	if w.RESP3 {
		w.header(kind, int64(n))
	} else {
		w.Array(resp2Elements)
	}
}

func (w *Writer) header(kind byte, n int64) {
	if w.room(0) {
		w.buf = appendHeader(w.buf, kind, n)
	}
}

func appendHeader(b []byte, kind byte, n int64) []byte {
	switch u := uint64(n); {
	case u < 10:
		return append(b, kind, '0'+byte(u), '\r', '\n')
	case u < 100:
		return append(b, kind, '0'+byte(u/10), '0'+byte(u%10), '\r', '\n')
	case u < 1000:
		return append(b, kind, '0'+byte(u/100), '0'+byte(u/10%10), '0'+byte(u%10), '\r', '\n')
	}
	return append(strconv.AppendInt(append(b, kind), n, 10), crlf...)
}

// insertHeader puts a line such as "*3\r\n" into b at offset at.
func insertHeader(b []byte, at int, kind byte, n int) []byte {
	var space [maxHeader]byte
	return insert(b, at, appendHeader(space[:0], kind, int64(n)))
}

// insert is slices.Insert without the overlap check that moves part to the heap.
func insert(b []byte, at int, part []byte) []byte {
	b = append(b, part...)
	copy(b[at+len(part):], b[at:])
	copy(b[at:], part)
	return b
}
