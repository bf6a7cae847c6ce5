package shards

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

func TestMemoryIsFixed(t *testing.T) {
	if size := unsafe.Sizeof(Sampler{}) + unsafe.Sizeof(stack{}); size > 240<<10 {
		t.Errorf("%d bytes", size)
	}
}

func TestTheStackAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, list := new(stack), []entry{}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		keys, stride := rapid.Uint64Range(1, 300).Draw(t, "keys"), rapid.SampledFrom([]uint64{1, indexSize}).Draw(t, "stride")
		for range 3000 {
			hash, want := random.Uint64N(keys)*stride, uint64(0)
			if at := slices.IndexFunc(list, func(e entry) bool { return e.hash == hash }); at >= 0 {
				for _, e := range list[at:] {
					want += uint64(e.size)
				}
				list = slices.Delete(list, at, at+1)
			}
			if _, depth := s.take(hash); depth != want || s.keys != len(list) {
				t.Fatalf("depth %d of %d keys, want %d of %d", depth, s.keys, want, len(list))
			}
			if choice := random.IntN(2000); choice == 0 {
				s.compact()
			} else if choice > 200 {
				list = append(list, entry{hash: hash, size: random.Uint32() | 1})
				s.push(list[len(list)-1])
			}
		}
	})
}

func TestPositionsInvertSizes(t *testing.T) {
	for step := range steps {
		if got := position(sizeAt(step)); math.Abs(got-float64(step)) > 1e-6 {
			t.Errorf("step %d is at %v", step, got)
		}
	}
}

// spread is a fixed hash, so that each run samples the same keys.
func spread(key int) uint64 { return rand.NewPCG(uint64(key), 7).Uint64() }

func TestAnEndlessRunOfNewKeysDoesNotThinTheSampleAway(t *testing.T) {
	s := New(1<<20, 0, 0, func() int64 { return 1 })
	for key := range 1_000_000 {
		if hash := spread(key); s.Follows(hash) {
			s.Write(Use{Hash: hash, Size: 100})
		}
	}
	if within := reachFactor << 20 / 100.0; s.weight > 1.5*within/mostKeys {
		t.Errorf("one key in %.0f is followed", s.weight)
	}
}

func TestTheSampleRecoversWhenManyKeysGiveWayToFew(t *testing.T) {
	now := int64(1)
	s := New(1<<30, 0, 0, func() int64 { return now })
	for key := range 100_000 {
		s.Write(Use{Hash: spread(key), Size: 100, Deadline: 60_000})
	}
	thinned := s.weight
	now += ageEvery
	if s.Rest(); thinned < 5 || s.weight != 1 {
		t.Errorf("the weight went from %v to %v", thinned, s.weight)
	}
}

func TestWorkIsRationed(t *testing.T) {
	const seconds, perMillisecond = 20, 1000
	operation, examined := int64(0), int64(0)
	s := New(1<<20, 0, 0, func() int64 { return 1 + operation/perMillisecond })
	for ; operation < seconds*1000*perMillisecond; operation++ {
		if rest := s.Rest(); rest > 0 {
			operation += rest
		} else {
			examined++
		}
	}
	if most := int64(mostCredit + seconds*perSecond); examined > most || examined < most*9/10 {
		t.Errorf("examined %d operations, of a ration of %d", examined, most)
	}
}
