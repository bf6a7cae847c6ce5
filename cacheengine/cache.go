// Package cacheengine is a cache of byte strings with a real bound on its memory.
//
// Entries and index live outside the Go heap, so the garbage collector neither
// scans nor doubles them. Memory is committed as it is used and returned as it is
// freed, and the limit counts all of it. Values are copied in and out.
//
// The package knows nothing of the host's health or of any protocol. It runs on
// Linux.
package cacheengine

import (
	"time"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/store"
)

// Bounds on a cache and its keys, in bytes. MaxMemory is 16 GiB, or 1 GiB on a
// 32-bit system.
const (
	MinMemory  = store.MinMemory
	MaxMemory  = store.MaxMemory
	MaxKeySize = store.MaxKeySize
)

// DefaultSamples is the default for Config.Samples.
const DefaultSamples = keyspace.DefaultSamples

// MaxSamples is the largest Config.Samples.
const MaxSamples = keyspace.MaxSamples

// The errors of a write. Test for them with [errors.Is].
var (
	ErrTooLarge   = keyspace.ErrTooLarge
	ErrKeyTooLong = keyspace.ErrKeyTooLong
	ErrClosed     = keyspace.ErrClosed
)

// Policy decides which entries make way when the cache is full. It is written
// and read as text by its Redis name, such as "allkeys-lru".
type Policy = store.Policy

// The policies.
const (
	LRU    = store.LRU    // the longest unused; the default
	LFU    = store.LFU    // the longest unused per hit, which resists scans
	FIFO   = store.FIFO   // the oldest
	Random = store.Random // any
)

// ParsePolicy reads a policy's name. It refuses noeviction and volatile-*, which
// turn a full cache into failed writes.
func ParsePolicy(name string) (Policy, error) { return store.ParsePolicy(name) }

// Config describes a cache. Only MaxMemory is required.
type Config struct {
	// MaxMemory bounds the resident bytes of entries and index together.
	MaxMemory int64
	Policy    Policy
	// Samples is how many entries an eviction compares. The default is 8.
	Samples int
	// Now is the clock for deadlines. The default is [time.Now]. Several
	// goroutines may call it at once, and it must not use the cache.
	Now func() time.Time
}

// Stats is a cache's counters and sizes at one instant.
type Stats struct {
	Hits, Misses uint64
	Evictions    uint64 // live entries that made way
	Expirations  uint64 // entries reclaimed after their deadline
	Refused      uint64 // writes with too large a key or value

	Entries       int64
	UsedBytes     int64 // what entries and index fill
	ResidentBytes int64 // what the cache holds of the host's memory
	Limit         int64 // the present bound on ResidentBytes
	MaxMemory     int64 // the most that Limit can be
	MaxValueSize  int64 // an eighth of Limit, and at most 16 MiB

	Policy Policy
}

// Cache is safe for concurrent use. Its memory is not garbage collected: call Close.
type Cache struct {
	keys *keyspace.Keyspace
}

// db is the database that Go callers share with clients of a server.
const db = 0

// New returns an empty cache. It reserves address space, and next to no memory.
func New(cfg Config) (*Cache, error) {
	keys, err := keyspace.New(keyspace.Config(cfg))
	if err != nil {
		return nil, err
	}
	return &Cache{keys}, nil
}

// Get returns a copy of a key's value.
func (c *Cache) Get(key string) ([]byte, bool) { return c.AppendValue(nil, key) }

// AppendValue appends a key's value to dst. It allocates only if dst is too small.
func (c *Cache) AppendValue(dst []byte, key string) ([]byte, bool) {
	return c.keys.AppendString(dst, db, key)
}

// Set stores a copy of value for at most ttl, rounded down to a millisecond. A
// ttl of zero means no deadline, and a negative one deletes the key. If the value
// is refused, the key's old value is deleted and nothing is evicted.
func (c *Cache) Set(key string, value []byte, ttl time.Duration) error {
	tx := c.keys.Lock()
	defer tx.Unlock()
	var deadline int64
	if ttl != 0 {
		deadline = max(tx.Now()+ttl.Milliseconds(), 1)
	}
	return tx.Set(db, tx.Key(key), value, deadline)
}

// SetUntil is Set with a deadline. The zero time means none.
func (c *Cache) SetUntil(key string, value []byte, deadline time.Time) error {
	var ms int64
	if !deadline.IsZero() {
		ms = max(deadline.UnixMilli(), 1)
	}
	tx := c.keys.Lock()
	defer tx.Unlock()
	return tx.Set(db, tx.Key(key), value, ms)
}

// Deadline returns when a key expires, or the zero time if it does not, and
// whether the key is present. It does not count as a use.
func (c *Cache) Deadline(key string) (time.Time, bool) {
	tx := c.keys.Lock()
	defer tx.Unlock()
	e, ok := tx.Peek(db, tx.Key(key))
	if !ok || e.Deadline() == 0 {
		return time.Time{}, ok
	}
	return time.UnixMilli(e.Deadline()), true
}

// Delete removes a key, and reports whether it was present.
func (c *Cache) Delete(key string) bool {
	tx := c.keys.Lock()
	defer tx.Unlock()
	return tx.Delete(db, tx.Key(key))
}

// Clear removes every entry at once. The memory is returned in the background.
func (c *Cache) Clear() {
	tx := c.keys.Lock()
	defer tx.Unlock()
	tx.FlushAll()
}

// SetLimit changes the bound on resident memory, between MinMemory and
// Config.MaxMemory. It returns at once; the cache evicts any excess in the
// background, by its policy, and goes on serving.
func (c *Cache) SetLimit(bytes int64) error {
	tx := c.keys.Lock()
	defer tx.Unlock()
	return tx.SetLimit(bytes)
}

// Stats returns the counters and sizes.
func (c *Cache) Stats() Stats {
	tx := c.keys.Lock()
	defer tx.Unlock()
	return Stats(tx.Stats())
}

// Close returns the cache's memory. From then on reads miss, and writes fail
// with ErrClosed.
func (c *Cache) Close() error {
	tx := c.keys.Lock()
	defer tx.Unlock()
	return tx.Close()
}

// Keyspace is how the packages below this one, such as the server, reach the
// cache's databases and hashes. It is not for use by other code.
func (c *Cache) Keyspace() *keyspace.Keyspace { return c.keys }
