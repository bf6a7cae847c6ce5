package cacheengine_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"headroom/cacheengine"
)

const mib = 1 << 20

func open(t *testing.T, cfg cacheengine.Config) *cacheengine.Cache {
	t.Helper()
	c, err := cacheengine.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func name(prefix string, n int) string { return fmt.Sprintf("%s:%0*d", prefix, 19-len(prefix), n) }

// fill stores count 20-byte keys.
func fill(t *testing.T, c *cacheengine.Cache, prefix string, count, size int, ttl time.Duration) {
	t.Helper()
	value := make([]byte, size)
	for i := range count {
		if err := c.Set(name(prefix, i), value, ttl); err != nil {
			t.Fatal(err)
		}
	}
}

// read uses the keys that fill stored, and returns how many were there.
func read(c *cacheengine.Cache, prefix string, count int) (found int) {
	var value []byte
	for i := range count {
		var ok bool
		if value, ok = c.AppendValue(value[:0], name(prefix, i)); ok {
			found++
		}
	}
	return found
}

func Example() {
	cache, err := cacheengine.New(cacheengine.Config{MaxMemory: 32 << 20})
	if err != nil {
		panic(err)
	}
	defer cache.Close()

	if err := cache.Set("greeting", []byte("hello"), time.Minute); err != nil {
		panic(err)
	}
	value, ok := cache.Get("greeting")
	fmt.Println(string(value), ok, cache.Stats().Hits)
	// Output: hello true 1
}

func TestBadConfigurationsNameTheCause(t *testing.T) {
	for want, cfg := range map[string]cacheengine.Config{
		"limit of 0 bytes":       {},
		"is out of range; use 1": {MaxMemory: cacheengine.MaxMemory + 1},
		"-1 eviction samples":    {MaxMemory: mib, Samples: -1},
		"not an eviction policy": {MaxMemory: mib, Policy: 9},
	} {
		if _, err := cacheengine.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", cfg, err, want)
		}
	}
	if p, err := cacheengine.ParsePolicy(" AllKeys-LFU "); p != cacheengine.LFU || err != nil {
		t.Errorf("got %v, %v", p, err)
	}
	for _, policy := range []string{"noeviction", "volatile-lru", "volatile-ttl"} {
		if _, err := cacheengine.ParsePolicy(policy); err == nil || !strings.Contains(err.Error(), "failed writes") {
			t.Errorf("%s: %v", policy, err)
		}
	}
}

func TestTheLargestCacheCostsNothingUntilUsed(t *testing.T) {
	before := mappedResident(t)
	c := open(t, cacheengine.Config{MaxMemory: cacheengine.MaxMemory})
	fill(t, c, "k", 10, 16*mib/100, time.Hour)
	c.Clear()
	if grown := mappedResident(t) - before; grown > 4*mib {
		t.Errorf("the process grew by %d bytes", grown)
	}
}

func TestValuesAreCopiedBothWays(t *testing.T) {
	c := open(t, cacheengine.Config{MaxMemory: mib})
	value := []byte("value")
	_ = c.Set("k", value, 0)
	got, _ := c.Get("k")
	clear(value)
	clear(got)
	if got, _ := c.Get("k"); string(got) != "value" {
		t.Errorf("got %q", got)
	}
}

