package pgcache

import (
	"context"
	"encoding/binary"
	"iter"
	"slices"
	"time"
)

// forkNames are indexed by fork number.
var forkNames = [...]string{"main", "fsm", "vm", "init"}

// Fork names one file of a relation, as the pool knows it.
type Fork struct {
	Database   uint32 // 0 for a shared catalog
	Tablespace uint32
	Node       uint32
	Number     uint32 // main, free space map, visibility map, init
}

// Range is consecutive blocks with one usage count.
type Range struct {
	First, Count uint32
	Usage        int
}

func (r Range) end() uint32 { return r.First + r.Count }

// Blocks is the part of one fork that a pool held.
type Blocks struct {
	Fork
	Counts Histogram
	// packed has two varints for each range: the gap since the one before, and
	// its length times eight plus its usage count. A scattered block takes two
	// bytes, so snapshots stay in this form in memory too.
	packed []byte
	end    uint32 // of the last range
}

const usageBits = 3

// add appends r, which must not start before the last range ends.
func (b *Blocks) add(r Range) {
	b.packed = binary.AppendUvarint(b.packed, uint64(r.First-b.end))
	b.packed = binary.AppendUvarint(b.packed, uint64(r.Count)<<usageBits|uint64(r.Usage))
	b.end = r.end()
	b.Counts[r.Usage] += int64(r.Count)
}

// rangeReader walks packed ranges that are known to be valid.
type rangeReader struct {
	packed []byte
	end    uint32
}

func (r *rangeReader) next() (Range, bool) {
	if len(r.packed) == 0 {
		return Range{}, false
	}
	gap, n := binary.Uvarint(r.packed)
	word, m := binary.Uvarint(r.packed[n:])
	next := Range{First: r.end + uint32(gap), Count: uint32(word >> usageBits), Usage: int(word % (1 << usageBits))}
	r.packed, r.end = r.packed[n+m:], next.end()
	return next, true
}

// Ranges yields the ranges in block order.
func (b *Blocks) Ranges() iter.Seq[Range] {
	return func(yield func(Range) bool) {
		reader := rangeReader{packed: b.packed}
		for r, ok := reader.next(); ok && yield(r); r, ok = reader.next() {
		}
	}
}

// without returns the blocks of b that other lacks.
func (b *Blocks) without(other *Blocks) Blocks {
	rest := Blocks{Fork: b.Fork}
	reader := rangeReader{packed: other.packed}
	hole, more := reader.next()
	for r := range b.Ranges() {
		first := r.First
		for ; more && hole.First < r.end(); hole, more = reader.next() {
			if hole.First > first {
				rest.add(Range{first, hole.First - first, r.Usage})
			}
			if first = max(first, hole.end()); first >= r.end() {
				break // this hole may cover the next range too
			}
		}
		if first < r.end() {
			rest.add(Range{first, r.end() - first, r.Usage})
		}
	}
	return rest
}

// Snapshot lists the blocks that a pool held. It contains no names and no data.
type Snapshot struct {
	Pool  Pool
	Taken time.Time // by the server's clock
	Forks []Blocks
}

// addFork doubles the slice, where append's smaller steps would leave several
// times as much garbage behind 10,000 relations.
func (s *Snapshot) addFork(b Blocks) {
	if len(s.Forks) == cap(s.Forks) {
		s.Forks = slices.Grow(s.Forks, len(s.Forks))
	}
	s.Forks = append(s.Forks, b)
}

// Counts counts the snapshot's blocks by usage count.
func (s *Snapshot) Counts() (total Histogram) {
	for i := range s.Forks {
		for usage, n := range s.Forks[i].Counts {
			total[usage] += n
		}
	}
	return total
}

// Without returns the blocks of s that other lacks.
func (s *Snapshot) Without(other *Snapshot) *Snapshot {
	held := make(map[Fork]*Blocks, len(other.Forks))
	for i := range other.Forks {
		held[other.Forks[i].Fork] = &other.Forks[i]
	}
	rest := &Snapshot{Pool: s.Pool, Taken: s.Taken}
	for _, blocks := range s.Forks {
		if there := held[blocks.Fork]; there != nil {
			blocks = blocks.without(there)
		}
		if len(blocks.packed) > 0 {
			rest.addFork(blocks)
		}
	}
	return rest
}

// Capture lists what the pool holds, but for the blocks of template databases.
func (c *Cluster) Capture(ctx context.Context) (*Snapshot, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	databases, err := s.databases(ctx)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.capture(ctx)
	if err != nil {
		return nil, err
	}
	names := databaseNames(databases, s.database)
	snapshot.Forks = slices.DeleteFunc(snapshot.Forks, func(b Blocks) bool { return names[b.Database] == "" })
	return snapshot, nil
}

// databaseNames says where to connect for each database's blocks. Any database
// can reach the shared catalogs.
func databaseNames(databases []database, own string) map[uint32]string {
	names := map[uint32]string{0: own}
	for _, db := range databases {
		names[db.oid] = db.name
	}
	return names
}

func (s *session) capture(ctx context.Context) (*Snapshot, error) {
	reading, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{Pool: reading.Pool, Taken: reading.Started.Add(reading.Uptime)}
	var (
		fork    Fork
		chunk   uint32
		raw     []byte
		scratch []uint32
	)
	err = s.query(ctx, `SELECT * FROM headroom.buffers()`, nil, func() {
		if int(fork.Number) >= len(forkNames) {
			return
		}
		if n := len(snapshot.Forks); n == 0 || snapshot.Forks[n-1].Fork != fork {
			snapshot.addFork(Blocks{Fork: fork})
		}
		scratch = slices.Grow(scratch[:0], len(raw)/4)
		for ; len(raw) >= 4; raw = raw[4:] {
			scratch = append(scratch, binary.BigEndian.Uint32(raw))
		}
		snapshot.Forks[len(snapshot.Forks)-1].addChunk(chunk, scratch)
	}, &fork.Database, &fork.Tablespace, &fork.Node, &fork.Number, &chunk, &raw)
	if err != nil {
		return nil, err
	}
	return snapshot, nil
}

// chunkBits matches headroom.buffers in setup.sql.
const chunkBits = 16

// addChunk coalesces one row of headroom.buffers. The server scans its pool
// without stopping it, so a block that moved meanwhile can appear twice.
func (b *Blocks) addChunk(chunk uint32, entries []uint32) {
	slices.Sort(entries)
	run := Range{First: b.end}
	for _, entry := range entries {
		block, usage := chunk<<chunkBits+entry>>usageBits, min(int(entry%(1<<usageBits)), MaxUsage)
		switch {
		case block < run.end():
		case block == run.end() && usage == run.Usage:
			run.Count++
		default:
			if run.Count > 0 {
				b.add(run)
			}
			run = Range{block, 1, usage}
		}
	}
	if run.Count > 0 {
		b.add(run)
	}
}
