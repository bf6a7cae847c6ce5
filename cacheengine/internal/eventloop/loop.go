// Package eventloop serves stream sockets from one goroutine, with epoll, in a
// fixed amount of memory. It knows nothing of the protocol spoken on them.
//
// A goroutine per connection costs a stack and two buffers each, and loses to
// Redis on unpipelined requests. Here an idle connection holds no buffer, and a
// request costs one read and one write.
package eventloop

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Config describes a Loop.
type Config struct {
	// NewSession is called for each client that is admitted.
	NewSession func(*Conn) Session
	// MaxConns lowers the limit on connections; zero leaves it.
	MaxConns int
	// Rejection is sent to a client that is over the limit, or loses its place.
	Rejection []byte
}

// Stats counts a loop's clients.
type Stats struct {
	Conns, MaxConns    int
	Waiting            int // for memory
	Bytes              int // of Memory in use
	Accepted, Rejected uint64
	Shed               uint64 // closed for being slow
}

// Loop is an event loop. Listen, Unlisten, Do and Stop are for other
// goroutines, and block until Run has taken them up.
type Loop struct {
	turns atomic.Uint64

	epoll, timer, wake int

	newSession func(*Conn) Session
	maxConns   int
	rejection  []byte
	timeouts   timeouts

	listeners []*listener
	conns     []*Conn // by descriptor
	open      int
	recycled  []*Conn
	doomed    []*Conn
	counts    Stats

	charges, peakCharges int

	requests, replies []byte
	gathered          [maxTogether]*Conn
	inputs            [maxTogether][]byte
	pool              pool
	waiters, resuming []*Conn
	sweepPeriod       time.Duration // zero when the timer is not armed

	mailbox  mailbox
	stopping bool
}

// New returns a loop, which the caller must Run.
func New(cfg Config) (*Loop, error) {
	maxConns, err := connectionLimit(cfg.MaxConns)
	if err != nil {
		return nil, fmt.Errorf("read the descriptor limit: %w", err)
	}
	l := &Loop{
		newSession: cfg.NewSession, maxConns: maxConns, rejection: cfg.Rejection, timeouts: defaultTimeouts,
		requests: make([]byte, readSize), replies: make([]byte, writeSize),
	}
	var errs [3]error
	l.epoll, errs[0] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	l.timer, errs[1] = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	l.wake, errs[2] = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err = errors.Join(errs[:]...); err == nil {
		err = errors.Join(l.control(unix.EPOLL_CTL_ADD, l.timer, unix.EPOLLIN), l.control(unix.EPOLL_CTL_ADD, l.wake, unix.EPOLLIN))
	}
	if err != nil {
		l.shutDown()
		return nil, fmt.Errorf("create the event loop: %w", err)
	}
	return l, nil
}

// Run serves clients until Stop, and then closes every socket. It does so too
// if it panics.
func (l *Loop) Run() error {
	defer l.shutDown()
	events := make([]unix.EpollEvent, 128)
	for !l.stopping {
		n, err := unix.EpollWait(l.epoll, events, -1)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("wait for clients: %w", err)
		}
		ready := events[:max(n, 0)]
		if len(ready) > 1 && l.roomy() {
			l.turns.Add(1)
			ready = l.serveTogether(ready)
		}
		for _, event := range ready {
			l.turns.Add(1)
			l.dispatch(int(event.Fd))
		}
	}
	return nil
}

// dispatch tolerates an event for a descriptor that has been closed, or closed
// and reused, since the wait: a turn with nothing to do is harmless.
func (l *Loop) dispatch(fd int) {
	mapped := l.pool.mapped
	switch c := l.conn(fd); {
	case c != nil:
		l.serve(c)
	case fd == l.timer:
		drain(fd)
		l.sweep()
	case fd == l.wake:
		drain(fd)
		l.mailbox.run()
	default:
		for _, ln := range l.listeners {
			if ln.fd == fd {
				l.accept(ln)
			}
		}
	}
	if len(l.waiters) > 0 && l.pool.mapped < mapped {
		l.resume((*Conn).satisfiable)
	}
}

func (l *Loop) conn(fd int) *Conn {
	if fd < len(l.conns) {
		return l.conns[fd]
	}
	return nil
}

func (l *Loop) serve(c *Conn) {
	c.turn()
	if c.events&unix.EPOLLET == 0 {
		c.stopWaiting()
	}
	l.reap()
}

// reap closes the doomed connections.
func (l *Loop) reap() {
	for _, c := range l.doomed {
		c.stopWaiting()
		c.session.Closed()
		c.Release(&c.in)
		c.Release(&c.out)
		l.charges -= c.charged
		l.open--
		l.conns[c.fd] = nil
		l.discard(c.fd)
		l.recycled = append(l.recycled, c)
	}
	l.doomed = l.doomed[:0]
}

// Stats returns the counts. It is for the loop's goroutine; others use Do.
func (l *Loop) Stats() Stats {
	s := l.counts
	s.Conns, s.MaxConns, s.Waiting = l.open, l.maxConns, len(l.waiters)
	s.Bytes = l.pool.mapped + l.open*connCost + l.charges
	return s
}

// Stop makes Run return.
func (l *Loop) Stop() { l.Do(func() { l.stopping = true }) }

// Turns counts the events handled. While it stands still, so does all else in
// the loop. Any goroutine may call it.
func (l *Loop) Turns() uint64 { return l.turns.Load() }

// Do runs f on the loop's goroutine and waits for it. It returns false if the
// loop has ended without running it.
func (l *Loop) Do(f func()) bool {
	return l.mailbox.post(f, func() {
		// An eventfd refuses a write only when it is already readable.
		_, _ = unix.Write(l.wake, binary.NativeEndian.AppendUint64(nil, 1))
	})
}

func (l *Loop) shutDown() {
	l.mailbox.close()
	for _, ln := range l.listeners {
		closeFD(ln.fd)
	}
	for _, c := range l.conns {
		if c != nil {
			c.doom()
		}
	}
	l.reap()
	l.pool.dropSpares()
	for _, fd := range []int{l.epoll, l.timer, l.wake} {
		closeFD(fd)
	}
}

func (l *Loop) control(op, fd int, events uint32) error {
	return unix.EpollCtl(l.epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// discard closes a watched descriptor. Closing alone would leave it in epoll
// while a duplicate lives, in systemd or in a child that has yet to exec.
func (l *Loop) discard(fd int) {
	_ = l.control(unix.EPOLL_CTL_DEL, fd, 0)
	closeFD(fd)
}

// closeFD ignores errors, since Linux frees the descriptor regardless.
func closeFD(fd int) { _ = unix.Close(fd) }

// drain resets a timerfd or an eventfd, which may have been reset already.
func drain(fd int) {
	var count [8]byte
	_, _ = unix.Read(fd, count[:])
}
