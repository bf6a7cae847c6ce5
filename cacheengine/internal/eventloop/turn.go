package eventloop

import (
	"time"

	"golang.org/x/sys/unix"
)

// roundsPerTurn bounds how long one client keeps the others waiting.
const roundsPerTurn = 4

// turn does what can be done for c without blocking, and tells epoll what to
// watch for next.
func (c *Conn) turn() {
	for range roundsPerTurn {
		if c.flush(); c.doomed {
			return
		}
		tight := c.loop.tight()
		if c.closing || !c.canReply(tight) {
			break
		}
		if again := c.answer(c.receive(tight)); !again {
			return
		}
	}
	if c.closing && c.out.Len() == 0 {
		c.doom()
		return
	}
	c.readAhead()
	c.block()
}

// canReply reports whether more replies would have somewhere to go. When
// memory is tight that means the socket, so slow readers hold next to nothing.
func (c *Conn) canReply(tight bool) bool {
	if c.out.Len() > 0 {
		return !tight && c.out.Len() < maxBacklog && c.loop.roomy()
	}
	return !tight || writable(c.fd)
}

// answer serves in and sends the replies. It reports whether work remains that
// needs nothing more from the client.
func (c *Conn) answer(in []byte, source source) (again bool) {
	c.expect, c.want = 0, 0
	used := 0
	if len(in) > 0 {
		var replies []byte
		used, replies = c.session.Serve(in, c.loop.replies[:0])
		if used > 0 && (c.held > 0 || c.impatient) {
			c.progressed()
		}
		if used > 0 {
			c.stopWaiting()
		}
		if c.eof && c.expect > 0 {
			c.closing = true
		}
		c.keep(in, used, source)
		c.send(replies)
	}
	switch {
	case c.doomed:
	case c.want > 0:
		c.wait()
	case c.closing || used < len(in) && c.expect == 0:
		return true
	case c.eof:
		c.closing = true
		return true
	case c.out.Len() > 0:
		c.block()
	case c.expect > 0 && !c.drained:
		return true // the rest is likely there, and the buffer is soonest free
	default:
		c.watch(unix.EPOLLIN)
	}
	return false
}

// source says where a round's input lies.
type source int

const (
	fromRead source = iota // in the shared buffer
	fromPeek               // there too, and still in the socket
	fromHeld               // in the connection's own buffer
)

// receive returns the input to serve. When memory is tight it only peeks, so
// that whatever the session leaves can stay with the kernel.
func (c *Conn) receive(tight bool) ([]byte, source) {
	if c.in.mem != nil {
		if c.expect > c.in.Len() && c.holdExpected() {
			c.readHeld()
		}
		return c.in.Bytes(), fromHeld
	}
	if tight {
		return c.loop.requests[:c.read(c.loop.requests, unix.MSG_PEEK)], fromPeek
	}
	return c.loop.requests[:c.read(c.loop.requests, 0)], fromRead
}

// keep retains what the session left of in, with room for the rest of it.
func (c *Conn) keep(in []byte, used int, from source) {
	if c.closing {
		used, c.expect, c.want = len(in), 0, 0
	}
	switch from {
	case fromHeld:
		c.consume(&c.in, used)
		c.shrink(&c.in, c.expect)
	case fromPeek:
		if used > 0 {
			c.read(in[:used], 0)
		}
	case fromRead:
		if used < len(in) {
			if c.expect > 0 {
				c.holdExpected() // in one step, if it can be had
			}
			c.hold(&c.in, in[used:])
		}
	}
	if used < len(in) && c.expect > 0 && !c.holdExpected() {
		c.want = c.expect - len(c.in.mem)
	}
}

// holdExpected makes room for the unfinished request, and for a full read
// beyond it if that is cheap.
func (c *Conn) holdExpected() bool {
	missing := c.expect - c.in.Len()
	return missing < readSize && c.loop.roomy() && c.reserve(&c.in, readSize) || c.reserve(&c.in, missing)
}

// readAhead takes requests from a client that cannot be answered yet.
func (c *Conn) readAhead() {
	if c.wantsReadAhead() && c.reserve(&c.in, readSize) {
		c.readHeld()
	}
}

func (c *Conn) wantsReadAhead() bool {
	return c.out.Len() > 0 && !c.eof && !c.closing && c.loop.roomy()
}

func (c *Conn) readHeld() {
	n := c.read(c.in.tail(), 0)
	if c.in.end += n; n >= minProgress {
		c.progressed()
	}
	c.consume(&c.in, 0) // an empty buffer is not kept
}

func (c *Conn) read(p []byte, flags int) int {
	n, errno := recv(c.fd, p, flags)
	c.drained = n < len(p) && flags == 0
	if n == 0 && errno != unix.EAGAIN {
		c.eof = true
	}
	return n
}

func (c *Conn) send(replies []byte) {
	if !c.grown {
		c.transmit(replies)
		return
	}
	c.grown = false
	c.out.end += len(replies)
	c.shrink(&c.out, 0)
	c.flush()
}

// transmit writes p after any backlog, and holds what the socket does not take.
func (c *Conn) transmit(p []byte) {
	if len(p) > 0 && c.out.Len() == 0 {
		p = p[c.write(p):]
	}
	if len(p) > 0 && !c.doomed {
		c.hold(&c.out, p)
	}
}

func (c *Conn) flush() {
	if c.out.mem == nil {
		return
	}
	n := c.write(c.out.Bytes())
	if n >= minProgress {
		c.progressed()
	}
	c.consume(&c.out, n)
}

func (c *Conn) write(p []byte) int {
	n, errno := send(c.fd, p)
	if errno != 0 && errno != unix.EAGAIN {
		c.doom()
	}
	return n
}

func (c *Conn) progressed() { c.progressAt, c.impatient = time.Now(), false }

// block waits for the socket to take more.
func (c *Conn) block() {
	if c.events&unix.EPOLLOUT == 0 {
		c.progressAt = time.Now()
		c.loop.sweepWithin(idleSweep)
	}
	// A socket that took every reply may still not count as writable until the
	// client reads, which one that is writing a long pipeline does not.
	if c.wantsReadAhead() || c.out.Len() == 0 && !c.eof && !c.closing && !c.loop.tight() {
		c.watch(unix.EPOLLOUT | unix.EPOLLIN)
	} else {
		c.watch(unix.EPOLLOUT)
		c.narrow()
	}
}

func (c *Conn) watch(events uint32) {
	if events == c.events || c.doomed {
		return
	}
	c.events = events
	if c.loop.control(unix.EPOLL_CTL_MOD, c.fd, events) != nil {
		c.doom()
	}
}

// shed closes a client for being slow.
func (c *Conn) shed() {
	if !c.doomed {
		c.loop.counts.Shed++
		c.doom()
	}
}

// doom marks c to be closed once the turn in progress, which may be another
// connection's, is over.
func (c *Conn) doom() {
	if !c.doomed {
		c.doomed = true
		c.loop.doomed = append(c.loop.doomed, c)
	}
}
