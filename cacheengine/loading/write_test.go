package loading_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/loading"
)

// table is an origin whose writes take a second. It refuses negative values.
type table struct {
	*loading.Cache[string, int]
	engine *cacheengine.Cache

	mu        sync.Mutex
	rows      map[string]int
	log, lost []string
}

func withTable(t *testing.T, behind *loading.WriteBehind, test func(t *testing.T, db *table)) {
	synctest.Test(t, func(t *testing.T) {
		db := &table{rows: map[string]int{}, engine: newEngine(t, 1<<20)}
		db.Cache = newCache(t, db.engine, config{
			TTL: time.Hour, WriteBehind: behind, Load: db.load, Write: db.write,
			Remove: func(ctx context.Context, key string) error { return db.write(ctx, key, 0) },
			OnError: func(key string, _ error) {
				db.mu.Lock()
				defer db.mu.Unlock()
				db.lost = append(db.lost, key)
			},
		})
		test(t, db)
	})
}

func (db *table) load(_ context.Context, key string) (item, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.rows[key] == 0 {
		return item{}, loading.ErrNotFound
	}
	return item{Value: db.rows[key]}, nil
}

func (db *table) write(ctx context.Context, key string, value int) error {
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		return ctx.Err()
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.log = append(db.log, fmt.Sprint(key, "=", value))
	if value < 0 {
		return errDown
	}
	db.rows[key] = value
	return nil
}

func (db *table) set(t *testing.T, key string, value int) {
	t.Helper()
	if err := db.Set(t.Context(), key, value); err != nil {
		t.Error(err)
	}
}

func (db *table) expect(t *testing.T, key string, want int) {
	t.Helper()
	if got, err := db.Get(t.Context(), key); got != want || errors.Is(err, loading.ErrNotFound) != (want == 0) {
		t.Errorf("%s = %d (%v), want %d", key, got, err, want)
	}
}

func TestWriteThrough(t *testing.T) {
	withTable(t, nil, func(t *testing.T, db *table) {
		db.set(t, "a", 1)
		db.expect(t, "a", 1)
		if db.rows["a"] != 1 || db.Stats().Loads != 0 {
			t.Errorf("%v, %+v", db.rows, db.Stats())
		}
		err := db.Set(t.Context(), "a", -1)
		if _, cached := db.Peek("a"); cached || !errors.Is(err, errDown) {
			t.Errorf("after a failed write: cached %v, error %v", cached, err)
		}
		db.expect(t, "a", 1)
		if err := db.Delete(t.Context(), "a"); err != nil {
			t.Error(err)
		}
		db.expect(t, "a", 0)
	})
}

func TestWriteBehindCoalescesAndSurvivesEviction(t *testing.T) {
	withTable(t, &loading.WriteBehind{Workers: 4}, func(t *testing.T, db *table) {
		db.rows["b"] = 9
		db.set(t, "a", 1)
		synctest.Wait()
		db.set(t, "a", 2)
		db.set(t, "a", 3)
		if err := db.Delete(t.Context(), "b"); err != nil {
			t.Error(err)
		}
		db.engine.Clear()
		db.expect(t, "a", 3)
		db.expect(t, "b", 0)
		if err := db.Flush(t.Context()); err != nil {
			t.Error(err)
		}
		if slices.Sort(db.log[:2]); strings.Join(db.log, " ") != "a=1 b=0 a=3" {
			t.Errorf("the origin saw %v", db.log)
		}
	})
}

func TestAFullQueueHoldsWritersBack(t *testing.T) {
	for _, behind := range []loading.WriteBehind{{MaxWrites: 2}, {MaxBytes: 7}} {
		withTable(t, &behind, func(t *testing.T, db *table) {
			began := time.Now()
			db.set(t, "a", 1)
			db.set(t, "b", 2)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
			defer cancel()
			if err := db.Set(ctx, "c", 3); !errors.Is(err, context.DeadlineExceeded) || db.Stats().QueuedWrites != 2 {
				t.Errorf("%v, %+v", err, db.Stats())
			}
			db.expect(t, "c", 0)
			if db.set(t, "c", 3); time.Since(began) != time.Second {
				t.Errorf("there was room after %v", time.Since(began))
			}
			if err := db.Close(t.Context()); err != nil || len(db.rows) != 3 {
				t.Errorf("%v, %v", err, db.rows)
			}
		})
	}
}

func TestALostWriteIsRetriedReportedAndUncached(t *testing.T) {
	withTable(t, &loading.WriteBehind{Attempts: 3}, func(t *testing.T, db *table) {
		db.rows["a"] = 1
		db.set(t, "a", -1)
		db.expect(t, "a", -1)
		if err := db.Flush(t.Context()); !errors.Is(err, errDown) || len(db.log) != 3 || len(db.lost) != 1 || db.Stats().LostWrites != 1 {
			t.Errorf("%v; tried %v, reported %v", err, db.log, db.lost)
		}
		db.expect(t, "a", 1)
		if err := db.Flush(t.Context()); err != nil {
			t.Errorf("reported twice: %v", err)
		}
	})
}

func TestCloseReportsWhatItHadNoTimeFor(t *testing.T) {
	withTable(t, &loading.WriteBehind{}, func(t *testing.T, db *table) {
		for _, key := range []string{"a", "b", "c"} {
			db.set(t, key, 1)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		if err := db.Close(ctx); !errors.Is(err, context.DeadlineExceeded) || strings.Join(db.lost, " ") != "b c" {
			t.Errorf("%v; reported %v", err, db.lost)
		}
	})
}
