package mem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Transfer makes a system call that takes a descriptor, a buffer and flags. The
// scheduler is not told, so the call must not block.
func Transfer(call uintptr, fd int, p []byte, flags int) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), uintptr(flags), 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}
