// Package shards estimates a cache's miss ratio at other sizes, in fixed memory.
// It is given hashes, sizes and times, and knows nothing else of the cache.
//
// The method is SHARDS (Waldspurger and others, FAST 2015). Keys whose hash is
// under a threshold are a fair sample, in which every use of a key is seen. They
// are kept in an LRU stack long after the real cache has evicted them, and a
// key's depth when it is read, divided by the sampling rate, is the smallest
// cache that would have hit. The threshold falls whenever the stack is full.
package shards

import "math"

const (
	// reachFactor is how many times the largest size of the cache is followed.
	reachFactor = 8
	// Every review of operations, the sampler looks at the clock.
	review = 1024
	// It examines so many operations a second, and saves up for four seconds'
	// worth. When they are spent it rests until it can afford a run of thousands,
	// since reuse shows only within a run.
	perSecond   = 1 << 16
	mostCredit  = 4 * perSecond
	leastCredit = perSecond / 16
	// Evidence is halved each hour, once there is plenty.
	ageEvery      = 60 * 60 * 1000
	plentyOfReads = 100_000
)

// tick is a time in eighths of a second or so, from the sampler's start. As a
// deadline, zero is none.
type tick uint32

const tickShift = 7

// Use is what the real cache holds for a key. Size is zero if it has nothing.
type Use struct {
	Hash uint64
	Size int64
	// Deadline is in milliseconds, or zero.
	Deadline int64
}

// Sampler follows a cache's traffic. It is not safe for concurrent use.
type Sampler struct {
	curve Curve
	// stack is nil until something is stored.
	stack     *stack
	threshold uint64
	// weight is how many keys each sampled one stands for.
	weight float64

	hits, misses   uint64
	now            func() int64
	origin         int64
	credit, unseen int64
	reviewed, aged int64
	// After a rest, each of the next run of operations stands for stretch of them.
	rested, run int64
	stretch     float64
	// due is the earliest deadline in the stack, or zero.
	due tick
}

// New returns a sampler for a cache of at most so many bytes, with its totals so
// far. now gives milliseconds, and never goes back.
func New(most int64, hits, misses uint64, now func() int64) *Sampler {
	start := now()
	s := &Sampler{hits: hits, misses: misses, now: now, origin: start, reviewed: start, aged: start, credit: mostCredit, stretch: 1}
	s.curve.Reach = reachFactor * float64(most)
	s.setThreshold(math.MaxUint64)
	return s
}

func (s *Sampler) setThreshold(threshold uint64) {
	s.threshold, s.weight = threshold, math.MaxUint64/float64(threshold)
}

// Curve returns a copy of the evidence.
func (s *Sampler) Curve() *Curve { return new(s.curve) }

// Rest is called first for each operation. It returns how many, this one
// included, are to be left out.
func (s *Sampler) Rest() int64 {
	if s.unseen > 0 {
		s.unseen--
		return 0
	}
	now, needed := s.now(), int64(review)
	if s.credit < review {
		needed = leastCredit
	}
	credit := min(s.credit+(now-s.reviewed)*perSecond/1000, mostCredit)
	if credit < needed {
		s.rested += 4 * review
		return 4 * review
	}
	if s.run -= review; s.rested > 0 {
		s.stretch, s.run, s.rested = 1+float64(s.rested)/float64(credit), credit, 0
	} else if s.run < -review {
		s.stretch = 1
	}
	s.credit, s.reviewed, s.unseen = credit-review, now, review-1
	s.tidy(now)
	return 0
}

// tidy removes what has expired, as the real cache does before it evicts.
func (s *Sampler) tidy(now int64) {
	if at := s.tickAt(now); s.due != 0 && s.due <= at {
		s.due = 0
		s.stack.drop(func(e entry) bool {
			if e.deadline > at {
				s.noteDeadline(e.deadline)
			}
			return e.deadline != 0 && e.deadline <= at
		})
	}
	if now-s.aged < ageEvery {
		return
	}
	if s.aged = now; s.curve.Reads >= plentyOfReads {
		s.curve.halve()
	}
	// The threshold cannot rise while the stack stands, since the keys that it let
	// in would have no past. So when many keys give way to few, all starts again.
	if s.weight > 1 && s.stack.keys < mostKeys/16 {
		s.curve = Curve{Reach: s.curve.Reach}
		s.Clear()
	}
}

