package keyspace

import (
	"runtime"
	"sync/atomic"

	"headroom/cacheengine/internal/store"
)

// readers lets goroutines read small, plain values side by side, since such a
// read is mostly a wait for memory. The holder of the lock bars new readers and
// spins until the rest have left. sync.RWMutex would park it instead, which takes
// as long as ten reads.
type readers struct {
	_      cacheLine
	inside atomic.Int32
	barred atomic.Bool
	// What the readers have done since the last transaction.
	hits, misses, uses atomic.Uint64
	_                  cacheLine
}

const (
	eagerLooks = 5000 // a few microseconds, which most reads and writes are shorter than
	yields     = 100  // after which the reader's thread is taken to be off its processor
)

// cacheLine keeps what readers write away from what they only read.
type cacheLine [64]byte

// AppendString appends a string's value to dst, and counts a hit or a miss. It
// takes the lock only if it has to.
func (ks *Keyspace) AppendString(dst []byte, db int, key string) ([]byte, bool) {
	if value, found, settled := ks.readAlongside(dst, db, key); settled {
		return value, found
	}
	tx := ks.Lock()
	defer tx.Unlock()
	e, ok := tx.Get(db, tx.Key(key))
	if !ok || e.Kind() != String {
		return dst, false
	}
	return e.AppendValue(dst), true
}

// readAlongside settles the reads that change nothing but a stamp and a count.
func (ks *Keyspace) readAlongside(dst []byte, db int, key string) (value []byte, found, settled bool) {
	r, tx := &ks.readers, &ks.tx
	ks.enter()
	defer r.inside.Add(-1)
	if int64(r.hits.Load()+r.misses.Load()) >= tx.rest || r.uses.Load() > tx.store.UsesBeforeTick() {
		return dst, false, false // the estimator wants this read, or the eviction clock is due
	}
	e, ok := tx.store.Glance(store.Space(db), []byte(key))
	if !ok {
		r.misses.Add(1)
		return dst, false, true
	}
	if !tx.unguarded(e) || e.Deadline() != 0 && !tx.clock.surelyBefore(e.Deadline()) {
		return dst, false, false
	}
	value = e.AppendValue(dst)
	if e.Restamp() {
		r.uses.Add(1)
	}
	r.hits.Add(1)
	return value, true, true
}

// enter counts the caller as inside, once no transaction is open.
func (ks *Keyspace) enter() {
	r := &ks.readers
	for range eagerLooks {
		if r.barred.Load() {
			continue
		}
		if r.inside.Add(1); !r.barred.Load() {
			return
		}
		r.inside.Add(-1)
	}
	ks.waitForTurn()
	r.inside.Add(1)
	ks.mu.Unlock()
}

// bar waits for the readers to leave, and adds their counts to the transaction's.
func (r *readers) bar(tx *Tx) {
	r.barred.Store(true)
	for looks := 0; r.inside.Load() != 0; looks++ {
		if looks >= eagerLooks+yields {
			nap()
		}
		if looks >= eagerLooks {
			runtime.Gosched()
		}
	}
	if r.hits.Load()|r.misses.Load() != 0 {
		hits, misses := r.hits.Swap(0), r.misses.Swap(0)
		tx.hits, tx.misses, tx.rest = tx.hits+hits, tx.misses+misses, tx.rest-int64(hits+misses)
		tx.store.CountUses(r.uses.Swap(0))
	}
}
