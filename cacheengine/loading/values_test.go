package loading_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/loading"
)

func FuzzKey(f *testing.F) {
	f.Add("a:b|c", "a|b:c")
	f.Add(`a\|b`, `a:b`)
	f.Add("a|", "a")
	f.Fuzz(func(t *testing.T, one, other string) {
		a, b := strings.Split(one, "|"), strings.Split(other, "|")
		if key := loading.Key(a[0], a[1:]...); key == loading.Key(b[0], b[1:]...) && !slices.Equal(a, b) {
			t.Errorf("%q and %q are both %q", a, b, key)
		}
	})
}

func refusal[K, V any](t *testing.T, config loading.Config[K, V]) string {
	_, err := loading.New(newEngine(t, 1<<20), config)
	return fmt.Sprint(err)
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	type account struct {
		Opened time.Time
		Next   *account
		Owners []struct{ name string }
	}
	for want, got := range map[string]string{
		"TTL is 60ns":       refusal(t, config{TTL: 60}),
		"Jitter of 10":      refusal(t, config{TTL: time.Hour, Jitter: 10}),
		"needs Write":       refusal(t, config{TTL: time.Hour, WriteBehind: &loading.WriteBehind{}}),
		"need Config.Key":   refusal(t, loading.Config[[2]int, int]{TTL: time.Hour}),
		"the field name":    refusal(t, loading.Config[int, account]{TTL: time.Hour}),
		"the concrete type": refusal(t, loading.Config[int, map[string]any]{TTL: time.Hour}),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCachesShareTagsButNotKeysOrValues(t *testing.T) {
	engine := newEngine(t, 1<<20)
	one := newCache(t, engine, loading.Config[string, []byte]{TTL: time.Hour})
	other := newCache(t, engine, loading.Config[string, []byte]{TTL: time.Hour})
	long := strings.Repeat("k", 2*cacheengine.MaxKeySize)
	if err := one.SetItem(t.Context(), long, loading.Item[[]byte]{Value: []byte("one"), Tags: []string{"tag"}}); err != nil {
		t.Fatal(err)
	}
	value, _ := one.Peek(long)
	clear(value)
	other.InvalidateAll()
	_, inOther := other.Peek(long)
	_, underLonger := one.Peek(long + "k")
	if value, _ = one.Peek(long); string(value) != "one" || inOther || underLonger {
		t.Errorf("%q, %v, %v", value, inOther, underLonger)
	}
	other.InvalidateTags("tag")
	if _, ok := one.Peek(long); ok {
		t.Error("the tag did not reach the other cache")
	}
}

func TestAValueTooLargeIsReturnedAndReported(t *testing.T) {
	var reported error
	cache := newCache(t, newEngine(t, 1<<20), loading.Config[int, string]{
		TTL:     time.Hour,
		OnError: func(_ int, err error) { reported = err },
		Load: func(_ context.Context, size int) (loading.Item[string], error) {
			return loading.Item[string]{Value: strings.Repeat("x", size)}, nil
		},
	})
	if value, err := cache.Get(t.Context(), 1<<20); len(value) != 1<<20 || err != nil || !errors.Is(reported, cacheengine.ErrTooLarge) {
		t.Errorf("%d bytes, %v; reported %v", len(value), err, reported)
	}
}

func BenchmarkGet(b *testing.B) {
	value := strings.Repeat("x", 100)
	for name, terms := range map[string]loading.Item[string]{
		"hit":        {Value: value},
		"tagged-hit": {Value: value, Tags: []string{"a", "b"}},
		"miss":       {Value: value, TTL: -1},
	} {
		b.Run(name, func(b *testing.B) {
			cache := newCache(b, newEngine(b, 32<<20), loading.Config[int, string]{
				TTL:  time.Hour,
				Load: func(context.Context, int) (loading.Item[string], error) { return terms, nil },
			})
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, err := cache.Get(context.Background(), i%10_000); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
