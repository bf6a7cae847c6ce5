package main

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"headroom/cacheengine"
	"headroom/cacheengine/loading"
)

const (
	channel   = "l1-example:changed"
	remoteTTL = time.Minute
	// localTTL bounds how stale a copy can get while messages are being missed.
	localTTL = 5 * time.Second
)

// tier is one instance's local cache.
type tier struct {
	*loading.Cache[string, string]
	remote  *redis.Client
	changes *redis.PubSub
}

func newTier(ctx context.Context, engine *cacheengine.Cache, remote *redis.Client) (*tier, error) {
	t := &tier{remote: remote, changes: remote.Subscribe(ctx, channel)}
	_, err := t.changes.Receive(ctx) // the subscription is in place before anything is cached
	if err == nil {
		t.Cache, err = loading.New(engine, loading.Config[string, string]{
			TTL: localTTL, NegativeTTL: time.Second, Load: t.load, Write: t.write,
		})
	}
	if err != nil {
		return nil, errors.Join(err, t.changes.Close())
	}
	go func() {
		for event := range t.changes.ChannelWithSubscriptions() {
			if message, ok := event.(*redis.Message); ok {
				t.Invalidate(message.Payload)
			} else {
				t.InvalidateAll() // subscribed again, after a gap
			}
		}
	}()
	return t, nil
}

// load never lets the local copy outlive the remote one.
func (t *tier) load(ctx context.Context, key string) (item loading.Item[string], err error) {
	asked, both := time.Now(), t.remote.TxPipeline()
	value, left := both.Get(ctx, key), both.PTTL(ctx, key)
	if _, err = both.Exec(ctx); errors.Is(err, redis.Nil) {
		return item, loading.ErrNotFound
	}
	if item.Value = value.Val(); left.Val() >= 0 && left.Val() < localTTL {
		item.Deadline = asked.Add(left.Val())
	}
	return item, err
}

func (t *tier) write(ctx context.Context, key, value string) error {
	both := t.remote.TxPipeline()
	both.Set(ctx, key, value, remoteTTL)
	both.Publish(ctx, channel, key)
	_, err := both.Exec(ctx)
	return err
}

func (t *tier) close(ctx context.Context) {
	_ = errors.Join(t.changes.Close(), t.Close(ctx)) // nothing is queued, so nothing can be lost
}
