package cachehost

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"unix:/run/a", "/a//b", "tcp://[::1]:80", "6379", "unix:", "tcp:a:b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseAddress(text)
		if err != nil {
			return
		}
		if a.Name == "" || !a.IsTCP() && (a.Network != "unix" || a.Name[0] == '@') {
			t.Errorf("%q became %q", text, a)
		}
	})
}

func TestListeningReplacesNeitherAFileNorALiveSocket(t *testing.T) {
	file, live := Address{"unix", filepath.Join(t.TempDir(), "f")}, Address{"unix", filepath.Join(t.TempDir(), "s")}
	if err := os.WriteFile(file.Name, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	first, err := live.listen()
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	for _, taken := range []Address{file, live} {
		if ln, err := taken.listen(); err == nil {
			ln.Close()
			t.Errorf("%s was replaced", taken)
		}
	}
}
