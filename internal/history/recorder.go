package history

import "time"

const (
	// backlog is how many records may wait for a disk that has stalled.
	backlog = 256
	// syncGap is the least time between syncs, however fast events come.
	syncGap = time.Second
)

// Recorder writes from a goroutine of its own, so that no disk holds up its
// caller. Points wait for a minute and go out together; events, and whatever
// came before them, are synced at once. No method waits, and any goroutine may
// call them; when the backlog is full, records are lost.
type Recorder struct {
	jobs chan func()
	// The rest belongs to the goroutine.
	writer            *Writer
	trouble           func(error)
	failing, closed   bool
	flushed, syncedAt time.Time
	// due fires at dueAt, when a sync that had to wait may go.
	due   <-chan time.Time
	dueAt time.Time
}

// Record starts a Recorder. opening runs first, and may add events of its own.
// trouble is told when writing starts to fail, and given nil when it works again.
func Record(path string, opening func(*Writer, Tail), trouble func(error)) *Recorder {
	r := &Recorder{jobs: make(chan func(), backlog), trouble: trouble}
	go func() {
		var tail Tail
		r.writer, tail = NewWriter(path)
		opening(r.writer, tail)
		r.sync(syncGap)
		for !r.closed {
			select {
			case job := <-r.jobs:
				job()
			case <-r.due:
				r.sync(0)
			}
		}
	}()
	return r
}

func (r *Recorder) queue(job func()) {
	select {
	case r.jobs <- job:
	default:
	}
}

// AddPoint adds a fine point.
func (r *Recorder) AddPoint(p Point) {
	r.queue(func() {
		if r.writer.AddPoint(p); time.Since(r.flushed) >= CoarseSpan-FineSpan/2 {
			r.flush()
		}
	})
}

// EndMinute is [Writer.EndMinute].
func (r *Recorder) EndMinute() { r.queue(func() { r.writer.EndMinute() }) }

// AddEvent adds an event. One on the Latest shelf waits, as points do.
func (r *Recorder) AddEvent(shelf Shelf, e Event) {
	r.queue(func() {
		if r.writer.AddEvent(shelf, e); shelf != Latest {
			r.sync(syncGap)
		}
	})
}

// SyncWithin has all so far put on the disk, for a host that may be about to
// hang: now, or else once gap has passed since the last sync.
func (r *Recorder) SyncWithin(gap time.Duration) { r.queue(func() { r.sync(gap) }) }

// Flush has all so far made visible to readers. The channel then gives the
// events that the disk has refused.
func (r *Recorder) Flush() <-chan []Event {
	refused := make(chan []Event, 1)
	r.queue(func() {
		r.flush()
		refused <- r.writer.Waiting()
	})
	return refused
}

// Close ends the Recorder. The channel closes once all is on the disk.
func (r *Recorder) Close() <-chan struct{} {
	done := make(chan struct{})
	r.queue(func() {
		r.closed = true
		r.report(r.writer.Close())
		close(done)
	})
	return done
}

func (r *Recorder) flush() {
	r.flushed = time.Now()
	r.report(r.writer.Flush())
}

// sync writes at once, which is enough to outlast the process, and syncs as
// soon as the gap allows.
func (r *Recorder) sync(gap time.Duration) {
	r.flush()
	at := r.syncedAt.Add(gap)
	if wait := time.Until(at); wait <= 0 {
		r.report(r.writer.Sync())
		r.syncedAt, r.due = time.Now(), nil
	} else if r.due == nil || at.Before(r.dueAt) {
		r.due, r.dueAt = time.After(wait), at
	}
}

func (r *Recorder) report(err error) {
	if failing := err != nil; failing != r.failing {
		r.failing = failing
		r.trouble(err)
	}
}
