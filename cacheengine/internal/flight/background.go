package flight

import (
	"context"
	"time"
)

// Background bounds the work that no caller is waiting for, and ends it on Close.
type Background struct {
	places chan struct{}
	open   context.Context
	close  context.CancelFunc
	idle   chan struct{} // closed once Close has taken every place
}

// NewBackground makes room for n tasks at once.
func NewBackground(n int) *Background {
	b := &Background{places: make(chan struct{}, n), idle: make(chan struct{})}
	b.open, b.close = context.WithCancel(context.Background())
	context.AfterFunc(b.open, func() {
		for range n {
			b.places <- struct{}{}
		}
		close(b.idle)
	})
	return b
}

// TryAcquire takes a place, if there is one.
func (b *Background) TryAcquire() bool {
	if b.Closed() {
		return false
	}
	select {
	case b.places <- struct{}{}:
		return true
	default:
		return false
	}
}

// Release gives a place back.
func (b *Background) Release() { <-b.places }

// Context has the values of parent, but ends only with the timeout or on Close.
func (b *Background) Context(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), timeout)
	stop := context.AfterFunc(b.open, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Closed reports whether Close was called.
func (b *Background) Closed() bool { return b.open.Err() != nil }

// Close cancels the tasks, and waits for them until ctx ends.
func (b *Background) Close(ctx context.Context) error {
	b.close()
	select {
	case <-b.idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
