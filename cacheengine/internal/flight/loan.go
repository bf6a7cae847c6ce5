package flight

import (
	"math/bits"
	"sync"

	"headroom/cacheengine/internal/lease"
)

// shareFrom is the size from which the readers of a value share one copy of it.
const shareFrom = 16 << 10

// loan is a copy of a value on the Go heap.
type loan struct {
	value   []byte
	stored  lease.Stamp // zero unless it is shared
	readers int
}

// spares keeps loans by the power of two of their size, so that a small value never holds a large buffer.
var spares [bits.UintSize]sync.Pool

func sparesOf(size int) *sync.Pool { return &spares[bits.Len(uint(size))] }

// Borrow is Look for a caller that neither changes the value nor keeps it past Return.
func (s *Store[R]) Borrow(key string) View {
	tx := s.keys.Lock()
	defer tx.Unlock()
	v, entry := s.view(tx, key)
	if !v.Found {
		return v
	}
	if v.loan = s.loans[v.stored]; v.loan == nil {
		size := entry.Len()
		shared := size >= shareFrom && v.stored != 0
		if v.Overdrawn = shared && s.lent+int64(size) > tx.Stats().Limit; v.Overdrawn {
			return v
		}
		if v.loan, _ = sparesOf(size).Get().(*loan); v.loan == nil {
			v.loan = new(loan)
		}
		*v.loan = loan{value: entry.AppendValue(v.loan.value[:0])}
		if shared {
			v.loan.stored, s.loans[v.stored] = v.stored, v.loan
			s.lent += int64(size)
		}
	}
	v.loan.readers++
	v.Value = v.loan.value
	return v
}

// Return ends the loan of v's value, if it has one.
func (s *Store[R]) Return(v View) {
	if v.loan == nil {
		return
	}
	if v.loan.stored != 0 {
		tx := s.keys.Lock()
		defer tx.Unlock()
		if v.loan.readers--; v.loan.readers > 0 {
			return
		}
		delete(s.loans, v.loan.stored)
		s.lent -= int64(len(v.loan.value))
	}
	sparesOf(len(v.loan.value)).Put(v.loan)
}
