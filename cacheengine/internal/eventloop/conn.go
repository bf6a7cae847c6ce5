package eventloop

import "time"

// Session is one client's protocol state. Its methods run on the loop's
// goroutine, and so must every call that it makes on a Conn.
type Session interface {
	// Serve answers requests from the front of in, which is never empty, by
	// appending to out. It returns the bytes of in that it has finished
	// with, and out. It enlarges out only through Conn.Grow.
	//
	// Whatever it leaves of in is presented again: once more has arrived if
	// it called Expect, once there is memory if it called Await, and
	// otherwise as soon as the client takes the replies.
	Serve(in, out []byte) (used int, replies []byte)

	// Preview shows what this client and several others have sent, just
	// before each is served. It is only a chance to prefetch.
	Preview(inputs [][]byte)

	// Known reports whether the client has shown that it may be here. One that
	// has not gives up its place to a newcomer, when all are taken.
	Known() bool

	// Closed reports that the connection is gone. The session must release
	// its Buffers, and may be reused.
	Closed()
}

// Conn is a client's connection.
type Conn struct {
	loop    *Loop
	session Session
	fd      int
	serial  uint64 // counts up as clients are admitted
	events  uint32 // what epoll watches for

	in, out Buffer // left over from earlier turns
	held    int    // bytes mapped for these and the session's Buffers
	charged int

	expect int  // size that the unfinished request is known to reach
	want   int  // memory to wait for
	grown  bool // the replies being written have moved to the tail of out

	selfTuning           bool // a TCP socket whose receive buffer the kernel may still grow
	drained              bool // the last read emptied the socket
	eof, closing, doomed bool
	impatient            bool // has waited too long for memory

	progressAt, waitingSince time.Time
}

// Expect declares that what Serve leaves is an unfinished request of at least
// size bytes. It returns false if the request cannot be held, now or ever, in
// which case the session must pass over it or close.
func (c *Conn) Expect(size int) bool {
	if n := roundToPage(size) - len(c.in.mem); n > 0 && !c.affords(n) && !c.mayWait(n) {
		return false
	}
	c.expect = size
	return true
}

// Await declares that the request Serve stops at needs n more bytes of memory.
// It returns false if they cannot be had, in which case the session must
// refuse the request.
func (c *Conn) Await(n int) bool {
	if !c.mayWait(n) {
		return false
	}
	c.want = n
	return true
}

// mayWait reports whether waiting for n more bytes could succeed, and has not
// been tried for too long already.
func (c *Conn) mayWait(n int) bool {
	if c.impatient {
		c.impatient = false
		return false
	}
	return roundToPage(n)+c.held-len(c.out.mem)+readSize <= poolSize-c.loop.pool.kept
}

// Grow returns the replies being written, with room for n more bytes, or nil
// if there is no memory for that.
func (c *Conn) Grow(replies []byte, n int) []byte {
	queued := c.out.Len()
	if c.grown {
		c.out.end += len(replies) // so that they move with the buffer
	}
	ok := c.reserve(&c.out, queued+len(replies)+n-c.out.Len())
	c.out.end = c.out.start + queued
	if !ok {
		return nil
	}
	if !c.grown {
		copy(c.out.tail(), replies)
		c.grown = true
	}
	return c.out.tail()[:len(replies)]
}

// Push sends p to a client other than the one being served. A client that has
// fallen too far behind is closed, since p cannot wait for it.
func (c *Conn) Push(p []byte) {
	if c.closing || c.doomed {
		return
	}
	if c.out.Len() > maxBacklog {
		c.shed()
	} else if c.transmit(p); c.out.Len() > 0 && !c.doomed {
		c.block()
	}
}

// Close ends the connection once the replies written so far are sent.
func (c *Conn) Close() { c.closing = true }
