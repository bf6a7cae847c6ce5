package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"slices"

	"headroom/cacheengine/internal/resp"
)

// redisVersion is the release whose commands and replies the server follows.
// Clients choose what to send by it.
const redisVersion = "7.2.4"

const (
	maxFailedLogins = 10 // before the client must reconnect
	maxNameSize     = 1 << 10
)

func (c *session) auth(r *resp.Request) {
	switch {
	case r.Len() > 3:
		c.w.Error(errSyntax)
	case r.Len() == 2 && !c.server.access.required:
		c.w.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	case c.logIn(r.Len() == 2 || isDefaultUser(r.Arg(1)), r.Arg(r.Len()-1)):
		c.w.OK()
	}
}

func isDefaultUser(name []byte) bool { return string(name) == "default" }

// logIn compares digests, so that the time taken reveals not even the length.
func (c *session) logIn(knownUser bool, password []byte) (ok bool) {
	access, digest := &c.server.access, sha256.Sum256(password)
	if knownUser && (!access.required || subtle.ConstantTimeCompare(digest[:], access.digest[:]) == 1) {
		c.authenticated, c.failedLogins = true, 0
		return true
	}
	if c.failedLogins++; c.failedLogins >= maxFailedLogins {
		c.close()
	}
	return c.fail("WRONGPASS invalid username-password pair or user is disabled.")
}

func (c *session) hello(r *resp.Request) {
	resp3 := c.resp3
	if r.Len() > 1 {
		version, ok := resp.Int(r.Arg(1))
		if !ok {
			c.w.Error("ERR Protocol version is not an integer or out of range")
			return
		}
		if resp3 = version == 3; !resp3 && version != 2 {
			c.w.Error("NOPROTO unsupported protocol version")
			return
		}
	}
	if c.helloOptions(r) {
		c.speak(resp3)
		c.greet()
	}
}

func (c *session) helloOptions(r *resp.Request) (ok bool) {
	var user, password, name []byte
	for i := 2; i < r.Len(); i++ {
		switch arg := r.Arg(i); {
		case is(arg, "auth") && i+2 < r.Len():
			user, password = r.Arg(i+1), r.Arg(i+2)
			i += 2
		case is(arg, "setname") && i+1 < r.Len():
			i++
			if name = r.Arg(i); !c.validName("Client names", name) {
				return false
			}
		default:
			return c.failWith(c.compose("ERR Syntax error in HELLO option '").quote(arg).add("'"))
		}
	}
	if user != nil && !c.logIn(isDefaultUser(user), password) {
		return false
	}
	if !c.authenticated {
		return c.fail("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	return name == nil || c.label(&c.name, name)
}

func (c *session) speak(resp3 bool) { c.resp3, c.w.RESP3 = resp3, resp3 }

func (c *session) protocol() int64 {
	if c.resp3 {
		return 3
	}
	return 2
}

func (c *session) greet() {
	c.w.Map(7)
	c.bulks("server", "redis", "version", redisVersion, "proto")
	c.w.Int(c.protocol())
	c.bulks("id")
	c.w.Int(c.id)
	c.bulks("mode", "standalone", "role", "master", "modules")
	c.w.Array(0)
}

func (c *session) bulks(texts ...string) {
	for _, text := range texts {
		c.w.BulkString(text)
	}
}

func (c *session) quit(*resp.Request) {
	c.w.OK()
	c.close()
}

func (c *session) resetCommand(*resp.Request) {
	c.reset()
	c.speak(false)
	c.label(&c.name, nil)
	c.authenticated = !c.server.access.required
	c.w.Status("RESET")
}

func (c *session) ping(r *resp.Request) {
	switch {
	case r.Len() > 2:
		c.failWith(c.arityError("ping"))
	case c.channels != nil && !c.resp3:
		c.w.Array(2)
		c.bulks("pong")
		if r.Len() == 2 {
			c.echo(r)
		} else {
			c.bulks("")
		}
	case r.Len() == 2:
		c.echo(r)
	default:
		c.w.Status("PONG")
	}
}

func (c *session) echo(r *resp.Request) { c.w.Bulk(r.Arg(1)) }

func (c *session) selectDB(r *resp.Request) {
	if db, ok := c.database(r.Arg(1)); ok {
		c.db = db
		c.w.OK()
	}
}

func (c *session) clientID(*resp.Request) { c.w.Int(c.id) }

func (c *session) clientInfo(*resp.Request) {
	names := &c.server.names
	t := append(c.compose("id=").number(c.id).add(" name="), names.bytes(c.name)...)
	t = t.add(" db=").number(int64(c.db)).add(" sub=").number(int64(c.subscriptions)).add(" user=default resp=").number(c.protocol())
	t = append(t.add(" lib-name="), names.bytes(c.libName)...)
	t = append(t.add(" lib-ver="), names.bytes(c.libVersion)...)
	c.w.Text(t.add("\n"))
}

func (c *session) clientGetName(*resp.Request) {
	if c.name == 0 {
		c.w.Null()
	} else {
		c.w.Bulk(c.server.names.bytes(c.name))
	}
}

func (c *session) clientSetName(r *resp.Request) {
	if c.validName("Client names", r.Arg(2)) && c.label(&c.name, r.Arg(2)) {
		c.w.OK()
	}
}

func (c *session) clientSetInfo(r *resp.Request) {
	attribute, value := r.Arg(2), r.Arg(3)
	field, name := &c.libName, "lib-name"
	if is(attribute, "lib-ver") {
		field, name = &c.libVersion, "lib-ver"
	}
	if !is(attribute, name) {
		c.failWith(c.compose("ERR Unrecognized option '").quote(attribute).add("'"))
	} else if c.validName(name, value) && c.label(field, value) {
		c.w.OK()
	}
}

func (c *session) validName(what string, name []byte) (ok bool) {
	if slices.ContainsFunc(name, func(b byte) bool { return b < '!' || b > '~' }) {
		return c.failWith(c.compose("ERR ", what, " cannot contain spaces, newlines or special characters."))
	}
	return true
}

// label keeps one of the names by which a client describes itself.
func (c *session) label(field *name, to []byte) (ok bool) {
	names := &c.server.names
	if len(to) > maxNameSize || !c.conn.Charge(costOf(to)-costOf(names.bytes(*field))) {
		return c.fail("ERR name too long")
	}
	names.remove(*field)
	*field = names.add(to)
	return true
}
