package server

import (
	"errors"
	"io"
	"net"
	"os"
	"path"
	"strings"
	"testing"
	"time"
)

func TestGlob(t *testing.T) {
	for _, tc := range []struct {
		pattern, name string
		want          bool
	}{
		{"*", "", true}, {"", "a", false}, {"a*b*c", "a/xb/bc", true}, {"a*b", "abc", false}, {"?", "\xff", true},
		{"[a-c]", "b", true}, {"[c-a]", "b", true}, {"[^a]", "a", false}, {`[\]]`, "]", true}, {"[ab", "b", true},
		{`\*`, "*", true}, {`\*`, "a", false}, {`a\`, `a\`, true},
		{strings.Repeat("a*", 30) + "b", strings.Repeat("a", 100), false},
	} {
		if got := matchGlob([]byte(tc.pattern), []byte(tc.name)); got != tc.want {
			t.Errorf("%q against %q: got %v", tc.pattern, tc.name, got)
		}
	}
}

// FuzzGlob compares with path.Match, where the two languages agree.
func FuzzGlob(f *testing.F) {
	f.Add(`a*[bc]?\*`, "aabx*")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		got := matchGlob([]byte(pattern), []byte(name))
		want, err := path.Match(pattern, name)
		differs := strings.ContainsFunc(pattern+name, func(r rune) bool { return r == '/' || r == '-' || r > '~' })
		if err == nil && !differs && got != want {
			t.Errorf("%q against %q: got %v", pattern, name, got)
		}
	})
}

// FuzzServe holds that no input makes the server panic, hang or keep memory.
func FuzzServe(f *testing.F) {
	for _, cmd := range commands() {
		f.Add([]byte("HSET h f 1\nSET k 1\nMULTI\n" + strings.ReplaceAll(cmd.name, "|", " ") + " k 1 2\nEXEC\n" + encode(cmd.name, "h", "-1")))
	}
	fx := start(f, Config{})
	f.Fuzz(func(t *testing.T, in []byte) {
		c := dial(t, "unix", fx.path)
		go func() {
			// The server may close first, which is an answer too.
			_, _ = c.Write(in)
			_ = c.Conn.(*net.UnixConn).CloseWrite()
		}()
		if _, err := io.Copy(io.Discard, c); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal(err)
		}
		for _, w := range fx.server.Warnings(time.Now()) {
			if w.Code == "panic" {
				t.Fatal(w.Message)
			}
		}
		if stats := fx.server.Stats(); stats.ClientBytes != 0 || stats.MaxClients == 0 {
			t.Fatalf("%+v", stats)
		}
	})
}
