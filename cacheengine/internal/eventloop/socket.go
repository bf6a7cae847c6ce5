package eventloop

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// None of these calls can block, so they go straight to the kernel. Telling the
// scheduler about each would add a tenth to the cost of a request.

func recv(fd int, p []byte, flags int) (int, unix.Errno) {
	return transfer(unix.SYS_RECVFROM, fd, p, flags)
}

func send(fd int, p []byte) (int, unix.Errno) {
	return transfer(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
}

func transfer(call uintptr, fd int, p []byte, flags int) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), uintptr(flags), 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// accept differs from unix.Accept4 in not allocating the peer's address.
func accept(listener int) (int, unix.Errno) {
	fd, _, errno := unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(listener), 0, 0, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, 0)
	return int(fd), errno
}

// writable reports whether a write would make headway, or fail for good.
func writable(fd int) bool {
	poll := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	n, err := unix.Poll(poll[:], 0)
	return n > 0 || err != nil
}
