package cacheengine_test

// Each test here is a kind of fault that has been reported against other caches.

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"headroom/cacheengine"
)

// mappedResident returns what the kernel says is resident in the mappings of open
// caches. They are known by their flags: no core dump, no huge pages, no reserve.
func mappedResident(t *testing.T) (bytes int64) {
	t.Helper()
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	flags := []string{" wr", " dd", " nh"}
	if strings.Contains(string(smaps), "/qemu-") {
		// qemu-user drops the advice that sets two of them. Its own code has "ex" after "wr".
		flags = []string{" wr mr", " nr"}
	}
	var rss, writable int64
	for line := range strings.Lines(string(smaps)) {
		if strings.HasPrefix(line, "Rss:") {
			_, _ = fmt.Sscanf(line, "Rss: %d", &rss)
		}
		lacks := func(flag string) bool { return !strings.Contains(line, flag) }
		if strings.HasPrefix(line, "VmFlags:") && !slices.ContainsFunc(flags, lacks) {
			writable += rss
		}
	}
	return writable << 10
}

// redis#4057, bigcache#292 and bigcache#355.
func TestResidentMemoryKeepsToTheLimitAndIsReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 8 * mib
		before := mappedResident(t)
		c := open(t, cacheengine.Config{MaxMemory: limit})
		expect := func(when string, least, most int64) {
			t.Helper()
			if grown := mappedResident(t) - before; grown < least || grown > most || grown > c.Stats().ResidentBytes {
				t.Fatalf("%s: %d bytes are resident, want %d to %d: %+v", when, grown, least, most, c.Stats())
			}
		}
		sizes := []int{30, 1000, 100, 100_000, 300, 5000}
		for _, size := range sizes {
			for round := range 5 {
				fill(t, c, fmt.Sprint(size, "-", round), limit/4/(size+20), size, time.Hour)
				for _, old := range sizes {
					read(c, fmt.Sprint(old, "-0"), 5)
				}
			}
			expect(fmt.Sprint("at size ", size), limit*9/10, limit)
		}
		_ = c.SetLimit(limit / 4)
		synctest.Wait()
		expect("shrunk", limit/5, limit/4)
		c.Clear()
		time.Sleep(time.Second)
		expect("cleared", 0, 64<<10)
	})
}

// rhubarbgroup/redis-cache#530.
func TestAFullCacheTakesEveryWrite(t *testing.T) {
	for _, policy := range []cacheengine.Policy{cacheengine.LRU, cacheengine.LFU, cacheengine.FIFO, cacheengine.Random} {
		c := open(t, cacheengine.Config{MaxMemory: mib, Policy: policy, Samples: 1})
		for i := range 5000 {
			key := name("k", i)
			err := c.Set(key, make([]byte, i*i%3000), 0)
			if _, ok := c.Get(key); err != nil || !ok {
				t.Fatalf("%v: write %d: %v", policy, i, err)
			}
		}
	}
}

// redis#7473: as smaller entries arrive, the index grows fivefold in a full cache.
func TestAGrowingIndexEvictsNoMassOfKeys(t *testing.T) {
	c := open(t, cacheengine.Config{MaxMemory: 8 * mib})
	fill(t, c, "large", 40_000, 250, 0)
	before := c.Stats()
	for i, last := 0, before; i < 200_000; i++ {
		_ = c.Set(name("small", i), nil, 0)
		now := c.Stats()
		if evicted := now.Evictions - last.Evictions; evicted > uint64(now.Entries/100) {
			t.Fatalf("one write evicted %d of %d entries", evicted, now.Entries)
		}
		last = now
	}
	if c.Stats().Entries < 5*before.Entries {
		t.Errorf("%d entries became only %d", before.Entries, c.Stats().Entries)
	}
}

// memcached#467.
func TestMemoryLeavesSizesThatAreOutOfUse(t *testing.T) {
	c := open(t, cacheengine.Config{MaxMemory: 8 * mib})
	for size := 0; size < 700; size += 4 {
		fill(t, c, fmt.Sprint("old", size), 200, size, 0)
	}
	fill(t, c, "new", 8000, 3000, 0)
	if held := read(c, "new", 8000) * 3000; held < 8*mib*92/100 {
		t.Errorf("only %d bytes of the new size fit", held)
	}
}

// redis#15620. The clock moves without running timers, so that writes alone must
// find the expired entries, which are neither the oldest nor the least used.
func TestExpiredEntriesGoBeforeLiveOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		c := open(t, cacheengine.Config{MaxMemory: 4 * mib, Now: func() time.Time { return now }})
		for i := range 12_000 {
			_ = c.Set(name("live", i), make([]byte, 100), time.Hour)
			_ = c.Set(name("brief", i), make([]byte, 100), time.Minute)
		}
		read(c, "brief", 12_000)
		now = now.Add(time.Minute)
		fill(t, c, "new", 7000, 200, 0)
		if s := c.Stats(); s.Evictions != 0 || s.Expirations == 0 || read(c, "live", 12_000) != 12_000 {
			t.Errorf("%+v", s)
		}
	})
}

func TestEntriesCostAtMostTheirStatedOverhead(t *testing.T) {
	for size, most := range map[int]int64{30: 21, 100: 23, 1000: 52} {
		c := open(t, cacheengine.Config{MaxMemory: 64 * mib})
		before, count := mappedResident(t), min(100_000, 30*mib/size)
		fill(t, c, "k", count, size, time.Hour)
		if overhead := (mappedResident(t)-before)/int64(count) - 20 - int64(size); overhead > most || overhead < 10 {
			t.Errorf("%d-byte values cost %d bytes more each", size, overhead)
		}
	}
}
