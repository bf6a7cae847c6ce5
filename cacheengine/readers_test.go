package cacheengine_test

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"headroom/cacheengine"
)

// Small values are read without the lock, while writes move and evict their records.
func TestReadersBesideWritersSeeWholeValuesAndAreAllCounted(t *testing.T) {
	const goroutines, calls, keys = 4, 40_000, 8000
	c := open(t, cacheengine.Config{MaxMemory: mib})
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(uint64(g), 0))
			for i := range calls {
				key := name("k", rng.IntN(keys))
				if i%4 == 0 {
					_ = c.Set(key, bytes.Repeat([]byte(key), 1+rng.IntN(20)), time.Hour)
				} else if value, ok := c.Get(key); ok && (len(value) == 0 || bytes.Count(value, []byte(key))*len(key) != len(value)) {
					t.Errorf("%s held %q", key, value)
					return
				}
			}
		})
	}
	wg.Wait()
	if s := c.Stats(); s.Hits+s.Misses != goroutines*calls*3/4 || s.Hits == 0 || s.Evictions == 0 {
		t.Errorf("%+v", s)
	}
}

func TestReadsAloneOrderEntriesForEviction(t *testing.T) {
	const half = capacity * 2 / 5
	c := open(t, cacheengine.Config{MaxMemory: 2 * mib})
	fill(t, c, "late", half, valueSize, 0)
	fill(t, c, "early", half, valueSize, 0)
	read(c, "early", half)
	read(c, "late", half)
	fill(t, c, "new", capacity/2, valueSize, 0)
	if early, late := read(c, "early", half), read(c, "late", half); early > half/2 || late < half*9/10 {
		t.Errorf("of %d each, %d that were read early and %d that were read late are left", half, early, late)
	}
}

// The clock is read in the middle of a lookup, which lets the test hold a reader there.
func TestAReadAdmitsOtherReadsAndHoldsOffWrites(t *testing.T) {
	var midway atomic.Pointer[func()]
	now := time.Now()
	c := open(t, cacheengine.Config{MaxMemory: mib, Now: func() time.Time {
		if f := midway.Swap(nil); f != nil {
			(*f)()
		}
		return now
	}})
	_ = c.Set("k", []byte("old"), time.Hour)
	written := make(chan struct{})
	midway.Store(new(func() {
		c.Get("k") // would never return if reads took turns
		go func() {
			defer close(written)
			_ = c.Set("k", []byte("new"), time.Hour)
		}()
		select {
		case <-written:
		case <-time.After(100 * time.Millisecond):
		}
	}))
	if value, _ := c.Get("k"); string(value) != "old" {
		t.Errorf("a write changed the value to %q under its reader", value)
	}
	<-written
}
