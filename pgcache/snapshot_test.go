package pgcache

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// model is a fork's usage count by block.
type model map[uint32]int

// drawModel puts blocks on both sides of a chunk's edge.
func drawModel(t *rapid.T) model {
	return rapid.MapOf(rapid.Uint32Range(1<<chunkBits-40, 1<<chunkBits+40), rapid.IntRange(0, MaxUsage)).Draw(t, "blocks")
}

func (m model) snapshot() *Snapshot {
	blocks := Blocks{Fork: Fork{Database: 5, Tablespace: 1663, Node: 16384}}
	for chunk := range uint32(2) {
		var entries []uint32
		for block, usage := range m {
			if block>>chunkBits == chunk {
				entry := block%(1<<chunkBits)<<usageBits | uint32(usage)
				entries = append(entries, entry, entry) // as if the block moved during the scan
			}
		}
		blocks.addChunk(chunk, entries)
	}
	started := time.Unix(1.8e9, 0).UTC()
	return &Snapshot{Pool{7, started, 1000, 8192}, started.Add(time.Hour), []Blocks{blocks}}
}

func modelOf(s *Snapshot) model {
	m := model{}
	for _, blocks := range s.Forks {
		for r := range blocks.Ranges() {
			for i := range r.Count {
				m[r.First+i] = r.Usage
			}
		}
	}
	return m
}

func TestSnapshotSurvivesItsFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawModel(t)
		data, err := want.snapshot().MarshalBinary()
		var got Snapshot
		if err != nil || got.UnmarshalBinary(data) != nil {
			t.Fatal("the snapshot does not load", err)
		}
		if !maps.Equal(modelOf(&got), want) || got.Counts().Total() != int64(len(want)) || got.Pool != want.snapshot().Pool {
			t.Fatalf("got %v, want %v", modelOf(&got), want)
		}
	})
}

func TestWithoutIsSetDifference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, held := drawModel(t), drawModel(t)
		got := modelOf(want.snapshot().Without(held.snapshot()))
		maps.DeleteFunc(want, func(block uint32, _ int) bool { _, ok := held[block]; return ok })
		if !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestPlanLoadsEachBlockOnceAndTheBestFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, unused := drawModel(t), rapid.IntRange(0, 90).Draw(t, "unused")
		left, coldestLoaded := maps.Clone(m), MaxUsage
		for b := range plan(m.snapshot(), int64(unused)) {
			for _, s := range b.parts[0].spans {
				for block := s.first; block < s.first+s.count; block++ {
					usage, ok := left[block]
					if !ok {
						t.Fatalf("block %d is planned twice, or is not wanted", block)
					}
					if len(m)-len(left) < unused {
						coldestLoaded = min(coldestLoaded, usage)
					} else if usage > coldestLoaded {
						t.Fatalf("usage count %d is left out, and %d loaded", usage, coldestLoaded)
					}
					delete(left, block)
				}
			}
		}
		if len(left) > 0 {
			t.Fatalf("never planned: %v", left)
		}
	})
}

func TestAPoolThatJustFitsIsLoadedInLongRanges(t *testing.T) {
	m := model{}
	for block := range uint32(500) {
		m[block] = int(block) % HotUsage
	}
	for first := range plan(m.snapshot(), 499) {
		if first.blocks < 480 || len(first.parts[0].spans) > 10 {
			t.Errorf("%+v", first)
		}
		break
	}
}

func TestShortColdStretchesAreLoadedWithTheirHotNeighbours(t *testing.T) {
	m := model{0: 5, 1: 1, 2: 0, 3: 4, 4: 1, 5: 1, 6: 1, 7: 5, 8: 1, 10: 5}
	for room, want := range map[int64][]span{100: {{0, 4}, {7, 1}, {10, 1}}, 9: {{0, 1}, {3, 1}, {7, 1}, {10, 1}}} {
		for first := range plan(m.snapshot(), room) {
			if got := first.parts[0].spans; !slices.Equal(got, want) {
				t.Errorf("with room for %d: %v, want %v", room, got, want)
			}
			break
		}
	}
}

func TestAnyDamageIsNoticed(t *testing.T) {
	data, _ := model{1: 5, 2: 5, 9: 0}.snapshot().MarshalBinary()
	for i := range data {
		if new(Snapshot).UnmarshalBinary(data[:i]) == nil {
			t.Errorf("accepted the first %d bytes", i)
		}
		data[i] ^= 1
		if new(Snapshot).UnmarshalBinary(data) == nil {
			t.Errorf("accepted a change to byte %d", i)
		}
		data[i] ^= 1
	}
}

func sealed(body []byte) []byte {
	data := append([]byte(magic), body...)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func TestALaterFormatIsNamed(t *testing.T) {
	if err := new(Snapshot).UnmarshalBinary(sealed([]byte{2})); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Fatal(err)
	}
}

// FuzzSnapshot seals each input, or none would get past the checksum.
func FuzzSnapshot(f *testing.F) {
	data, _ := model{1: 5, 2: 5, 9: 0, 70000: 3}.snapshot().MarshalBinary()
	f.Add(data[len(magic) : len(data)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		var first, second Snapshot
		if first.UnmarshalBinary(sealed(body)) != nil {
			return
		}
		again, err := first.MarshalBinary()
		if err != nil || second.UnmarshalBinary(again) != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v (%v)", first, second, err)
		}
		for b := range plan(&first, 100) {
			if b.blocks < 1 || b.blocks > batchBlocks || len(b.parts[0].appendCall(nil, false)) == 0 {
				t.Fatalf("batch %+v", b)
			}
			break
		}
	})
}
