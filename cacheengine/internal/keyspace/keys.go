package keyspace

import (
	"fmt"

	"headroom/cacheengine/internal/store"
)

// Kind is the type of a key's value.
type Kind uint8

// The kinds. A String with no metadata takes the least room.
const (
	String Kind = iota
	Hash
)

// Entry is a handle on a key's value. It is valid until the transaction next
// looks up a key or writes.
type Entry struct {
	stored store.Entry
	tx     *Tx
}

// Kind returns the type of the value.
func (e Entry) Kind() Kind {
	if kind := Kind(e.stored.Kind()); kind != guarded {
		return kind
	}
	return String
}

// Deadline returns when the entry expires, in Unix milliseconds, or 0.
func (e Entry) Deadline() int64 {
	if deadline := e.stored.Deadline(); deadline != 0 {
		return deadline - e.tx.clock.skew - e.tx.grace(e.stored)
	}
	return 0
}

// Len returns the length of the value.
func (e Entry) Len() int { return e.stored.Len() }

// AppendValue appends the value to dst.
func (e Entry) AppendValue(dst []byte) []byte { return e.stored.AppendValue(dst) }

// AppendRange appends n bytes of the value, from offset on, or as many as it has.
func (e Entry) AppendRange(dst []byte, offset, n int) []byte {
	return e.stored.AppendRange(dst, offset, n)
}

// AppendMeta appends the metadata to dst.
func (e Entry) AppendMeta(dst []byte) []byte { return e.stored.AppendMeta(dst) }

// Key returns a string as a key, in scratch memory that is valid until the next
// call of Key, Scan or Unlock. An overlong key is cut, and still overlong.
func (tx *Tx) Key(key string) []byte {
	tx.key = append(tx.key[:0], key[:min(len(key), store.MaxKeySize+1)]...)
	return tx.key
}

// Prefetch speeds up coming lookups of up to 32 keys.
func (tx *Tx) Prefetch(db int, keys [][]byte) { tx.store.Prefetch(store.Space(db), keys) }

// Peek finds a key, and leaves no trace.
func (tx *Tx) Peek(db int, key []byte) (Entry, bool) {
	e, ok := tx.store.Find(store.Space(db), key)
	return Entry{e, tx}, ok && tx.visible(e)
}

// Touch finds a key and marks it as used.
func (tx *Tx) Touch(db int, key []byte) (Entry, bool) {
	e, ok := tx.store.Find(store.Space(db), key)
	if ok = ok && (tx.unguarded(e) || tx.visible(e)); ok { // the first is inlined, and settles a plain read
		e.Touch()
	}
	return Entry{e, tx}, ok
}

// Get finds a key, marks it as used, and counts a hit or a miss.
func (tx *Tx) Get(db int, key []byte) (Entry, bool) {
	e, ok := tx.Touch(db, key)
	tx.CountLookup(db, key, ok)
	return e, ok
}

// Set replaces whatever a key holds with a string. The deadline is in Unix
// milliseconds, or 0. If it has passed or the value is refused, the key is deleted
// and nothing is evicted.
func (tx *Tx) Set(db int, key, value []byte, deadline int64) error {
	return tx.put(db, key, &store.Record{Value: value, Deadline: deadline})
}

func (tx *Tx) put(db int, key []byte, rec *store.Record) error {
	if err := tx.checkKey(key); err != nil {
		return err
	}
	if len(rec.Value) > tx.MaxValueSize() {
		return tx.refuse(db, key, tx.MaxValueSize())
	}
	if len(rec.Meta) > store.MaxMetaSize {
		return tx.refuse(db, key, store.MaxMetaSize)
	}
	var live bool
	if rec.Deadline, live = tx.storeDeadline(rec.Deadline); !live {
		tx.Delete(db, key)
		return nil
	}
	if _, ok := tx.store.Put(store.Space(db), key, rec); !ok {
		return ErrTooLarge
	}
	tx.wrote(db, key)
	return nil
}

// Editable reports whether WriteAt can be used: the entry is a long, plain string.
func (e Entry) Editable() bool { return Kind(e.stored.Kind()) == String && e.stored.Chained() }

// WriteAt puts part into the editable entry of a key, which grows as needed, with
// zeros up to offset. It is refused as Set is.
func (tx *Tx) WriteAt(db int, key []byte, e Entry, offset int, part []byte) error {
	if max(e.Len(), offset+len(part)) > tx.MaxValueSize() {
		return tx.refuse(db, key, tx.MaxValueSize())
	}
	ok := tx.store.WriteAt(e.stored, offset, part)
	if tx.wrote(db, key); !ok {
		return ErrTooLarge
	}
	return nil
}

// wrote follows each change to a key.
func (tx *Tx) wrote(db int, key []byte) {
	for len(tx.orphans) > maxOrphans {
		tx.reclaimPart()
	}
	if tx.rest--; tx.rest < 0 {
		tx.sampleWrite(db, key)
	}
}

func (tx *Tx) checkKey(key []byte) error {
	switch {
	case tx.closed:
		return ErrClosed
	case len(key) > store.MaxKeySize:
		tx.refused++
		return ErrKeyTooLong
	}
	return nil
}

