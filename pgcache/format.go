package pgcache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"
)

// A snapshot file is the magic, unsigned varints, and a big-endian CRC-32 of
// all that came before it:
//
//	version, system identifier, pool's start, time taken (both in Unix microseconds),
//	buffers, block size, and then for each fork:
//	database, tablespace, file node, fork number, length in bytes, packed ranges.
const (
	magic         = "headroom pool\n"
	formatVersion = 1
	maxBlockSize  = 32 << 10
	// maxForks bounds what decoding can allocate, at about 400 MiB.
	maxForks = 1 << 22
)

var errDamaged = errors.New("the snapshot is damaged")

// MarshalBinary returns the content of a snapshot file.
func (s *Snapshot) MarshalBinary() ([]byte, error) {
	if len(s.Forks) > maxForks {
		return nil, fmt.Errorf("the pool holds %d files, and a snapshot at most %d", len(s.Forks), maxForks)
	}
	size := 128
	for i := range s.Forks {
		size += 16 + len(s.Forks[i].packed)
	}
	data := append(make([]byte, 0, size), magic...)
	put := func(values ...uint64) {
		for _, value := range values {
			data = binary.AppendUvarint(data, value)
		}
	}
	put(formatVersion, s.Pool.SystemID, uint64(s.Pool.Started.UnixMicro()), uint64(s.Taken.UnixMicro()),
		uint64(s.Pool.Buffers), uint64(s.Pool.BlockSize))
	for _, b := range s.Forks {
		put(uint64(b.Database), uint64(b.Tablespace), uint64(b.Node), uint64(b.Number), uint64(len(b.packed)))
		data = append(data, b.packed...)
	}
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

// UnmarshalBinary reads the content of a snapshot file.
func (s *Snapshot) UnmarshalBinary(data []byte) error {
	end := len(data) - crc32.Size
	if end < len(magic) || !bytes.HasPrefix(data, []byte(magic)) ||
		crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return errDamaged
	}
	d := decoder{data: data[len(magic):end]}
	if version := d.number(math.MaxUint64); version != formatVersion {
		return fmt.Errorf("the snapshot has format %d, and this program reads %d", version, formatVersion)
	}
	var read Snapshot
	read.Pool.SystemID = d.number(math.MaxUint64)
	read.Pool.Started, read.Taken = d.time(), d.time()
	read.Pool.Buffers, read.Pool.BlockSize = int64(d.number(math.MaxInt32)), int64(d.number(maxBlockSize))
	for len(d.data) > 0 && len(read.Forks) < maxForks {
		read.addFork(d.blocks())
	}
	if d.failed || len(d.data) > 0 {
		return errDamaged
	}
	*s = read
	return nil
}

// decoder yields zeros after its first failure.
type decoder struct {
	data   []byte
	failed bool
}

func (d *decoder) fail() { d.data, d.failed = nil, true }

func (d *decoder) number(limit uint64) uint64 {
	value, n := binary.Uvarint(d.data)
	if n <= 0 || value > limit {
		d.fail()
		return 0
	}
	d.data = d.data[n:]
	return value
}

func (d *decoder) oid() uint32 { return uint32(d.number(math.MaxUint32)) }

func (d *decoder) time() time.Time {
	const year9999 = 253370764800e6 // the last that JSON can hold
	return time.UnixMicro(int64(d.number(year9999))).UTC()
}

func (d *decoder) blocks() Blocks {
	b := Blocks{Fork: Fork{d.oid(), d.oid(), d.oid(), uint32(d.number(uint64(len(forkNames) - 1)))}}
	size := d.number(math.MaxInt32)
	if size > uint64(len(d.data)) {
		d.fail()
		return b
	}
	ranges := decoder{data: d.data[:size]}
	d.data = d.data[size:]
	b.packed = make([]byte, 0, size)
	for len(ranges.data) > 0 {
		first := uint64(b.end) + ranges.number(math.MaxUint32)
		word := ranges.number(math.MaxUint64)
		count, usage := word>>usageBits, int(word%(1<<usageBits))
		if ranges.failed || count == 0 || usage > MaxUsage || first+count > math.MaxUint32 {
			d.fail()
			break
		}
		b.add(Range{uint32(first), uint32(count), usage})
	}
	return b
}
