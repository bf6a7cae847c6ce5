package server

import (
	"errors"

	"headroom/cacheengine"
	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
)

const maxKeySize = cacheengine.MaxKeySize

// Redis's texts, which some clients match on.
const (
	errSyntax     = "ERR syntax error"
	errNotInteger = "ERR value is not an integer or out of range"
	errNotFloat   = "ERR value is not a valid float"
	errWrongType  = "WRONGTYPE Operation against a key holding the wrong kind of value"
	errCursor     = "ERR invalid cursor"
	errDBRange    = "ERR DB index is out of range"
	errSameObject = "ERR source and destination objects are the same"
)

func (c *session) arityError(name string) text {
	return c.compose("ERR wrong number of arguments for '", name, "' command")
}

// is reports whether arg is word, which must be in lower case, in any case.
func is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if c-'A' <= 'Z'-'A' {
			c += 'a' - 'A'
		}
		if c != word[i] {
			return false
		}
	}
	return true
}

// The methods below that return ok have written the error when it is false.

func (c *session) fail(message string) (ok bool) {
	c.w.Error(message)
	return false
}

func (c *session) failWith(message text) (ok bool) {
	c.w.ErrorBytes(message)
	return false
}

func (c *session) integer(arg []byte) (n int64, ok bool) {
	n, ok = resp.Int(arg)
	return n, ok || c.fail(errNotInteger)
}

func (c *session) database(arg []byte) (db int, ok bool) {
	n, ok := c.integer(arg)
	switch {
	case !ok:
		return 0, false
	case n != int64(int32(n)):
		return 0, c.fail("ERR value is out of range, value must between -2147483648 and 2147483647")
	}
	return int(n), isDatabase(n) || c.fail(errDBRange)
}

func isDatabase(n int64) bool { return n >= 0 && n < keyspace.Databases }

// paired checks that the arguments from first on come in twos.
func (c *session) paired(r *resp.Request, first int) (ok bool) {
	return (r.Len()-first)%2 == 0 || c.failWith(c.arityError(c.cmd.name))
}

// read looks up a key for a command that returns what it holds.
func (c *session) read(key []byte, kind keyspace.Kind) (e keyspace.Entry, found, ok bool) {
	e, found = c.tx.Get(c.db, key)
	return e, found, !found || e.Kind() == kind || c.fail(errWrongType)
}

// inspect is read for a command that writes, which is neither a hit nor a miss.
func (c *session) inspect(key []byte, kind keyspace.Kind) (e keyspace.Entry, found, ok bool) {
	e, found = c.tx.Touch(c.db, key)
	return e, found, !found || e.Kind() == kind || c.fail(errWrongType)
}

func (c *session) exists(db int, key []byte) bool {
	_, found := c.tx.Peek(db, key)
	return found
}

// stored takes the outcome of a write to key. One that failed for its size
// has removed the old value, so it too is a change.
func (c *session) stored(key []byte, err error) (ok bool) {
	if err != nil && errors.Is(err, keyspace.ErrWrongKind) {
		return c.fail(errWrongType)
	}
	c.changed(c.db, key)
	return err == nil || c.refuseValue(err)
}

func (c *session) refuseValue(err error) (ok bool) {
	c.server.tooLarge++
	return c.failWith(c.compose("ERR ", err.Error()))
}

func (c *session) remove(key []byte) bool {
	found := c.tx.Delete(c.db, key)
	if found {
		c.changed(c.db, key)
	}
	return found
}
