package history

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"headroom/internal/atomicfile"
)

// mostUnwritten bounds the memory that waits for a disk which refuses writes.
const mostUnwritten = 64 << 10

// Writer adds to a file, which must have no other. Records wait in memory until
// Flush. It is not safe for concurrent use.
type Writer struct {
	path string
	file *os.File
	// order is that of the last record, and next is each ring's next slot.
	order     uint32
	next      [ringCount]int
	coarse    Point
	unwritten []placed
}

type placed struct {
	ring   ringID
	offset int64
	slot   []byte
}

// NewWriter carries on from whatever path holds, and says how that ended. It
// sets aside a file of another version. Trouble with the disk shows in Flush.
func NewWriter(path string) (*Writer, Tail) {
	w := &Writer{path: path}
	file, err := os.Open(path)
	if err != nil {
		return w, Tail{}
	}
	defer file.Close()
	// A monitor of the page cache should not leave megabytes of its own there.
	defer unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) //nolint:errcheck // only advice
	s, err := survey(file, func(ringID, uint32, []byte) {})
	if errors.Is(err, errVersion) {
		_ = os.Rename(path, path+".unreadable") // failing that, it is overwritten
	}
	for id, record := range s {
		if record.order != 0 {
			w.order, w.next[id] = max(w.order, record.order), (record.slot+1)%rings[id].slots
		}
	}
	if s[fineRing].order > s[coarseRing].order {
		w.adoptOrphans(file, s[coarseRing].order)
	}
	return w, s.tail()
}

// adoptOrphans makes a coarse point of the fine ones that a crash left without.
// They are the last seconds before it, and would be gone within hours.
func (w *Writer) adoptOrphans(file io.ReaderAt, after uint32) {
	var orphans []Point
	_, _ = survey(file, func(id ringID, order uint32, payload []byte) { // it has just been read
		if id == fineRing && order > after {
			orphans = append(orphans, decodePoint(order, payload))
		}
	})
	for i := range inOrder(orphans) {
		w.extendCoarse(&orphans[i])
	}
	w.EndMinute()
}

// AddPoint adds a fine point, and a coarse one whenever they make up a minute.
func (w *Writer) AddPoint(p Point) {
	w.place(fineRing, p.encode())
	w.extendCoarse(&p)
	if w.coarse.Span >= CoarseSpan-time.Second/2 {
		w.EndMinute()
	}
}

func (w *Writer) extendCoarse(p *Point) {
	w.coarse.Merge(p)
	w.coarse.parts = min(w.coarse.parts, 254) + 1
}

// EndMinute ends the coarse point early, as a stop or a step of the clock must.
func (w *Writer) EndMinute() {
	if w.coarse.parts > 0 {
		w.place(coarseRing, w.coarse.encode())
		w.coarse = Point{}
	}
}

// AddEvent adds an event, shortened if it is too large for the shelf.
func (w *Writer) AddEvent(shelf Shelf, e Event) {
	if payload := e.encode(rings[shelf].slotSize - slotHeader); payload != nil {
		w.place(ringID(shelf), payload)
	}
}

func (w *Writer) place(id ringID, payload []byte) {
	w.order++
	record := placed{id, id.offset() + int64(w.next[id]*rings[id].slotSize), seal(id, w.order, payload)}
	if id == latestRing {
		if waiting := slices.IndexFunc(w.unwritten, func(p placed) bool { return p.ring == id }); waiting >= 0 {
			w.unwritten[waiting].slot = record.slot
			return
		}
	}
	w.next[id] = (w.next[id] + 1) % rings[id].slots
	w.unwritten = append(w.unwritten, record)
}

// Flush writes what waits. What the disk refuses waits for the next time.
func (w *Writer) Flush() error {
	if len(w.unwritten) == 0 {
		return nil
	}
	err := w.open()
	if w.file != nil {
		w.unwritten = slices.DeleteFunc(w.unwritten, func(p placed) bool {
			_, refusal := w.file.WriteAt(p.slot, p.offset)
			err = cmp.Or(err, refusal)
			return refusal == nil
		})
	}
	w.shed()
	return err
}

// Waiting returns the events that are not yet in the file.
func (w *Writer) Waiting() (events []Event) {
	for _, p := range w.unwritten {
		if order, payload, _ := unseal(p.slot); p.ring == lastingRing || p.ring == passingRing {
			if e, ok := decodeEvent(order, payload); ok {
				events = append(events, e)
			}
		}
	}
	return events
}

// shed drops the oldest of the least valuable records, until the rest fit.
func (w *Writer) shed() {
	size := 0
	for _, p := range w.unwritten {
		size += len(p.slot)
	}
	for _, id := range []ringID{fineRing, passingRing, coarseRing, lastingRing} {
		w.unwritten = slices.DeleteFunc(w.unwritten, func(p placed) bool {
			drop := size > mostUnwritten && p.ring == id
			if drop {
				size -= len(p.slot)
			}
			return drop
		})
	}
}

// open opens the file, anew if it was deleted or cut short. It reserves all of
// the file's space, so that a disk which fills later still records that it did.
func (w *Writer) open() (err error) {
	if w.file != nil {
		var stat unix.Stat_t
		if unix.Fstat(int(w.file.Fd()), &stat) == nil && stat.Nlink > 0 && stat.Size == ringCount.offset() {
			return nil
		}
		w.file.Close()
	}
	if w.file, err = atomicfile.OpenToAdopt(w.path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	if _, err := w.file.WriteAt([]byte(header), 0); err != nil {
		return err
	}
	_ = unix.Fallocate(int(w.file.Fd()), 0, 0, ringCount.offset()) // failing that, each write takes its chance
	dir, err := os.Open(filepath.Dir(w.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return cmp.Or(w.file.Truncate(ringCount.offset()), atomicfile.Adopt(w.file), dir.Sync())
}

// Sync is Flush, and then waits until the disk has it all.
func (w *Writer) Sync() error {
	err := w.Flush()
	if w.file == nil {
		return err
	}
	return cmp.Or(err, unix.Fdatasync(int(w.file.Fd())))
}

// Close ends the minute, syncs and closes the file.
func (w *Writer) Close() error {
	w.EndMinute()
	err := w.Sync()
	if w.file == nil {
		return err
	}
	return cmp.Or(err, w.file.Close())
}
