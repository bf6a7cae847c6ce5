package loading_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/loading"
)

type (
	config = loading.Config[string, int]
	item   = loading.Item[int]
)

var errDown = errors.New("the origin is down")

func newEngine(t testing.TB, limit int64) *cacheengine.Cache {
	engine, err := cacheengine.New(cacheengine.Config{MaxMemory: limit})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Close() })
	return engine
}

func newCache[K, V any](t testing.TB, engine *cacheengine.Cache, config loading.Config[K, V]) *loading.Cache[K, V] {
	cache, err := loading.New(engine, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cache.Close(context.Background()) }) // tests that lose writes check that themselves
	return cache
}

// rig is a cache whose loads take a second, and give 1, 2, 3 and so on, on the given terms.
type rig struct {
	*loading.Cache[string, int]
	t      *testing.T
	loads  atomic.Int64
	fail   atomic.Pointer[error]
	errors atomic.Int64
}

func withRig(t *testing.T, c config, terms item, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		c.OnError = func(string, error) { r.errors.Add(1) }
		c.Load = func(ctx context.Context, _ string) (item, error) {
			loaded := terms
			loaded.Value = int(r.loads.Add(1))
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return item{}, ctx.Err()
			}
			if err := r.fail.Load(); err != nil {
				return loaded, *err
			}
			return loaded, nil
		}
		r.Cache = newCache(t, newEngine(t, 8<<20), c)
		test(t, r)
	})
}

// expect has n callers read the key at once, and checks what each gets and how long they wait.
func (r *rig) expect(n, want int, wait time.Duration) {
	r.t.Helper()
	began, got := time.Now(), make([]int, n)
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() { got[i], _ = r.Get(r.t.Context(), "key") })
	}
	callers.Wait()
	if got = slices.Compact(got); len(got) != 1 || got[0] != want || time.Since(began) != wait {
		r.t.Errorf("got %v after %v, want %d after %v", got, time.Since(began), want, wait)
	}
}

func TestAThousandReadersOfAnExpiredKeyCauseOneLoad(t *testing.T) {
	withRig(t, config{TTL: time.Minute}, item{}, func(t *testing.T, r *rig) {
		r.expect(1, 1, time.Second)
		time.Sleep(time.Minute)
		r.expect(1000, 2, time.Second)
		r.expect(3003, 2, 0)
		s := r.Stats()
		if s.Loads != 2 || s.HitRatio() != 0.75 || s.MissLatency.Mean != time.Second || s.MissLatency.P99 < time.Second || s.MissLatency.P99 > 1200*time.Millisecond {
			t.Errorf("%+v", s)
		}
	})
}

func TestOneCallersCancellationDoesNotHurtTheOthers(t *testing.T) {
	withRig(t, config{TTL: time.Minute}, item{}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second/4)
		defer cancel()
		if _, err := r.Get(ctx, "key"); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		r.expect(10, 1, 3*time.Second/4)
	})
}

func TestDesertedLoadsAreBounded(t *testing.T) {
	withRig(t, config{TTL: time.Minute, MaxBackground: 3}, item{}, func(t *testing.T, r *rig) {
		for i := range 10 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			_, _ = r.Get(ctx, fmt.Sprint(i))
			cancel()
		}
		time.Sleep(2 * time.Second)
		if s := r.Stats(); s.Loads != 10 || s.LoadErrors != 7 {
			t.Errorf("%+v", s)
		}
	})
}

func TestABrokenLoaderFailsItsCallersAndNoMore(t *testing.T) {
	for want, load := range map[string]func(){
		"panic: boom":       func() { panic("boom") },
		"did not return":    runtime.Goexit,
		"deadline exceeded": func() { time.Sleep(time.Hour) },
	} {
		withRig(t, config{TTL: time.Minute}, item{}, func(t *testing.T, r *rig) {
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					_, err := r.GetOrLoad(t.Context(), "key", func(context.Context, string) (item, error) {
						time.Sleep(time.Second)
						load()
						return item{Value: -1}, nil
					})
					if !strings.Contains(fmt.Sprint(err), want) {
						t.Errorf("got %v, want %q", err, want)
					}
				})
			}
			callers.Wait()
			time.Sleep(2 * time.Hour)
			r.expect(1, 1, time.Second)
		})
	}
}

