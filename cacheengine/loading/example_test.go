package loading_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/loading"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Read-through, with a key of several parts, a tag and a remembered "not found".
func Example() {
	type query struct{ Product, Language, Currency string }
	type offer struct {
		Title string
		Cents int
	}
	ctx := context.Background()
	engine := must(cacheengine.New(cacheengine.Config{MaxMemory: 16 << 20}))
	defer engine.Close()

	offers := must(loading.New(engine, loading.Config[query, offer]{
		TTL:                  5 * time.Minute,
		StaleWhileRevalidate: time.Minute,
		NegativeTTL:          10 * time.Second,
		Key:                  func(q query) string { return loading.Key(q.Product, q.Language, q.Currency) },
		Load: func(_ context.Context, q query) (loading.Item[offer], error) {
			fmt.Println("loading", q)
			item := loading.Item[offer]{Tags: []string{loading.Key("product", q.Product)}}
			if q.Product != "tea" {
				return item, loading.ErrNotFound
			}
			item.Value = offer{"Tee", 350}
			return item, nil
		},
	}))
	defer offers.Close(ctx)

	tea, gin := query{"tea", "de", "EUR"}, query{"gin", "de", "EUR"}
	for _, q := range []query{tea, tea, gin, gin} {
		fmt.Println(offers.Get(ctx, q))
	}
	offers.InvalidateTags(loading.Key("product", "tea")) // in every language and currency
	fmt.Println(offers.Get(ctx, tea))
	fmt.Println("hit ratio", offers.Stats().HitRatio())
	// Output:
	// loading {tea de EUR}
	// {Tee 350} <nil>
	// {Tee 350} <nil>
	// loading {gin de EUR}
	// { 0} loading: not found
	// { 0} loading: not found
	// loading {tea de EUR}
	// {Tee 350} <nil>
	// hit ratio 0.4
}

// Cache-aside with an exact deadline: a show is fully reserved until the first hold lapses, or
// until somebody releases theirs.
func ExampleCache_GetOrLoad() {
	ctx := context.Background()
	engine := must(cacheengine.New(cacheengine.Config{MaxMemory: 1 << 20}))
	defer engine.Close()
	seats := must(loading.New(engine, loading.Config[string, int]{TTL: time.Second}))
	defer seats.Close(ctx)

	open, firstHoldLapses := 0, time.Now().Add(10*time.Minute)
	count := func(context.Context, string) (loading.Item[int], error) {
		if open == 0 {
			return loading.Item[int]{Deadline: firstHoldLapses}, nil
		}
		return loading.Item[int]{Value: open}, nil
	}
	fmt.Println(must(seats.GetOrLoad(ctx, "matinee", count)))

	open++ // a reservation is released
	seats.Invalidate("matinee")
	fmt.Println(must(seats.GetOrLoad(ctx, "matinee", count)))
	// Output:
	// 0
	// 1
}

func ExampleCache_Activate() {
	ctx := context.Background()
	engine := must(cacheengine.New(cacheengine.Config{MaxMemory: 1 << 20}))
	defer engine.Close()
	pages := must(loading.New(engine, loading.Config[string, string]{
		TTL: time.Hour,
		Load: func(ctx context.Context, path string) (loading.Item[string], error) {
			return loading.Item[string]{Value: fmt.Sprintf("%s of release %d", path, loading.Version(ctx))}, nil
		},
	}))
	defer pages.Close(ctx)

	for _, release := range []uint64{7, 8, 7} {
		pages.Activate(release)
		if err := pages.Warm(ctx, slices.Values([]string{"/", "/about"}), 4); err != nil {
			log.Fatal(err)
		}
		fmt.Println(pages.Peek("/about"))
	}
	// Output:
	// /about of release 7 true
	// /about of release 8 true
	// /about of release 8 true
}

func ExampleWriteBehind() {
	ctx := context.Background()
	engine := must(cacheengine.New(cacheengine.Config{MaxMemory: 1 << 20}))
	defer engine.Close()

	database := map[string]int{}
	positions := must(loading.New(engine, loading.Config[string, int]{
		TTL:         time.Hour,
		WriteBehind: &loading.WriteBehind{MaxWrites: 100}, // leave this out to write through
		Write: func(_ context.Context, video string, second int) error {
			database[video] = second
			return nil
		},
	}))
	err := errors.Join(positions.Set(ctx, "intro", 10), positions.Set(ctx, "intro", 20), positions.Close(ctx))
	fmt.Println(database, err)
	// Output: map[intro:20] <nil>
}
