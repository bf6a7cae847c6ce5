package loading_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"headroom/cacheengine/loading"
)

const (
	rows    = 600
	hotRows = 8
	groups  = 5
)

// row only ever goes up. Once a change and its invalidation have both returned, floor goes up too,
// and no read that begins afterwards may see less.
type row struct {
	writer         sync.Mutex
	written        int64 // guarded by writer
	current, floor atomic.Int64
}

func padded(n int64) string { return strconv.FormatInt(n, 10) + strings.Repeat(" ", 4000) }

func unpadded(s string) int64 {
	n, _ := strconv.ParseInt(s[:strings.IndexByte(s, ' ')], 10, 64)
	return n
}

func TestNoInvalidatedValueIsEverRead(t *testing.T) {
	for seed, behind := range []*loading.WriteBehind{nil, nil, {Workers: 2, MaxWrites: 8}} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			var table [rows]row
			engine := newEngine(t, 1<<20) // holds about a third of the rows
			cache := newCache(t, engine, loading.Config[int, string]{
				TTL: 20 * time.Millisecond, StaleWhileRevalidate: time.Hour, RefreshAhead: time.Second, WriteBehind: behind,
				Load: func(_ context.Context, key int) (loading.Item[string], error) {
					value := table[key].current.Load()
					for range key % 4 {
						runtime.Gosched()
					}
					return tagged(key, value), nil
				},
				Write: func(_ context.Context, key int, value string) error {
					runtime.Gosched()
					table[key].current.Store(unpadded(value))
					return nil
				},
			})
			var workers sync.WaitGroup
			for worker := range 16 {
				workers.Go(func() {
					rng := rand.New(rand.NewPCG(uint64(seed), uint64(worker)))
					for range 1500 {
						key := rng.IntN([]int{rows, hotRows}[rng.IntN(2)])
						step(t, cache, key, &table[key], rng.IntN(1000))
					}
				})
			}
			workers.Wait()
			s, evictions := cache.Stats(), engine.Stats().Evictions
			t.Logf("%d hits, %d loads, %d discarded in flight, %d evictions", s.Hits, s.Loads, s.Discarded, evictions)
			if s.Hits == 0 || s.Discarded == 0 || evictions == 0 {
				t.Error("the test did not reach what it is for")
			}
		})
	}
}

func tagged(key int, value int64) loading.Item[string] {
	return loading.Item[string]{Value: padded(value), Tags: []string{fmt.Sprint("row ", key), fmt.Sprint("group ", key%groups)}}
}

func step(t *testing.T, cache *loading.Cache[int, string], key int, r *row, draw int) {
	if draw >= 150 {
		floor := r.floor.Load()
		if value, err := cache.Get(t.Context(), key); err != nil {
			t.Error(err)
		} else if unpadded(value) < floor {
			t.Errorf("row %d read as %d after %d was in place", key, unpadded(value), floor)
		}
		return
	}
	r.writer.Lock()
	defer r.writer.Unlock()
	r.written++
	defer r.floor.Store(r.written)
	if draw >= 100 {
		if err := cache.SetItem(t.Context(), key, tagged(key, r.written)); err != nil {
			t.Error(err)
		}
		return
	}
	if err := cache.Flush(t.Context()); err != nil { // or a queued write would undo this one
		t.Error(err)
	}
	r.current.Store(r.written)
	switch {
	case draw >= 50:
		cache.Invalidate(key)
	case draw >= 2:
		cache.InvalidateTags(fmt.Sprint("row ", key))
	case draw == 1:
		cache.InvalidateTags(fmt.Sprint("group ", key%groups))
	default:
		cache.InvalidateAll()
	}
}
