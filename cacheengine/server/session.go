package server

import (
	"bytes"

	"headroom/cacheengine/internal/eventloop"
	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
)

const (
	// batchRequests is how many of a pipeline's requests are parsed before
	// any is run, so that their keys can be fetched from memory together.
	batchRequests = 32

	// maxUnauthenticated bounds a request from a client that has yet to give
	// the password.
	maxUnauthenticated = 16 << 10
)

// session is one client's state.
type session struct {
	server *Server
	conn   *eventloop.Conn
	w      *resp.Writer
	tx     *keyspace.Tx // held while serving
	cmd    *command     // being run

	parser  resp.Parser
	skipper resp.Skipper
	skipped *command // what the skipper is passing over, if known

	id                        int64
	db                        int
	name, libName, libVersion name
	resp3, authenticated      bool
	failedLogins              int

	multi         transaction
	channels      *interest
	subscriptions int
	ownPush       eventloop.Buffer // messages published to itself, sent after the reply

	stop  bool // nothing more is to be served in this turn
	retry bool // and the request that stopped it is to be presented again
}

func (s *Server) newSession(conn *eventloop.Conn) eventloop.Session {
	var c *session
	if last := len(s.recycled) - 1; last >= 0 {
		c, s.recycled = s.recycled[last], s.recycled[:last]
	} else {
		c = new(session)
	}
	s.lastID++
	*c = session{server: s, conn: conn, w: &s.writer, id: s.lastID, authenticated: !s.access.required}
	return c
}

// Closed implements eventloop.Session.
func (c *session) Closed() {
	c.reset()
	c.conn.Release(&c.ownPush)
	s := c.server
	for _, label := range [...]name{c.name, c.libName, c.libVersion} {
		s.names.remove(label)
	}
	*c = session{}
	s.recycled = append(s.recycled, c)
}

// Known implements eventloop.Session.
func (c *session) Known() bool { return c.authenticated }

// Serve implements eventloop.Session. It takes the store's lock once for all
// the requests that it runs.
func (c *session) Serve(in, out []byte) (used int, replies []byte) {
	c.w.Reset(out, c.conn)
	c.w.RESP3 = c.resp3
	c.stop, c.retry = false, false
	c.tx = c.server.keyspace.Lock()
	defer func() {
		if cause := recover(); cause != nil {
			used, replies = len(in), c.recoverFrom(cause)
		}
		c.tx.Unlock()
	}()
	for used < len(in) && !c.stop {
		if c.skipper.Active() {
			used += c.skip(in[used:])
		} else {
			used += c.serveBatch(in[used:])
		}
	}
	return used, c.w.Bytes()
}

// emptyAfter empties the store, which a panic may have left in any state.
func (c *session) emptyAfter(cause any) {
	c.tx.Reset()
	c.server.panicked(cause)
}

// recoverFrom also drops the client, whose replies are incomplete.
func (c *session) recoverFrom(cause any) []byte {
	c.emptyAfter(cause)
	c.w.Rewind(0)
	c.closeWith(c.compose("ERR internal error; the cache was emptied"))
	return c.w.Bytes()
}

// serveBatch runs the next few requests and returns their size.
func (c *session) serveBatch(in []byte) (used int) {
	s := c.server
	count, err := c.parseBatch(in)
	switch {
	case err != nil:
		c.closeWith(err.Append(c.compose("ERR ")))
		return 0
	case count == 0:
		return c.awaitRest(in)
	case resp.IsInline(in) && c.isHTTP(&s.batch[0]):
		c.close()
		return 0
	case count > 1:
		c.prefetch(s.batch[:count])
	}
	for i := range count {
		if c.serveOne(&s.batch[i]); c.retry {
			break
		}
		used += s.sizes[i]
		if c.stop = c.stop || c.w.Len() >= eventloop.BatchSize; c.stop {
			break
		}
	}
	return used
}

// parseBatch fills the server's batch. Only the first request may be inline,
// unfinished or wrong; any later one that is waits for the next batch.
func (c *session) parseBatch(in []byte) (count int, err resp.ProtocolError) {
	s := c.server
	size, err := c.parser.Parse(in, &s.batch[0])
	for size > 0 {
		s.sizes[count], in = size, in[size:]
		if count++; count == batchRequests || len(in) == 0 || resp.IsInline(in) {
			break
		}
		var ahead resp.Parser
		size, _ = ahead.Parse(in, &s.batch[count])
	}
	return count, err
}

