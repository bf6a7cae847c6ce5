package main

import (
	"bytes"
	"time"

	"github.com/coocood/freecache"
	"github.com/dgraph-io/ristretto/v2"
	"github.com/maypok86/otter/v2"

	"headroom/bench/internal/measure"
	"headroom/cacheengine"
)

const ttl = time.Hour

// cache is each library used in its cheapest way. Otter and ristretto keep the
// slice that they are given, so they get a copy; they return it without one.
type cache struct {
	set    func(key string, value []byte)
	get    func(key string, buffer []byte) bool
	delete func(key string)
	clear  func()
	settle func() // waits for buffered writes
}

var peers = []struct {
	name string
	open func(limit int) cache
}{
	{"cacheengine", openEngine},
	{"otter", openOtter},
	{"freecache", openFreecache},
	{"ristretto", openRistretto},
}

func openEngine(limit int) cache {
	c := measure.Must(cacheengine.New(cacheengine.Config{MaxMemory: int64(limit)}))
	return cache{
		set: func(key string, value []byte) { measure.Check(c.Set(key, value, ttl)) },
		get: func(key string, buffer []byte) bool {
			_, ok := c.AppendValue(buffer[:0], key)
			return ok
		},
		delete: func(key string) { c.Delete(key) },
		clear:  c.Clear,
		settle: func() {},
	}
}

func openOtter(limit int) cache {
	c := otter.Must(&otter.Options[string, []byte]{
		MaximumWeight:    uint64(limit),
		Weigher:          func(key string, value []byte) uint32 { return uint32(len(key) + len(value)) },
		ExpiryCalculator: otter.ExpiryWriting[string, []byte](ttl),
	})
	return cache{
		set: func(key string, value []byte) { c.Set(key, bytes.Clone(value)) },
		get: func(key string, _ []byte) bool {
			_, ok := c.GetIfPresent(key)
			return ok
		},
		delete: func(key string) { c.Invalidate(key) },
		clear:  c.InvalidateAll,
		settle: c.CleanUp,
	}
}

func openFreecache(limit int) cache {
	c := freecache.NewCache(limit)
	return cache{
		// It refuses values over 1/1024 of its size, which only lightens its load.
		set: func(key string, value []byte) { _ = c.Set([]byte(key), value, int(ttl.Seconds())) },
		get: func(key string, buffer []byte) bool {
			_, err := c.GetWithBuf([]byte(key), buffer)
			return err == nil
		},
		delete: func(key string) { c.Del([]byte(key)) },
		clear:  c.Clear,
		settle: func() {},
	}
}

// Ristretto drops writes when its buffer is full, which its speed includes.
func openRistretto(limit int) cache {
	const countersPerEntry = 10 // as its documentation advises
	c := measure.Must(ristretto.NewCache(&ristretto.Config[string, []byte]{
		MaxCost: int64(limit), NumCounters: int64(countersPerEntry * limit / (measure.KeySize + valueSize)), BufferItems: 64,
	}))
	return cache{
		set: func(key string, value []byte) { c.SetWithTTL(key, bytes.Clone(value), int64(len(key)+len(value)), ttl) },
		get: func(key string, _ []byte) bool {
			_, ok := c.Get(key)
			return ok
		},
		delete: c.Del,
		clear:  c.Clear,
		settle: c.Wait,
	}
}
