package lease_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/lease"
)

const start = 1_800_000_000_000

// rig is a keyspace whose clock moves only when told to.
type rig struct {
	*keyspace.Keyspace
	now atomic.Int64
}

func newRig(t *testing.T, limit int64) *rig {
	r := &rig{}
	r.now.Store(start)
	var err error
	if r.Keyspace, err = keyspace.New(keyspace.Config{MaxMemory: limit, Now: func() time.Time { return time.UnixMilli(r.now.Load()) }}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.with(func(tx *keyspace.Tx, _ *lease.Table) { _ = tx.Close() }) })
	return r
}

func (r *rig) with(f func(*keyspace.Tx, *lease.Table)) {
	tx := r.Lock()
	defer tx.Unlock()
	f(tx, lease.For(tx))
}

// modelKey is what a key holds when nothing is ever forgotten.
type modelKey struct {
	value        string
	fresh, stale int64
	tags         []int
	lease        lease.Stamp
	leasedUntil  int64
}

// grant is a lease as its holder knows it.
type grant struct {
	key         int
	lease       lease.Stamp
	invalidated map[int]bool
}

type model struct {
	*testing.T
	rng    *rand.Rand
	keys   [6]modelKey
	grants []*grant
}

func TestAgainstAModel(t *testing.T) {
	for seed := range uint64(20) {
		r, m := newRig(t, 4<<20), &model{T: t, rng: rand.New(rand.NewPCG(seed, 0))}
		for step := range 5000 {
			r.now.Add(m.rng.Int64N(3))
			r.with(func(tx *keyspace.Tx, table *lease.Table) {
				m.step(tx, table, strconv.Itoa(step))
				m.compare(tx, table)
			})
			if t.Failed() {
				t.Fatalf("seed %d, step %d", seed, step)
			}
		}
	}
}

func name(key int) []byte { return []byte{'k', byte(key)} }

func (m *model) step(tx *keyspace.Tx, table *lease.Table, value string) {
	key, now := m.rng.IntN(len(m.keys)), tx.Now()
	k := &m.keys[key]
	switch draw := m.rng.IntN(20); {
	case draw < 7:
		k.leasedUntil = now + 1 + m.rng.Int64N(40)
		k.lease, _ = table.Grant(tx, 0, name(key), k.leasedUntil)
		m.grants = append(m.grants[max(len(m.grants)-5, 0):], &grant{key, k.lease, map[int]bool{}})
	case draw < 14 && len(m.grants) > 0:
		m.commit(tx, table, m.grants[m.rng.IntN(len(m.grants))], value)
	case draw == 15:
		*k = modelKey{value: value, fresh: now + 20, stale: now + 20}
		_ = tx.Set(0, name(key), []byte(value), k.fresh)
	case draw == 16:
		if tx.Delete(0, name(key)) != (now < k.fresh) {
			m.Error("Delete disagrees on whether the key was there")
		}
		*k = modelKey{}
	case draw > 16:
		m.invalidate(tx, table, m.rng.IntN(4))
	}
	if k.tags == nil && k.lease != 0 { // a lease replaces a plain value
		k.fresh, k.stale = 0, 0
	}
}

func (m *model) commit(tx *keyspace.Tx, table *lease.Table, g *grant, value string) {
	next := modelKey{value: value, fresh: tx.Now() + m.rng.Int64N(30), tags: m.rng.Perm(4)[:m.rng.IntN(3)]}
	next.stale = next.fresh + m.rng.Int64N(2)*30
	k := &m.keys[g.key]
	held := k.lease == g.lease && tx.Now() < k.leasedUntil
	want, record := held, lease.Record{Value: []byte(value), FreshUntil: next.fresh, StaleUntil: next.stale}
	for _, tag := range next.tags {
		want, record.Tags = want && !g.invalidated[tag], append(record.Tags, lease.TagOf(strconv.Itoa(tag)))
	}
	if got, err := table.Commit(tx, 0, name(g.key), g.lease, record); got != want || err != nil {
		m.Errorf("Commit = %v, %v; want %v", got, err, want)
	}
	if want {
		*k = next
	} else if held {
		k.leasedUntil = 0
	}
}

func (m *model) invalidate(tx *keyspace.Tx, table *lease.Table, tag int) {
	table.Invalidate(tx, lease.TagOf(strconv.Itoa(tag)))
	for _, g := range m.grants {
		g.invalidated[tag] = true
	}
	for i := range m.keys {
		for _, carried := range m.keys[i].tags {
			if carried == tag {
				m.keys[i].fresh, m.keys[i].stale = 0, 0
			}
		}
	}
}