func TestALoadInFlightNeverStoresAnInvalidatedValue(t *testing.T) {
	for name, invalidate := range map[string]func(*rig){
		"key":     func(r *rig) { r.Invalidate("key") },
		"tag":     func(r *rig) { r.InvalidateTags("tag") },
		"all":     func(r *rig) { r.InvalidateAll() },
		"version": func(r *rig) { r.Activate(1) },
	} {
		withRig(t, config{TTL: time.Minute}, item{Tags: []string{"other", "tag"}}, func(t *testing.T, r *rig) {
			go r.expect(1, 1, time.Second) // asked before the invalidation
			synctest.Wait()
			invalidate(r)
			// A caller that comes later cannot tell that a load with unknown tags is void, until it ends.
			r.expect(100, 2, map[bool]time.Duration{true: time.Second, false: 2 * time.Second}[name == "key"])
			r.expect(1, 2, 0)
			invalidate(r)
			r.Activate(2)
			r.expect(1, 3, time.Second)
		})
	}
}

func TestOnlyANewerVersionIsActivated(t *testing.T) {
	cache := newCache(t, newEngine(t, 1<<20), loading.Config[int, uint64]{
		TTL: time.Hour,
		Load: func(ctx context.Context, _ int) (loading.Item[uint64], error) {
			return loading.Item[uint64]{Value: loading.Version(ctx)}, nil
		},
	})
	for _, step := range []struct{ activate, want uint64 }{{0, 0}, {5, 5}, {3, 5}, {5, 5}, {6, 6}} {
		cache.Activate(step.activate)
		if got, err := cache.Get(t.Context(), 1); got != step.want || err != nil {
			t.Errorf("after Activate(%d): %d, %v", step.activate, got, err)
		}
	}
	if loads := cache.Stats().Loads; loads != 3 {
		t.Errorf("%d loads", loads)
	}
}

func TestStaleWhileRevalidate(t *testing.T) {
	withRig(t, config{TTL: time.Minute, StaleWhileRevalidate: time.Minute}, item{}, func(t *testing.T, r *rig) {
		r.expect(1, 1, time.Second)
		time.Sleep(time.Minute)
		r.expect(100, 1, 0)
		time.Sleep(2 * time.Second)
		r.expect(1, 2, 0)

		r.fail.Store(&errDown)
		time.Sleep(time.Minute)
		for range 40 { // four seconds: a failure, a pause, a failure, a pause
			r.expect(1, 2, 0)
			time.Sleep(100 * time.Millisecond)
		}
		if r.errors.Load() != 2 {
			t.Errorf("%d failures were reported", r.errors.Load())
		}
		time.Sleep(time.Minute)
		if _, err := r.Get(t.Context(), "key"); !errors.Is(err, errDown) {
			t.Errorf("past the stale window: %v", err)
		}
	})
}

func TestRefreshesAreBoundedAndDropWhatIsGone(t *testing.T) {
	withRig(t, config{TTL: time.Second, StaleWhileRevalidate: time.Hour, MaxBackground: 2}, item{}, func(t *testing.T, r *rig) {
		keys := []string{"key", "b", "c", "d", "e"}
		if err := r.Warm(t.Context(), slices.Values(keys), 5); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		r.fail.Store(&loading.ErrNotFound)
		for _, key := range keys {
			_, _ = r.Get(t.Context(), key)
		}
		time.Sleep(time.Minute)
		if _, err := r.Get(t.Context(), "key"); !errors.Is(err, loading.ErrNotFound) || r.Stats().Refreshes != 2 {
			t.Errorf("%v, %+v", err, r.Stats())
		}
	})
}

func TestRefreshAheadKeepsAHotKeyFromMissing(t *testing.T) {
	withRig(t, config{TTL: time.Minute, RefreshAhead: 10 * time.Second}, item{}, func(t *testing.T, r *rig) {
		for range 6000 {
			_, _ = r.Get(t.Context(), "key")
			time.Sleep(100 * time.Millisecond)
		}
		if s := r.Stats(); s.Misses != 1 || s.StaleHits != 0 || s.Refreshes < 9 || s.Refreshes > 14 {
			t.Errorf("%+v", s)
		}
	})
}

