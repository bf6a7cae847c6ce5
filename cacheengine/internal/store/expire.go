package store

import (
	"headroom/cacheengine/internal/mem"
	"headroom/cacheengine/internal/slab"
)

// calendar is a tournament tree over the pages. A page's leaf is no later than
// any deadline in the page, so the root says when to look next, and where, at no
// cost per entry. A leaf may be too early; sweeping its page corrects it.
//
// Nodes hold urgency, the distance from the end of time, so that untouched
// memory reads as "no deadline".
type calendar struct {
	region mem.Region
	nodes  []int64
}

const calendarBytesPerPage = 16

func urgency(deadline int64) int64 { return MaxDeadline + 1 - deadline }

func (c *calendar) leaf(p slab.Page) int { return len(c.nodes)/2 + int(p) }

// note records that a page holds a deadline.
func (c *calendar) note(p slab.Page, deadline int64) {
	u := urgency(deadline)
	for i := c.leaf(p); i > 0 && c.nodes[i] < u; i /= 2 {
		c.nodes[i] = u
	}
}

// forget records that a page holds none.
func (c *calendar) forget(p slab.Page) {
	i := c.leaf(p)
	if c.nodes[i] == 0 {
		return
	}
	for c.nodes[i] = 0; i > 1; i /= 2 {
		c.nodes[i/2] = max(c.nodes[i], c.nodes[i^1])
	}
}

// next returns the earliest deadline, or 0.
func (c *calendar) next() int64 {
	if c.nodes[1] == 0 {
		return 0
	}
	return urgency(c.nodes[1])
}

// nextPage returns the page of the earliest deadline.
func (c *calendar) nextPage() slab.Page {
	i := 1
	for i < c.leaf(0) {
		if i *= 2; c.nodes[i] < c.nodes[i+1] {
			i++
		}
	}
	return slab.Page(i - c.leaf(0))
}

// NextExpiry returns a time before which nothing expires, or 0 if nothing will.
func (s *Store) NextExpiry() int64 { return s.calendar.next() }

func (s *Store) expiryDue() bool {
	next := s.calendar.next()
	return next != 0 && next <= s.Now()
}

func (s *Store) expired(h header) bool { return h.deadline() != 0 && h.deadline() <= s.Now() }

func (s *Store) trackDeadline(r slab.Ref, h header) {
	if h.deadline() != 0 {
		s.tables[h.table()].expiring++
		s.calendar.note(r.Page(), h.deadline())
	}
}

func (s *Store) untrackDeadline(h header) {
	if h.deadline() != 0 {
		s.tables[h.table()].expiring--
	}
}

// sweep removes the expired entries of the most urgent page, and counts them.
func (s *Store) sweep() (removed int) {
	p := s.calendar.nextPage()
	size := s.heap.Class(p).Size()
	earliest := int64(MaxDeadline + 1)
	for i := 0; i < s.heap.Count(p) && s.heap.Class(p).Role() == slab.Record; {
		r := p.Slot(i, size)
		h := s.unsized(r).header()
		if s.expired(h) {
			s.expire(r) // another record may move into the slot
			removed++
			continue
		}
		if h.deadline() != 0 {
			earliest = min(earliest, h.deadline())
		}
		i++
	}
	s.calendar.forget(p)
	s.calendar.note(p, earliest)
	return removed
}

func (s *Store) expire(r slab.Ref) {
	if s.tables[s.unsized(r).header().table()].state != flushed {
		s.Expirations++
	}
	s.remove(r)
}
