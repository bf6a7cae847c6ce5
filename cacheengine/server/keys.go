package server

import (
	"bytes"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
)

func (c *session) del(r *resp.Request) {
	var removed int64
	for key := range c.keysOf(r) {
		if c.remove(key) {
			removed++
		}
	}
	c.w.Int(removed)
}

func (c *session) existsCommand(r *resp.Request) { c.countKeys(r, (*keyspace.Tx).Peek) }

func (c *session) touch(r *resp.Request) { c.countKeys(r, (*keyspace.Tx).Touch) }

func (c *session) countKeys(r *resp.Request, lookUp func(*keyspace.Tx, int, []byte) (keyspace.Entry, bool)) {
	var count int64
	for key := range c.keysOf(r) {
		if _, found := lookUp(c.tx, c.db, key); found {
			count++
		}
	}
	c.w.Int(count)
}

func typeName(kind keyspace.Kind) string {
	if kind == keyspace.Hash {
		return "hash"
	}
	return "string"
}

func (c *session) typeOf(r *resp.Request) {
	if e, found := c.tx.Peek(c.db, r.Arg(1)); found {
		c.w.Status(typeName(e.Kind()))
	} else {
		c.w.Status("none")
	}
}

// memoryUsage counts a key and its value, without the store's own few bytes.
func (c *session) memoryUsage(r *resp.Request) {
	key := r.Arg(2)
	switch e, found := c.tx.Peek(c.db, key); {
	case r.Len() != 3 && (r.Len() != 5 || !is(r.Arg(3), "samples")):
		c.w.Error(errSyntax)
	case !found:
		c.w.Null()
	case e.Kind() == keyspace.Hash:
		c.w.Int(int64(len(key)) + c.tx.HashBytes(e))
	default:
		c.w.Int(int64(len(key) + e.Len()))
	}
}

// transfer renames or copies a key that exists.
func (c *session) transfer(key []byte, toDB int, toKey []byte, keepSource bool) (ok bool) {
	var err error
	if keepSource {
		_, err = c.tx.Copy(c.db, key, toDB, toKey)
	} else {
		_, err = c.tx.Rename(c.db, key, toDB, toKey)
		c.changed(c.db, key)
	}
	c.changed(toDB, toKey)
	return err == nil || c.refuseValue(err)
}

// transferIfAbsent replies 1 if it transferred the key, and 0 if that is
// missing or the target is there.
func (c *session) transferIfAbsent(key []byte, toDB int, toKey []byte, keepSource bool) {
	if !c.exists(c.db, key) || c.exists(toDB, toKey) {
		c.w.Int(0)
	} else if c.transfer(key, toDB, toKey, keepSource) {
		c.w.Int(1)
	}
}

func (c *session) mustExist(key []byte) (ok bool) {
	return c.exists(c.db, key) || c.fail("ERR no such key")
}

func (c *session) rename(r *resp.Request) {
	key, to := r.Arg(1), r.Arg(2)
	if c.mustExist(key) && (bytes.Equal(key, to) || c.transfer(key, c.db, to, false)) {
		c.w.OK()
	}
}

func (c *session) renameNX(r *resp.Request) {
	if c.mustExist(r.Arg(1)) {
		c.transferIfAbsent(r.Arg(1), c.db, r.Arg(2), false)
	}
}

func (c *session) move(r *resp.Request) {
	switch db, ok := c.database(r.Arg(2)); {
	case !ok:
	case db == c.db:
		c.w.Error(errSameObject)
	default:
		c.transferIfAbsent(r.Arg(1), db, r.Arg(1), false)
	}
}

func (c *session) copy(r *resp.Request) {
	key, to := r.Arg(1), r.Arg(2)
	db, replace, ok := c.db, false, true
	for i := 3; i < r.Len() && ok; i++ {
		switch arg := r.Arg(i); {
		case is(arg, "replace"):
			replace = true
		case is(arg, "db") && i+1 < r.Len():
			i++
			db, ok = c.database(r.Arg(i))
		default:
			ok = c.fail(errSyntax)
		}
	}
	switch {
	case !ok:
	case db == c.db && bytes.Equal(key, to):
		c.w.Error(errSameObject)
	case !replace || !c.exists(c.db, key):
		c.transferIfAbsent(key, db, to, true)
	case c.transfer(key, db, to, true):
		c.w.Int(1)
	}
}

func (c *session) randomKey(*resp.Request) {
	if key, found := c.tx.RandomKey(c.db, c.server.scratch[:0]); found {
		c.w.Bulk(key)
	} else {
		c.w.Null()
	}
}

func (c *session) dbSize(*resp.Request) {
	keys, _ := c.tx.Len(c.db)
	c.w.Int(int64(keys))
}

// flushMode checks the one option of a flush. Both of its values do the same.
func (c *session) flushMode(r *resp.Request, at int) (ok bool) {
	return r.Len() == at || r.Len() == at+1 && (is(r.Arg(at), "sync") || is(r.Arg(at), "async")) || c.fail(errSyntax)
}

func (c *session) flushDB(r *resp.Request) {
	if c.flushMode(r, 1) {
		c.tx.Flush(c.db)
		c.w.OK()
	}
}

func (c *session) flushAll(r *resp.Request) {
	if c.flushMode(r, 1) {
		c.tx.FlushAll()
		c.w.OK()
	}
}

func (c *session) swapDB(r *resp.Request) {
	a, okA := resp.Int(r.Arg(1))
	b, okB := resp.Int(r.Arg(2))
	switch {
	case !okA || a != int64(int32(a)):
		c.w.Error("ERR invalid first DB index")
	case !okB || b != int64(int32(b)):
		c.w.Error("ERR invalid second DB index")
	case !isDatabase(a) || !isDatabase(b):
		c.w.Error(errDBRange)
	default:
		if a != b {
			c.tx.Swap(int(a), int(b))
			c.server.swaps[a]++
			c.server.swaps[b]++
		}
		c.w.OK()
	}
}
