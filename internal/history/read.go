package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"time"
)

var errVersion = errors.New("was written by another release, in a format that this one cannot read")

// Log is what a file holds, in the order of writing.
type Log struct {
	// Points are fine where those are still kept, and coarse before.
	Points []Point
	Events []Event
	Tail   Tail
}

// Tail is how a file ends. It is zero if the file holds nothing.
type Tail struct {
	// At and Order are those of the last record of any kind.
	At    time.Time
	Order uint32
	// Last is the last event on any shelf, and Latest the last on that shelf.
	Last, Latest Event
}

// Read returns all events, and the points that end after since.
func Read(path string, since time.Time) (*Log, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	log, err := read(file, since)
	if errors.Is(err, errVersion) {
		err = fmt.Errorf("%s %w", path, err)
	}
	return log, err
}

func read(file io.ReaderAt, since time.Time) (*Log, error) {
	var log Log
	var fine, coarse []Point
	if time.Since(since) > Horizon/2 {
		coarse = make([]Point, 0, rings[coarseRing].slots) // untouched pages cost nothing, and growing does
	}
	s, err := survey(file, func(id ringID, order uint32, payload []byte) {
		switch {
		case id == fineRing:
			fine = append(fine, decodePoint(order, payload))
		case id == coarseRing && pointTime(payload).After(since):
			coarse = append(coarse, decodePoint(order, payload))
		case id == lastingRing || id == passingRing:
			if e, ok := decodeEvent(order, payload); ok {
				log.Events = append(log.Events, e)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	fine = slices.DeleteFunc(fine, func(p Point) bool { return !p.At.After(since) })
	sort.Slice(log.Events, func(i, j int) bool { return log.Events[i].Order < log.Events[j].Order })
	log.Points, log.Tail = finest(inOrder(fine), inOrder(coarse)), s.tail()
	return &log, nil
}

// Append adds records that are not in the file, as though they followed it.
func (l *Log) Append(points []Point, events []Event) {
	for _, e := range events {
		l.Tail.Order++
		e.Order = l.Tail.Order
		l.Events = append(l.Events, e)
	}
	for _, p := range points {
		l.Tail.Order++
		p.Order = l.Tail.Order
		l.Points = append(l.Points, p)
	}
}

// inOrder sorts a ring's points. Unless the file was damaged, a rotation does it.
func inOrder(points []Point) []Point {
	for i := 1; i < len(points); i++ {
		if points[i].Order < points[i-1].Order {
			slices.Reverse(points[:i])
			slices.Reverse(points[i:])
			slices.Reverse(points)
			break
		}
	}
	sort.Slice(points, func(i, j int) bool { return points[i].Order < points[j].Order })
	return points
}

// finest replaces each coarse point with its fine ones, if those are all there.
// They are the ones written between it and the coarse point before.
func finest(fine, coarse []Point) []Point {
	alone := len(coarse)
	for alone > 0 && len(fine) > 0 && coarse[alone-1].Order > fine[0].Order {
		alone--
	}
	points := coarse[:alone]
	for _, c := range slices.Clone(coarse[alone:]) {
		n := 0
		for n < len(fine) && fine[n].Order < c.Order {
			n++
		}
		if n >= int(c.parts) {
			points = append(points, fine[:n]...)
		} else {
			points = append(points, c)
		}
		fine = fine[n:]
	}
	return append(points, fine...)
}

// newest is a ring's last record.
type newest struct {
	slot    int
	order   uint32
	payload []byte
}

type surveyed [ringCount]newest

// survey passes each whole record to visit, a small piece of the file at a time.
func survey(file io.ReaderAt, visit func(id ringID, order uint32, payload []byte)) (s surveyed, err error) {
	buffer := make([]byte, 20*2048) // a multiple of every slot's size
	n, err := file.ReadAt(buffer[:len(header)], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return s, err
	}
	// Any other header is a damaged one, and the slots vouch for themselves.
	if version, ok := bytes.CutPrefix(buffer[:n], []byte(magic)); ok && len(version) > 0 && version[0] > '1' && version[0] <= '9' {
		return s, errVersion
	}
	for id := range ringCount {
		size, start := rings[id].slotSize, id.offset()
		for first := 0; first < rings[id].slots; first += len(buffer) / size {
			// A piece that is cut off or unreadable gives what it has.
			n, err := file.ReadAt(buffer[:min(len(buffer), (rings[id].slots-first)*size)], start+int64(first*size))
			if n == 0 && errors.Is(err, io.EOF) {
				return s, nil
			}
			for i := range n / size {
				order, payload, ok := unseal(buffer[i*size:][:size])
				if !ok {
					continue
				}
				if order > s[id].order {
					s[id] = newest{first + i, order, append(s[id].payload[:0], payload...)}
				}
				visit(id, order, payload)
			}
		}
	}
	return s, nil
}

func (s *surveyed) tail() (t Tail) {
	for id := range ringCount {
		record := s[id]
		var at time.Time
		if record.order != 0 && id.holdsPoints() {
			at = pointTime(record.payload)
		} else if e, ok := decodeEvent(record.order, record.payload); ok {
			at = e.At
			if e.Order > t.Last.Order {
				t.Last = e
			}
			if id == latestRing {
				t.Latest = e
			}
		}
		if !at.IsZero() && record.order > t.Order {
			t.At, t.Order = at, record.order
		}
	}
	return t
}
