// Package keyspace makes a store safe to share, and gives its records meaning:
// numbered databases of strings and hashes, with deadlines on the wall clock. It
// knows nothing of protocols, and hands out only copies of what is stored.
package keyspace

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"headroom/cacheengine/internal/store"
)

const (
	// Databases is the number of databases that clients select among. The
	// numbers from here up to store.Parts work alike, for the engine's own use.
	Databases = 16
	// DefaultSamples is how many entries an eviction compares by default.
	DefaultSamples = 8
	// MaxSamples is the most that it compares.
	MaxSamples = 64

	valueShare   = 8 // a value takes at most this fraction of the limit
	maxValueSize = 16 << 20
)

// The errors of a write.
var (
	ErrTooLarge   = errors.New("value is too large for the cache")
	ErrKeyTooLong = fmt.Errorf("key is longer than %d bytes", store.MaxKeySize)
	ErrWrongKind  = errors.New("key holds another kind of value")
	ErrClosed     = errors.New("cache is closed")
)

// Config is documented as cacheengine.Config.
type Config struct {
	MaxMemory int64
	Policy    store.Policy
	Samples   int
	Now       func() time.Time
}

// Stats is documented as cacheengine.Stats.
type Stats struct {
	Hits, Misses, Evictions, Expirations, Refused uint64

	Entries, UsedBytes, ResidentBytes, Limit, MaxMemory, MaxValueSize int64

	Policy store.Policy
}

// Keyspace is a cache's contents. All access is through Lock, or AppendString.
type Keyspace struct {
	mu      sync.Mutex
	waited  atomic.Bool // somebody has found the lock taken
	readers readers
	tx      Tx
}

// Tx is exclusive access to a keyspace, at one instant of its clock.
type Tx struct {
	ks     *Keyspace
	store  *store.Store
	cfg    Config
	clock  clock
	upkeep upkeep
	closed bool
	guarding
	estimating

	hits, misses, refused uint64
	refusal               error // the latest for size,
	refusalAt             int   // and the size that it names

	onEvict func(key []byte)
	onPanic func(any)

	fieldSeed  maphash.Seed
	lastHashID uint64
	orphans    []hash // removed hashes whose parts remain

	key, evictedKey, orphanFields []byte    // scratch
	buffers                       [2][]byte // scratch for values
}

// New returns an empty keyspace.
func New(cfg Config) (*Keyspace, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	ks := &Keyspace{}
	tx := &ks.tx
	*tx = Tx{ks: ks, cfg: cfg, clock: newClock(cfg.Now), fieldSeed: maphash.MakeSeed()}
	var err error
	tx.store, err = store.New(store.Config{
		MaxMemory: cfg.MaxMemory,
		Policy:    cfg.Policy,
		Samples:   cmp.Or(cfg.Samples, DefaultSamples),
		Hooks:     store.Hooks{Now: tx.clock.now, Evicting: tx.evicting, Dropping: tx.dropping, Reclaim: tx.reclaimPart},
	})
	if err != nil {
		return nil, err
	}
	return ks, nil
}

func (cfg Config) validate() error {
	if cfg.Samples < 0 || cfg.Samples > MaxSamples {
		return fmt.Errorf("%d eviction samples is out of range; use 1 to %d", cfg.Samples, MaxSamples)
	}
	if _, err := store.ParsePolicy(cfg.Policy.String()); err != nil {
		return err
	}
	return checkLimit(cfg.MaxMemory, store.MaxMemory)
}

func checkLimit(limit, most int64) error {
	if limit < store.MinMemory || limit > most {
		return fmt.Errorf("a cache limit of %d bytes is out of range; use %d MiB to %d MiB", limit, store.MinMemory>>20, most>>20)
	}
	return nil
}

// Lock waits for exclusive access, which lasts until Unlock.
func (ks *Keyspace) Lock() *Tx {
	ks.waitForTurn()
	ks.readers.bar(&ks.tx)
	ks.tx.store.Tick()
	return &ks.tx
}

func (ks *Keyspace) waitForTurn() {
	if !ks.mu.TryLock() {
		if !ks.waited.Load() {
			ks.waited.Store(true)
		}
		ks.mu.Lock()
	}
}

// Unlock ends access.
func (tx *Tx) Unlock() {
	defer tx.ks.mu.Unlock()
	defer tx.ks.readers.barred.Store(false)
	const keptScratch = 64 << 10
	if cap(tx.buffers[0])+cap(tx.buffers[1]) > keptScratch {
		tx.buffers = [2][]byte{}
	}
	tx.scheduleUpkeep()
}

// OnEvict sets a function that sees each evicted key. It runs under the lock,
// and the key is valid only during the call.
func (ks *Keyspace) OnEvict(f func(key []byte)) {
	tx := ks.Lock()
	defer tx.Unlock()
	tx.onEvict = f
}

// OnPanic sets a function that hears of a panic in background upkeep, after the
// keyspace has been emptied.
func (ks *Keyspace) OnPanic(f func(any)) {
	tx := ks.Lock()
	defer tx.Unlock()
	tx.onPanic = f
}

// KeepMargin leaves 4% of the limit, and at most 1.25 MiB, to the rest of the process.
func (ks *Keyspace) KeepMargin() {
	tx := ks.Lock()
	defer tx.Unlock()
	if !tx.closed {
		tx.store.KeepMargin()
	}
}

func (tx *Tx) evicting(e store.Entry) {
	if tx.onEvict != nil {
		tx.evictedKey = e.AppendKey(tx.evictedKey[:0])
		tx.onEvict(tx.evictedKey)
	}
}

// Close returns all memory. From then on reads miss and writes fail.
func (tx *Tx) Close() error {
	if tx.closed {
		return nil
	}
	tx.closed, tx.orphans = true, nil
	tx.upkeep.stop()
	return tx.store.Close()
}

// Reset empties a keyspace whose operation was cut short by a panic.
func (tx *Tx) Reset() {
	tx.orphans = nil
	tx.store.Reset()
}

// SetLimit changes the bound on resident memory. Upkeep removes any excess.
func (tx *Tx) SetLimit(limit int64) error {
	if tx.closed {
		return ErrClosed
	}
	if err := checkLimit(limit, tx.cfg.MaxMemory); err != nil {
		return err
	}
	tx.store.SetLimit(limit)
	return nil
}

// MaxValueSize returns the size of the largest value under the present limit.
func (tx *Tx) MaxValueSize() int { return int(min(tx.store.Limit()/valueShare, maxValueSize)) }

// Stats returns the counters and sizes.
func (tx *Tx) Stats() Stats {
	s := tx.store
	return Stats{
		Hits: tx.hits, Misses: tx.misses, Evictions: s.Evictions, Expirations: s.Expirations, Refused: tx.refused,
		Entries: int64(s.Entries()), UsedBytes: s.UsedBytes(), ResidentBytes: s.ResidentBytes(),
		Limit: s.Limit(), MaxMemory: tx.cfg.MaxMemory, MaxValueSize: int64(tx.MaxValueSize()),
		Policy: tx.cfg.Policy,
	}
}

// ResetStats sets the counters to zero.
func (tx *Tx) ResetStats() {
	tx.hits, tx.misses, tx.refused, tx.store.Evictions, tx.store.Expirations = 0, 0, 0, 0, 0
}
