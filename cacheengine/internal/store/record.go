package store

import (
	"encoding/binary"

	"headroom/cacheengine/internal/slab"
)

// A record is the slot that the index points to. Most are plain:
//
//	stamp(2) header(8) key value padding
//
// One with a kind, metadata, a long key or a long value is extended:
//
//	stamp(2) header(8) kind(1) metaLen(2) valueLen(4) firstPiece(4) key meta value...
//
// Its value fills the slot, and goes on in a chain of pieces. The top bits of
// valueLen are a gap that a renamed value leaves at the end of the slot.
type record []byte

const (
	headerAt   = 2
	plainSize  = 10
	kindAt     = 10
	metaLenAt  = 11
	valueLenAt = 13
	chainAt    = 17
	fullSize   = 21

	lengthBits = 25
	maxGap     = 1<<(32-lengthBits) - 1
)

// header packs, from the lowest bit: the deadline, the table, the extended flag,
// and the key's length. A plain record's padding takes the length's upper bits.
type header uint64

const (
	deadlineBits = 44
	tableBits    = 6
	extendedFlag = 1 << (deadlineBits + tableBits)
	keyLenShift  = deadlineBits + tableBits + 1
	plainKeyBits = 7
	paddingShift = keyLenShift + plainKeyBits
	maxPlainKey  = 1<<plainKeyBits - 1
)

const (
	// MaxDeadline is the latest deadline: in Unix milliseconds, the year 2527.
	MaxDeadline = 1<<deadlineBits - 1
	// MaxKeySize and MaxMetaSize together keep a record within one page.
	MaxKeySize = 8000
	// MaxMetaSize is the most metadata that a record holds.
	MaxMetaSize = 4096
)

var le = binary.LittleEndian

func (h header) deadline() int64 { return int64(h & MaxDeadline) }
func (h header) table() uint8    { return uint8(h >> deadlineBits & (1<<tableBits - 1)) }
func (h header) extended() bool  { return h&extendedFlag != 0 }

func (r record) stamp() stamp       { return stamp(le.Uint16(r)) }
func (r record) setStamp(s stamp)   { le.PutUint16(r, uint16(s)) }
func (r record) header() header     { return header(le.Uint64(r[headerAt:])) }
func (r record) setHeader(h header) { le.PutUint64(r[headerAt:], uint64(h)) }

func (r record) key() []byte {
	h := r.header()
	if h.extended() {
		return r[fullSize:][:h>>keyLenShift]
	}
	return r[plainSize:][:h>>keyLenShift&maxPlainKey]
}

func (r record) kind() uint8 {
	if !r.header().extended() {
		return 0
	}
	return r[kindAt]
}

func (r record) meta() []byte {
	h := r.header()
	if !h.extended() {
		return nil
	}
	return r[fullSize+h>>keyLenShift:][:le.Uint16(r[metaLenAt:])]
}

// value returns the part of the value that is in the slot, and the whole length.
func (r record) value() (start []byte, length int) {
	h := r.header()
	if !h.extended() {
		start = r[plainSize+int(h>>keyLenShift&maxPlainKey) : len(r)-int(h>>paddingShift)]
		return start, len(start)
	}
	start, length = r.room(), int(le.Uint32(r[valueLenAt:])&(1<<lengthBits-1))
	return start[:min(len(start), length)], length
}

// room returns the part of the slot that is for the value.
func (r record) room() []byte {
	h := r.header()
	if !h.extended() {
		return r[plainSize+int(h>>keyLenShift&maxPlainKey):]
	}
	return r[fullSize+int(h>>keyLenShift)+int(le.Uint16(r[metaLenAt:])) : len(r)-r.gap()]
}

// These two are for an extended record.

func (r record) gap() int { return int(le.Uint32(r[valueLenAt:]) >> lengthBits) }

func (r record) setLength(length, gap int) {
	le.PutUint32(r[valueLenAt:], uint32(length)|uint32(gap)<<lengthBits)
}

func (r record) firstPiece() slab.Ref {
	if !r.header().extended() {
		return 0
	}
	return slab.Ref(le.Uint32(r[chainAt:]))
}

// Record is what Put stores under a key. The store gives no meaning to Kind or
// Meta, and a record that has neither pays nothing for them.
type Record struct {
	Kind     uint8
	Meta     []byte
	Value    []byte
	Deadline int64 // on the store's clock; 0 is none

	copied int  // the length of a value that Copy or Move fills in
	inSlot bool // all of it, in an extended record
}

func (rec *Record) length() int { return len(rec.Value) + rec.copied }

// layout is the slots that a record takes.
type layout struct {
	class    slab.Class
	extended bool
	chained  bool
	pieces   [slab.PieceClasses]int32
}

// plan chooses slots for a record. Slot sizes are rounded up to granule, a power
// of two no larger than 32, which keeps the padding within its six bits.
func (l *layout) plan(key []byte, rec *Record, granule int) {
	size := plainSize + len(key) + rec.length()
	if rec.inSlot {
		l.extended, size = true, fullSize+len(key)+len(rec.Meta)+rec.length()
	} else if size > slab.FineLimit || len(key) > maxPlainKey || rec.Kind != 0 || len(rec.Meta) > 0 {
		l.extended = true
		size = fullSize + len(key) + len(rec.Meta)
		size += l.planPieces(rec.length(), max(slab.FineLimit-size, 0))
	}
	l.class = recordClass(size, granule)
}

func recordClass(size, granule int) slab.Class {
	return slab.RecordClass((size + granule - 1) &^ (granule - 1))
}

// write fills the slot, and returns the part of the value that needs pieces.
func (r record) write(table uint8, key []byte, rec *Record, extended bool) (rest []byte) {
	h := header(rec.Deadline) | header(table)<<deadlineBits | header(len(key))<<keyLenShift
	body := r[plainSize:]
	if extended {
		h |= extendedFlag
		r[kindAt] = rec.Kind
		le.PutUint16(r[metaLenAt:], uint16(len(rec.Meta)))
		r.setLength(rec.length(), 0)
		le.PutUint32(r[chainAt:], 0)
		body = r[fullSize:]
		body = body[copy(body, key):]
		body = body[copy(body, rec.Meta):]
	} else {
		body = body[copy(body, key):]
		h |= header(len(body)-rec.length()) << paddingShift
	}
	r.setHeader(h)
	return rec.Value[copy(body, rec.Value):]
}
