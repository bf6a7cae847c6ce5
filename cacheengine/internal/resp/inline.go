package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

// MaxInline is the longest inline request. They are typed by people and sent
// by health checks; programs send arrays.
const MaxInline = 16 << 10

const spaces = " \t\r\n\v\f"

// parseInline rewrites a line of words as a RESP array and parses that, so
// that everything after it handles one form.
func parseInline(in []byte, r *Request) (int, ProtocolError) {
	end := bytes.IndexByte(in[:min(len(in), MaxInline)], '\n')
	if end < 0 {
		if len(in) >= MaxInline {
			return 0, errInlineSize
		}
		return 0, nil
	}
	out, count := r.rewritten[:0], 0
	for rest := in[:end]; ; count++ {
		if rest = bytes.TrimLeft(rest, spaces); len(rest) == 0 {
			break
		}
		var ok bool
		start := len(out)
		if out, rest, ok = appendWord(out, rest); !ok {
			return 0, errQuotes
		}
		out = append(insertHeader(out, start, '$', len(out)-start), crlf...)
	}
	r.rewritten = insertHeader(out, 0, '*', count)
	var p Parser
	_, err := p.Parse(r.rewritten, r)
	return end + 1, err
}

// appendWord unquotes the word at the front of line onto out.
func appendWord(out, line []byte) (word, rest []byte, ok bool) {
	var quote byte
	for len(line) > 0 {
		c, size := line[0], 1
		switch {
		case quote == 0 && isSpace(c):
			return out, line, true
		case quote == 0 && (c == '"' || c == '\''):
			quote, line = c, line[1:]
			continue
		case quote != 0 && c == quote:
			return out, line[1:], len(line) == 1 || isSpace(line[1])
		case c == '\\' && len(line) > 1 && (quote == '"' || quote == '\'' && line[1] == '\''):
			c, size = unescape(line)
		}
		out, line = append(out, c), line[size:]
	}
	return out, nil, quote == 0
}

// unescape decodes the backslash sequence that opens s.
func unescape(s []byte) (c byte, size int) {
	if len(s) >= 4 && s[1] == 'x' {
		var b [1]byte
		if _, err := hex.Decode(b[:], s[2:4]); err == nil {
			return b[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", s[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return s[1], 2
}

func isSpace(c byte) bool { return strings.IndexByte(spaces, c) >= 0 }