func TestAnExactDeadlineIsNeitherJitteredNorServedStale(t *testing.T) {
	deadline := time.Date(2000, 1, 1, 12, 10, 0, 0, time.UTC) // a bubble starts at midnight that day
	withRig(t, config{TTL: time.Minute, Jitter: 0.9, StaleWhileRevalidate: time.Hour, RefreshAhead: time.Hour}, item{Deadline: deadline}, func(_ *testing.T, r *rig) {
		r.expect(1, 1, time.Second)
		time.Sleep(time.Until(deadline) - time.Millisecond)
		r.expect(1, 1, 0)
		time.Sleep(time.Millisecond)
		r.expect(10, 2, time.Second)
		r.expect(1, 3, time.Second)
	})
}

func TestOnlyNotFoundIsRememberedAndOnlyForItsOwnTTL(t *testing.T) {
	withRig(t, config{TTL: time.Hour, NegativeTTL: 10 * time.Second, StaleWhileRevalidate: time.Hour}, item{}, func(t *testing.T, r *rig) {
		r.fail.Store(&errDown)
		r.expect(1, 0, time.Second)
		r.fail.Store(&loading.ErrNotFound)
		r.expect(1, 0, time.Second)
		r.fail.Store(nil)
		time.Sleep(8 * time.Second)
		if _, err := r.Get(t.Context(), "key"); !errors.Is(err, loading.ErrNotFound) {
			t.Error(err)
		}
		time.Sleep(2 * time.Second)
		r.expect(1, 3, time.Second)
	})
}

func TestKeysWarmedTogetherExpireSpreadOutAndNoneLate(t *testing.T) {
	const keys = 10_000
	synctest.Test(t, func(t *testing.T) {
		names := make([]string, keys)
		for i := range names {
			names[i] = fmt.Sprint(i)
		}
		cache := newCache(t, newEngine(t, 8<<20), config{TTL: 100 * time.Second, Load: func(context.Context, string) (item, error) { return item{}, nil }})
		if err := cache.Warm(t.Context(), slices.Values(names), 8); err != nil {
			t.Fatal(err)
		}
		time.Sleep(90*time.Second - time.Millisecond)
		var left []int
		for range 11 {
			names = slices.DeleteFunc(names, func(key string) bool { _, ok := cache.Peek(key); return !ok })
			left = append(left, len(names))
			time.Sleep(time.Second)
		}
		t.Logf("keys left at each second from 90 to 100: %v", left)
		for second, n := range left {
			if want := keys - second*keys/10; n < want-400 || n > want+400 { // eight standard deviations
				t.Errorf("%d keys left after %d s, want about %d", n, 90+second, want)
			}
		}
		if left[0] != keys || left[10] != 0 {
			t.Errorf("%d keys expired early, and %d late", keys-left[0], left[10])
		}
	})
}

func TestWarmIsBoundedAndCountsFailures(t *testing.T) {
	withRig(t, config{TTL: time.Minute}, item{}, func(t *testing.T, r *rig) {
		r.fail.Store(&errDown)
		began := time.Now()
		err := r.Warm(t.Context(), strings.FieldsSeq("a b c d e f g h i"), 3)
		if !errors.Is(err, errDown) || !strings.Contains(err.Error(), "9 of the loads") || time.Since(began) != 3*time.Second {
			t.Errorf("%v after %v", err, time.Since(began))
		}
	})
}

func TestCloseReleasesCallers(t *testing.T) {
	withRig(t, config{TTL: time.Minute}, item{}, func(t *testing.T, r *rig) {
		time.AfterFunc(time.Millisecond, func() { _ = r.Close(t.Context()) })
		_, err := r.Get(t.Context(), "key")
		if !errors.Is(err, loading.ErrClosed) || !errors.Is(r.Set(t.Context(), "key", 1), loading.ErrClosed) {
			t.Error(err)
		}
	})
}

func TestACallerThatAsksAfterADeadlineDoesNotGetItsValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loads atomic.Int64
		cache := newCache(t, newEngine(t, 4<<20), config{TTL: time.Hour, Load: func(context.Context, string) (item, error) {
			loaded := item{Value: int(loads.Add(1)), Deadline: time.Now().Add(time.Second)}
			time.Sleep(3 * time.Second)
			return loaded, nil
		}})
		go cache.Get(t.Context(), "k") //nolint:errcheck // it only starts the first load
		time.Sleep(2 * time.Second)
		if got, err := cache.Get(t.Context(), "k"); got != 2 || err != nil {
			t.Errorf("got load %d and %v, want the second load", got, err)
		}
	})
}
