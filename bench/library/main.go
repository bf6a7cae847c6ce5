// Command library measures cacheengine's Go API beside otter, freecache and
// ristretto, and its policies beside exact LRU.
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/trace"
)

const (
	limit     = 32 * measure.MiB
	valueSize = 100
)

var (
	self   = measure.Process(os.Getpid())
	filler = make([]byte, 100_000)
)

// A figure is measured in a process of its own, so that no cache inherits a heap.
type figure struct {
	title   string
	format  string
	repeats int
	measure func(open func(limit int) cache) float64
}

var figures = []figure{
	{"get, ns", "%.0f", 3, func(open func(int) cache) float64 { return speed(open, 1, 0, 100_000) }},
	{"get on 2 goroutines, ns", "%.0f", 3, func(open func(int) cache) float64 { return speed(open, 2, 0, 100_000) }},
	{"set while evicting, ns", "%.0f", 3, func(open func(int) cache) float64 { return speed(open, 1, 100, 2_000_000) }},
	{"10% sets on 2 goroutines, ns", "%.0f", 3, func(open func(int) cache) float64 { return speed(open, 2, 10, 100_000) }},
	{"entries per resident MiB", "%.0f", 1, density},
	{"peak growth ÷ limit under churn", "%.2f", 1, churn},
}

func main() {
	traces := flag.String("traces", "", "directory of *.trace.xz files")
	only := flag.String("only", "", "peers, sizes or policies; default all")
	peer := flag.Int("peer", -1, "internal: measure this cache")
	which := flag.Int("figure", 0, "internal: measure this figure")
	size := flag.Int("size", -1, "internal: time each step at this size")
	flag.Parse()
	switch {
	case *size >= 0:
		for _, result := range timeSteps(peers[*peer].open, sizes[*size].keys, sizes[*size].value) {
			fmt.Println(result)
		}
		return
	case *peer >= 0:
		fmt.Println(figures[*which].measure(peers[*peer].open))
		return
	}
	if *only == "" || *only == "peers" {
		comparePeers()
	}
	if *only == "" || *only == "sizes" {
		compareSizes()
	}
	if *only == "" || *only == "policies" {
		comparePolicies(trace.ReadAll(*traces))
	}
}

// inChild has a process of its own measure one peer, and returns the numbers that it prints.
func inChild(peer int, task string) (results []float64) {
	child := exec.Command(measure.Must(os.Executable()), fmt.Sprint("-peer=", peer), task)
	child.Stderr = os.Stderr
	for field := range strings.FieldsSeq(string(measure.Must(child.Output()))) {
		results = append(results, measure.Must(strconv.ParseFloat(field, 64)))
	}
	return results
}

func comparePeers() {
	columns := []string{""}
	for _, p := range peers {
		columns = append(columns, p.name)
	}
	measure.Table("The Go API, with a 32 MiB limit, 20-byte keys, 100-byte values and a TTL:", columns...)
	for i, f := range figures {
		results := make([][]float64, len(peers))
		for range f.repeats {
			for j := range peers {
				results[j] = append(results[j], inChild(j, fmt.Sprint("-figure=", i))...)
			}
		}
		row := []string{f.title}
		for _, r := range results {
			row = append(row, fmt.Sprintf(f.format, measure.Median(r)))
		}
		measure.Row(row...)
	}
}

func key(n int) string { return string(measure.AppendKey(make([]byte, 0, measure.KeySize), n)) }

// speed returns the elapsed nanoseconds per call, on keys picked at random.
func speed(open func(int) cache, goroutines, setPercent, keyCount int) float64 {
	const calls = 1_000_000
	c := open(limit)
	for i := range min(keyCount, limit/valueSize) {
		c.set(key(i), filler[:valueSize])
	}
	c.settle()
	keys := make([]string, calls)
	for i := range keys {
		keys[i] = key(rand.IntN(keyCount))
	}
	runtime.GC()
	start := time.Now()
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			buffer := make([]byte, valueSize)
			for i, k := range keys[g*calls/goroutines:][:calls/goroutines] {
				if i%100 < setPercent {
					c.set(k, filler[:valueSize])
				} else {
					c.get(k, buffer)
				}
			}
		})
	}
	wg.Wait()
	c.settle()
	return float64(time.Since(start).Nanoseconds()) / calls
}

// density overfills a cache, and counts what it kept in the memory that it took.
func density(open func(int) cache) float64 {
	const written = 2 * limit / valueSize
	before := self.Private()
	c := open(limit)
	for i := range written {
		if c.set(key(i), filler[:valueSize]); i%1000 == 0 {
			c.settle()
		}
	}
	c.settle()
	debug.FreeOSMemory()
	taken, kept, buffer := self.Private()-before, 0, make([]byte, valueSize)
	for i := range written {
		if c.get(key(i), buffer) {
			kept++
		}
	}
	return float64(kept) / (taken / measure.MiB)
}

// churn first rehearses with no cache, so that its own garbage is in the baseline.
func churn(open func(int) cache) float64 {
	var last string
	measure.Churn(limit/8, func(k, _ int) { last = key(k) }, func(int) {})
	runtime.KeepAlive(last)
	before := self.Resident()
	c, buffer := open(limit), make([]byte, len(filler))
	peak, _ := self.Peak(func() {
		measure.Churn(limit, func(k, size int) { c.set(key(k), filler[:size]) }, func(k int) { c.get(key(k), buffer) })
	})
	return (peak - before) / limit
}
