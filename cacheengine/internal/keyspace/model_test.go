package keyspace

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"headroom/cacheengine/internal/store"
)

// The model test runs seeded random operations against a keyspace and against
// plain maps. The model forgets a key only when the eviction hook names it, so
// any other loss fails, as does any wrong value or deadline.

type modelEntry struct {
	value, meta string
	fields      map[string]string // nil for a string
	deadline    int64
}

const modelDatabases = 3

type model struct {
	*testing.T
	tx      *Tx
	rng     *rand.Rand
	noise   []byte
	now     int64
	dbs     [modelDatabases]map[string]*modelEntry
	evicted []string
	keys    int
}

func TestModel(t *testing.T) {
	for seed, tc := range []struct {
		memory int64
		keys   int
		policy store.Policy
	}{
		{1 << 20, 30, store.LRU},
		{1 << 20, 3000, store.Random},
		{2 << 20, 500, store.FIFO},
		{4 << 20, 20000, store.LFU},
		{16 << 20, 5000, store.LRU},
	} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			m := &model{T: t, rng: rand.New(rand.NewPCG(uint64(seed), 1)), now: 1e12, keys: tc.keys, noise: make([]byte, 1<<20)}
			_, _ = rand.NewChaCha8([32]byte{}).Read(m.noise)
			m.tx = locked(t, Config{MaxMemory: tc.memory, Policy: tc.policy, Now: func() time.Time { return time.UnixMilli(m.now) }})
			m.tx.onEvict = func(key []byte) { m.evicted = append(m.evicted, string(key)) }
			m.tx.StartEstimator()
			m.flushAll()
			for i := range 60_000 {
				before := m.tx.Stats().ResidentBytes
				m.step()
				m.applyEvictions()
				if s := m.tx.Stats(); s.ResidentBytes > s.Limit && s.ResidentBytes > before+32<<10 || s.ResidentBytes > s.MaxMemory {
					t.Fatalf("step %d: resident bytes grew from %d to %d under a limit of %d", i, before, s.ResidentBytes, s.Limit)
				}
				if i%10_000 == 0 {
					m.compareAll()
				}
			}
			m.compareAll()
			m.deleteEverything()
		})
	}
}

// locked returns a keyspace whose lock the test holds, which keeps background
// upkeep out of it.
func locked(t testing.TB, cfg Config) *Tx {
	t.Helper()
	ks, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	tx := ks.Lock()
	t.Cleanup(func() {
		if err := tx.Close(); err != nil {
			t.Error(err)
		}
		tx.Unlock()
	})
	return tx
}

func settle(tx *Tx) {
	for more := true; more; {
		more = tx.store.Upkeep()
	}
}

func (m *model) step() {
	db, key := m.pick()
	switch n := m.rng.IntN(10_000); {
	case n < 600:
		m.writeAt(db, key)
	case n < 4000:
		m.put(db, key)
	case n < 5500:
		m.compare(db, key)
	case n < 6000:
		m.expect(m.tx.Delete(db, []byte(key)) == (m.get(db, key) != nil), "Delete", key)
		delete(m.dbs[db], key)
	case n < 6400:
		m.setDeadline(db, key)
	case n < 8500:
		m.hashSet(db, fmt.Sprint("hash", m.rng.IntN(8)))
	case n < 9200:
		m.hashDelete(db, fmt.Sprint("hash", m.rng.IntN(8)))
	case n < 9500:
		m.transfer(db, key)
	case n < 9800:
		m.now += m.rng.Int64N(50)
		m.tx.store.Tick()
	case n < 9985:
		m.tx.store.Upkeep()
	case n < 9993:
		m.expect(m.tx.SetLimit(store.MinMemory+m.rng.Int64N(m.tx.cfg.MaxMemory-store.MinMemory+1)) == nil, "SetLimit", "")
	case n < 9997:
		m.tx.Swap(db, 0)
		m.dbs[db], m.dbs[0] = m.dbs[0], m.dbs[db]
	case n < 9999:
		m.tx.Flush(db)
		clear(m.dbs[db])
	case m.rng.IntN(4) == 0:
		m.flushAll()
	}
}

func (m *model) expect(ok bool, what, key string) {
	m.Helper()
	if !ok {
		m.Fatalf("%s of %.40q disagrees with the model", what, key)
	}
}

func (m *model) flushAll() {
	m.tx.FlushAll()
	for db := range m.dbs {
		m.dbs[db] = map[string]*modelEntry{}
	}
}

func (m *model) pick() (db int, key string) {
	db, n := m.rng.IntN(modelDatabases), m.rng.IntN(m.keys)
	switch {
	case m.rng.IntN(30) == 0:
		return db, fmt.Sprint("hash", n%8)
	case n == 0:
		return db, ""
	case n%29 == 0:
		return db, fmt.Sprint(n, strings.Repeat("k", n*n%(store.MaxKeySize-8)))
	case n%7 == 0:
		return db, fmt.Sprint(n, strings.Repeat("k", 120+n%10))
	}
	return db, fmt.Sprint(n)
}