func (s *Sampler) tickAt(ms int64) tick {
	return tick(min(max((ms-s.origin)>>tickShift+1, 1), math.MaxUint32))
}

func (s *Sampler) noteDeadline(deadline tick) {
	if deadline != 0 && (s.due == 0 || deadline < s.due) {
		s.due = deadline
	}
}

// Count is given the cache's running totals at every read that is not left out.
func (s *Sampler) Count(hits, misses uint64) {
	s.curve.examined += s.stretch
	s.CatchUp(hits, misses)
}

// CatchUp takes the totals between reads. They may have been reset.
func (s *Sampler) CatchUp(hits, misses uint64) {
	if hits >= s.hits && misses >= s.misses {
		s.curve.Reads += float64(int64(hits - s.hits + misses - s.misses))
		s.curve.Misses += float64(int64(misses - s.misses))
	}
	s.hits, s.misses = hits, misses
}

// Follows reports whether a key is in the sample. Only such keys are given to Read and Write.
func (s *Sampler) Follows(hash uint64) bool { return hash <= s.threshold }

// Read takes a read from a cache that has room for so many bytes, and holds so many.
func (s *Sampler) Read(u Use, room, held int64) {
	c, reads := &s.curve, s.weight*s.stretch
	c.Sampled++
	e, depth := s.take(u.Hash)
	if u.Size == 0 && e.deadline != 0 && e.deadline <= s.tickAt(s.now()) {
		e.size = 0
	}
	needed := float64(depth)*s.weight - float64(e.size)*(s.weight-1)
	switch {
	case e.size == 0 && u.Size == 0:
		c.cold += reads
		c.modelled += reads
		return
	case e.size == 0: // it was stored during a rest, and could be anywhere in the cache
		needed = float64(min(held, room)) * float64(uint16(u.Hash)) / math.MaxUint16
	case needed > float64(room):
		c.modelled += reads
	}
	c.depths[int(position(needed))] += reads
	if u.Size > 0 {
		e = s.entry(u)
	}
	s.push(e)
}

// Write takes a key's state after a write or a deletion.
func (s *Sampler) Write(u Use) {
	if s.stack != nil {
		s.stack.remove(u.Hash)
	}
	if u.Size > 0 {
		s.push(s.entry(u))
	}
}

// Clear forgets every key, and keeps the evidence. s may be nil.
func (s *Sampler) Clear() {
	if s == nil {
		return
	}
	if s.stack != nil {
		s.stack.empty()
	}
	s.due = 0
	s.setThreshold(math.MaxUint64)
}

func (s *Sampler) entry(u Use) entry {
	e := entry{hash: u.Hash, size: uint32(min(u.Size, math.MaxUint32))}
	if u.Deadline != 0 {
		e.deadline = s.tickAt(u.Deadline)
	}
	return e
}

func (s *Sampler) take(hash uint64) (entry, uint64) {
	if s.stack == nil {
		return entry{}, 0
	}
	return s.stack.take(hash)
}

func (s *Sampler) push(e entry) {
	if s.stack == nil {
		s.stack = new(stack)
	}
	if s.stack.length == logSize {
		s.makeRoom()
	}
	if s.Follows(e.hash) {
		s.stack.push(e)
		s.noteDeadline(e.deadline)
	}
}

// makeRoom forgets the keys that are out of reach before it thins the sample, so
// that an endless run of new keys does not thin it to nothing.
func (s *Sampler) makeRoom() {
	depth := 0.0
	s.stack.drop(func(e entry) bool {
		depth += float64(e.size) * s.weight
		return depth > s.curve.Reach
	})
	for s.stack.keys > mostKeys {
		s.setThreshold(s.threshold - s.threshold/16)
		s.stack.drop(func(e entry) bool { return !s.Follows(e.hash) })
	}
	s.stack.compact()
}
