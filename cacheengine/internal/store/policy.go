package store

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Policy decides which of the sampled entries is evicted.
type Policy uint8

// The policies.
const (
	LRU Policy = iota
	LFU
	FIFO
	Random
)

var policyNames = [...]string{"allkeys-lru", "allkeys-lfu", "allkeys-fifo", "allkeys-random"}

// ParsePolicy reads a policy's name, in any case.
func ParsePolicy(name string) (Policy, error) {
	plain := strings.ToLower(strings.TrimSpace(name))
	for p, known := range policyNames {
		if plain == known {
			return Policy(p), nil
		}
	}
	problem := "is not an eviction policy"
	if plain == "noeviction" || strings.HasPrefix(plain, "volatile-") {
		problem = "is refused because it turns a full cache into failed writes"
	}
	return 0, fmt.Errorf("%q %s; use one of %s", name, problem, strings.Join(policyNames[:], ", "))
}

// String returns the policy's name, such as "allkeys-lru".
func (p Policy) String() string {
	if int(p) >= len(policyNames) {
		return fmt.Sprintf("Policy(%d)", p)
	}
	return policyNames[p]
}

// MarshalText implements [encoding.TextMarshaler].
func (p Policy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Policy) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePolicy(string(text))
	return err
}

// A stamp is all that eviction knows of an entry: the tick of its last use, and
// below that a count of its hits.
type stamp uint16

const (
	hitBits = 4
	maxHits = 1<<hitBits - 1
	// ticksPerTurn is how often the clock ticks while as many entries are
	// stamped as the store holds.
	ticksPerTurn = 32
	// decayTicks is the idle time that halves an entry's hits.
	decayTicks = 8 * ticksPerTurn
)

func (s stamp) hits() uint32 { return uint32(s & maxHits) }

// ranker stamps and scores entries. Its clock counts use, not time, so it tells
// entries apart equally well at any request rate, and stands still when idle.
// It wraps after 128 turns. An entry left unused for longer has an arbitrary age,
// which is still nearly always more than that of any entry in use.
type ranker struct {
	policy  Policy
	now     stamp // its hits are zero
	stamped int   // entries stamped in this tick
}

func (k *ranker) idle(s stamp) uint32 { return uint32((k.now - s&^maxHits) >> hitBits) }

// advance counts one entry's use, given how many there are, and returns the stamp
// of a new one.
func (k *ranker) advance(entries int) stamp {
	if k.stamped++; k.stamped > entries/ticksPerTurn {
		k.now += 1 << hitBits
		k.stamped = 0
	}
	return k.now
}

// touch returns an entry's stamp after a use.
func (k *ranker) touch(s stamp, entries int) stamp {
	s, counts := k.used(s)
	if counts {
		return k.advance(entries) | s&maxHits
	}
	return s
}

// used is touch without the count, and reports whether the use is to be counted.
func (k *ranker) used(s stamp) (_ stamp, counts bool) {
	if k.policy >= FIFO {
		return s, false
	}
	idle := k.idle(s)
	return k.now | stamp(min(s.hits()>>(idle/decayTicks)+1, maxHits)), idle > 0
}

// CountUses counts what Restamp left uncounted.
func (s *Store) CountUses(n uint64) {
	for range n {
		s.ranker.advance(s.live)
	}
}

// score is highest for the entry that should go first. Under LFU it is idle time
// per hit: an entry that a scan read once goes long before one in repeated use,
// and one that was popular goes once it has been idle for long enough.
func (k *ranker) score(s stamp) uint32 {
	switch k.policy {
	case LFU:
		return (k.idle(s) + 1) << 16 / (s.hits() + 1)
	case Random:
		return rand.Uint32()
	default:
		return k.idle(s)
	}
}
