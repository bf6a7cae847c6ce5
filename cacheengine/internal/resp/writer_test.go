package resp

import (
	"slices"
	"strings"
	"testing"
)

// ceiling grows a buffer up to a size.
type ceiling int

func (c ceiling) Grow(buf []byte, n int) []byte {
	if len(buf)+n > int(c) {
		return nil
	}
	return slices.Grow(buf, n)
}

func TestWriter(t *testing.T) {
	for _, tc := range []struct {
		write        func(*Writer)
		resp2, resp3 string
	}{
		{(*Writer).OK, "+OK\r\n", ""},
		{(*Writer).Null, "$-1\r\n", "_\r\n"},
		{(*Writer).NullArray, "*-1\r\n", "_\r\n"},
		{func(w *Writer) { w.Error("ERR a\r\n+OK") }, "-ERR a  +OK\r\n", ""},
		{func(w *Writer) { w.Int(-1); w.Int(42); w.Int(907); w.Int(1000) }, ":-1\r\n:42\r\n:907\r\n:1000\r\n", ""},
		{func(w *Writer) { w.Bulk(nil); w.BulkString("ab") }, "$0\r\n\r\n$2\r\nab\r\n", ""},
		{func(w *Writer) { w.Map(2); w.Set(1); w.Push(3) }, "*4\r\n*1\r\n*3\r\n", "%2\r\n~1\r\n>3\r\n"},
		{func(w *Writer) { w.Text([]byte("hi")) }, "$2\r\nhi\r\n", "=6\r\ntxt:hi\r\n"},
		{func(w *Writer) { w.Array(2); w.Bool(true); w.ArrayAt(4, 1); w.BulkAt(4, 17) }, "*2\r\n$2\r\n17\r\n*1\r\n:1\r\n", ""},
	} {
		for resp3, want := range map[bool]string{false: tc.resp2, true: tc.resp3} {
			if want == "" {
				want = tc.resp2
			}
			w := Writer{RESP3: resp3}
			w.Reset(nil, ceiling(1000))
			if tc.write(&w); string(w.Bytes()) != want {
				t.Errorf("RESP3 %v: got %q, want %q", resp3, w.Bytes(), want)
			}
		}
	}
}

func TestWriterDropsEverythingAfterARefusal(t *testing.T) {
	var w Writer
	w.Reset(nil, ceiling(100))
	w.OK()
	mark := w.Len()
	w.BulkString(strings.Repeat("x", 200))
	w.OK()
	if w.Missing() < 200 || w.Len() != mark {
		t.Fatalf("missing %d bytes, holding %q", w.Missing(), w.Bytes())
	}
	w.Rewind(mark)
	w.Int(1)
	if w.Missing() != 0 || string(w.Bytes()) != "+OK\r\n:1\r\n" {
		t.Fatalf("after rewinding: missing %d bytes, holding %q", w.Missing(), w.Bytes())
	}
}
