package server

import (
	"slices"

	"headroom/cacheengine/internal/resp"
)

const (
	// subscriptionCost covers a subscription's place in both lists.
	subscriptionCost = 128
	// confirmationSize is the most that a confirmation takes besides the channel.
	confirmationSize = 96
)

func (c *session) subscribe(r *resp.Request) {
	if !c.w.Reserve(len(r.Raw()) + r.Len()*confirmationSize) {
		return
	}
	for i := 1; i < r.Len(); i++ {
		name := r.Arg(i)
		if c.subscription(name) < 0 {
			if !c.conn.Charge(subscriptionCost + len(name)) {
				c.w.Error("ERR too many subscriptions")
				return
			}
			channel := string(name)
			c.channels = append(c.channels, channel)
			c.server.channels[channel] = append(c.server.channels[channel], c)
		}
		c.confirm("subscribe", name)
	}
}

// subscription returns the channel's index in c.channels, or -1.
func (c *session) subscription(name []byte) int {
	return slices.IndexFunc(c.channels, func(channel string) bool { return channel == string(name) })
}

func (c *session) confirm(kind string, channel []byte) {
	c.w.Push(3)
	c.w.BulkString(kind)
	if channel == nil {
		c.w.Null()
	} else {
		c.w.Bulk(channel)
	}
	c.w.Int(int64(len(c.channels)))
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
		if at := c.subscription(r.Arg(i)); at >= 0 {
			c.leave(at)
		}
		c.confirm("unsubscribe", r.Arg(i))
	}
}

func (c *session) unsubscribeAll() {
	if len(c.channels) == 0 {
		c.confirm("unsubscribe", nil)
		return
	}
	need := 0
	for _, channel := range c.channels {
		need += len(channel) + confirmationSize
	}
	for ok := c.w.Reserve(need); ok && len(c.channels) > 0; {
		last := len(c.channels) - 1
		channel := []byte(c.channels[last])
		c.leave(last)
		c.confirm("unsubscribe", channel)
	}
}

// leave ends the subscription at index i.
func (c *session) leave(i int) {
	channel, all := c.channels[i], c.server.channels
	c.channels = tight(slices.Delete(c.channels, i, i+1))
	at := slices.Index(all[channel], c)
	if all[channel] = tight(slices.Delete(all[channel], at, at+1)); len(all[channel]) == 0 {
		delete(all, channel)
	}
	c.conn.Charge(-subscriptionCost - len(channel))
}

// tight drops a list's capacity once it is far beyond what is still paid for.
func tight[T any](list []T) []T {
	if cap(list) > 4*len(list) {
		return append([]T(nil), list...)
	}
	return list
}

// publish builds the message in the reply's space, and sends it from there.
func (c *session) publish(r *resp.Request) {
	subscribers := c.server.channels[string(r.Arg(1))]
	if len(subscribers) > 0 {
		mark := c.w.Len()
		c.w.Array(3)
		c.w.BulkString("message")
		c.w.Bulk(r.Arg(1))
		c.w.Bulk(r.Arg(2))
		if c.w.Missing() > 0 {
			return
		}
		message := c.w.Bytes()[mark:]
		for _, to := range subscribers {
			resp.MarkPush(message, to.resp3)
			if to != c {
				to.conn.Push(message)
			} else if !c.conn.Append(&c.ownPush, message) {
				c.close()
			}
		}
		c.w.Rewind(mark)
	}
	c.w.Int(int64(len(subscribers)))
}

// deliverOwnPush follows a reply with what the request published to its own
// client, which may not come in the middle of one.
func (c *session) deliverOwnPush() {
	if c.w.Raw(c.ownPush.Bytes()); c.w.Missing() > 0 {
		c.close()
	}
	c.conn.Release(&c.ownPush)
}
