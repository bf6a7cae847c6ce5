// Command origin measures what protects the origin: the loading cache beside otter's, the lease
// commands beside GET, and the caching proxy beside nginx. It needs nginx, wrk, valkey-cli and
// valkey-benchmark on PATH.
//
//	cd bench && go run ./origin
package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"headroom/bench/internal/measure"
	"headroom/cacheengine"
	"headroom/cacheengine/loading"
)

const (
	limit  = 64 << 20
	keys   = 100_000
	rounds = 5
)

var (
	ctx   = context.Background()
	value = strings.Repeat("v", 100)
)

func main() {
	names := make([]string, keys)
	for i := range names {
		names[i] = string(measure.AppendKey(nil, i))
	}
	plain(names)
	loaders(names)
	commands()
	proxies()
}

// timed returns the nanoseconds that op takes for each name, in a scattered order.
func timed(names []string, op func(key string)) float64 {
	const stride = 7919
	began := time.Now()
	for i := range names {
		op(names[i*stride%len(names)])
	}
	return float64(time.Since(began)) / float64(len(names))
}

func medians(name string, columns ...[]float64) {
	cells := []string{name}
	for _, column := range columns {
		cells = append(cells, fmt.Sprintf("%.1f", measure.Median(column)))
	}
	measure.Row(cells...)
}

func newEngine() *cacheengine.Cache {
	return measure.Must(cacheengine.New(cacheengine.Config{MaxMemory: limit}))
}

func newLoading(engine *cacheengine.Cache, tags ...string) *loading.Cache[string, string] {
	return measure.Must(loading.New(engine, loading.Config[string, string]{
		TTL: time.Hour,
		Load: func(context.Context, string) (loading.Item[string], error) {
			return loading.Item[string]{Value: value, Tags: tags}, nil
		},
	}))
}

func plain(names []string) {
	measure.Table("Plain entries", "engine", "Get, ns", "Set, ns", "bytes each")
	var figures [2][3][]float64
	for round := range 6 * rounds {
		engine, data, leased := newEngine(), []byte(value), round%2
		if leased == 1 {
			cache := newLoading(engine, "tag")
			timed(names[:1000], func(key string) { measure.Must(cache.Get(ctx, key)) })
		}
		set := func(key string) { measure.Check(engine.Set(key, data, time.Hour)) }
		before := engine.Stats().UsedBytes
		timed(names, set)
		for i, figure := range []float64{
			timed(names, func(key string) { data, _ = engine.AppendValue(data[:0], key) }),
			timed(names, set),
			float64(engine.Stats().UsedBytes-before) / keys,
		} {
			figures[leased][i] = append(figures[leased][i], figure)
		}
		measure.Check(engine.Close())
	}
	medians("never used for leases", figures[0][:]...)
	medians("holding leased, tagged values", figures[1][:]...)
}

func loaders(names []string) {
	ours := func(tags ...string) func(*cacheengine.Cache) func(string) {
		return func(engine *cacheengine.Cache) func(string) {
			cache := newLoading(engine, tags...)
			return func(key string) { measure.Must(cache.Get(ctx, key)) }
		}
	}
	theirs := func(*cacheengine.Cache) func(string) {
		cache := otter.Must(&otter.Options[string, string]{MaximumSize: 2 * keys, ExpiryCalculator: otter.ExpiryWriting[string, string](time.Hour)})
		load := otter.LoaderFunc[string, string](func(context.Context, string) (string, error) { return strings.Clone(value), nil })
		return func(key string) { measure.Must(cache.Get(ctx, key, load)) }
	}
	measure.Table("Loading caches", "cache", "hit, ns", "miss, ns")
	for _, peer := range []struct {
		name string
		open func(*cacheengine.Cache) func(string)
	}{{"loading", ours()}, {"loading, two tags", ours("a", "b")}, {"otter", theirs}} {
		var hits, misses []float64
		for range rounds {
			engine := newEngine()
			get := peer.open(engine)
			misses = append(misses, timed(names, get))
			hits = append(hits, timed(names, get))
			measure.Check(engine.Close())
		}
		medians(peer.name, hits, misses)
	}
}
