package cacheengine_test

import (
	"container/list"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"headroom/cacheengine"
)

// About 5,900 of these values fit in a cache of 2 MiB.
const valueSize, capacity = 300, 5900

func TestLRUMatchesExactLRUAndLFUBeatsIt(t *testing.T) {
	zipf, reads := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.01, 50, 100_000), make([]string, 150_000)
	for i := range reads {
		reads[i] = name("k", int(zipf.Uint64()))
	}
	ratio, entries, value := map[cacheengine.Policy]float64{}, 0, make([]byte, valueSize)
	for _, policy := range []cacheengine.Policy{cacheengine.LFU, cacheengine.FIFO, cacheengine.LRU} {
		c := open(t, cacheengine.Config{MaxMemory: 2 * mib, Policy: policy})
		for _, key := range reads {
			if _, ok := c.AppendValue(value[:0], key); !ok {
				_ = c.Set(key, value, 0)
			}
		}
		ratio[policy], entries = float64(c.Stats().Misses)/float64(len(reads)), int(c.Stats().Entries)
	}
	exact := exactLRU(reads, entries)
	if math.Abs(ratio[cacheengine.LRU]-exact) > 0.01 || ratio[cacheengine.LFU] > exact-0.01 || ratio[cacheengine.FIFO] < exact+0.01 {
		t.Errorf("miss ratios %v; exact LRU has %v", ratio, exact)
	}
}

func exactLRU(reads []string, entries int) (missRatio float64) {
	order, held := list.New(), map[string]*list.Element{}
	for _, key := range reads {
		if e, ok := held[key]; ok {
			order.MoveToFront(e)
			continue
		}
		missRatio += 1 / float64(len(reads))
		if held[key] = order.PushFront(key); order.Len() > entries {
			delete(held, order.Remove(order.Back()).(string))
		}
	}
	return missRatio
}

func TestLFUResistsAScanAndForgetsInTime(t *testing.T) {
	const hot = 1000
	for policy, survives := range map[cacheengine.Policy]bool{cacheengine.LFU: true, cacheengine.LRU: false} {
		c := open(t, cacheengine.Config{MaxMemory: 2 * mib, Policy: policy})
		fill(t, c, "hot", hot, valueSize, 0)
		fill(t, c, "was", hot, valueSize, 0)
		for range 20 {
			read(c, "hot", hot)
			read(c, "was", hot)
		}
		fill(t, c, "scan", 5*capacity, valueSize, 0)
		if kept := read(c, "hot", hot); kept > hot*95/100 != survives {
			t.Errorf("%v kept %d of %d hot keys through a scan", policy, kept, hot)
		}
		for round := range 25 {
			fill(t, c, fmt.Sprint("r", round), capacity, valueSize, 0)
		}
		if kept := read(c, "was", hot); kept > hot/20 {
			t.Errorf("%v still holds %d keys that were once hot", policy, kept)
		}
	}
}

func TestFIFOIgnoresUseAndRandomIgnoresAge(t *testing.T) {
	for policy, want := range map[cacheengine.Policy][2]int{
		cacheengine.LRU: {990, 1000}, cacheengine.FIFO: {0, 100}, cacheengine.Random: {350, 650},
	} {
		c := open(t, cacheengine.Config{MaxMemory: 2 * mib, Policy: policy})
		fill(t, c, "first", 1000, valueSize, 0)
		for round := range 9 {
			fill(t, c, fmt.Sprint("r", round), 1000, valueSize, 0)
			read(c, "first", 1000)
		}
		if kept := read(c, "first", 1000); kept < want[0] || kept > want[1] {
			t.Errorf("%v kept %d of the oldest and most used keys, want %v", policy, kept, want)
		}
	}
}
