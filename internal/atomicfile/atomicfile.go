// Package atomicfile replaces a file so that a reader, or a host that loses
// power, sees the old content or the new and never a mixture. It knows nothing
// of what the files hold.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Write replaces path with data. The temporary file has a fixed name, so
// crashes leave at most one behind; a path needs a single writer.
//
// Root hands the file to the directory's owner, so that a command run under
// sudo leaves nothing that the service cannot use.
func Write(path string, data []byte, perm fs.FileMode) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return WriteIn(dir, filepath.Base(path), data, perm)
}

// WriteIn is Write in an open directory, whatever its path has come to name.
func WriteIn(dir *os.File, name string, data []byte, perm fs.FileMode) error {
	return replace(dir, name, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func replace(dir *os.File, name string, perm fs.FileMode, fill func(io.Writer) error) error {
	at, temp, path := int(dir.Fd()), "."+name+".new", filepath.Join(dir.Name(), name)
	_ = unix.Unlinkat(at, temp, 0) // O_EXCL reports whatever this cannot clear
	fd, err := unix.Openat(at, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(perm))
	if err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	err = errors.Join(file.Chmod(perm), giveToOwner(file, dir.Stat), fill(file))
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		if err = unix.Renameat(at, temp, at, name); err == nil {
			return dir.Sync()
		}
		err = &fs.PathError{Op: "replace", Path: path, Err: err}
	}
	_ = unix.Unlinkat(at, temp, 0)
	return err
}

// OpenToAdopt is os.OpenFile, but refuses a symbolic link. Whoever owns the
// directory could plant one, and root would hand them what it points to.
func OpenToAdopt(path string, flag int, perm fs.FileMode) (*os.File, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NOFOLLOW, perm)
	if errors.Is(err, syscall.ELOOP) {
		err = fmt.Errorf("%s is a symbolic link, which is not followed; remove it", path)
	}
	return file, err
}

// Adopt gives an open file or directory to the owner of the directory that
// holds it. It does nothing unless the caller is root.
func Adopt(file *os.File) error {
	return giveToOwner(file, func() (fs.FileInfo, error) { return os.Stat(filepath.Dir(file.Name())) })
}

func giveToOwner(file *os.File, statParent func() (fs.FileInfo, error)) error {
	if os.Geteuid() != 0 {
		return nil
	}
	parent, err := statParent()
	if err != nil {
		return err
	}
	if owner, ok := parent.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
		return file.Chown(int(owner.Uid), int(owner.Gid))
	}
	return nil
}