// prefetch takes each request's first argument for a key. Being wrong, or
// about the database, only wastes the hint.
func (c *session) prefetch(batch []resp.Request) {
	keys := c.server.list[:0]
	for i := range batch {
		if r := &batch[i]; r.Len() > 1 && len(r.Arg(1)) <= maxKeySize {
			keys = append(keys, r.Arg(1))
		}
	}
	c.tx.Prefetch(c.db, keys)
}

// Preview implements eventloop.Session, with each client's first request.
func (c *session) Preview(inputs [][]byte) {
	s := c.server
	c.tx = s.keyspace.Lock()
	defer func() {
		if cause := recover(); cause != nil {
			c.emptyAfter(cause)
		}
		c.tx.Unlock()
	}()
	count := 0
	for _, in := range inputs[:min(len(inputs), batchRequests)] {
		var parser resp.Parser
		if len(in) == 0 || resp.IsInline(in) {
			continue
		}
		if size, _ := parser.Parse(in, &s.batch[count]); size > 0 {
			count++
		}
	}
	c.prefetch(s.batch[:count])
}

// isHTTP reports whether an inline request is a line of HTTP. A web page can
// make a browser post commands to a local port, so none of it may be run.
func (c *session) isHTTP(r *resp.Request) bool {
	if r.Len() == 0 {
		return false
	}
	if r.Len() == 3 && bytes.HasPrefix(r.Arg(2), []byte("HTTP/")) {
		cmd := c.server.commands.find(r.Arg(0))
		return cmd == nil || cmd.name == "get"
	}
	return is(r.Arg(0), "post") || is(r.Arg(0), "host:")
}

// serveOne runs a request, and deals with a reply that found no room.
//
// A command's first few kilobytes of reply always fit. One that may write more
// must change nothing until it has, since it is run again when there is room.
func (c *session) serveOne(r *resp.Request) {
	if r.Len() == 0 {
		return
	}
	mark := c.w.Len()
	c.dispatch(r)
	if missing := c.w.Missing(); missing > 0 {
		need := c.w.Len() + missing
		c.w.Rewind(mark)
		if mark > 0 { // sending the earlier replies may be enough
			c.stop, c.retry = true, true
		} else if !c.await(need) {
			c.refuseReply(r)
		}
	}
	if c.ownPush.Len() > 0 {
		c.deliverOwnPush()
	}
}

// await arranges for the request to be presented again when there are n bytes
// to spare, and reports whether it will be.
func (c *session) await(n int) bool {
	if c.conn.Await(n) {
		c.stop, c.retry = true, true
	}
	return c.retry
}

// dispatch checks a request against its row of the table, in the order that
// Redis does, and then runs or queues it.
func (c *session) dispatch(r *resp.Request) {
	cmd := c.server.commands.resolve(r)
	switch {
	case cmd == nil:
		c.refuseUnknown(r)
	case !cmd.accepts(r.Len()):
		c.reject(cmd, c.arityError(cmd.name))
	case !c.authenticated && cmd.flags&beforeAuth == 0:
		c.reject(cmd, c.compose("NOAUTH Authentication required."))
	case c.channels != nil && !c.resp3 && cmd.flags&whileSubscribed == 0:
		c.reject(cmd, c.compose("ERR Can't execute '", cmd.name, "': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"))
	case c.multi.open && cmd.flags&unqueued == 0:
		c.enqueue(cmd, r)
	default:
		c.run(cmd, r)
	}
}

func (c *session) run(cmd *command, r *resp.Request) {
	c.server.served++
	c.cmd = cmd
	cmd.run(c, r)
}

// reject answers a request that was not run, which spoils any transaction.
func (c *session) reject(cmd *command, message text) {
	if cmd != nil && cmd.name == "exec" {
		c.endTransaction()
		reason := bytes.TrimPrefix(message, []byte("ERR "))
		message = append(append(c.server.scratch[:0], "EXECABORT Transaction discarded because of: "...), reason...)
	}
	c.multi.spoiled = c.multi.open
	c.failWith(message)
}

func (c *session) closeWith(message text) {
	c.failWith(message)
	c.close()
}

func (c *session) close() {
	c.conn.Close()
	c.stop = true
}

// reset returns the session to how it began, but for its name and protocol.
func (c *session) reset() {
	c.endTransaction()
	for c.channels != nil {
		c.leave(&c.channels)
	}
	c.db = 0
}
