// Command l1 keeps a local cache in front of a remote Redis. It plays two instances of an
// application: one writes a key, and the other hears of it and drops its local copy.
//
//	go run ./examples/l1 -redis redis://127.0.0.1:6379
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"headroom/cacheengine"
)

func main() {
	url := flag.String("redis", "", "the server's `URL`: redis://HOST:PORT or unix:///PATH")
	flag.Parse()
	if err := run(os.Stdout, *url); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, url string) error {
	const key, reads = "l1-example:greeting", 10_000
	options, err := redis.ParseURL(url)
	if err != nil {
		return errors.New("-redis needs a URL, such as redis://127.0.0.1:6379")
	}
	remote := redis.NewClient(options)
	defer remote.Close()
	engine, err := cacheengine.New(cacheengine.Config{MaxMemory: 4 << 20})
	if err != nil {
		return err
	}
	defer engine.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	reader, err := newTier(ctx, engine, remote)
	if err != nil {
		return err
	}
	defer reader.close(ctx)
	writer, err := newTier(ctx, engine, remote)
	if err != nil {
		return err
	}
	defer writer.close(ctx)

	for _, greeting := range []string{"hello", "goodbye"} {
		if err := writer.Set(ctx, key, greeting); err != nil {
			return err
		}
		for seen := 0; seen < reads; {
			value, err := reader.Get(ctx, key)
			if err != nil {
				return err
			}
			if value == greeting {
				seen++
			}
		}
		fmt.Fprintf(out, "read %q %d times; trips to Redis so far: %d\n", greeting, reads, reader.Stats().Loads)
	}
	return nil
}
