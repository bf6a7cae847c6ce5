package server

import (
	"bytes"

	"headroom/cacheengine/internal/resp"
)

// lookUp finds a row by its full name, such as "client|id".
func (t *commandTable) lookUp(name []byte) *command {
	parent, sub, isSub := bytes.Cut(name, []byte(subSeparator))
	cmd := t.find(parent)
	if cmd != nil && isSub {
		return t.findSub(cmd, sub)
	}
	return cmd
}

func (c *session) commandInfo(r *resp.Request) {
	t := c.server.commands
	if r.Len() <= 2 {
		c.describeAll(t.top)
		return
	}
	c.w.Array(r.Len() - 2)
	for i := 2; i < r.Len(); i++ {
		if cmd := t.lookUp(r.Arg(i)); cmd != nil {
			c.describe(cmd)
		} else {
			c.w.Null()
		}
	}
}

func (c *session) describeAll(commands []*command) {
	c.w.Array(len(commands))
	for _, cmd := range commands {
		c.describe(cmd)
	}
}

// describe writes the ten elements that Redis 7 gives for a command.
func (c *session) describe(cmd *command) {
	c.w.Array(10)
	c.bulks(cmd.name)
	c.w.Int(int64(cmd.arity))
	names := make([]string, 0, 4)
	for _, f := range []struct {
		flag flags
		name string
	}{{writes, "write"}, {reads, "readonly"}, {beforeAuth, "no_auth"}, {notInMulti, "no_multi"}} {
		if cmd.flags&f.flag != 0 {
			names = append(names, f.name)
		}
	}
	c.w.Set(len(names))
	for _, name := range names {
		c.w.Status(name)
	}
	for _, n := range []int{cmd.keys.first, cmd.keys.last, cmd.keys.step} {
		c.w.Int(int64(n))
	}
	for range 3 { // access categories, tips and key specifications
		c.w.Set(0)
	}
	c.describeAll(c.server.commands.subs[cmd])
}

func (c *session) commandCount(*resp.Request) { c.w.Int(int64(len(c.server.commands.top))) }

func (c *session) commandList(*resp.Request) {
	t := c.server.commands
	mark, count := c.w.Len(), 0
	for _, cmd := range t.top {
		c.bulks(cmd.name)
		for _, sub := range t.subs[cmd] {
			c.bulks(sub.name)
		}
		count += 1 + len(t.subs[cmd])
	}
	c.w.ArrayAt(mark, count)
}

// commandDocs has no documentation to give. redis-cli asks as it starts.
func (c *session) commandDocs(*resp.Request) { c.w.Map(0) }

func (c *session) commandGetKeys(r *resp.Request) {
	const first = 2 // where the command in question starts
	switch cmd := c.server.commands.find(r.Arg(first)); {
	case cmd == nil:
		c.w.Error("ERR Invalid command specified")
	case cmd.keys == noKeys:
		c.w.Error("ERR The command has no key arguments")
	case !cmd.accepts(r.Len() - first):
		c.w.Error("ERR Invalid number of arguments specified for command")
	default:
		mark, count := c.w.Len(), 0
		for i := first; i < r.Len(); i++ {
			if cmd.keys.has(i - first) {
				c.w.Bulk(r.Arg(i))
				count++
			}
		}
		c.w.ArrayAt(mark, count)
	}
}
