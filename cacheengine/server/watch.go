package server

import "headroom/cacheengine/internal/resp"

// A watched key has changed if a command wrote it, which tells its watchers, or
// if it has come or gone. The second test covers expiry, eviction and flushes
// without the store having to report them.

// changed tells the watchers of a key that it was written.
func (c *session) changed(db int, key []byte) {
	if c.server.interests.watches > 0 {
		c.server.spoilWatches(db, key)
	}
}

func (s *Server) spoilWatches(db int, key []byte) {
	for w := range s.interested(db, key) {
		w.client.multi.outdated = true
	}
}

func (c *session) watch(r *resp.Request) {
	for i := 1; i < r.Len(); i++ {
		if !c.addInterest(&c.multi.watches, c.db, r.Arg(i)) {
			// A client that ignores the error must not go on unguarded.
			c.multi.outdated = true
			c.w.Error("ERR too many watched keys")
			return
		}
		c.server.interests.watches++
		c.multi.watches.existed, c.multi.watches.swaps = c.exists(c.db, r.Arg(i)), c.server.swaps[c.db]
	}
	c.w.OK()
}

func (c *session) watchedKeyChanged() bool {
	for w := c.multi.watches; w != nil; w = w.older {
		db := int(w.topic.space)
		if c.exists(db, c.server.names.bytes(w.name)) != w.existed || w.existed && c.server.swaps[db] != w.swaps {
			return true
		}
	}
	return c.multi.outdated
}

func (c *session) unwatch(*resp.Request) {
	c.unwatchAll()
	c.w.OK()
}

func (c *session) unwatchAll() {
	for c.multi.watches != nil {
		c.dropInterest(&c.multi.watches)
		c.server.interests.watches--
	}
	c.multi.outdated = false
}
