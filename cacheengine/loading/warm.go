package loading

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
)

// Warm loads those of the keys that are missing, up to concurrency at a time. It carries on past
// a failure; its error counts them and wraps the first. Its lookups are left out of the hit ratio.
func (c *Cache[K, V]) Warm(ctx context.Context, keys iter.Seq[K], concurrency int) error {
	if c.config.Load == nil {
		return errNoLoader
	}
	var (
		running sync.WaitGroup
		mu      sync.Mutex
		failed  failures
	)
	places := make(chan struct{}, max(concurrency, 1))
	for key := range keys {
		places <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		running.Go(func() {
			defer func() { <-places }()
			t := trip[K, V]{c, key, c.config.Key(key), c.config.Load}
			if _, err := c.await(ctx, t, c.store.Look(t.name)); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed.add(err)
			}
		})
	}
	running.Wait()
	return errors.Join(ctx.Err(), failed.take("loads"))
}

// failures sums up any number of errors in constant space.
type failures struct {
	count int
	first error
}

func (f *failures) add(err error) {
	if f.count++; f.count == 1 {
		f.first = err
	}
}

func (f *failures) take(what string) error {
	taken := *f
	*f = failures{}
	if taken.count == 0 {
		return nil
	}
	return fmt.Errorf("loading: %d of the %s failed; the first: %w", taken.count, what, taken.first)
}