func (m *model) bytes(longest int) []byte {
	return m.noise[m.rng.IntN(1000):][:m.rng.IntN(longest+1)]
}

func (m *model) value() []byte {
	if m.rng.IntN(300) == 0 {
		return m.bytes(200_000)
	}
	return m.bytes([]int{0, 40, 40, 40, 200, 700, 1200, 6000}[m.rng.IntN(8)])
}

func (m *model) deadline() int64 {
	if m.rng.IntN(2) == 0 {
		return 0
	}
	return m.now - 10 + m.rng.Int64N(3000)
}

func (m *model) get(db int, key string) *modelEntry {
	e := m.dbs[db][key]
	if e != nil && e.deadline != 0 && e.deadline <= m.now {
		delete(m.dbs[db], key)
		return nil
	}
	return e
}

// applyEvictions asks each database about an evicted key, since the hook does
// not say which one lost it, and allows one loss per call of the hook.
func (m *model) applyEvictions() {
	for _, key := range m.evicted {
		for db := range m.dbs {
			if _, ok := m.tx.Peek(db, []byte(key)); !ok && m.get(db, key) != nil {
				delete(m.dbs[db], key)
				break
			}
		}
	}
	m.evicted = m.evicted[:0]
}

func (m *model) put(db int, key string) {
	rec := store.Record{Value: m.value(), Deadline: m.deadline()}
	if old := m.get(db, key); old != nil && m.rng.IntN(4) == 0 {
		rec.Value = m.noise[m.rng.IntN(1000):][:min(len(old.value), len(m.noise)/2)]
	}
	if m.rng.IntN(10) == 0 {
		rec.Meta = m.bytes([]int{16, store.MaxMetaSize}[m.rng.IntN(2)])
	}
	err := m.tx.put(db, []byte(key), new(rec))
	if len(rec.Value) > m.tx.MaxValueSize() {
		m.expect(errors.Is(err, ErrTooLarge) && len(m.evicted) == 0, "refusal", key)
		delete(m.dbs[db], key)
		return
	}
	m.expect(err == nil, "Put", key)
	m.dbs[db][key] = &modelEntry{value: string(rec.Value), meta: string(rec.Meta), deadline: rec.Deadline}
	m.compare(db, key)
}

func (m *model) writeAt(db int, key string) {
	for range 3 {
		e, ok := m.tx.Touch(db, []byte(key))
		if !ok || !e.Editable() {
			return
		}
		want, part := m.get(db, key), m.value()
		offset := []int{e.Len(), m.rng.IntN(e.Len() + 1), e.Len() + m.rng.IntN(2000)}[m.rng.IntN(3)]
		value := append([]byte(want.value), make([]byte, max(offset+len(part)-e.Len(), 0))...)
		copy(value[offset:], part)
		err := m.tx.WriteAt(db, []byte(key), e, offset, part)
		m.expect((err != nil) == (len(value) > m.tx.MaxValueSize()), "WriteAt", key)
		if want.value = string(value); err != nil {
			delete(m.dbs[db], key)
		}
		m.compare(db, key)
	}
}

func (m *model) setDeadline(db int, key string) {
	deadline, e := m.deadline(), m.get(db, key)
	m.expect(m.tx.SetDeadline(db, []byte(key), deadline) == (e != nil), "SetDeadline", key)
	if e != nil {
		e.deadline = deadline
	}
}

func (m *model) field() []byte { return fmt.Append(nil, "f", m.rng.IntN(400)) }

func (m *model) hashSet(db int, key string) {
	var pairs [][]byte
	for range 1 + m.rng.IntN(6) {
		pairs = append(pairs, m.field(), m.bytes([]int{10, 10, 10, 10, 100, 100, 3000, 3 * apartBytes}[m.rng.IntN(8)]))
	}
	e := m.get(db, key)
	stored, _ := m.tx.Peek(db, []byte(key))
	if e != nil && e.fields != nil && m.tx.outgrown(hashOf(stored.stored), int64(len(bytes.Join(pairs, nil)))) {
		clear(e.fields)
	}
	added, err := m.tx.HashSet(db, []byte(key), pairs)
	if e == nil {
		e = &modelEntry{fields: map[string]string{}}
		m.dbs[db][key] = e
	}
	if e.fields == nil {
		m.expect(errors.Is(err, ErrWrongKind), "HashSet on a string", key)
		return
	}
	before := len(e.fields)
	for i := 0; i < len(pairs); i += 2 {
		e.fields[string(pairs[i])] = string(pairs[i+1])
	}
	m.expect(err == nil && added == len(e.fields)-before, "HashSet", key)
}