func TestEverySizeComesBackWhole(t *testing.T) {
	noise := make([]byte, 40_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, memory := range []int64{mib, 8 * mib} {
		c := open(t, cacheengine.Config{MaxMemory: memory})
		for size := 0; size < len(noise); size += 1 + size/3000*6 {
			key := string(noise[:size*7%(cacheengine.MaxKeySize+1)>>(size%3*4)])
			err := c.Set(key, noise[:size], 0)
			if got, ok := c.Get(key); err != nil || !ok || !bytes.Equal(got, noise[:size]) {
				t.Fatalf("a key of %d bytes and a value of %d: %v, %t", len(key), size, err, ok)
			}
		}
	}
}

func TestARefusedValueEvictsNothingAndTakesTheOldOneWithIt(t *testing.T) {
	c := open(t, cacheengine.Config{MaxMemory: mib})
	fill(t, c, "k", 20_000, 100, 0)
	_ = c.Set("big", []byte("old"), 0)
	before := c.Stats()
	if err := c.Set("big", make([]byte, before.MaxValueSize+1), 0); !errors.Is(err, cacheengine.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	if err := c.Set(strings.Repeat("k", cacheengine.MaxKeySize+1), nil, 0); !errors.Is(err, cacheengine.ErrKeyTooLong) {
		t.Errorf("got %v", err)
	}
	after := c.Stats()
	if _, ok := c.Get("big"); ok || after.Evictions != before.Evictions || after.Entries != before.Entries-1 || after.Refused != 2 {
		t.Errorf("old value served: %t; %+v became %+v", ok, before, after)
	}
	if err := c.Set("big", make([]byte, before.MaxValueSize), 0); err != nil {
		t.Error(err)
	}
}

func TestDeadlinesHoldToTheMillisecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := open(t, cacheengine.Config{MaxMemory: mib}), time.Now()
		_ = c.Set("ttl", nil, 100*time.Millisecond+time.Millisecond/2)
		_ = c.SetUntil("until", nil, start.Add(100*time.Millisecond))
		_ = c.Set("longest", nil, math.MaxInt64)
		_ = c.SetUntil("latest", nil, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
		_ = c.SetUntil("never", nil, time.Time{})
		_ = c.Set("negative", nil, -1)
		_ = c.SetUntil("epoch", nil, time.Unix(0, 0))
		present := func() (keys string) {
			for _, key := range strings.Fields("ttl until longest latest never negative epoch") {
				if _, ok := c.Get(key); ok {
					keys += key + " "
				}
			}
			return keys
		}
		if deadline, _ := c.Deadline("ttl"); deadline.Sub(start) != 100*time.Millisecond {
			t.Errorf("the deadline is %v", deadline)
		}
		if time.Sleep(99 * time.Millisecond); present() != "ttl until longest latest never " {
			t.Errorf("just before: %s", present())
		}
		if time.Sleep(time.Millisecond); present() != "longest latest never " {
			t.Errorf("at the deadline: %s", present())
		}
	})
}

func TestAnIdleCacheWakesOnlyForItsDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clockReads atomic.Int64
		c := open(t, cacheengine.Config{MaxMemory: 8 * mib, Now: func() time.Time {
			clockReads.Add(1)
			return time.Now()
		}})
		empty := c.Stats().ResidentBytes
		fill(t, c, "late", 1, 100, 48*time.Hour)
		fill(t, c, "k", 20_000, 100, 24*time.Hour)
		before := clockReads.Load()
		if time.Sleep(23 * time.Hour); clockReads.Load() != before {
			t.Errorf("woke %d times with nothing to do", clockReads.Load()-before)
		}
		time.Sleep(time.Hour + time.Second)
		if s := c.Stats(); s.Entries != 1 || s.Expirations != 20_000 || s.ResidentBytes > empty+64<<10 {
			t.Errorf("unread entries were not reclaimed: %+v", s)
		}
		if time.Sleep(24 * time.Hour); c.Stats().Entries != 0 {
			t.Error("the last entry was not reclaimed")
		}
	})
}

func TestShrinkingKeepsTheHottest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, cacheengine.Config{MaxMemory: 16 * mib})
		fill(t, c, "hot", 2000, 100, 0)
		fill(t, c, "cold", 100_000, 100, 0)
		read(c, "hot", 2000)
		if err := c.SetLimit(2 * mib); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if s, kept := c.Stats(), read(c, "hot", 2000); s.ResidentBytes > 2*mib || s.ResidentBytes < 2*mib*9/10 || kept < 1980 {
			t.Errorf("kept %d hot keys: %+v", kept, s)
		}
		if c.SetLimit(16*mib+1) == nil || c.SetLimit(mib-1) == nil || c.SetLimit(16*mib) != nil {
			t.Error("SetLimit takes the wrong range")
		}
		if fill(t, c, "new", 100_000, 100, 0); read(c, "new", 100_000) != 100_000 {
			t.Error("did not regrow")
		}
	})
}

func TestAClosedCacheMissesAndRefuses(t *testing.T) {
	c := open(t, cacheengine.Config{MaxMemory: mib})
	fill(t, c, "k", 100, 100, time.Hour)
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	c.Clear()
	if read(c, "k", 100) != 0 || c.Delete(name("k", 0)) || c.Stats().ResidentBytes != 0 ||
		!errors.Is(c.Set("k", nil, 0), cacheengine.ErrClosed) || !errors.Is(c.SetLimit(mib), cacheengine.ErrClosed) {
		t.Error("the cache is still at work")
	}
}

func TestReadsAndWritesAllocateNothing(t *testing.T) {
	c := open(t, cacheengine.Config{MaxMemory: mib})
	fill(t, c, "k", 10_000, 100, time.Hour)
	value, keys, i := make([]byte, 5000), make([]string, 1001), 0
	for i := range keys {
		keys[i] = name("new", i)
	}
	if n := testing.AllocsPerRun(len(keys)-1, func() {
		_ = c.Set(keys[i], value[:i*4], time.Hour)
		c.AppendValue(value[:0], keys[i])
		i++
	}); n != 0 {
		t.Errorf("%v allocations a call", n)
	}
}
