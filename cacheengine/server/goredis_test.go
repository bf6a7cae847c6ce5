package server

import (
	"errors"
	"maps"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestGoRedisWithDefaultOptions(t *testing.T) {
	f, ctx := start(t, Config{Password: "s3cret"}), t.Context()
	r := redis.NewClient(&redis.Options{Network: "unix", Addr: f.path, Password: "s3cret", DB: 2})
	defer r.Close()

	must(t, r.Set(ctx, "k", "v", time.Minute).Err())
	if got, ttl := r.Get(ctx, "k").Val(), r.TTL(ctx, "k").Val(); got != "v" || ttl != time.Minute {
		t.Errorf("got %q with %v left", got, ttl)
	}
	if err := r.Get(ctx, "missing").Err(); !errors.Is(err, redis.Nil) {
		t.Errorf("a miss gave %v", err)
	}
	fields := map[string]string{"a": "1", "b": "2"}
	must(t, r.HSet(ctx, "h", fields).Err())
	if got := r.HGetAll(ctx, "h").Val(); !maps.Equal(got, fields) {
		t.Errorf("the hash is %v", got)
	}
	if commands, err := r.Command(ctx).Result(); err != nil || !commands["get"].ReadOnly {
		t.Errorf("COMMAND: %v", err)
	}

	listener := r.Subscribe(ctx, "news")
	defer listener.Close()
	_, err := listener.Receive(ctx)
	must(t, err)
	must(t, r.Publish(ctx, "news", "hello").Err())
	if message, err := listener.ReceiveMessage(ctx); err != nil || message.Payload != "hello" {
		t.Errorf("heard %v, %v", message, err)
	}
	f.expectWarnings()
}

func TestWatchLosesNoUpdate(t *testing.T) {
	f, ctx := start(t, Config{}), t.Context()
	r := redis.NewClient(&redis.Options{Network: "unix", Addr: f.path})
	defer r.Close()
	increment := func(tx *redis.Tx) error {
		n, _ := strconv.Atoi(tx.Get(ctx, "n").Val())
		_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, "n", n+1, 0).Err() })
		return err
	}
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for done := 0; done < 50; {
				if err := r.Watch(ctx, increment, "n"); err == nil {
					done++
				} else if !errors.Is(err, redis.TxFailedErr) {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	f.dial().check("GET n", "400")
}
