package server

import (
	"iter"

	"headroom/cacheengine/internal/eventloop"
	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
)

// smallReply is room for any reply that is written after a change is made.
const smallReply = 512

type transaction struct {
	open      bool
	spoiled   bool // a request was refused, so EXEC will be
	abandoned bool // for its size
	db        int  // that an abandoned one would have selected by now
	count     int
	queue     eventloop.Buffer // the requests, as they arrived
	watches   *interest
	outdated  bool // a watched key was written, or a WATCH refused
}

func (c *session) beginMulti(*resp.Request) {
	c.multi.open = true
	c.w.OK()
}

func (c *session) enqueue(cmd *command, r *resp.Request) {
	t := &c.multi
	switch {
	case cmd.flags&notInMulti != 0:
		c.reject(cmd, c.compose("ERR Command '", cmd.name, "' not allowed inside a transaction"))
	case t.abandoned:
		c.forget(cmd, r)
		c.w.Status("QUEUED")
	case t.spoiled || c.conn.Append(&t.queue, r.Raw()):
		t.count++
		c.w.Status("QUEUED")
	case !c.await(len(r.Raw())):
		c.abandonTransaction()
		c.forget(cmd, r)
		c.server.tooLarge++
		c.reject(cmd, c.noRoom("transaction"))
	}
}

// abandonTransaction gives up a transaction that has outgrown its memory. What
// it would have overwritten is deleted, as for any write that is too large.
func (c *session) abandonTransaction() {
	t := &c.multi
	if !t.open || t.abandoned {
		return
	}
	t.abandoned, t.db = true, c.db
	for cmd, r := range c.queued() {
		c.forget(cmd, r)
	}
	c.conn.Release(&t.queue)
}

// forget takes the place of running a request of an abandoned transaction.
func (c *session) forget(cmd *command, r *resp.Request) {
	c.supersedeKeys(cmd, r)
	if cmd.name != "select" {
		return
	}
	if n, ok := resp.Int(r.Arg(1)); ok && isDatabase(n) {
		c.multi.db = int(n)
	}
}

// queued yields the transaction's requests, which were checked as they came.
func (c *session) queued() iter.Seq2[*command, *resp.Request] {
	return func(yield func(*command, *resp.Request) bool) {
		var parser resp.Parser
		r := &c.server.queuedRequest
		for rest := c.multi.queue.Bytes(); len(rest) > 0; {
			size, _ := parser.Parse(rest, r)
			if rest = rest[size:]; !yield(c.server.commands.resolve(r), r) {
				return
			}
		}
	}
}

func (c *session) discard(*resp.Request) {
	if !c.multi.open {
		c.w.Error("ERR DISCARD without MULTI")
		return
	}
	c.endTransaction()
	c.w.OK()
}

func (c *session) exec(*resp.Request) {
	switch {
	case !c.multi.open:
		c.w.Error("ERR EXEC without MULTI")
		return
	case c.multi.spoiled:
		c.w.Error("EXECABORT Transaction discarded because of previous errors.")
	case c.watchedKeyChanged():
		c.w.NullArray()
	case c.awaitRoomForReplies():
		return
	default:
		c.runQueue()
	}
	c.endTransaction()
}

// awaitRoomForReplies reports whether EXEC must wait for the memory that its
// replies are likely to take. Once it has begun, it cannot.
func (c *session) awaitRoomForReplies() bool {
	const typicalFraming = 16
	need := smallReply
	for cmd, r := range c.queued() {
		need += typicalFraming
		for i := 1; cmd.flags&returnsValue != 0 && i < r.Len() && cmd.keys.has(i); i++ {
			if e, found := c.tx.Peek(c.db, r.Arg(i)); found && e.Kind() == keyspace.String {
				need = min(need+e.Len()+typicalFraming, ClientMemory)
			}
		}
	}
	mark := c.w.Len()
	if c.w.Reserve(need) {
		return false
	}
	c.w.Rewind(mark)
	return c.await(mark + need)
}

// runQueue runs every request, whatever becomes of the replies. One that does
// not fit is replaced by an error; if even that does not, so is the whole.
func (c *session) runQueue() {
	start, lost := c.w.Len(), false
	c.w.Array(c.multi.count)
	for cmd, r := range c.queued() {
		if lost = lost || !c.w.Reserve(smallReply); lost {
			c.w.Rewind(start)
		}
		mark := c.w.Len()
		if c.run(cmd, r); c.w.Missing() > 0 {
			c.w.Rewind(mark)
			c.refuseReply(r)
		}
	}
	if lost {
		c.w.Rewind(start)
		c.server.tooLarge++
		c.failWith(c.noRoom("the transaction was run, but had a reply"))
	}
}

func (c *session) endTransaction() {
	c.unwatchAll()
	c.conn.Release(&c.multi.queue)
	c.multi = transaction{}
}
