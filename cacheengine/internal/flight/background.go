package flight

import (
	"context"
	"time"
)

// Background bounds the work that no caller is waiting for, and ends it on Cancel.
type Background struct {
	places chan struct{}
	open   context.Context
	close  context.CancelFunc
	idle   chan struct{} // closed once Cancel has taken every place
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

// Context has the values of parent, but ends only with the timeout or on Cancel.
func (b *Background) Context(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(borrowing{b.open, parent}, timeout)
}

// borrowing is a context that takes the values it lacks from another.
type borrowing struct {
	context.Context
	values context.Context
}

func (b borrowing) Value(key any) any {
	if value := b.Context.Value(key); value != nil {
		return value
	}
	return b.values.Value(key)
}

// Closed reports whether Cancel was called.
func (b *Background) Closed() bool { return b.open.Err() != nil }

// Cancel ends the tasks' contexts, and admits no more.
func (b *Background) Cancel() { b.close() }

// Wait follows Cancel, and waits for the tasks until ctx ends.
func (b *Background) Wait(ctx context.Context) error {
	select {
	case <-b.idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
