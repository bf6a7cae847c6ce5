// Command stampede lets a crowd read one expired key, first through a bare cache and then through a
// loading cache, and shows what each does to the database.
//
//	go run ./examples/stampede
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/loading"
)

const (
	key       = "front page"
	ttl       = 200 * time.Millisecond
	queryTime = 20 * time.Millisecond
	poolSize  = 10
)

// database stands for one with a small pool of connections.
type database struct {
	pool    chan struct{}
	queries atomic.Int64
}

func (db *database) query() string {
	db.queries.Add(1)
	db.pool <- struct{}{}
	defer func() { <-db.pool }()
	time.Sleep(queryTime)
	return "<html>"
}

func main() {
	readers := flag.Int("readers", 1000, "how many read at once")
	flag.Parse()
	if err := run(os.Stdout, max(*readers, 1)); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, readers int) error {
	ctx, db := context.Background(), &database{pool: make(chan struct{}, poolSize)}
	engine, err := cacheengine.New(cacheengine.Config{MaxMemory: 4 << 20})
	if err != nil {
		return err
	}
	defer engine.Close()

	err = stampede(out, "get, query, set", db, readers, func() error {
		if _, ok := engine.Get(key); ok {
			return nil
		}
		return engine.Set(key, []byte(db.query()), ttl)
	})
	if err != nil {
		return err
	}

	protected := func(name string, stale time.Duration) error {
		pages, err := loading.New(engine, loading.Config[string, string]{
			TTL:                  ttl,
			StaleWhileRevalidate: stale,
			Load: func(context.Context, string) (loading.Item[string], error) {
				return loading.Item[string]{Value: db.query()}, nil
			},
		})
		if err != nil {
			return err
		}
		return errors.Join(stampede(out, name, db, readers, func() error {
			_, err := pages.Get(ctx, key)
			return err
		}), pages.Close(ctx))
	}
	return errors.Join(protected("single flight", 0), protected("and stale-while-revalidate", time.Minute))
}

// stampede caches the key, lets it expire, and sends in the crowd.
func stampede(out io.Writer, name string, db *database, readers int, read func() error) error {
	if err := read(); err != nil {
		return err
	}
	time.Sleep(ttl)
	db.queries.Store(0)

	waits, errs, gate := make([]time.Duration, readers), make([]error, readers), make(chan struct{})
	var crowd sync.WaitGroup
	for i := range readers {
		crowd.Go(func() {
			<-gate
			began := time.Now()
			errs[i] = read()
			waits[i] = time.Since(began)
		})
	}
	close(gate)
	crowd.Wait()
	time.Sleep(2 * queryTime) // a background refresh counts too
	fmt.Fprintf(out, "%-27s queries: %4d   longest wait: %v\n", name, db.queries.Load(), slices.Max(waits).Round(time.Millisecond))
	return errors.Join(errs...)
}
