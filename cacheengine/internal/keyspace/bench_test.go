package keyspace

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// batches runs op on random 20-byte keys in prefetched batches, as a server does.
func batches(b *testing.B, tx *Tx, keys int, op func(key []byte)) {
	batch := make([][]byte, 32)
	for i := range batch {
		batch[i] = []byte("key:0000000000000000")
	}
	for i := 0; b.Loop(); i++ {
		if i%len(batch) == 0 {
			for _, key := range batch {
				le.PutUint64(key[12:], uint64(rand.IntN(keys)))
			}
			tx.Prefetch(0, batch)
		}
		op(batch[i%len(batch)])
	}
}

func filled(b *testing.B, memory int64, keys int, value []byte) *Tx {
	tx := locked(b, Config{MaxMemory: memory})
	key := []byte("key:0000000000000000")
	for i := range keys {
		le.PutUint64(key[12:], uint64(i))
		_ = tx.Set(0, key, value, 0)
	}
	return tx
}

func BenchmarkStrings(b *testing.B) {
	for _, size := range []int{100, 1000, 30_000} {
		value, keys := make([]byte, size), 24<<20/(size+20)
		b.Run(fmt.Sprint("get/", size), func(b *testing.B) {
			tx := filled(b, 32<<20, keys, value)
			batches(b, tx, keys, func(key []byte) {
				if e, ok := tx.Get(0, key); ok {
					value = e.AppendValue(value[:0])
				}
			})
		})
		for name, among := range map[string]int{"overwrite/": keys, "evict/": 1 << 30} {
			b.Run(fmt.Sprint(name, size), func(b *testing.B) {
				tx := filled(b, 32<<20, min(among, 2*keys), value)
				batches(b, tx, among, func(key []byte) { _ = tx.Set(0, key, value, 0) })
			})
		}
	}
}

func BenchmarkHashSet(b *testing.B) {
	for _, fields := range []int{100, 10_000, 1_000_000} {
		b.Run(fmt.Sprint(fields), func(b *testing.B) {
			tx := locked(b, Config{MaxMemory: 256 << 20})
			key, pair := []byte("hash"), [][]byte{nil, []byte("value")}
			batches(b, tx, fields, func(field []byte) {
				pair[0] = field
				_, _ = tx.HashSet(0, key, pair)
			})
		})
	}
}

func BenchmarkShrink(b *testing.B) {
	for _, memory := range []int64{32 << 20, 256 << 20} {
		b.Run(fmt.Sprint(memory>>20, "MiB"), func(b *testing.B) {
			b.SetBytes(memory)
			for b.Loop() {
				b.StopTimer()
				tx := filled(b, memory, int(memory/140), make([]byte, 100))
				b.StartTimer()
				_ = tx.SetLimit(4 << 20)
				settle(tx)
			}
		})
	}
}
