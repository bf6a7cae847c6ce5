package keyspace

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

const mib = 1 << 20

func numbered(prefix string, n int) []byte { return fmt.Append(nil, prefix, n) }

func fill(tx *Tx, db int, prefix string, count, size int) {
	value := make([]byte, size)
	for i := range count {
		_ = tx.Set(db, numbered(prefix, i), value, 0)
	}
}

func present(tx *Tx, db int, prefix string, count int) (found int) {
	for i := range count {
		if _, ok := tx.Get(db, numbered(prefix, i)); ok {
			found++
		}
	}
	return found
}

func TestSettingTheClockBackExtendsNoLife(t *testing.T) {
	tx := locked(t, Config{MaxMemory: mib})
	wall, elapsed := int64(1e12), int64(0)
	tx.clock = clock{start: wall, read: func() (int64, int64) { return wall, elapsed }}
	pass := func(ms, step int64) bool {
		wall, elapsed = wall+ms+step, elapsed+ms
		tx.store.Tick()
		_, ok := tx.Peek(0, nil)
		return ok
	}
	_ = tx.Set(0, nil, nil, tx.Now()+1000)
	if !pass(999, -3_600_000) || pass(1, 0) {
		t.Error("a step back moved the deadline")
	}
	_ = tx.Set(0, nil, nil, wall+1000)
	if e, _ := tx.Peek(0, nil); tx.Now() != wall || e.Deadline() != wall+1000 {
		t.Error("after the step, times are off the wall clock")
	}
	if !pass(0, 999) || pass(0, 1) {
		t.Error("a step forward, as after a suspend, did not count")
	}
}

func TestScanMeetsEveryKeyWhileTheTableGrowsAndShrinks(t *testing.T) {
	tx := locked(t, Config{MaxMemory: 16 * mib})
	fill(tx, 0, "stays", 1000, 0)
	seen := map[string]bool{}
	for cursor, step := uint64(0), 0; step == 0 || cursor != 0; step++ {
		cursor = tx.Scan(0, cursor, 30, func(key []byte, _ Kind) { seen[string(key)] = true })
		for i := range 1500 {
			if key := numbered("comes", step%10*1500+i); step/10%2 == 0 {
				_ = tx.Set(0, key, nil, 0)
			} else {
				tx.Delete(0, key)
			}
		}
	}
	for i := range 1000 {
		if !seen[string(numbered("stays", i))] {
			t.Fatalf("missed key %d", i)
		}
	}
}

func TestAFlushedDatabaseMakesWayBeforeLiveKeys(t *testing.T) {
	tx := locked(t, Config{MaxMemory: 4 * mib})
	fill(tx, 0, "live", 10_000, 100)
	for round := range 200 { // more than there are tables
		fill(tx, 1, "k", []int{15_000, 10}[min(round, 1)], 100)
		used := tx.Stats().UsedBytes
		if tx.Flush(1); present(tx, 1, "k", 10) != 0 || round == 0 && tx.Stats().UsedBytes != used {
			t.Fatal("the flush did not take effect at once, or did all its work at once")
		}
	}
	if fill(tx, 2, "new", 15_000, 100); tx.Stats().Evictions != 0 {
		t.Errorf("%+v", tx.Stats())
	}
}

func TestNoStepOfShrinkingIsLong(t *testing.T) {
	tx := locked(t, Config{MaxMemory: 16 * mib})
	fill(tx, 0, "k", 150_000, 100)
	_ = tx.SetLimit(mib)
	for more, step := true, 0; more; step++ {
		before := tx.Stats()
		more = tx.store.Upkeep()
		_ = tx.Set(0, numbered("new", step), make([]byte, 100), 0)
		if n := tx.Stats().Evictions - before.Evictions; n > 1000 {
			t.Fatalf("a step and a write evicted %d entries", n)
		}
	}
	if s := tx.Stats(); s.ResidentBytes > mib {
		t.Errorf("%+v", s)
	}
}

