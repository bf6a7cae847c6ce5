package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"headroom/internal/atomicfile"
	"headroom/internal/config"
)

// store writes the state from a goroutine of its own, so that a slow disk
// delays no sample. On a full disk it uses a reserve. If that fails too, the state
// goes to the runtime directory, where it survives all but a reboot.
type store struct {
	path, spare string
	log         *logger
	waiting     chan pendingState
	done        chan struct{}
	failing     bool
	// lost is why the latest state is in neither file, or nil. Any goroutine may load it.
	lost atomic.Pointer[error]
}

type pendingState struct {
	state   state
	written chan struct{}
}

func newStore(c *config.Config, log *logger) *store {
	s := &store{
		path: filepath.Join(c.StateDir, "state.json"), spare: filepath.Join(c.RuntimeDir, "state.spare.json"),
		log: log, waiting: make(chan pendingState, 1), done: make(chan struct{}),
	}
	go func() {
		defer close(s.done)
		for next := range s.waiting {
			s.write(next.state)
			close(next.written)
		}
	}()
	return s
}

// load returns the latest state. It sets aside a file that it cannot use.
func (s *store) load() (saved state, err error) {
	path := s.spare
	text, err := os.ReadFile(path)
	if err != nil {
		path = s.path
		text, err = os.ReadFile(path)
	}
	if errors.Is(err, unix.ENOTDIR) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return saved, err
	}
	if err = json.Unmarshal(text, &saved); err == nil && saved.Version != stateVersion {
		err = fmt.Errorf("this release cannot read version %d", saved.Version)
	}
	if err != nil {
		_ = os.Rename(path, path+".unreadable") // the error below stands either way
		return saved, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}

// save queues a state in place of any that still waits.
func (s *store) save(latest state) <-chan struct{} {
	next := pendingState{latest, make(chan struct{})}
	select {
	case superseded := <-s.waiting:
		next.written = superseded.written
	default:
	}
	s.waiting <- next
	return next.written
}

func (s *store) write(latest state) {
	text, err := json.Marshal(latest)
	if err == nil {
		err = s.replace(text)
	}
	switch {
	case err == nil && s.failing:
		s.log.printf("the state is being saved again")
	case err != nil && !s.failing:
		s.log.printf("cannot save the state, so a reboot would forget any owed silence; monitoring goes on: %v", err)
	}
	s.lost.Store(nil)
	if s.failing = err != nil; s.failing {
		if atomicfile.Write(s.spare, text, 0o600) == nil {
			return
		}
		s.lost.Store(&err)
	}
	_ = os.Remove(s.spare) // an old spare must not outrank the file
}

// replace keeps a second file beside the state, so that it can do without a new
// block or inode: it overwrites that reserve, and has the two change places.
func (s *store) replace(text []byte) error {
	const block = 4096
	reserve := s.path + ".reserve"
	err := atomicfile.Write(s.path, text, 0o600)
	if err != nil && overwrite(reserve, text) == nil && exchange(reserve, s.path) == nil {
		return nil
	}
	if _, missing := os.Lstat(reserve); err == nil && missing != nil {
		_ = atomicfile.Write(reserve, make([]byte, block), 0o600) // the next save tries again
	}
	return err
}

func overwrite(path string, text []byte) error {
	file, err := atomicfile.OpenToAdopt(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Truncate(int64(len(text))), file.Sync(), file.Close())
}

// exchange swaps two files of one directory, at once and for good.
func exchange(a, b string) error {
	dir, err := os.Open(filepath.Dir(a))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE); err != nil {
		return err
	}
	return dir.Sync()
}

func (s *store) close() {
	close(s.waiting)
	await(s.done, exitPatience)
}
