// Package scratch gives a benchmark a temporary directory, and lets it stand in
// for a test towards pgtest and fakehost.
package scratch

import (
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"

	"headroom/bench/internal/measure"
)

// Space is a temporary directory and what must be undone before it goes.
type Space struct {
	Dir      string
	cleanups []func()
}

// New makes a Space whose directory's name starts with prefix.
func New(prefix string) *Space { return &Space{Dir: measure.Must(os.MkdirTemp("", prefix))} }

// Helper, Cleanup, Errorf, Fatalf and TempDir are a test's. Any error ends the run.
func (s *Space) Helper()                           {}
func (s *Space) Cleanup(cleanup func())            { s.cleanups = append(s.cleanups, cleanup) }
func (s *Space) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (s *Space) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (s *Space) TempDir() string                   { return measure.Must(os.MkdirTemp(s.Dir, "")) }

// Close runs the cleanups, last first, and removes the directory.
func (s *Space) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	measure.Check(os.RemoveAll(s.Dir))
}

// Path returns a path in the directory.
func (s *Space) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write replaces a file in the directory at once, and returns its path.
func (s *Space) Write(name, text string) string {
	path := s.Path(name)
	measure.Check(os.WriteFile(path+".new", []byte(text), 0o600))
	measure.Check(os.Rename(path+".new", path))
	return path
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress() string {
	listener := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}
