// Package lease decides which loaded values may be stored and served. Leases, stale windows, tags
// and versions are one mechanism: a counter stamps every grant, store and invalidation, and a value
// counts only if nothing it depends on has a later stamp.
//
// A lease lives in the record of its own key, so any write or delete of that key ends it, and plain
// writes never have to look for one. A tag is a small record in a database of its own. Both are
// evicted like any other, and what is forgotten counts as invalidated.
//
// The package knows nothing of protocols or goroutines. Every call is made under the keyspace's lock.
package lease

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"headroom/cacheengine/internal/keyspace"
)

// Stamp orders grants, stores and invalidations. Zero is none.
type Stamp uint64

// Table is the state that a keyspace's leases and tags share. Apart from pins, its size is fixed.
type Table struct {
	latest Stamp
	floor  Stamp  // leases and tagged values from before it are void
	secret uint64 // makes this process's tokens unlike any other's
	recent recent
	pinned map[Tag]Stamp
	meta   []byte // scratch
}

// For returns the keyspace's table. The first call makes it, and charges it to the limit.
func For(tx *keyspace.Tx) *Table {
	if t, ok := tx.Guard().(*Table); ok {
		return t
	}
	t := &Table{secret: rand.Uint64(), pinned: map[Tag]Stamp{}}
	tx.SetGuard(t, recentBytes)
	return t
}

// Latest returns the stamp that was issued last.
func (t *Table) Latest() Stamp { return t.latest }

func (t *Table) next() Stamp {
	t.latest++
	return t.latest
}

// AppendToken spells a lease for a client. It opens with a letter, so that no language mistakes it
// for a number and rounds it.
func (t *Table) AppendToken(dst []byte, lease Stamp) []byte {
	return strconv.AppendUint(append(dst, 'L'), uint64(lease)^t.secret, 16)
}

// ParseToken reverses AppendToken. Any other text gives a stamp that no lease has.
func (t *Table) ParseToken(token []byte) Stamp {
	if len(token) < 2 || len(token) > 17 || token[0] != 'L' {
		return 0
	}
	var n uint64
	for _, c := range token[1:] { // strconv would allocate its error
		digit := strings.IndexByte("0123456789abcdef", c)
		if digit < 0 {
			return 0
		}
		n = n<<4 | uint64(digit)
	}
	return Stamp(n ^ t.secret)
}

// State is what a key holds. Times are Unix milliseconds.
type State struct {
	Entry      keyspace.Entry
	HasValue   bool // Entry has a value that may be served: stale from FreshUntil on
	Withheld   bool // no value would be served, so waiting for one is futile
	FreshUntil int64
	Stored     Stamp // tells one value from the next; zero for a plain one

	Lease       Stamp // zero if nobody holds one
	LeasedUntil int64

	guarded bool
	terms   terms
}

// Peek reads a key's state, and leaves no trace on it.
func (t *Table) Peek(tx *keyspace.Tx, db int, key []byte) State {
	e, ok := tx.PeekUnguarded(db, key)
	s := State{Entry: e, Withheld: tx.Withholds(key)}
	if !ok {
		return s
	}
	if s.FreshUntil = e.Deadline(); s.FreshUntil == 0 {
		s.FreshUntil = never
	}
	if s.guarded = e.Guarded(); !s.guarded {
		s.HasValue = !s.Withheld
		return s
	}
	t.meta = e.AppendMeta(t.meta[:0])
	s.terms = readTerms(t.meta)
	if until := s.FreshUntil + s.terms.leaseEnd; s.terms.lease > t.floor && tx.Now() < until {
		s.Lease, s.LeasedUntil = s.terms.lease, until
	}
	s.Withheld = s.Withheld || tx.Withholding() && len(t.meta) > termsSize
	if !s.Withheld && tx.Now() < s.FreshUntil+s.terms.staleFor && t.Admits(tx, t.meta) {
		s.HasValue, s.Stored = true, s.terms.stored
	}
	return s
}

