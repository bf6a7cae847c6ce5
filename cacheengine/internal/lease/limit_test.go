//go:build !race

package lease_test

import (
	"runtime"
	"strconv"
	"testing"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/lease"
)

func TestAMillionTagsAndLeasesStayWithinTheLimit(t *testing.T) {
	const limit = 4 << 20
	r := newRig(t, limit)
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	before, peak, stored := heap(), int64(0), 0
	for i := range 1_000_000 {
		r.now.Store(start + int64(i/100))
		r.with(func(tx *keyspace.Tx, table *lease.Table) {
			key := strconv.Itoa(i)
			_, _ = table.Grant(tx, 0, []byte("abandoned "+key), tx.Now()+1000)
			if load(tx, table, key, lease.TagOf(key)) {
				stored++
			}
			table.Invalidate(tx, lease.TagOf(strconv.Itoa(2*i-i%3*i))) // a future tag, this one, or the first
			peak = max(peak, tx.Stats().ResidentBytes)
		})
	}
	grown := heap() - before
	t.Logf("peak of %d bytes under a limit of %d; the heap grew by %d", peak, limit, grown)
	if peak > limit || grown > 256<<10 || stored != 1_000_000 {
		t.Errorf("peak %d, heap growth %d, %d stored", peak, grown, stored)
	}
	r.now.Add(2000)
	r.with(func(tx *keyspace.Tx, _ *lease.Table) {
		tx.Scan(keyspace.Databases, 0, 1<<30, func([]byte, keyspace.Kind) { t.Fatal("a tag outlived its values") })
	})
}