func (m *model) hashDelete(db int, key string) {
	var names [][]byte
	for range 1 + m.rng.IntN(20) {
		names = append(names, m.field())
	}
	removed, err := m.tx.HashDelete(db, []byte(key), names)
	e := m.get(db, key)
	if e == nil || e.fields == nil {
		m.expect(removed == 0 && errors.Is(err, ErrWrongKind) == (e != nil), "HashDelete", key)
		return
	}
	before := len(e.fields)
	for _, name := range names {
		delete(e.fields, string(name))
	}
	m.expect(err == nil && removed == before-len(e.fields), "HashDelete", key)
	if len(e.fields) == 0 {
		delete(m.dbs[db], key)
	}
}

func (m *model) transfer(db int, key string) {
	toDB, toKey := m.pick()
	move, e := m.rng.IntN(2) == 0, m.get(db, key)
	found, err := m.tx.transfer(db, []byte(key), toDB, []byte(toKey), move)
	m.expect(found == (e != nil), "transfer", key)
	switch {
	case e == nil || db == toDB && key == toKey:
	case err != nil:
		m.expect(errors.Is(err, ErrTooLarge), "transfer", key)
		delete(m.dbs[toDB], toKey)
	default:
		m.dbs[toDB][toKey] = &modelEntry{e.value, e.meta, maps.Clone(e.fields), e.deadline}
		if move {
			delete(m.dbs[db], key)
		}
	}
}

func (m *model) compare(db int, key string) {
	want := m.get(db, key)
	m.tx.Prefetch(db, [][]byte{[]byte(key)})
	got, ok := m.tx.Get(db, []byte(key))
	m.expect(ok == (want != nil), "presence", key)
	if !ok {
		return
	}
	m.expect(got.Deadline() == want.deadline && (got.Kind() == Hash) == (want.fields != nil), "deadline or kind", key)
	if want.fields != nil {
		m.compareHash(got, want.fields, key)
		return
	}
	m.expect(got.Len() == len(want.value) && string(got.AppendValue(nil)) == want.value, "value", key)
	m.expect(string(got.AppendMeta(nil)) == want.meta, "metadata", key)
	from, n := m.rng.IntN(got.Len()+1), m.rng.IntN(got.Len()+2)
	m.expect(string(got.AppendRange(nil, from, n)) == want.value[from:min(from+n, got.Len())], "range", key)
}

func (m *model) compareHash(got Entry, want map[string]string, key string) {
	seen := map[string]string{}
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		cursor = m.tx.HashScan(got, cursor, 10, func(field []byte, value Value) { seen[string(field)] = string(value.AppendValue(nil)) })
	}
	m.expect(maps.Equal(seen, want) && m.tx.HashLen(got) == len(want), "fields", key)
	field := m.field()
	value, ok := m.tx.HashGet(got, field)
	wantValue, wantOK := want[string(field)]
	m.expect(ok == wantOK && string(value.AppendValue(nil)) == wantValue && value.Len() == len(wantValue), "HashGet", key)
}

func (m *model) compareAll() {
	settle(m.tx)
	m.applyEvictions()
	if s := m.tx.Stats(); s.ResidentBytes > s.Limit {
		m.Fatalf("%d bytes are resident after upkeep, under a limit of %d", s.ResidentBytes, s.Limit)
	}
	for db := range m.dbs {
		// Counted before any lookup: upkeep alone must have removed the expired.
		keys, expiring := m.tx.Len(db)
		for key := range m.dbs[db] {
			m.compare(db, key)
			if e := m.get(db, key); e != nil && e.deadline != 0 {
				expiring--
			}
		}
		m.expect(keys == len(m.dbs[db]) && expiring == 0, "Len", "")
		unseen := maps.Clone(m.dbs[db])
		for cursor, first := uint64(0), true; first || cursor != 0; first = false {
			cursor = m.tx.Scan(db, cursor, 10, func(key []byte, _ Kind) {
				m.expect(unseen[string(key)] != nil, "Scan", string(key))
				delete(unseen, string(key))
			})
		}
		m.expect(len(unseen) == 0, "Scan", "")
		unseen = maps.Clone(m.dbs[db])
		m.tx.Keys(db, func(key []byte) bool {
			m.expect(unseen[string(key)] != nil, "Keys", string(key))
			delete(unseen, string(key))
			return true
		})
		m.expect(len(unseen) == 0, "Keys", "")
		key, ok := m.tx.RandomKey(db, nil)
		m.expect(ok == (keys > 0) && (!ok || m.dbs[db][string(key)] != nil), "RandomKey", string(key))
	}
}

// deleteEverything finds leaks of slots, pieces, buckets and parts.
func (m *model) deleteEverything() {
	for db := range m.dbs {
		for key := range m.dbs[db] {
			m.tx.Delete(db, []byte(key))
		}
	}
	settle(m.tx)
	if s := m.tx.Stats(); s.UsedBytes != 0 || s.Entries != 0 || m.tx.store.NextExpiry() != 0 {
		m.Fatalf("left after deleting every key: %+v", s)
	}
}
