package agent

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"headroom/internal/atomicfile"
	"headroom/internal/config"
)

// Lock makes the state and runtime directories and claims them, as whoever
// writes state must. It locks the directories themselves, which works on a full
// or read-only disk. One that cannot be made is passed over: monitoring goes on.
func Lock(c *config.Config) (unlock func(), err error) {
	var held []*os.File
	unlock = func() {
		for _, dir := range held {
			dir.Close()
		}
	}
	modes := []os.FileMode{0o700, 0o750} // the group reaches the cache's socket
	for i, path := range []string{c.StateDir, c.RuntimeDir} {
		dir, err := openDir(path, modes[i])
		if errors.Is(err, errForeign) {
			unlock()
			return nil, fmt.Errorf("%s %w", path, err)
		}
		if err != nil {
			continue
		}
		again := slices.ContainsFunc(held, func(other *os.File) bool { return sameFile(dir, other) })
		held = append(held, dir)
		if !again && errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			unlock()
			return nil, fmt.Errorf("another agent is already running on %s; stop it, or set state_dir and runtime_dir to others", path)
		}
	}
	return unlock, nil
}

// markRunning lets Running know of the daemon until unmark is called, even on a
// read-only disk. Lock's flock will not do: only taking that can test it, which
// would turn away an agent that is starting.
func markRunning(stateDir string) (unmark func()) {
	dir, err := os.Open(stateDir)
	if err != nil {
		return func() {}
	}
	_ = unix.FcntlFlock(dir.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}) // it only improves a message
	return func() { dir.Close() }
}

// Running reports whether a daemon keeps its state in a directory, and has had
// its chance to listen for commands.
func Running(stateDir string) bool {
	dir, err := os.Open(stateDir)
	if err != nil {
		return false
	}
	defer dir.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(dir.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// errForeign stops a user from pinging behind the back of state that they cannot read.
var errForeign = errors.New("belongs to another user (permission denied); run this with sudo, or set state_dir and runtime_dir")

func openDir(path string, mode os.FileMode) (*os.File, error) {
	_, missing := os.Stat(path)
	if err := os.MkdirAll(path, mode); err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	if errors.Is(err, os.ErrPermission) {
		return nil, errForeign
	}
	if err == nil && missing != nil {
		_ = atomicfile.Adopt(dir) // a failure shows when the owner first writes there
	}
	return dir, err
}

func sameFile(a, b *os.File) bool {
	first, err1 := a.Stat()
	second, err2 := b.Stat()
	return err1 == nil && err2 == nil && os.SameFile(first, second)
}
