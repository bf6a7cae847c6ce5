package resp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"headroom/internal/resptest"
)

var encode = resptest.Encode

func argsOf(r *Request) []string {
	args := make([]string, r.Len())
	for i := range args {
		args[i] = string(r.Arg(i))
	}
	return args
}

// parseInSteps shows a parser step more bytes each time, as a socket would.
func parseInSteps(t *testing.T, in []byte, step int) (args []string, size int, err error) {
	t.Helper()
	var p Parser
	var r Request
	need := 0
	for shown := min(step, len(in)); ; shown = min(shown+step, len(in)) {
		if size, err = p.Parse(in[:shown], &r); err != nil {
			return nil, 0, err
		}
		if size > 0 {
			if size < need {
				t.Fatalf("asked for %d bytes of a request that has %d", need, size)
			}
			return argsOf(&r), size, nil
		}
		if need = p.Need(); need <= shown {
			t.Fatalf("asked for %d bytes when shown %d", need, shown)
		}
		if shown == len(in) {
			return nil, 0, nil
		}
	}
}

func TestParse(t *testing.T) {
	many := strings.Fields("MSET a 1 b 2 c 3 d 4 e 5 f 6")
	sizes := []string{"", "x", strings.Repeat("y", 10), strings.Repeat("z", 999), strings.Repeat("w", 1000)}
	for in, want := range map[string][]string{
		encode("GET", "k"):                 {"GET", "k"},
		encode("SET", "a\r\nb", "\x00"):    {"SET", "a\r\nb", "\x00"},
		encode(many...):                    many,
		encode(sizes...):                   sizes,
		"*0\r\n":                           {},
		"*-1\r\n":                          {},
		"\r\n":                             {},
		"PING\n":                           {"PING"},
		"  set \t k  v \r\n":               {"set", "k", "v"},
		`set "a b" "\x41\n\"\xZZ"` + "\n":  {"set", "a b", "A\n\"xZZ"},
		`set 'it\'s' 'a\n' "" a"b"` + "\n": {"set", "it's", `a\n`, "", "ab"},
	} {
		for _, step := range []int{1, 7, len(in) + 5} {
			got, size, err := parseInSteps(t, []byte(in+"*1\r\n$"), step)
			if err != nil || size != len(in) || !slices.Equal(got, want) {
				t.Errorf("%q in steps of %d: %q, %d bytes, %v", in, step, got, size, err)
			}
		}
	}
}

func TestParseRejects(t *testing.T) {
	for in, want := range map[string]string{
		"*x\r\n":                       "invalid multibulk length",
		"*1\n":                         "invalid multibulk length",
		"*3000000000\r\n":              "invalid multibulk length",
		"*" + strings.Repeat("1", 40):  "invalid multibulk length",
		"*1\r\nfoo\r\n":                "expected '$', got 'f'",
		"*1\r\n$-1\r\n":                "invalid bulk length",
		"*1\r\n$01\r\na\r\n":           "invalid bulk length",
		"*1\r\n$2000000000\r\n":        "invalid bulk length",
		"*1\r\n$1\r\nabc":              "invalid CRLF in request",
		"get \"a\n":                    "unbalanced quotes in request",
		"get 'a'b\n":                   "unbalanced quotes in request",
		strings.Repeat("a", MaxInline): "too big inline request",
	} {
		if _, _, err := parseInSteps(t, []byte(in), 3); err == nil || err.Error() != "Protocol error: "+want {
			t.Errorf("%.30q: got %v, want %s", in, err, want)
		}
	}
}

func TestArgumentsInAnyOrder(t *testing.T) {
	args := make([]string, 40)
	for i := range args {
		args[i] = strconv.Itoa(i * i * i)
	}
	var r Request
	if _, err := new(Parser).Parse([]byte(encode(args...)), &r); err != nil {
		t.Fatal(err)
	}
	for _, i := range []int{39, 6, 6, 20, 0, 21, 7, 5, 38} {
		if got := string(r.Arg(i)); got != args[i] {
			t.Errorf("argument %d is %q, want %q", i, got, args[i])
		}
	}
}