// refuse deletes the key, since its writer holds the old value to be out of date.
func (tx *Tx) refuse(db int, key []byte, most int) error {
	tx.Delete(db, key)
	tx.refused++
	if tx.refusal == nil || tx.refusalAt != most { // kept, so that a stream of refusals leaves no garbage
		tx.refusal, tx.refusalAt = fmt.Errorf("%w: the present limit allows %d bytes", ErrTooLarge, most), most
	}
	return tx.refusal
}

// Delete removes a key, and reports whether it was there.
func (tx *Tx) Delete(db int, key []byte) bool {
	e, ok := tx.store.Find(store.Space(db), key)
	if ok {
		ok = tx.visible(e)
		tx.store.Delete(e)
	}
	tx.wrote(db, key)
	return ok
}

// SetDeadline changes a key's deadline, and reports whether the key was there.
// Zero removes the deadline, and one that has passed deletes the key.
func (tx *Tx) SetDeadline(db int, key []byte, deadline int64) bool {
	e, ok := tx.Touch(db, key)
	if !ok {
		return false
	}
	if deadline > tx.Now() {
		deadline = min(deadline, store.MaxDeadline) + tx.grace(e.stored)
	}
	e.expireAt(deadline)
	tx.wrote(db, key)
	return true
}

// Rename moves a key's value and deadline, replacing the target.
func (tx *Tx) Rename(db int, key []byte, toDB int, toKey []byte) (found bool, err error) {
	return tx.transfer(db, key, toDB, toKey, true)
}

// Copy duplicates a key's value and deadline, replacing the target.
func (tx *Tx) Copy(db int, key []byte, toDB int, toKey []byte) (found bool, err error) {
	return tx.transfer(db, key, toDB, toKey, false)
}

func (tx *Tx) transfer(db int, key []byte, toDB int, toKey []byte, move bool) (found bool, err error) {
	e, ok := tx.Touch(db, key)
	if !ok || db == toDB && string(key) == string(toKey) {
		return ok, nil
	}
	if err := tx.checkKey(toKey); err != nil {
		return true, err
	}
	if e.Kind() == Hash {
		if h := hashOf(e.stored); h.spread() {
			return true, tx.transferSpreadHash(e.stored, h, toDB, toKey, move)
		}
	}
	if e.Len() > tx.MaxValueSize() {
		return true, tx.refuse(toDB, toKey, tx.MaxValueSize())
	}
	tx.buffers[0] = e.AppendMeta(tx.buffers[0][:0])
	rec := store.Record{Kind: e.stored.Kind(), Meta: tx.buffers[0], Deadline: e.stored.Deadline()}
	transfer := (*store.Store).Copy
	if move {
		transfer = (*store.Store).Move
	}
	if !transfer(tx.store, store.Space(toDB), toKey, rec, e.stored) {
		return true, ErrTooLarge
	}
	tx.wrote(toDB, toKey)
	if move {
		tx.Delete(db, key)
	}
	return true, nil
}

// Scan visits about count keys from a cursor, which starts as 0, and returns the
// next cursor, or 0 at the end. A key that is present throughout is visited at
// least once. visit must not keep the key or use the transaction.
func (tx *Tx) Scan(db int, cursor uint64, count int, visit func(key []byte, kind Kind)) uint64 {
	return tx.store.Scan(store.Space(db), cursor, count, func(e store.Entry) {
		if tx.visible(e) {
			tx.key = e.AppendKey(tx.key[:0])
			visit(tx.key, Entry{e, tx}.Kind())
		}
	})
}

// Keys visits a database's keys until visit, which is bound as Scan's is, returns false.
func (tx *Tx) Keys(db int, visit func(key []byte) bool) {
	tx.store.Each(store.Space(db), func(e store.Entry) bool {
		if !tx.unguarded(e) && !tx.visible(e) {
			return true
		}
		tx.key = e.AppendKey(tx.key[:0])
		return visit(tx.key)
	})
}

// RandomKey appends any of a database's keys to dst.
func (tx *Tx) RandomKey(db int, dst []byte) ([]byte, bool) {
	const tries = 100 // among keys that are nearly all hidden
	for range tries {
		e, ok := tx.store.Random(store.Space(db))
		if !ok {
			break
		}
		if tx.visible(e) {
			return e.AppendKey(dst), true
		}
	}
	return dst, false
}

// Len returns how many keys a database has, and how many of them have deadlines.
// Both include expired keys that have yet to be reclaimed.
func (tx *Tx) Len(db int) (keys, expiring int) { return tx.store.Len(store.Space(db)) }

// Swap exchanges two databases.
func (tx *Tx) Swap(a, b int) {
	tx.store.Swap(store.Space(a), store.Space(b))
	tx.salts[a], tx.salts[b] = tx.salts[b], tx.salts[a]
}

// Flush empties a database at once. Its memory is returned in the background.
func (tx *Tx) Flush(db int) {
	if keys, _ := tx.Len(db); keys > 0 && keys == tx.store.Entries() {
		tx.FlushAll()
	} else {
		tx.store.Flush(store.Space(db))
		tx.salts[db]++
	}
}

// FlushAll empties every database.
func (tx *Tx) FlushAll() {
	tx.orphans = tx.orphans[:0]
	tx.store.Clear()
	tx.sampler.Clear()
	if tx.guard != nil {
		tx.guard.Flushed()
	}
}
