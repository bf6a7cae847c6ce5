package loading

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"headroom/cacheengine/internal/lease"
)

// WriteBehind configures the queue between Set or Delete and the origin. The queue is on the Go
// heap, where eviction cannot reach it, and nowhere else: a crash loses every write in it.
// A key's writes reach the origin in order, and one that has not started is replaced by the next.
type WriteBehind struct {
	// MaxWrites and MaxBytes bound the queue. The defaults are 1,024 writes and 4 MiB.
	MaxWrites, MaxBytes int
	// Workers is how many writes run at once. The default is 1.
	Workers int
	// Attempts is how often a write is tried before it is given up. The default is 5.
	Attempts int
	// Backoff is the longest pause after the first failure, and doubles up to a minute.
	// The default is 200 ms.
	Backoff time.Duration
}

const maxBackoff = time.Minute

// job is a change on its way to the origin.
type job struct {
	answer answer
	write  func(context.Context) error
	report func(error)
}

// place is a job's position in the queue.
type place struct {
	job
	name    string
	number  uint64
	started bool
}

func size(name string, j *job) int { return len(name) + len(j.answer.data) }

type queue struct {
	WriteBehind
	timeout    time.Duration
	invalidate func(name string)
	abort      context.CancelFunc
	workers    sync.WaitGroup

	mu       sync.Mutex
	changed  sync.Cond
	places   list.List         // of *place, by number; each stays until it is settled
	latest   map[string]*place // by name
	running  map[string]bool
	bytes    int
	numbered uint64
	closed   bool
	failures failures
	lost     uint64
}

func newQueue(config WriteBehind, timeout time.Duration, invalidate func(string)) *queue {
	config.MaxWrites = cmp.Or(max(config.MaxWrites, 0), 1024)
	config.MaxBytes = cmp.Or(max(config.MaxBytes, 0), 4<<20)
	config.Attempts = cmp.Or(max(config.Attempts, 0), 5)
	config.Backoff = cmp.Or(max(config.Backoff, 0), 200*time.Millisecond)
	q := &queue{
		WriteBehind: config, timeout: timeout, invalidate: invalidate,
		latest: map[string]*place{}, running: map[string]bool{},
	}
	q.changed.L = &q.mu
	var ctx context.Context
	ctx, q.abort = context.WithCancel(context.Background())
	for range max(config.Workers, 1) {
		q.workers.Go(func() { q.work(ctx) })
	}
	return q
}

// waitUntil is called with the lock held.
func (q *queue) waitUntil(ctx context.Context, ready func() bool) error {
	if ready() {
		return nil
	}
	defer context.AfterFunc(ctx, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.changed.Broadcast()
	})()
	for !ready() {
		if err := ctx.Err(); err != nil {
			return err
		}
		q.changed.Wait()
	}
	return nil
}

// add queues j once there is room. It calls publish under the lock, so that the cache takes
// concurrent writes in the same order as the origin.
func (q *queue) add(ctx context.Context, name string, j job, publish func()) error {
	if size(name, &j) > q.MaxBytes {
		return fmt.Errorf("loading: a write of %d bytes cannot fit WriteBehind.MaxBytes, %d", size(name, &j), q.MaxBytes)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	var p *place
	var growth int
	if err := q.waitUntil(ctx, func() bool {
		p, growth = q.latest[name], size(name, &j)
		if p != nil && !p.started {
			growth -= size(name, &p.job)
		} else {
			p = nil
		}
		return q.closed || q.bytes+growth <= q.MaxBytes && (p != nil || q.places.Len() < q.MaxWrites)
	}); err != nil {
		return fmt.Errorf("loading: the write-behind queue is full: %w", err)
	}
	if q.closed {
		return ErrClosed
	}
	if p == nil {
		q.numbered++
		p = &place{name: name, number: q.numbered}
		q.places.PushBack(p)
		q.latest[name] = p
	}
	p.job = j
	q.bytes += growth
	publish()
	q.changed.Broadcast()
	return nil
}

// pending returns the newest change to name that the origin may not have yet.
func (q *queue) pending(name string) (answer, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if p := q.latest[name]; p != nil {
		return p.answer, true
	}
	return answer{}, false
}

func (q *queue) work(ctx context.Context) {
	for e := q.take(); e != nil; e = q.take() {
		p := e.Value.(*place)
		err := q.deliver(ctx, p)
		if err != nil {
			err = fmt.Errorf("loading: a queued write was lost: %w", err)
			p.report(err)
		}
		q.settle(e, err)
	}
}

// take starts the first job whose key is idle. It returns nil once the queue is closed and empty.
func (q *queue) take() *list.Element {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed || q.places.Len() > 0 {
		for e := q.places.Front(); e != nil; e = e.Next() {
			if p := e.Value.(*place); !q.running[p.name] {
				p.started, q.running[p.name] = true, true
				return e
			}
		}
		q.changed.Wait()
	}
	return nil
}

func (q *queue) deliver(ctx context.Context, p *place) (err error) {
	pause := q.Backoff
	for attempt := 1; ctx.Err() == nil; attempt++ {
		limited, cancel := context.WithTimeout(ctx, q.timeout)
		err = shielded(func() error { return p.write(limited) })
		cancel()
		if err == nil || attempt == q.Attempts {
			return err
		}
		select {
		case <-time.After(lease.Shorten(pause, 0.5)):
		case <-ctx.Done():
		}
		pause = min(2*pause, maxBackoff)
	}
	return errors.Join(ErrClosed, err)
}

func (q *queue) settle(e *list.Element, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := q.places.Remove(e).(*place)
	q.bytes -= size(p.name, &p.job)
	delete(q.running, p.name)
	if q.latest[p.name] == p {
		delete(q.latest, p.name)
	}
	if err != nil {
		q.invalidate(p.name) // the cache must not keep what the origin never got
		q.failures.add(err)
		q.lost++
	}
	q.changed.Broadcast()
}

func (q *queue) flush(ctx context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	last := q.numbered
	if err := q.waitUntil(ctx, func() bool {
		return q.places.Len() == 0 || q.places.Front().Value.(*place).number > last
	}); err != nil {
		return fmt.Errorf("loading: %d writes have not reached the origin: %w", q.places.Len(), err)
	}
	return q.failures.take("writes")
}

func (q *queue) close(ctx context.Context) error {
	q.mu.Lock()
	q.closed = true
	q.changed.Broadcast()
	q.mu.Unlock()

	err := q.flush(ctx)
	q.abort()
	q.workers.Wait()
	return err
}

func (q *queue) figures() (queued int, lost uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.places.Len(), q.lost
}