func TestParsingAndReplyingDoNotAllocate(t *testing.T) {
	var p Parser
	var r Request
	var w Writer
	inputs := [][]byte{[]byte(encode(strings.Fields("MSET a 1 b 2 c 3 d 4")...)), []byte("get \"k\\x41\"\r\n")}
	out := make([]byte, 0, 1024)
	allocations := testing.AllocsPerRun(100, func() {
		for _, in := range inputs {
			if _, err := p.Parse(in, &r); err != nil {
				t.Fatal(err)
			}
			w.Reset(out, nil)
			w.Bulk(r.Arg(r.Len() - 1))
			w.Int(1 << 40)
			w.Error("ERR an error whose text is longer than thirty-two bytes")
			w.ArrayAt(0, 3)
			w.BulkAt(0, 12345)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations a run", allocations)
	}
}

// skipInSteps returns the arguments that a Skipper shows, and the bytes it uses.
func skipInSteps(t *testing.T, in []byte, step int) (seen []string, used int) {
	t.Helper()
	var s Skipper
	used = s.Start(in)
	for shown := used; s.Active(); {
		if shown == len(in) {
			t.Fatal("the skipper wants more than the request has")
		}
		shown = min(shown+step, len(in))
		n, err := s.Skip(in[used:shown], func(_ int, arg []byte) { seen = append(seen, string(arg)) })
		if err != nil {
			t.Fatal(err)
		}
		used += n
	}
	return seen, used
}

func TestSkipperShowsOnlyShortArguments(t *testing.T) {
	in := encode("MSET", "a", strings.Repeat("x", MaxSeen+1), "b", "")
	for _, step := range []int{1, 100, len(in) + 5} {
		seen, used := skipInSteps(t, []byte(in+"PING\r\n"), step)
		if used != len(in) || !slices.Equal(seen, []string{"MSET", "a", "b", ""}) {
			t.Errorf("steps of %d: used %d of %d, saw %q", step, used, len(in), seen)
		}
	}
}

// FuzzParse holds that splitting never changes the outcome, that Raw is the
// canonical encoding, and that a Skipper agrees on where a request ends.
func FuzzParse(f *testing.F) {
	f.Add([]byte(encode("SET", "key", "value", "EX", "10", "NX", "GET")), uint8(1))
	f.Add([]byte("set \"a\\x00\" 'b'\r\n"), uint8(3))
	f.Add([]byte("*2\r\n$100\r\nshort"), uint8(0))
	f.Fuzz(func(t *testing.T, in []byte, step uint8) {
		if len(in) == 0 {
			return
		}
		want, wantSize, wantErr := parseInSteps(t, in, len(in))
		got, size, err := parseInSteps(t, in, int(step)+1)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || size != wantSize || !slices.Equal(got, want) {
			t.Fatalf("whole: %q, %d, %v; split: %q, %d, %v", want, wantSize, wantErr, got, size, err)
		}
		if len(got) == 0 {
			return
		}
		var r Request
		if _, err := new(Parser).Parse(in, &r); err != nil || string(r.Raw()) != encode(got...) {
			t.Fatalf("%q is held as %q (%v)", got, r.Raw(), err)
		}
		if _, used := skipInSteps(t, r.Raw(), int(step)+1); used != len(r.Raw()) {
			t.Fatalf("skipped %d of %d bytes", used, len(r.Raw()))
		}
	})
}

func FuzzInt(f *testing.F) {
	for _, s := range []string{"0", "-0", "+1", "01", " 1", "", "-", "9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		want, err := strconv.ParseInt(s, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == s
		if got, ok := Int([]byte(s)); ok != canonical || ok && got != want {
			t.Fatalf("Int(%q) = %d, %v", s, got, ok)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	in := []byte(encode("SET", "key:000000123456", strings.Repeat("x", 100)))
	var p Parser
	var r Request
	for b.Loop() {
		if _, err := p.Parse(in, &r); err != nil {
			b.Fatal(err)
		}
	}
}
