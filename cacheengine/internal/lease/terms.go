package lease

import (
	"encoding/binary"
	"math"
)

// never is the end of a value that has no deadline, with room to add to it.
const never = math.MaxInt64 / 2

// terms open a record's metadata, and its tags follow. Times are milliseconds after the value stops
// being fresh, so that they move with a changed deadline or a stepped clock.
type terms struct {
	grace    int64 // the record's own deadline
	staleFor int64
	leaseEnd int64
	stored   Stamp // zero if the record only holds a lease
	lease    Stamp
}

const termsSize = 5 * 8

func (t terms) append(dst []byte) []byte {
	for _, n := range [...]uint64{uint64(t.grace), uint64(t.staleFor), uint64(t.leaseEnd), uint64(t.stored), uint64(t.lease)} {
		dst = binary.LittleEndian.AppendUint64(dst, n)
	}
	return dst
}

func readTerms(meta []byte) terms {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(meta[8*i:]) }
	return terms{int64(word(0)), int64(word(1)), int64(word(2)), Stamp(word(3)), Stamp(word(4))}
}

// Grace implements keyspace.Guard.
func (*Table) Grace(meta []byte) int64 { return readTerms(meta).grace }
