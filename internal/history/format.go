package history

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"path/filepath"
	"time"

	"headroom/internal/health"
)

// The file is a header and five rings of slots. A slot is a checksum, its
// record's place in the order of writing, and the record. There is no index
// and no pointer to keep in step, so a slot that is torn, missing or never
// written costs only itself, and the newest slot is found by looking.
const (
	magic      = "headroom history "
	header     = magic + "1\n"
	headerSize = 4096
	slotHeader = 8
	pointSlot  = 80
)

// The spans of points.
const (
	FineSpan   = 10 * time.Second
	CoarseSpan = time.Minute
	// Horizon is how far back coarse points are sure to reach.
	Horizon = 30 * 24 * time.Hour
)

type ringID int

const (
	latestRing ringID = iota
	fineRing
	lastingRing
	passingRing
	coarseRing
	ringCount
)

var rings = [ringCount]struct{ slotSize, slots int }{
	latestRing:  {2048, 4},
	fineRing:    {pointSlot, 1024},
	lastingRing: {2048, 448},
	passingRing: {512, 1024},
	coarseRing:  {pointSlot, 32 * 24 * 60}, // the spare days are for minutes that a restart cut short
}

// offset is where a ring starts. That of ringCount is the size of the file.
func (id ringID) offset() int64 {
	offset := headerSize
	for _, r := range rings[:id] {
		offset += r.slotSize * r.slots
	}
	return int64(offset)
}

func (id ringID) holdsPoints() bool { return id == fineRing || id == coarseRing }

// Path is the history file of a state directory.
func Path(stateDir string) string { return filepath.Join(stateDir, "history") }

var le = binary.LittleEndian

// seal makes a slot. Orders count from 1.
func seal(id ringID, order uint32, payload []byte) []byte {
	slot := make([]byte, rings[id].slotSize)
	le.PutUint32(slot[4:], order)
	copy(slot[slotHeader:], payload)
	le.PutUint32(slot, crc32.ChecksumIEEE(slot[4:]))
	return slot
}

func unseal(slot []byte) (order uint32, payload []byte, ok bool) {
	order = le.Uint32(slot[4:])
	return order, slot[slotHeader:], order != 0 && le.Uint32(slot) == crc32.ChecksumIEEE(slot[4:])
}

func trimPadding(payload []byte) []byte {
	text, _, _ := bytes.Cut(payload, []byte{0})
	return text
}

// A point is its time, span, state and parts, then its figures, then its counts.
const (
	spanAt, stateAt, partsAt, figuresAt = 8, 10, 11, 12
	countsAt                            = figuresAt + 4*int(PingsAccepted)
	// lastSecond is in the year 9999, the last that JSON can name.
	lastSecond = 253402000000
)

func (p *Point) encode() []byte {
	b := make([]byte, pointSlot-slotHeader)
	le.PutUint64(b, uint64(p.At.Round(time.Second).Unix()))
	le.PutUint16(b[spanAt:], uint16(min(p.Span.Round(time.Second)/time.Second, math.MaxUint16)))
	b[stateAt], b[partsAt] = byte(p.State), p.parts
	for s := range PingsAccepted {
		value, ok := p.Get(s)
		if !ok {
			value = math.NaN()
		}
		le.PutUint32(b[figuresAt+4*s:], math.Float32bits(float32(value)))
	}
	for i, count := range p.values[PingsAccepted:] {
		b[countsAt+i] = byte(min(count, math.MaxUint8))
	}
	return b
}

func pointTime(payload []byte) time.Time {
	return time.Unix(min(max(int64(le.Uint64(payload)), 0), lastSecond), 0)
}

func decodePoint(order uint32, b []byte) Point {
	p := Point{
		At: pointTime(b), Span: time.Duration(le.Uint16(b[spanAt:])) * time.Second,
		State: min(health.State(b[stateAt]), health.Unhealthy), Order: order, parts: b[partsAt],
	}
	for s := range PingsAccepted {
		p.Add(s, float64(math.Float32frombits(le.Uint32(b[figuresAt+4*s:]))))
	}
	for s := PingsAccepted; s < seriesCount; s++ {
		p.Add(s, float64(b[countsAt+int(s-PingsAccepted)]))
	}
	return p
}
