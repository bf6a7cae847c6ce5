package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// playTranscripts runs each file of testdata/transcripts. A line is
// "command => reply", or "=> reply" for one that comes unasked; "2: " before
// it means a second client.
func playTranscripts(t *testing.T, connect func(*testing.T) (first, second *client)) {
	paths, err := filepath.Glob("testdata/transcripts/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no transcripts (%v)", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			must(t, err)
			first, second := connect(t)
			first.check("FLUSHALL", "+OK")
			for line := range strings.Lines(string(text)) {
				c := first
				if rest, ok := strings.CutPrefix(line, "2: "); ok {
					c, line = second, rest
				}
				if command, want, ok := strings.Cut(line, "=>"); ok {
					c.check(command, strings.TrimSpace(want)) // a blank line is ignored
				}
			}
		})
	}
}

func TestTranscripts(t *testing.T) {
	playTranscripts(t, func(t *testing.T) (*client, *client) {
		f := start(t, Config{})
		return f.dial(), f.dial()
	})
}
