package loading

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

// Set is SetItem on the configured terms.
func (c *Cache[K, V]) Set(ctx context.Context, key K, value V) error {
	return c.SetItem(ctx, key, Item[V]{Value: value})
}

// SetItem caches a value, after Config.Write, if there is one, has given it to the origin. If that
// fails, the key is invalidated, since the origin may hold either value.
//
// With write-behind it returns once the write is queued, and waits while the queue is full.
func (c *Cache[K, V]) SetItem(ctx context.Context, key K, item Item[V]) error {
	a, err := c.encode(item, false)
	if err != nil {
		return err
	}
	return c.change(ctx, key, a, func(ctx context.Context) (err error) {
		if c.config.Write == nil {
			return nil
		}
		return c.config.Write(ctx, key, item.Value)
	})
}

// Delete removes the key from the origin, through Config.Remove, and from the cache.
// To leave the origin alone, use Invalidate.
func (c *Cache[K, V]) Delete(ctx context.Context, key K) error {
	if c.config.Remove == nil && c.config.Write != nil {
		return errors.New("loading: Delete needs Config.Remove; Invalidate drops only the cached value")
	}
	return c.change(ctx, key, answer{data: []byte{absentBit}}, func(ctx context.Context) error {
		if c.config.Remove == nil {
			return nil
		}
		return c.config.Remove(ctx, key)
	})
}

// change writes to the origin under a lease. When two writes overlap, nobody knows which reached
// the origin last; at least one of them loses its lease, and that one empties the key.
func (c *Cache[K, V]) change(ctx context.Context, key K, a answer, write func(context.Context) error) error {
	if c.background.Closed() {
		return ErrClosed
	}
	name := c.config.Key(key)
	if c.queue != nil {
		return c.enqueue(ctx, key, name, a)
	}
	f, stored := c.store.Seize(name, c.config.Timeout), false
	defer func() {
		if !stored {
			c.store.Delete(name)
		}
		c.store.Finish(f, result{})
	}()
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	if err := write(ctx); err != nil {
		return err
	}
	stored = c.commit(key, f, &a)
	return nil
}

// enqueue queues the encoded value, so that the caller is free to change its own.
func (c *Cache[K, V]) enqueue(ctx context.Context, key K, name string, a answer) error {
	var notCached error
	err := c.queue.add(ctx, name, job{
		answer: a,
		write: func(ctx context.Context) error {
			value, err := c.decode(bytes.Clone(a.data))
			switch {
			case errors.Is(err, ErrNotFound):
				return c.config.Remove(ctx, key)
			case err != nil:
				return err
			}
			return c.config.Write(ctx, key, value)
		},
		report: func(err error) { c.config.OnError(key, err) },
	}, func() {
		f := c.store.Seize(name, c.config.Timeout)
		var current bool
		if current, notCached = c.store.Commit(f, a.record(c.store.Now())); !current {
			c.store.Delete(name)
		}
		c.store.Finish(f, result{})
	})
	if notCached != nil {
		c.config.OnError(key, fmt.Errorf("loading: not cached: %w", notCached))
	}
	return err
}

// Flush waits until every write queued before it has reached the origin or been given up.
// Its error counts those given up since the last Flush, and wraps the first.
func (c *Cache[K, V]) Flush(ctx context.Context) error {
	if c.queue == nil {
		return nil
	}
	return c.queue.flush(ctx)
}
