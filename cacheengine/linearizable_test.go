package cacheengine_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"headroom/cacheengine"
)

// Goroutines race on a few keys while other writes and a changing limit move and
// evict records. The model is told of each eviction, so it allows no other miss.
func TestLinearizable(t *testing.T) {
	c := open(t, cacheengine.Config{MaxMemory: 2 * mib, Policy: cacheengine.Random})
	h := &history{}
	c.Keyspace().OnEvict(func(key []byte) {
		if len(key) == 1 {
			h.record(call{"evict", string(key), 0}, func() int { return 0 })
		}
	})
	var wg sync.WaitGroup
	for g := range 4 {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(uint64(g), 0))
			for i := range 3000 {
				h.act(c, rng, g<<20|i+1)
			}
		})
	}
	wg.Wait()
	_ = c.Close() // no more evictions are recorded
	if c.Stats().Evictions == 0 || !porcupine.CheckOperations(registers, h.operations) {
		t.Errorf("the history is not linearizable, or nothing was evicted: %+v", c.Stats())
	}
}

type call struct {
	verb, key string
	version   int
}

type history struct {
	clock      atomic.Int64
	mu         sync.Mutex
	operations []porcupine.Operation
}

func (h *history) record(in call, do func() int) {
	op := porcupine.Operation{Input: in, Call: h.clock.Add(1)}
	op.Output = do()
	op.Return = h.clock.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, op)
}

// versioned values differ in length, and show if they are torn.
func versioned(version int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%d ", version), 1+version%13*version%900)
}

func (h *history) act(c *cacheengine.Cache, rng *rand.Rand, version int) {
	key := string(rune('a' + rng.IntN(8)))
	switch n := rng.IntN(100); {
	case n < 15:
		h.record(call{"set", key, version}, func() int { _ = c.Set(key, versioned(version), 0); return 0 })
	case n < 20:
		h.record(call{"delete", key, 0}, func() int { return map[bool]int{true: 1}[c.Delete(key)] })
	case n < 60:
		h.record(call{"get", key, 0}, func() (seen int) {
			if value, ok := c.Get(key); ok {
				if _, _ = fmt.Sscan(string(value), &seen); !bytes.Equal(value, versioned(seen)) {
					return -1
				}
			}
			return seen
		})
	case n < 99:
		_ = c.Set(name("other", version), make([]byte, rng.IntN(20_000)), 0)
	default:
		_ = c.SetLimit(mib + rng.Int64N(mib))
	}
}

// registers models each key as the version that it holds, or 0.
var registers = porcupine.Model{
	Partition: func(all []porcupine.Operation) [][]porcupine.Operation {
		byKey := make([][]porcupine.Operation, 8)
		for _, op := range all {
			i := op.Input.(call).key[0] - 'a'
			byKey[i] = append(byKey[i], op)
		}
		return byKey
	},
	Init: func() any { return 0 },
	Step: func(state, input, output any) (bool, any) {
		switch in := input.(call); in.verb {
		case "set":
			return true, in.version
		case "get":
			return output == state, state
		case "delete":
			return (output == 1) == (state != 0), 0
		default:
			return state != 0, 0
		}
	},
}
