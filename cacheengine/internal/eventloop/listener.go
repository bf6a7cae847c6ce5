package eventloop

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// acceptsPerTurn keeps a flood of new clients from starving the present ones.
const acceptsPerTurn = 16

type listener struct {
	addr   string
	fd     int
	tcp    bool
	paused bool
}

// Listen accepts clients from ln, a TCP or Unix listener. The loop works on a
// duplicate of its descriptor, so the caller should close ln, taking care that
// doing so does not unlink a Unix socket.
func (l *Loop) Listen(ln net.Listener) error {
	fd, err := duplicate(ln)
	if err != nil {
		return fmt.Errorf("listen on %s: %w", ln.Addr(), err)
	}
	_, tcp := ln.(*net.TCPListener)
	if !l.Do(func() {
		if err = l.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN); err == nil {
			l.listeners = append(l.listeners, &listener{addr: ln.Addr().String(), fd: fd, tcp: tcp})
		}
	}) {
		err = net.ErrClosed
	}
	if err != nil {
		closeFD(fd)
		return fmt.Errorf("listen on %s: %w", ln.Addr(), err)
	}
	return nil
}

// Unlisten stops accepting at addr. Clients that came from there stay.
func (l *Loop) Unlisten(addr net.Addr) {
	l.Do(func() {
		l.listeners = slices.DeleteFunc(l.listeners, func(ln *listener) bool {
			if ln.addr != addr.String() {
				return false
			}
			l.discard(ln.fd)
			return true
		})
	})
}

func duplicate(ln net.Listener) (fd int, err error) {
	conn, ok := ln.(syscall.Conn)
	if !ok {
		return 0, errors.New("not a socket")
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	// The net package has already made the socket non-blocking.
	if failed := raw.Control(func(s uintptr) { fd, err = unix.FcntlInt(s, unix.F_DUPFD_CLOEXEC, 0) }); failed != nil {
		return 0, failed
	}
	return fd, err
}

func (l *Loop) accept(ln *listener) {
	for range acceptsPerTurn {
		switch fd, errno := accept(ln.fd); errno {
		case 0:
			l.admit(fd, ln.tcp)
		case unix.EAGAIN:
			return
		case unix.ECONNABORTED:
		default:
			// Out of descriptors or memory. The listener stays readable, so
			// it must be ignored for a while or the loop would spin.
			ln.paused = l.control(unix.EPOLL_CTL_MOD, ln.fd, 0) == nil
			l.sweepWithin(idleSweep)
			return
		}
	}
}

func (l *Loop) resumeAccepting() {
	for _, ln := range l.listeners {
		if ln.paused {
			ln.paused = l.control(unix.EPOLL_CTL_MOD, ln.fd, unix.EPOLLIN) != nil
		}
	}
}

func (l *Loop) admit(fd int, tcp bool) {
	if l.open >= l.maxConns && !l.dismissStranger() || tune(fd, tcp) != nil || l.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN) != nil {
		l.counts.Rejected++
		_, _ = send(fd, l.rejection) // a courtesy
		closeFD(fd)
		return
	}
	l.open++
	l.counts.Accepted++

	// Conns are reused, since some applications connect for every request.
	var c *Conn
	if last := len(l.recycled) - 1; last >= 0 {
		c, l.recycled = l.recycled[last], l.recycled[:last]
	} else {
		c = new(Conn)
		l.keep(connCost)
		l.reap()
	}
	*c = Conn{loop: l, fd: fd, selfTuning: tcp, serial: l.counts.Accepted, events: unix.EPOLLIN}
	for fd >= len(l.conns) {
		l.conns = append(l.conns, nil)
	}
	l.conns[fd] = c
	c.session = l.newSession(c)
}

// dismissStranger frees the place that has been held longest by a client that is
// not known, and reports whether there was one.
func (l *Loop) dismissStranger() bool {
	var oldest *Conn
	for _, c := range l.conns {
		if c != nil && (oldest == nil || c.serial < oldest.serial) && !c.session.Known() {
			oldest = c
		}
	}
	if oldest == nil {
		return false
	}
	l.counts.Rejected++
	oldest.transmit(l.rejection)
	oldest.doom()
	l.reap()
	return true
}

func tune(fd int, tcp bool) error {
	err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, sendBuffer)
	if !tcp {
		return err
	}
	// Keep-alives free the places of clients whose host has vanished.
	const keepAliveSeconds = 300
	return errors.Join(err,
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, keepAliveSeconds))
}

// narrow bounds what the kernel takes in from a client whose requests are being
// held back. Doing so for every client would make large requests cost twice the CPU.
func (c *Conn) narrow() {
	if c.selfTuning {
		c.selfTuning = false
		if unix.SetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_RCVBUF, sendBuffer) != nil {
			c.doom()
		}
	}
}

// connectionLimit lowers want to what leaves the process its spare descriptors.
func connectionLimit(want int) (int, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0, err
	}
	if want <= 0 || want > MaxConns {
		want = MaxConns
	}
	descriptors := int(min(limit.Cur, 1<<20))
	return min(want, max(descriptors-spareDescriptors, descriptors/4)), nil
}

// ListensOnTCP reports whether any listener is a TCP one. It is for the loop's
// goroutine.
func (l *Loop) ListensOnTCP() bool {
	return slices.ContainsFunc(l.listeners, func(ln *listener) bool { return ln.tcp })
}