// Look is Peek for a reader: it counts a hit or a miss, and marks the key as used.
func (t *Table) Look(tx *keyspace.Tx, db int, key []byte) State {
	s := t.Peek(tx, db, key)
	tx.CountLookup(db, key, s.HasValue)
	if s.HasValue || s.Lease != 0 {
		s.Entry.Touch()
	}
	return s
}

// Grant leases a key until a time, and ends any earlier lease. A value that may still be served
// stays. The stamp is valid even if the lease could not be recorded.
func (t *Table) Grant(tx *keyspace.Tx, db int, key []byte, until int64) (Stamp, error) {
	s, lease := t.Peek(tx, db, key), t.next()
	if s.guarded && (s.HasValue || s.Withheld) {
		s.terms.lease = lease
		t.retime(&s, until)
		return lease, nil
	}
	length := until - tx.Now()
	t.meta = terms{lease: lease, leaseEnd: length, grace: length}.append(t.meta[:0])
	return lease, tx.PutGuarded(db, key, t.meta, nil, until)
}

// EndAt moves the end of a lease, if it is still held.
func (t *Table) EndAt(tx *keyspace.Tx, db int, key []byte, lease Stamp, until int64) {
	switch s := t.Peek(tx, db, key); {
	case lease == 0 || s.Lease != lease:
	case s.HasValue || s.Withheld:
		t.retime(&s, until)
	default:
		tx.Delete(db, key)
	}
}

// retime keeps a record for as long as its stale window or its lease needs it.
func (t *Table) retime(s *State, leasedUntil int64) {
	s.terms.leaseEnd = leasedUntil - s.FreshUntil
	s.terms.grace = max(s.terms.staleFor, s.terms.leaseEnd)
	t.meta = s.terms.append(t.meta[:0])
	s.Entry.Reguard(t.meta, s.FreshUntil+s.terms.grace)
}

// Record is a value with its terms. Times are Unix milliseconds.
type Record struct {
	Value      []byte
	FreshUntil int64
	StaleUntil int64 // none if not after FreshUntil
	Tags       []Tag
}

// Commit stores r and ends the lease. It stores nothing, and reports that r is not current, if the
// lease has lapsed or one of the tags was invalidated after it was granted.
// An error says why a current record did not fit.
func (t *Table) Commit(tx *keyspace.Tx, db int, key []byte, lease Stamp, r Record) (current bool, err error) {
	if lease == 0 || t.Peek(tx, db, key).Lease != lease {
		return false, nil
	}
	if current, err = t.Put(tx, db, key, lease, r); !current {
		t.EndAt(tx, db, key, lease, tx.Now())
	}
	return current, err
}

// Put is Commit for a value that no lease covers, read from its origin after since was issued.
func (t *Table) Put(tx *keyspace.Tx, db int, key []byte, since Stamp, r Record) (current bool, err error) {
	if since < t.floor {
		return false, nil
	}
	for _, tag := range r.Tags {
		if t.invalidatedAfter(tx, tag, since) {
			return false, nil
		}
	}
	until := max(r.FreshUntil, r.StaleUntil)
	if until <= tx.Now() {
		tx.Delete(db, key)
		return true, nil
	}
	stored := t.next()
	t.meta = terms{stored: stored, staleFor: until - r.FreshUntil, grace: until - r.FreshUntil}.append(t.meta[:0])
	for _, tag := range r.Tags {
		t.meta = append(t.meta, tag[:]...)
	}
	if err := tx.PutGuarded(db, key, t.meta, r.Value, until); err != nil {
		return true, err
	}
	for _, tag := range r.Tags {
		err = errors.Join(err, t.keep(tx, tag, stored, until))
	}
	return true, err
}

// Forget voids every lease and every tagged value, for when invalidations may have been missed.
func (t *Table) Forget() { t.floor = t.next() }

// Shorten takes a random part of ttl off it, up to the given share. It never lengthens, so the TTL
// stays a bound on staleness, and never brings a TTL under a millisecond.
func Shorten(ttl time.Duration, share float64) time.Duration {
	if ttl <= time.Millisecond {
		return ttl
	}
	return max(ttl-time.Duration(float64(ttl)*share*rand.Float64()), time.Millisecond)
}
