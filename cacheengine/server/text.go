package server

import "strconv"

// text is a message being put together, in place of fmt and of string addition.
// No command may leave garbage on the Go heap, where no limit counts it.
type text []byte

// maxText holds the longest: INFO, or CLIENT INFO with three names of the longest.
const maxText = 4 << 10

// maxQuoted is as much of an argument as an error repeats.
const maxQuoted = 128

// compose starts a text, which is valid until the next is started.
func (c *session) compose(parts ...string) text { return text(c.server.text[:0]).add(parts...) }

func (t text) add(parts ...string) text {
	for _, part := range parts {
		t = append(t, part...)
	}
	return t
}

func (t text) quote(arg []byte) text { return append(t, arg[:min(len(arg), maxQuoted)]...) }

func (t text) number(n int64) text { return strconv.AppendInt(t, n, 10) }

func (t text) decimal(x float64, places int) text { return strconv.AppendFloat(t, x, 'f', places, 64) }

// lower and upper change the case of the ASCII letters in place.
func (t text) lower() text { return t.shift('A', 'a') }
func (t text) upper() text { return t.shift('a', 'A') }

func (t text) shift(from, to byte) text {
	for i, c := range t {
		if c-from <= 'z'-'a' {
			t[i] = c - from + to
		}
	}
	return t
}
