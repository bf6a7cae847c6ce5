package main

import (
	"os"
	"path/filepath"
	"testing"

	"headroom/internal/config"
	"headroom/internal/fakehost"
	"headroom/probe"
)

func TestACaptureCutShortNeverReplaysAsHealthy(t *testing.T) {
	files, err := probe.New(probe.Config{Root: fakehost.New(t).Root}).Capture()
	if err != nil {
		t.Fatal(err)
	}
	for range 10 { // the files are written in no fixed order
		dir := t.TempDir()
		obstacle := filepath.Join(dir, "disks.json")
		if err := os.Mkdir(obstacle, 0o755); err != nil {
			t.Fatal(err)
		}
		if saveCapture(dir, files) == nil {
			t.Fatal("a directory was replaced by a file")
		}
		if err := os.Remove(obstacle); err != nil {
			t.Fatal(err)
		}
		if r, err := replay(new(config.Config), []string{dir}); err == nil && !r.State.Blocks() {
			t.Fatalf("a capture without its disks is %s", r.State)
		}
	}
}
