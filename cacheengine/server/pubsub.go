package server

import "headroom/cacheengine/internal/resp"

// confirmationSize is the most that a confirmation takes besides the channel.
const confirmationSize = 96

func (c *session) subscribe(r *resp.Request) {
	if !c.w.Reserve(len(r.Raw()) + r.Len()*confirmationSize) {
		return
	}
	for i := 1; i < r.Len(); i++ {
		if channel := r.Arg(i); *c.subscription(channel) != nil || c.join(channel) {
			c.confirm("subscribe", channel)
		} else {
			c.w.Error("ERR too many subscriptions")
			return
		}
	}
}

// subscription returns the link to the client's interest in a channel, or the end of its list.
func (c *session) subscription(channel []byte) **interest {
	link := &c.channels
	for *link != nil && string(c.server.names.bytes((*link).name)) != string(channel) {
		link = &(*link).older
	}
	return link
}

func (s *Server) hasSubscribers(channel []byte) bool {
	for range s.interested(channelSpace, channel) {
		return true
	}
	return false
}

func (c *session) join(channel []byte) bool {
	first := !c.server.hasSubscribers(channel)
	if !c.addInterest(&c.channels, channelSpace, channel) {
		return false
	}
	if c.subscriptions++; first {
		c.server.interests.channels++
	}
	return true
}

// leave ends a subscription, and returns a view of its channel.
func (c *session) leave(link **interest) (channel []byte) {
	channel = c.server.names.bytes((*link).name)
	c.dropInterest(link)
	if c.subscriptions--; !c.server.hasSubscribers(channel) {
		c.server.interests.channels--
	}
	return channel
}

func (c *session) confirm(kind string, channel []byte) {
	c.w.Push(3)
	c.w.BulkString(kind)
	if channel == nil {
		c.w.Null()
	} else {
		c.w.Bulk(channel)
	}
	c.w.Int(int64(c.subscriptions))
}

func (c *session) unsubscribe(r *resp.Request) {
	if r.Len() == 1 {
		c.unsubscribeAll()
		return
	}
	if !c.w.Reserve(len(r.Raw()) + r.Len()*confirmationSize) {
		return
	}
	for i := 1; i < r.Len(); i++ {
		if link := c.subscription(r.Arg(i)); *link != nil {
			c.leave(link)
		}
		c.confirm("unsubscribe", r.Arg(i))
	}
}

func (c *session) unsubscribeAll() {
	if c.channels == nil {
		c.confirm("unsubscribe", nil)
		return
	}
	need := 0
	for in := c.channels; in != nil; in = in.older {
		need += len(c.server.names.bytes(in.name)) + confirmationSize
	}
	for ok := c.w.Reserve(need); ok && c.channels != nil; {
		c.confirm("unsubscribe", c.leave(&c.channels))
	}
}

// publish builds the message in the reply's space, and sends it from there.
func (c *session) publish(r *resp.Request) {
	mark, receivers := c.w.Len(), int64(0)
	for in := range c.server.interested(channelSpace, r.Arg(1)) {
		if receivers++; receivers == 1 {
			c.w.Array(3)
			c.w.BulkString("message")
			c.w.Bulk(r.Arg(1))
			if c.w.Bulk(r.Arg(2)); c.w.Missing() > 0 {
				return
			}
		}
		message := c.w.Bytes()[mark:]
		resp.MarkPush(message, in.client.resp3)
		if in.client != c {
			in.client.conn.Push(message)
		} else if !c.conn.Append(&c.ownPush, message) {
			c.close()
		}
	}
	c.w.Rewind(mark)
	c.w.Int(receivers)
}

// deliverOwnPush follows a reply with what the request published to its own
// client, which may not come in the middle of one.
func (c *session) deliverOwnPush() {
	if c.w.Raw(c.ownPush.Bytes()); c.w.Missing() > 0 {
		c.close()
	}
	c.conn.Release(&c.ownPush)
}
