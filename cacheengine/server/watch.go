package server

import (
	"hash/maphash"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/resp"
)

// A watched key has changed if a command wrote it, which advances its version,
// or if it has come or gone. The second test covers expiry, eviction and
// flushes without the store having to report them.

// watchCost covers a watch and its place in the table, with room for both to grow.
const watchCost = 160

type watchTable struct {
	seed  maphash.Seed
	keys  map[watchID]watchState
	swaps [keyspace.Databases]uint32
}

type watchID struct {
	hash uint64
	db   int
}

type watchState struct{ watchers, version uint32 }

// watch is one client's view of a key when it began watching.
type watch struct {
	id             watchID
	key            []byte
	version, swaps uint32
	existed        bool
}

func newWatchTable() watchTable {
	return watchTable{seed: maphash.MakeSeed(), keys: map[watchID]watchState{}}
}

func (t *watchTable) id(db int, key []byte) watchID { return watchID{maphash.Bytes(t.seed, key), db} }

func (t *watchTable) swapped(a, b int) {
	t.swaps[a]++
	t.swaps[b]++
}

func (t *watchTable) advance(db int, key []byte) {
	id := t.id(db, key)
	if state, watched := t.keys[id]; watched {
		state.version++
		t.keys[id] = state
	}
}

// changed tells the watchers of a key that it was written.
func (c *session) changed(db int, key []byte) {
	if t := &c.server.watched; len(t.keys) > 0 {
		t.advance(db, key)
	}
}

func (c *session) watch(r *resp.Request) {
	t := &c.server.watched
	for i := 1; i < r.Len(); i++ {
		key := r.Arg(i)
		if !c.conn.Charge(watchCost + len(key)) {
			// A client that ignores the error must not go on unguarded.
			c.multi.unguarded = true
			c.w.Error("ERR too many watched keys")
			return
		}
		id := t.id(c.db, key)
		state := t.keys[id]
		state.watchers++
		t.keys[id] = state
		c.multi.watches = append(c.multi.watches, watch{id, append([]byte(nil), key...), state.version, t.swaps[c.db], c.exists(c.db, key)})
	}
	c.w.OK()
}

func (c *session) watchedKeyChanged() bool {
	t := &c.server.watched
	for _, w := range c.multi.watches {
		if t.keys[w.id].version != w.version || c.exists(w.id.db, w.key) != w.existed || w.existed && t.swaps[w.id.db] != w.swaps {
			return true
		}
	}
	return c.multi.unguarded
}

func (c *session) unwatch(*resp.Request) {
	c.unwatchAll()
	c.w.OK()
}

func (c *session) unwatchAll() {
	t := &c.server.watched
	for _, w := range c.multi.watches {
		state := t.keys[w.id]
		if state.watchers--; state.watchers == 0 {
			delete(t.keys, w.id)
		} else {
			t.keys[w.id] = state
		}
		c.conn.Charge(-watchCost - len(w.key))
	}
	c.multi.watches, c.multi.unguarded = nil, false
}