func TestALargeHashIsSpreadInSmallParts(t *testing.T) {
	const count = 100_000
	tx := locked(t, Config{MaxMemory: 32 * mib})
	longest := 0
	for i := range count {
		if added, err := tx.HashSet(0, nil, [][]byte{numbered("field", i), numbered("value", i)}); added != 1 || err != nil {
			t.Fatalf("field %d: %d, %v", i, added, err)
		}
		longest = max(longest, len(tx.buffers[0]))
	}
	e, _ := tx.Peek(0, nil)
	if value, _ := tx.HashGet(e, []byte("field0")); tx.HashLen(e) != count || string(value.AppendValue(nil)) != "value0" || longest > smallHashBytes {
		t.Errorf("%d fields, the first %q; one write copied %d bytes", tx.HashLen(e), value.AppendValue(nil), longest)
	}
}

// Forgejo keeps the names of all its cached keys in one hash, and never trims it.
func TestAHashThatOnlyGrowsIsEvictedWholeAndCrowdsNothingOut(t *testing.T) {
	tx := locked(t, Config{MaxMemory: 4 * mib})
	fill(tx, 0, "other", 15_000, 100)
	restarts, last := 0, 0
	for i := range 100_000 {
		if _, err := tx.HashSet(0, nil, [][]byte{numbered("field", i), make([]byte, 100)}); err != nil {
			t.Fatal(err)
		}
		e, _ := tx.Peek(0, nil)
		if n := tx.HashLen(e); n == 1 {
			restarts++
		} else if n != last+1 {
			t.Fatalf("%d fields became %d", last, n)
		}
		last = tx.HashLen(e)
	}
	if kept := present(tx, 0, "other", 15_000); restarts < 3 || kept < 14_900 {
		t.Errorf("the hash restarted %d times, and %d other keys are left", restarts, kept)
	}
	if _, err := tx.HashSet(0, nil, [][]byte{nil, make([]byte, mib)}); !errors.Is(err, ErrTooLarge) || tx.Delete(0, nil) {
		t.Errorf("an oversized field: %v, or the hash is still served", err)
	}
}

func TestAPanicInUpkeepEmptiesTheKeyspace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ks, err := New(Config{MaxMemory: 4 * mib})
		if err != nil {
			t.Fatal(err)
		}
		var heard any
		ks.OnPanic(func(cause any) { heard = cause })
		tx := ks.Lock()
		fill(tx, 0, "k", 20_000, 100)
		tx.onEvict = func([]byte) { panic("broken") }
		_ = tx.SetLimit(mib)
		tx.Unlock()
		time.Sleep(time.Second)
		synctest.Wait()

		tx = ks.Lock()
		defer tx.Unlock()
		defer tx.Close()
		if s := tx.Stats(); heard != "broken" || s.Entries != 0 || s.ResidentBytes > 64<<10 {
			t.Errorf("heard %v: %+v", heard, s)
		}
		tx.onEvict = nil
		if fill(tx, 0, "k", 20_000, 100); present(tx, 0, "k", 20_000) < 7000 {
			t.Error("the keyspace did not recover")
		}
	})
}

func TestRemovedHashesDoNotPileUpOnTheHeap(t *testing.T) {
	tx := locked(t, Config{MaxMemory: 32 * mib})
	for range 4 * maxOrphans {
		if _, err := tx.HashSet(0, nil, [][]byte{nil, make([]byte, apartBytes)}); err != nil {
			t.Fatal(err)
		}
		if tx.Delete(0, nil); len(tx.orphans) > maxOrphans {
			t.Fatalf("%d are waiting", len(tx.orphans))
		}
	}
}

func TestALongValueIsRenamedAndExtendedWithoutACopy(t *testing.T) {
	tx := locked(t, Config{MaxMemory: 8 * mib})
	if err := tx.Set(0, []byte("k"), make([]byte, mib/2), 0); err != nil {
		t.Fatal(err)
	}
	before := tx.Stats().ResidentBytes
	_, errRename := tx.Rename(0, []byte("k"), 1, []byte("a longer key"))
	e, _ := tx.Peek(1, []byte("a longer key"))
	errWrite := tx.WriteAt(1, []byte("a longer key"), e, e.Len(), make([]byte, 1000))
	if grown := tx.Stats().ResidentBytes - before; errRename != nil || errWrite != nil || grown > mib/8 {
		t.Errorf("it took %d bytes more (%v, %v)", grown, errRename, errWrite)
	}
}
