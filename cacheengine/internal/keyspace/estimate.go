package keyspace

import (
	"hash/maphash"
	"math"
	"math/rand/v2"

	"headroom/cacheengine/internal/shards"
	"headroom/cacheengine/internal/store"
)

// estimating is a transaction's share of this file.
type estimating struct {
	// rest is how many operations the sampler is to be spared. Counting it down is
	// all that an operation pays while the sampler is off or has had its fill.
	rest    int64
	sampler *shards.Sampler
	// salts keep databases apart. A new one makes the sampler lose a database's keys.
	salts [store.Parts]uint64
}

// StartEstimator begins sampling the traffic, if that has not begun.
func (tx *Tx) StartEstimator() {
	if tx.sampler != nil {
		return
	}
	tx.rest, tx.sampler = 0, shards.New(tx.cfg.MaxMemory, tx.hits, tx.misses, tx.store.Now)
	for db := range tx.salts {
		tx.salts[db] = rand.Uint64()
	}
}

// Curve returns the estimator's evidence, or nil if it is off, and the bytes of
// the limit that are of no use to entries.
func (tx *Tx) Curve() (curve *shards.Curve, overhead int64) {
	if tx.sampler == nil {
		return nil, 0
	}
	tx.sampler.CatchUp(tx.hits, tx.misses)
	return tx.sampler.Curve(), tx.overhead()
}

func (tx *Tx) overhead() int64 {
	return min(tx.store.ResidentBytes()+tx.store.Margin()-tx.store.UsedBytes(), tx.store.Limit()/4)
}

// CountLookup counts a hit or a miss.
func (tx *Tx) CountLookup(db int, key []byte, hit bool) {
	if hit {
		tx.hits++
	} else {
		tx.misses++
	}
	if tx.rest--; tx.rest < 0 {
		tx.sampleRead(db, key, hit)
	}
}

func (tx *Tx) awake() bool {
	if tx.rest = math.MaxInt64; tx.sampler != nil {
		tx.rest = tx.sampler.Rest()
	}
	return tx.rest == 0
}

func (tx *Tx) sampleRead(db int, key []byte, hit bool) {
	if !tx.awake() {
		return
	}
	tx.sampler.Count(tx.hits, tx.misses)
	if u, ok := tx.use(db, key, hit); ok {
		tx.sampler.Read(u, tx.store.Limit()-tx.overhead(), tx.store.UsedBytes())
	}
}

func (tx *Tx) sampleWrite(db int, key []byte) {
	if !tx.awake() {
		return
	}
	if u, ok := tx.use(db, key, true); ok {
		tx.sampler.Write(u)
	}
}

// use describes a key, if it is in the sample.
func (tx *Tx) use(db int, key []byte, mayExist bool) (u shards.Use, followed bool) {
	u.Hash = maphash.Bytes(tx.fieldSeed, key) ^ tx.salts[db]
	if followed = tx.sampler.Follows(u.Hash); !followed || !mayExist {
		return u, followed
	}
	if e, ok := tx.store.Inspect(store.Space(db), key); ok {
		u.Size, u.Deadline = e.Footprint(), e.Deadline()
		if Kind(e.Kind()) == Hash && hashOf(e).spread() {
			u.Size += hashOf(e).size()
		}
	}
	return u, true
}

// SampleDeadlines returns the deadlines, in Unix milliseconds or 0, of about n
// keys that are a fair sample of all.
func (tx *Tx) SampleDeadlines(n int) (deadlines []int64) {
	for db := range Databases {
		keys, _ := tx.Len(db)
		if share := int(int64(n) * int64(keys) / int64(max(tx.store.Entries(), 1))); share > 0 {
			tx.store.Scan(store.Space(db), 0, share, func(e store.Entry) {
				deadlines = append(deadlines, Entry{e, tx}.Deadline())
			})
		}
	}
	return deadlines
}
