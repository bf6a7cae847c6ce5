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
)

// Write replaces path with data.
func Write(path string, data []byte, perm fs.FileMode) error {
	return WriteFunc(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteFunc replaces path with what fill writes. The temporary file has a fixed
// name, so crashes leave at most one behind; a path needs a single writer.
//
// Root hands the file to the directory's owner, so that a command run under
// sudo leaves nothing that the service cannot use.
func WriteFunc(path string, perm fs.FileMode, fill func(io.Writer) error) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()

	temp := filepath.Join(dir.Name(), "."+filepath.Base(path)+".new")
	_ = os.Remove(temp) // O_EXCL reports whatever this cannot clear
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	err = errors.Join(file.Chmod(perm), Adopt(file), fill(file))
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	return dir.Sync()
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
	if os.Geteuid() != 0 {
		return nil
	}
	var parent syscall.Stat_t
	if err := syscall.Stat(filepath.Dir(file.Name()), &parent); err != nil || parent.Uid == 0 {
		return err
	}
	return file.Chown(int(parent.Uid), int(parent.Gid))
}
