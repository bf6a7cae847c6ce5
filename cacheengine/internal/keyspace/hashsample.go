package keyspace

import (
	"math/rand/v2"

	"headroom/cacheengine/internal/store"
)

// HashSample visits n fields of a large hash, picked at random, in a time that
// depends only on n. They are distinct unless repeats is set. It reports false,
// perhaps after some visits, if the caller should go through the whole hash instead.
func (tx *Tx) HashSample(e Entry, n int, repeats bool, visit func(field []byte, value Value)) bool {
	const leastPartsPerPick = 8
	h := hashOf(e.stored)
	if n > int(h.shape)/leastPartsPerPick {
		return false
	}
	for i := range uint64(n) {
		first, end := uint32(0), uint32(h.shape)
		if !repeats { // each pick has parts of its own
			first, end = uint32(uint64(end)*i/uint64(n)), uint32(uint64(end)*(i+1)/uint64(n))
		}
		if !tx.pickField(e.stored, h, first, end, visit) {
			return false
		}
	}
	return true
}

// pickField draws a part, and a place among as many as a full part has,
// until a field is there. So those in short parts are not favoured.
func (tx *Tx) pickField(e store.Entry, h hash, first, end uint32, visit func([]byte, Value)) bool {
	const tries = 100
	places := 2*h.count/uint32(h.shape) + 4
	for range tries {
		f, length := tx.readFields(e, h, first+rand.Uint32N(end-first)), uint32(0)
		for range f.all {
			length++
		}
		place := rand.Uint32N(max(places, length))
		if place >= length {
			continue
		}
		for field, value := range f.all {
			if place == 0 {
				visit(field, Value{value, tx})
				return true
			}
			place--
		}
	}
	return false
}
