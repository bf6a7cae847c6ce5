package eventloop

import (
	"golang.org/x/sys/unix"

	"headroom/cacheengine/internal/mem"
)

// None of these calls can block, so they go straight to the kernel. Telling the
// scheduler about each would add a tenth to the cost of a request.

func recv(fd int, p []byte, flags int) (int, unix.Errno) {
	return mem.Transfer(unix.SYS_RECVFROM, fd, p, flags)
}

func send(fd int, p []byte) (int, unix.Errno) {
	return mem.Transfer(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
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
