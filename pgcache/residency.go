package pgcache

import (
	"errors"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mincoreWindow is how much of a file is mapped at a time. It fits a 32-bit
// address space, and needs 16 KiB for the answer.
const mincoreWindow = 64 << 20

var errNotRegular = errors.New("not a regular file")

// errNotOwner stands in for a false answer: to anybody else, mincore says that
// every page is resident.
var errNotOwner = errors.New("the kernel tells only root, a file's owner and those who may write to it")

// Residency says how much of a file, or of several, is in the page cache.
type Residency struct {
	Bytes    int64 `json:"bytes"`
	Resident int64 `json:"resident"`
	Dirty    int64 `json:"dirty"`
	// DirtyUnknown is set before Linux 6.5 and on overlay filesystems.
	DirtyUnknown bool `json:"dirty_unknown,omitempty"`
}

func (r *Residency) add(other Residency) {
	r.Bytes += other.Bytes
	r.Resident += other.Resident
	r.Dirty += other.Dirty
	r.DirtyUnknown = r.DirtyUnknown || other.DirtyUnknown
}

// FileResidency measures one regular file. It reads none of it, and leaves its
// access time alone.
func FileResidency(path string) (Residency, error) {
	file, err := openQuietly(unix.AT_FDCWD, path, 0)
	if err != nil {
		return Residency{}, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer file.close()
	return file.measure(path)
}

// openFile is a bare descriptor: an os.File would double the system calls that
// each file of a large tree costs.
type openFile struct {
	fd   int
	stat unix.Stat_t
}

// openQuietly opens name in a directory, and does not block on a FIFO. O_NOATIME
// is for owners and root only.
func openQuietly(dir int, name string, flags int) (f openFile, err error) {
	flags |= unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC | unix.O_LARGEFILE
	if f.fd, err = unix.Openat(dir, name, flags|unix.O_NOATIME, 0); errors.Is(err, unix.EPERM) {
		f.fd, err = unix.Openat(dir, name, flags, 0)
	}
	if err != nil {
		return f, err
	}
	if err = unix.Fstat(f.fd, &f.stat); err != nil {
		f.close()
	}
	return f, err
}

func (f *openFile) close() { _ = unix.Close(f.fd) } // nothing was written

func (f *openFile) is(kind uint32) bool { return f.stat.Mode&unix.S_IFMT == kind }

func (f *openFile) measure(path string) (r Residency, err error) {
	defer func() {
		if err != nil {
			r, err = Residency{}, &fs.PathError{Op: "measure", Path: path, Err: err}
		}
	}()
	if !f.is(unix.S_IFREG) {
		return r, errNotRegular
	}
	if r.Bytes = f.stat.Size; r.Bytes == 0 {
		return r, nil
	}
	fd, page := f.fd, int64(os.Getpagesize())
	var stat unix.Cachestat_t
	err = unix.Cachestat(uint(fd), &unix.CachestatRange{}, &stat, 0)
	// An overlay's pages belong to the file beneath, which only a mapping reaches.
	if err == nil && (stat.Cache > 0 || filesystem(fd) != unix.OVERLAYFS_SUPER_MAGIC) {
		r.Resident, r.Dirty = min(int64(stat.Cache)*page, r.Bytes), min(int64(stat.Dirty)*page, r.Bytes)
		return r, nil
	}
	if user := os.Geteuid(); user != 0 && int(f.stat.Uid) != user && unix.Access(path, unix.W_OK) != nil {
		return r, errNotOwner
	}
	pages, err := residentPages(fd, r.Bytes)
	r.Resident, r.DirtyUnknown = min(pages*page, r.Bytes), true
	return r, err
}

// filesystem returns the magic number of fd's filesystem, or 0.
func filesystem(fd int) uint32 {
	var stat unix.Statfs_t
	if unix.Fstatfs(fd, &stat) != nil {
		return 0
	}
	return uint32(stat.Type)
}

func residentPages(fd int, size int64) (pages int64, err error) {
	page := int64(os.Getpagesize())
	answer := make([]byte, (min(size, mincoreWindow)+page-1)/page)
	for offset := int64(0); offset < size; offset += mincoreWindow {
		length := min(size-offset, mincoreWindow)
		mapping, err := unix.Mmap(fd, offset, int(length), unix.PROT_NONE, unix.MAP_SHARED)
		if err != nil {
			return 0, err
		}
		_, _, errno := unix.Syscall(unix.SYS_MINCORE,
			uintptr(unsafe.Pointer(&mapping[0])), uintptr(length), uintptr(unsafe.Pointer(&answer[0])))
		if err := unix.Munmap(mapping); err != nil {
			return 0, err
		}
		if errno != 0 {
			return 0, errno
		}
		for _, flags := range answer[:(length+page-1)/page] {
			pages += int64(flags & 1)
		}
	}
	return pages, nil
}