func (m *model) compare(tx *keyspace.Tx, table *lease.Table) {
	fresh, now := 0, tx.Now()
	for key, k := range m.keys {
		e, ok := tx.Get(0, name(key))
		if ok != (now < k.fresh) || ok && (string(e.AppendValue(nil)) != k.value || e.Deadline() != k.fresh || e.Kind() != keyspace.String) {
			m.Errorf("at %d a plain read of %+v finds %v", now, k, ok)
		}
		if ok {
			fresh++
		}
		s := table.Look(tx, 0, name(key))
		if s.HasValue != (now < k.stale) || s.HasValue && string(s.Entry.AppendValue(nil)) != k.value || (s.Lease != 0) != (now < k.leasedUntil) {
			m.Errorf("at %d %+v looks like %+v", now, k, s)
		}
	}
	tx.Scan(0, 0, 100, func([]byte, keyspace.Kind) { fresh-- })
	if fresh != 0 {
		m.Errorf("a scan is off by %d keys", fresh)
	}
}

// load takes a lease and commits a value, fresh for a second and stale for another.
func load(tx *keyspace.Tx, table *lease.Table, key string, tags ...lease.Tag) bool {
	held, _ := table.Grant(tx, 0, []byte(key), tx.Now()+1000)
	current, err := table.Commit(tx, 0, []byte(key), held, lease.Record{Value: []byte("v"), FreshUntil: tx.Now() + 1000, StaleUntil: tx.Now() + 2000, Tags: tags})
	return current && err == nil
}

func TestPlainEntriesTakeNoMoreRoom(t *testing.T) {
	tx := newRig(t, 1<<20).Lock()
	defer tx.Unlock()
	size := func(key string) int64 {
		before := tx.Stats().UsedBytes
		_ = tx.Set(0, []byte(key), make([]byte, 100), 0)
		return tx.Stats().UsedBytes - before
	}
	size("the first also makes the index")
	before := size("a")
	load(tx, lease.For(tx), "leased", lease.TagOf("tag"))
	if after := size("b"); after != before {
		t.Errorf("%d bytes, and then %d", before, after)
	}
}

func TestWhatIsForgottenCountsAsInvalidated(t *testing.T) {
	newRig(t, 1<<20).with(func(tx *keyspace.Tx, table *lease.Table) {
		tag := lease.TagOf("tag")
		load(tx, table, "old", tag)
		tx.Flush(keyspace.Databases) // as if evicted
		load(tx, table, "new", tag)
		if table.Peek(tx, 0, []byte("old")).HasValue || !table.Peek(tx, 0, []byte("new")).HasValue {
			t.Error("a tag that was made again revived its old values")
		}

		held, _ := table.Grant(tx, 0, []byte("key"), tx.Now()+1000)
		table.Invalidate(tx, tag)
		for i := range 100_000 {
			table.Invalidate(tx, lease.TagOf(fmt.Sprint(i)))
		}
		load(tx, table, "another", tag)
		if current, _ := table.Commit(tx, 0, []byte("key"), held, lease.Record{FreshUntil: tx.Now() + 1, Tags: []lease.Tag{tag}}); current {
			t.Error("an invalidation was crowded out")
		}
	})
}

func TestRenameAndExpireKeepTagsAndTheStaleWindow(t *testing.T) {
	r := newRig(t, 1<<20)
	r.with(func(tx *keyspace.Tx, table *lease.Table) {
		load(tx, table, "from", lease.TagOf("tag"))
		_, _ = tx.Rename(0, []byte("from"), 1, []byte("to"))
		tx.SetDeadline(1, []byte("to"), tx.Now()+10)
	})
	r.now.Add(10)
	r.with(func(tx *keyspace.Tx, table *lease.Table) {
		if _, ok := tx.Get(1, []byte("to")); ok || !table.Peek(tx, 1, []byte("to")).HasValue {
			t.Error("the value is not stale")
		}
		if table.Invalidate(tx, lease.TagOf("tag")); table.Peek(tx, 1, []byte("to")).HasValue {
			t.Error("the value lost its tag")
		}
	})
}

func TestTokensDoNotOutliveTheProcess(t *testing.T) {
	var tokens [][]byte
	for range 2 {
		newRig(t, 1<<20).with(func(tx *keyspace.Tx, table *lease.Table) {
			held, _ := table.Grant(tx, 0, []byte("key"), tx.Now()+1000)
			tokens = append(tokens, table.AppendToken(nil, held))
			if table.ParseToken(tokens[len(tokens)-1]) != held || len(tokens) > 1 && table.ParseToken(tokens[0]) == held {
				t.Errorf("tokens %q", tokens)
			}
		})
	}
}
