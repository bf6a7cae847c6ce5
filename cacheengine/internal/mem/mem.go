// Package mem maps memory that the Go runtime does not manage. It holds all of
// the engine's unsafe code, and knows nothing of what is stored there.
package mem

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Region is reserved address space. It reads as zeros, and each page of it
// becomes resident when first written.
type Region []byte

// Map reserves size bytes.
func Map(size int) (Region, error) {
	// Under mlockall(MCL_FUTURE) a writable mapping would be committed in full
	// and could not be released, so it is unlocked before it is made writable.
	r, err := unix.Mmap(-1, 0, size, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes of address space: %w", size, err)
	}
	// These are hints, which a kernel without the feature refuses. One huge
	// page would commit 2 MiB, and cached secrets have no place in a core dump.
	_ = unix.Munlock(r)
	_ = unix.Madvise(r, unix.MADV_NOHUGEPAGE)
	_ = unix.Madvise(r, unix.MADV_DONTDUMP)
	if err := unix.Mprotect(r, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		_ = unix.Munmap(r)
		return nil, fmt.Errorf("reserve %d bytes of memory: %w", size, err)
	}
	return r, nil
}

// Release returns to the kernel the whole pages between two offsets.
func (r Region) Release(from, to int) {
	mask := os.Getpagesize() - 1
	from, to = (from+mask)&^mask, to&^mask
	if from >= to {
		return
	}
	if unix.Madvise(r[from:to], unix.MADV_DONTNEED) != nil {
		// The process has locked all its memory since Map. Unlocking the whole
		// region keeps it one mapping.
		_ = unix.Munlock(r)
		_ = unix.Madvise(r[from:to], unix.MADV_DONTNEED)
	}
}

// Zero makes the whole region read as zeros, without making it resident.
func (r Region) Zero() {
	r.Release(0, len(r))
	clear(r[len(r)&^(os.Getpagesize()-1):])
}

// Unmap ends the reservation. No view of the region may be used afterwards.
func (r Region) Unmap() error { return unix.Munmap(r) }

// View presents the region as a slice of T, which must hold no pointers.
func View[T any](r Region) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(r))), len(r)/int(unsafe.Sizeof(zero)))
}
