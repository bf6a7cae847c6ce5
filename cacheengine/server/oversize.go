package server

import (
	"headroom/cacheengine/internal/resp"
	"headroom/internal/human"
)

// awaitRest deals with an unfinished request, and returns the bytes used.
func (c *session) awaitRest(in []byte) int {
	need := c.parser.Need()
	if !c.authenticated && need > maxUnauthenticated {
		c.closeWith(c.compose("ERR Protocol error: unauthenticated bulk length"))
		return 0
	}
	if c.conn.Expect(need) {
		c.stop = true
		return 0
	}
	c.abandonTransaction()
	c.parser, c.skipped = resp.Parser{}, nil
	used := c.skipper.Start(in)
	if used == 0 {
		c.closeWith(c.noRoom("request"))
	}
	return used
}

// skip passes over part of a request that cannot be held. It answers only at
// the end, as clients do not read until they have written.
func (c *session) skip(in []byte) int {
	used, err := c.skipper.Skip(in, c.sawArgument)
	switch {
	case err != nil:
		c.closeWith(err.Append(c.compose("ERR ")))
	case !c.skipper.Active():
		c.server.tooLarge++
		c.reject(nil, c.noRoom("request"))
	case used == len(in) || c.conn.Expect(c.skipper.Need()):
		c.stop = true
	default:
		c.closeWith(c.noRoom("request"))
	}
	return used
}

// sawArgument deletes the keys that a refused request would have written, so
// that their old values are not served in place of the new.
func (c *session) sawArgument(index int, arg []byte) {
	if index == 0 {
		c.skipped = c.server.commands.find(arg)
	} else if cmd := c.skipped; cmd != nil && c.authenticated && cmd.flags&supersedes != 0 && cmd.keys.has(index) {
		c.supersede(arg)
	}
}

// supersede deletes a key that a refused request would have written.
func (c *session) supersede(key []byte) {
	db := c.db
	if c.multi.abandoned {
		db = c.multi.db
	}
	if c.tx.Delete(db, key) {
		c.changed(db, key)
	}
}

func (c *session) supersedeKeys(cmd *command, r *resp.Request) {
	for i := 1; i < r.Len() && cmd.flags&supersedes != 0; i++ {
		if cmd.keys.has(i) {
			c.supersede(r.Arg(i))
		}
	}
}

// refuseReply answers a request that was run as far as its reply.
func (c *session) refuseReply(r *resp.Request) {
	c.supersedeKeys(c.cmd, r)
	c.server.tooLarge++
	c.failWith(c.noRoom("reply"))
}

func (c *session) noRoom(what string) text {
	return c.compose("ERR ", what, " too large for what is left of the ").number(ClientMemory / human.MiB).
		add(" MiB that clients share; use smaller values or batches")
}
