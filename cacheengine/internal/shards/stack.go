package shards

const (
	// logSize is how many uses fit between two compactions, and mostKeys how many
	// keys one keeps. The index is at most three quarters full.
	logSize   = 12288
	mostKeys  = 9216
	indexSize = 16384
	// fanOut is how many entries a block sums, and how many blocks a group.
	fanOut = 32
)

// entry is a key's latest use. One of size zero is a hole.
type entry struct {
	hash     uint64
	size     uint32
	deadline tick
}

// stack is an LRU stack that knows how many bytes lie above each key. Keys are
// appended to a log as they are used, and leave a hole where they were. Sums
// over blocks of the log, and over groups of blocks, make a depth a few dozen
// additions.
type stack struct {
	log    [logSize]entry
	index  [indexSize]uint16 // a position in the log, plus one
	blocks [logSize / fanOut]uint64
	groups [logSize / fanOut / fanOut]uint64
	length int
	keys   int
}

// slot returns the place in the index that is, or would be, a key's.
func (s *stack) slot(hash uint64) *uint16 {
	for i := hash; ; i++ {
		if at := &s.index[i%indexSize]; *at == 0 || s.log[*at-1].hash == hash {
			return at
		}
	}
}

// take removes a key. It returns its entry, which has no size if it was absent,
// and the bytes that a cache needs to have kept it.
func (s *stack) take(hash uint64) (e entry, depth uint64) {
	at := int(*s.slot(hash)) - 1
	if at < 0 || s.log[at].size == 0 {
		return entry{hash: hash}, 0
	}
	block := at / fanOut
	group := block / fanOut
	for _, e := range s.log[at:min((block+1)*fanOut, s.length)] {
		depth += uint64(e.size)
	}
	for _, sum := range s.blocks[block+1 : (group+1)*fanOut] {
		depth += sum
	}
	for _, sum := range s.groups[group+1:] {
		depth += sum
	}
	e = s.log[at]
	s.clearAt(at)
	return e, depth
}

// remove is take for a caller that needs no depth.
func (s *stack) remove(hash uint64) {
	if at := int(*s.slot(hash)) - 1; at >= 0 && s.log[at].size > 0 {
		s.clearAt(at)
	}
}

func (s *stack) clearAt(at int) {
	size := uint64(s.log[at].size)
	s.blocks[at/fanOut] -= size
	s.groups[at/fanOut/fanOut] -= size
	s.log[at].size = 0
	s.keys--
}

// push puts an absent key on top. The log must have room.
func (s *stack) push(e entry) {
	at := s.length
	*s.slot(e.hash) = uint16(at + 1)
	s.log[at] = e
	s.blocks[at/fanOut] += uint64(e.size)
	s.groups[at/fanOut/fanOut] += uint64(e.size)
	s.length++
	s.keys++
}

// drop removes the keys that unwanted selects. It sees them from the top down.
func (s *stack) drop(unwanted func(entry) bool) {
	for at := s.length - 1; at >= 0; at-- {
		if s.log[at].size > 0 && unwanted(s.log[at]) {
			s.clearAt(at)
		}
	}
}

// compact closes the holes.
func (s *stack) compact() {
	old := s.log[:s.length]
	s.empty()
	for _, e := range old {
		if e.size > 0 {
			s.push(e)
		}
	}
}

func (s *stack) empty() {
	clear(s.index[:])
	clear(s.blocks[:])
	clear(s.groups[:])
	s.length, s.keys = 0, 0
}
