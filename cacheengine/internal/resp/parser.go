package resp

import (
	"bytes"
	"math"
)

const (
	crlf = "\r\n"

	// MaxBulk is the longest argument that the protocol allows. A server may
	// refuse far shorter ones, and pass over them with a Skipper.
	MaxBulk = 512 << 20

	// maxHeader is the longest "*count" or "$size" line, with its ending.
	maxHeader = len("*-9223372036854775808\r\n")
)

// ProtocolError reports input after which the stream cannot be followed.
type ProtocolError interface {
	error
	// Append is Error that does not allocate.
	Append(dst []byte) []byte
}

const errorPrefix = "Protocol error: "

type malformed string

const (
	errArrayLength malformed = "invalid multibulk length"
	errBulkLength  malformed = "invalid bulk length"
	errBulkEnding  malformed = "invalid CRLF in request"
	errInlineSize  malformed = "too big inline request"
	errQuotes      malformed = "unbalanced quotes in request"
)

func (e malformed) Error() string            { return string(e.Append(nil)) }
func (e malformed) Append(dst []byte) []byte { return append(append(dst, errorPrefix...), e...) }

// notBulk is the byte that stood where an argument should have begun.
type notBulk byte

func (e notBulk) Error() string { return string(e.Append(nil)) }
func (e notBulk) Append(dst []byte) []byte {
	return append(append(dst, errorPrefix+"expected '$', got '"...), byte(e), '\'')
}

// Parser reads one connection's requests. Its zero value is ready for use.
type Parser struct {
	// An unfinished request is known to be well formed up to offset checked,
	// with left arguments to come. Resuming there keeps the cost linear
	// however finely the request is split.
	checked, left int
	need          int
}

// IsInline reports whether the request at the front of in, which must not be
// empty, is a line of text and not a RESP array.
func IsInline(in []byte) bool { return in[0] != '*' }

// Need returns the fewest bytes that the request which Parse left unfinished
// can have.
func (p *Parser) Need() int { return p.need }

// Parse reads the request at the front of in, which must not be empty, into r
// and returns its size. Zero means that it is unfinished: the next call must
// present the same bytes again, with any that have followed.
func (p *Parser) Parse(in []byte, r *Request) (int, ProtocolError) {
	if IsInline(in) {
		p.need = len(in) + 1
		return parseInline(in, r)
	}
	if p.left > 0 && p.checked <= len(in) {
		if end, err := p.arguments(in, p.checked, p.left, r); end == 0 {
			return 0, err
		}
	}
	count, pos, err := arrayHeader(in)
	if pos == 0 {
		p.need = len(in) + 1
		return 0, err
	}
	end, err := p.arguments(in, pos, count, r)
	r.raw, r.count, r.walked = in[:end], count, 0
	return end, err
}

// arguments reads count arguments from pos and returns where they end, or zero
// if in stops short.
func (p *Parser) arguments(in []byte, pos, count int, r *Request) (int, ProtocolError) {
	for i := range count {
		size, start, err := bulkHeader(in, pos)
		if start == 0 {
			*p = Parser{checked: pos, left: count - i, need: len(in) + 1}
			return 0, err
		}
		end := start + size
		if end+len(crlf) > len(in) {
			*p = Parser{checked: pos, left: count - i, need: end + len(crlf)}
			return 0, nil
		}
		if string(in[end:end+len(crlf)]) != crlf {
			return 0, errBulkEnding
		}
		if i < indexedArgs {
			r.index[i] = span{uint32(start), uint32(end)}
		}
		pos = end + len(crlf)
	}
	p.left = 0
	return pos, nil
}

// arrayHeader reads the "*count" line that opens in. next is the offset after
// it, or zero if the line is unfinished or wrong.
func arrayHeader(in []byte) (count, next int, err ProtocolError) {
	if len(in) >= 4 && in[1]-'0' <= 9 && string(in[2:4]) == crlf {
		return int(in[1] - '0'), 4, nil
	}
	n, next, ok := headerNumber(in, 0)
	if !ok || n > math.MaxInt32 {
		return 0, 0, errArrayLength
	}
	return int(max(n, 0)), next, nil
}

// bulkHeader reads the "$size" line at pos, with arrayHeader's results. Sizes
// of up to three digits, which is nearly all of them, take no loop.
func bulkHeader(in []byte, pos int) (size, next int, err ProtocolError) {
	if h := in[pos:]; len(h) >= 6 && h[0] == '$' && h[1]-'1' < 9 {
		a, b, c := int(h[1]-'0'), int(h[2]-'0'), int(h[3]-'0')
		switch {
		case string(h[2:4]) == crlf:
			return a, pos + 4, nil
		case b <= 9 && string(h[3:5]) == crlf:
			return a*10 + b, pos + 5, nil
		case b <= 9 && c <= 9 && string(h[4:6]) == crlf:
			return a*100 + b*10 + c, pos + 6, nil
		}
	}
	if pos == len(in) {
		return 0, 0, nil
	}
	if in[pos] != '$' {
		return 0, 0, notBulk(in[pos])
	}
	n, next, ok := headerNumber(in, pos)
	if !ok || n < 0 || n > MaxBulk {
		return 0, 0, errBulkLength
	}
	return int(n), next, nil
}

// headerNumber reads the number after the type byte at pos. An unfinished line
// is ok, with a next of zero.
func headerNumber(in []byte, pos int) (n int64, next int, ok bool) {
	line := in[pos:min(len(in), pos+maxHeader)]
	end := bytes.IndexByte(line, '\n')
	if end < 0 {
		return 0, 0, len(line) < maxHeader
	}
	if line[end-1] != '\r' {
		return 0, 0, false
	}
	n, ok = Int(line[1 : end-1])
	return n, pos + end + 1, ok
}
