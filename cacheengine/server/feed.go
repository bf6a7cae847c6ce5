package server

import (
	"runtime/debug"
	"slices"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/lease"
)

// purgeStep is how many keys Drop examines before it lets clients have a turn.
const purgeStep = 256

// Feed applies invalidations from an outside source that can be interrupted. It covers the keys
// with its prefixes, in every database, and all values with tags. A server has one Feed at a time.
type Feed struct {
	server   *Server
	prefixes []string
}

// Feed returns a feed that covers keys with the prefixes. The empty prefix covers every key.
func (s *Server) Feed(prefixes []string) *Feed { return &Feed{s, slices.Clone(prefixes)} }

// DeleteKey deletes a key from every database, and ends its leases.
func (f *Feed) DeleteKey(key string) {
	f.locked(func(tx *keyspace.Tx) {
		for db := range keyspace.Databases {
			tx.Delete(db, tx.Key(key))
		}
	})
}

// DeleteTag does what TAG.DEL does.
func (f *Feed) DeleteTag(tag string) {
	f.locked(func(tx *keyspace.Tx) { lease.For(tx).Invalidate(tx, lease.TagOf(tag)) })
}

// Suspend makes all that the feed covers read as absent, until Resume.
func (f *Feed) Suspend() { f.locked(func(tx *keyspace.Tx) { tx.Withhold(f.covers) }) }

// Drop suspends the feed, removes all that it covers, and voids every lease. Call it once the source
// can be heard again, since what was written in the meantime may have missed its invalidation.
func (f *Feed) Drop() {
	everything := slices.Contains(f.prefixes, "")
	f.locked(func(tx *keyspace.Tx) {
		tx.Withhold(f.covers)
		lease.For(tx).Forget()
		if everything {
			tx.FlushAll()
		}
	})
	if everything || len(f.prefixes) == 0 {
		return
	}
	before := f.swaps()
	if f.sweep(); f.swaps() != before { // SWAPDB may have carried keys into a database already swept
		f.locked((*keyspace.Tx).FlushAll)
	}
}

func (f *Feed) swaps() (swaps [keyspace.Databases]uint32) {
	f.server.loop.Do(func() { swaps = f.server.swaps })
	return swaps
}

func (f *Feed) sweep() {
	for db := range keyspace.Databases {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			f.locked(func(tx *keyspace.Tx) { cursor = tx.Purge(db, cursor, purgeStep) })
		}
	}
}

// Resume serves what the feed covers again.
func (f *Feed) Resume() { f.locked(func(tx *keyspace.Tx) { tx.Withhold(nil) }) }

func (f *Feed) covers(key []byte) bool {
	return slices.ContainsFunc(f.prefixes, func(prefix string) bool { return hasPrefix(key, prefix) })
}

// locked treats a fault as a client's command does: the cache is emptied, and the process goes on.
func (f *Feed) locked(do func(*keyspace.Tx)) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	tx := f.server.keyspace.Lock()
	defer tx.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			tx.Reset()
			f.server.panicked(cause)
		}
	}()
	do(tx)
}
