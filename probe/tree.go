package probe

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	// pieceSize holds most of the kernel's files.
	pieceSize = 8192
	// largestFile is far above any file that is read whole.
	largestFile = 1 << 20
)

var digestSeed = maphash.MakeSeed()

// tree reads the files under a root. It is not safe for concurrent use.
type tree struct {
	root string
	// live says that the root's proc is a real procfs.
	live   bool
	procFS *procfs.FS
	buffer []byte
	held   map[string]*os.File
}

func newTree(root string) tree {
	t := tree{root: filepath.Clean(root + "/"), held: map[string]*os.File{}}
	var stat unix.Statfs_t
	t.live = unix.Statfs(t.path("proc"), &stat) == nil && stat.Type == unix.PROC_SUPER_MAGIC
	return t
}

// lookingOut reports that we are in a container and were given the host's root,
// so that what describes our own process does not describe the host.
func (t *tree) lookingOut() bool { return t.live && t.root != "/" }

func (t *tree) path(name string) string { return filepath.Join(t.root, name) }

func (t *tree) proc() (procfs.FS, error) {
	if t.procFS == nil {
		proc, err := procfs.NewFS(t.path("proc"))
		if err != nil {
			return proc, err
		}
		t.procFS = &proc
	}
	return *t.procFS, nil
}

// open bypasses os.File, whose poller registration would double the system calls.
func (t *tree) open(name string) (fd int, err error) {
	path := t.path(name)
	if fd, err = unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return 0, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// hold lends read a file that every sample needs. A kernel's stays open until it
// fails, since finding it costs as much as reading it. A copy may be replaced.
func (t *tree) hold(name string, read func(fd int) error) error {
	file := t.held[name]
	if file == nil {
		fd, err := t.open(name)
		if err != nil {
			return err
		}
		file = os.NewFile(uintptr(fd), name) // so that it is closed when the tree is collected
		t.held[name] = file
	}
	err := read(int(file.Fd()))
	if err != nil || !t.live {
		file.Close()
		delete(t.held, name)
	}
	return err
}

// release closes the files that are held.
func (t *tree) release() {
	for _, file := range t.held {
		file.Close()
	}
	clear(t.held)
}

// readFile returns a small file's content, which is valid until the next read.
func (t *tree) readFile(name string) ([]byte, error) {
	fd, err := t.open(name)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return t.readAll(name, fd)
}

// readHeld is readFile for a file that every sample needs.
func (t *tree) readHeld(name string) (text []byte, err error) {
	err = t.hold(name, func(fd int) (err error) {
		text, err = t.readAll(name, fd)
		return err
	})
	return text, err
}

func (t *tree) readAll(name string, fd int) ([]byte, error) {
	for size := 0; size < largestFile; {
		if size == len(t.buffer) {
			t.buffer = append(t.buffer, make([]byte, size+pieceSize)...)
		}
		n, err := unix.Pread(fd, t.buffer[size:], int64(size))
		if err != nil {
			return nil, &os.PathError{Op: "read", Path: t.path(name), Err: err}
		}
		if n == 0 {
			return t.buffer[:size], nil
		}
		size += n
	}
	return nil, fmt.Errorf("%s is over 1 MiB", t.path(name))
}

// digest tells one content of a held file from another, in fixed memory.
func (t *tree) digest(name string) (uint64, error) {
	if t.buffer == nil {
		t.buffer = make([]byte, pieceSize)
	}
	var hash maphash.Hash
	hash.SetSeed(digestSeed)
	err := t.hold(name, func(fd int) error {
		for offset := int64(0); ; {
			n, err := unix.Pread(fd, t.buffer, offset)
			if err != nil {
				return &os.PathError{Op: "read", Path: t.path(name), Err: err}
			}
			if n == 0 {
				return nil
			}
			_, _ = hash.Write(t.buffer[:n]) // it never fails
			offset += int64(n)
		}
	})
	return hash.Sum64(), err
}

// readNumber reads a file that holds one number, with readFile or readHeld.
func (t *tree) readNumber(read func(string) ([]byte, error), name string) (uint64, error) {
	text, err := read(name)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", t.path(name), err)
	}
	return n, nil
}

// absentIfMissing turns a file that is not there into ErrAbsent.
func absentIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported) {
		return ErrAbsent
	}
	return err
}
