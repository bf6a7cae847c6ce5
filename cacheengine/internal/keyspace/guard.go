package keyspace

import "headroom/cacheengine/internal/store"

// guarded is the kind of a String whose metadata a Guard interprets. To a lookup it is a String
// while it is fresh and the guard admits it, and otherwise absent. A write replaces it and a delete
// removes it either way. Other records never reach the guard, and pay nothing for it.
const guarded = Hash + 1

// Guard gives guarded records their meaning. Its methods run under the lock, possibly in the middle
// of a scan, so they may look up keys only with Inspect.
type Guard interface {
	// Admits reports whether the record's value still counts.
	Admits(tx *Tx, meta []byte) bool
	// Grace returns for how many milliseconds the record outlives its value's freshness.
	Grace(meta []byte) int64
	// Flushed hears that every database was emptied.
	Flushed()
}

// guarding is a transaction's share of this file.
type guarding struct {
	guard    Guard
	withheld func(key []byte) bool
	meta     []byte // scratch
}

// Guard returns the guard, or nil.
func (tx *Tx) Guard() Guard { return tx.guard }

// SetGuard installs the guard, once, and charges its size to the limit.
func (tx *Tx) SetGuard(g Guard, size int64) {
	tx.guard = g
	if !tx.closed {
		tx.store.Reserve(size)
	}
}

// Withhold makes the keys that covers selects absent to every lookup, until it is called with nil.
func (tx *Tx) Withhold(covers func(key []byte) bool) { tx.withheld = covers }

// Withholding reports whether Withhold is in force.
func (tx *Tx) Withholding() bool { return tx.withheld != nil }

// Withholds reports whether it covers a key.
func (tx *Tx) Withholds(key []byte) bool { return tx.withheld != nil && tx.withheld(key) }

// unguarded reports that e is visible without a closer look.
func (tx *Tx) unguarded(e store.Entry) bool { return !e.Extended() && tx.withheld == nil }

// visible reports whether a lookup may see e. It changes nothing but the marks of use.
func (tx *Tx) visible(e store.Entry) bool {
	if tx.withheld != nil {
		if tx.meta = e.AppendKey(tx.meta[:0]); tx.withheld(tx.meta) {
			return false
		}
	}
	if Kind(e.Kind()) != guarded {
		return true
	}
	grace := tx.grace(e)
	return (e.Deadline() == 0 || tx.store.Now() < e.Deadline()-grace) && tx.guard.Admits(tx, tx.meta)
}

// grace returns how long e outlives its value, and leaves a guarded record's metadata in tx.meta.
func (tx *Tx) grace(e store.Entry) int64 {
	if Kind(e.Kind()) != guarded {
		return 0
	}
	tx.meta = e.AppendMeta(tx.meta[:0])
	return tx.guard.Grace(tx.meta)
}

// PeekUnguarded is Peek that also finds what is hidden.
func (tx *Tx) PeekUnguarded(db int, key []byte) (Entry, bool) {
	e, ok := tx.store.Find(store.Space(db), key)
	return Entry{e, tx}, ok
}

// Inspect is PeekUnguarded that leaves other entries valid.
func (tx *Tx) Inspect(db int, key []byte) (Entry, bool) {
	e, ok := tx.store.Inspect(store.Space(db), key)
	return Entry{e, tx}, ok
}

// PutGuarded is Set for a guarded record. The deadline includes its grace.
func (tx *Tx) PutGuarded(db int, key, meta, value []byte, deadline int64) error {
	return tx.put(db, key, &store.Record{Kind: uint8(guarded), Meta: meta, Value: value, Deadline: deadline})
}

// Purge deletes the withheld keys among about count of a database's, from a cursor as Scan takes,
// and returns the next cursor.
func (tx *Tx) Purge(db int, cursor uint64, count int) uint64 {
	var keys [][]byte
	cursor = tx.store.Scan(store.Space(db), cursor, count, func(e store.Entry) {
		if tx.key = e.AppendKey(tx.key[:0]); tx.Withholds(tx.key) {
			keys = append(keys, e.AppendKey(nil))
		}
	})
	for _, key := range keys {
		tx.Delete(db, key)
	}
	return cursor
}

// Guarded reports whether the entry's metadata is the guard's.
func (e Entry) Guarded() bool { return Kind(e.stored.Kind()) == guarded }

// Touch marks the entry as used.
func (e Entry) Touch() { e.stored.Touch() }

// Reguard overwrites the start of a guarded entry's metadata, and sets its deadline, grace included.
func (e Entry) Reguard(meta []byte, deadline int64) {
	e.stored.SetMeta(meta)
	e.expireAt(deadline)
}

func (e Entry) expireAt(deadline int64) {
	if deadline, live := e.tx.storeDeadline(deadline); live {
		e.stored.SetDeadline(deadline)
	} else {
		e.tx.store.Delete(e.stored)
	}
}
