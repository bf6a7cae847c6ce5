package server

import (
	"encoding/binary"

	"headroom/cacheengine/internal/eventloop"
	"headroom/cacheengine/internal/mem"
)

// names keeps what clients ask the server to remember: the keys that they watch,
// their channels and their own names. As strings, these would become garbage as
// fast as clients could change them. Here they are appended to a log, which is
// compacted in place whenever a little of it is dead.
type names struct {
	log       mem.Region // records of: name(2) length(4) bytes
	end, dead int
	offsets   []uint32 // of each name's record
	unused    []name
}

// name is a handle on bytes in the log. The zero name is empty.
type name uint16

const (
	nameHeader = 6
	// nameCost is what a name is charged beyond its length: its header and its handle.
	nameCost = 16
	mostDead = 16 << 10
	noRecord = ^uint32(0)
)

func newNames() (names, error) {
	log, err := mem.Map(eventloop.MaxCharges + mostDead)
	return names{log: log, offsets: []uint32{noRecord}}, err
}

// costOf returns what must be charged to a client before b is added.
func costOf(b []byte) int {
	if len(b) == 0 {
		return 0
	}
	return nameCost + len(b)
}

func (t *names) add(b []byte) name {
	if len(b) == 0 {
		return 0
	}
	if t.dead > mostDead {
		t.compact()
	}
	n := name(len(t.offsets))
	if last := len(t.unused) - 1; last >= 0 {
		n, t.unused = t.unused[last], t.unused[:last]
	} else {
		t.offsets = append(t.offsets, 0)
	}
	record := t.log[t.end:][:nameHeader+len(b)]
	binary.NativeEndian.PutUint16(record, uint16(n))
	binary.NativeEndian.PutUint32(record[2:], uint32(len(b)))
	copy(record[nameHeader:], b)
	t.offsets[n] = uint32(t.end)
	t.end += len(record)
	return n
}

func (t *names) record(at uint32) (name, []byte) {
	record := t.log[at:]
	return name(binary.NativeEndian.Uint16(record)), record[:nameHeader+binary.NativeEndian.Uint32(record[2:])]
}

// bytes returns a view that is valid until the next add.
func (t *names) bytes(n name) []byte {
	if n == 0 {
		return t.log[:0]
	}
	_, record := t.record(t.offsets[n])
	return record[nameHeader:]
}

func (t *names) remove(n name) {
	if n != 0 {
		t.dead += nameHeader + len(t.bytes(n))
		t.offsets[n], t.unused = noRecord, append(t.unused, n)
	}
}

func (t *names) compact() {
	end := 0
	for at := uint32(0); int(at) < t.end; {
		n, record := t.record(at)
		if t.offsets[n] == at {
			t.offsets[n] = uint32(end)
			end += copy(t.log[end:], record)
		}
		at += uint32(len(record))
	}
	t.end, t.dead = end, 0
}
