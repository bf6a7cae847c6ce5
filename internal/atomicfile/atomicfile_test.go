package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func open(t *testing.T, path string) *os.File {
	t.Helper()
	dir, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dir.Close() })
	return dir
}

func TestADirectorySwappedForALinkIsNotFollowed(t *testing.T) {
	path, elsewhere := t.TempDir(), t.TempDir()
	dir := open(t, path)
	if err := errors.Join(os.Rename(path, path+".moved"), os.Symlink(elsewhere, path)); err != nil {
		t.Fatal(err)
	}
	err := WriteIn(dir, "state", []byte("new"), 0o600)
	got, _ := os.ReadFile(path + ".moved/state")
	strays, _ := os.ReadDir(elsewhere)
	if err != nil || string(got) != "new" || len(strays) != 0 {
		t.Errorf("error %v, content %q, %d files behind the link", err, got, len(strays))
	}
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "state")
	if err := Write(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := replace(open(t, dir), "state", 0o600, func(w io.Writer) error {
		_, _ = w.Write([]byte("half of the n"))
		return syscall.ENOSPC
	})
	got, _ := os.ReadFile(path)
	left, _ := os.ReadDir(dir)
	if err == nil || string(got) != "old" || len(left) != 1 {
		t.Errorf("error %v, content %q, %d files", err, got, len(left))
	}
}

func TestRootWritesAsTheDirectoryOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	const owner = 4321
	dir := t.TempDir()
	path := filepath.Join(dir, "state")
	if err := os.Chown(dir, owner, owner); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil || stat.Uid != owner {
		t.Errorf("owner %d, error %v", stat.Uid, err)
	}
}
