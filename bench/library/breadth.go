package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"headroom/bench/internal/measure"
)

// sizes are two usual loads, each followed by ten times as much. All fit in roomy.
var sizes = []struct{ keys, value int }{{100_000, 100}, {1_000_000, 100}, {200, 100 << 10}, {200, 1 << 20}}

const roomy = 512 * measure.MiB

var steps = []string{"set, new key", "set, same key", "get", "delete", "clear, per key"}

func compareSizes() {
	measure.Table("The Go API by size, in nanoseconds of CPU a call; a dash if the values are refused:",
		append([]string{"keys × bytes", "cache"}, steps...)...)
	for i, size := range sizes {
		for j, p := range peers {
			runs := make([][]float64, len(steps))
			for range 3 {
				for step, result := range inChild(j, fmt.Sprint("-size=", i)) {
					runs[step] = append(runs[step], result)
				}
			}
			row := []string{fmt.Sprintf("%d × %d", size.keys, size.value), p.name}
			for _, results := range runs {
				if results == nil {
					row = append(row, "-")
				} else {
					row = append(row, fmt.Sprintf("%.0f", measure.Median(results)))
				}
			}
			measure.Row(row...)
		}
	}
}

// timeSteps counts the CPU of the whole process, since each cache leaves some of its work to other threads.
func timeSteps(open func(int) cache, keyCount, size int) (results []float64) {
	c, value, keys := open(roomy), make([]byte, size), make([]string, keyCount)
	for i, n := range rand.Perm(keyCount) {
		keys[i] = key(n)
	}
	timed := func(work func()) {
		before := self.CPU()
		work()
		c.settle()
		results = append(results, float64(self.CPU()-before)/float64(keyCount))
	}
	each := func(call func(key string)) func() {
		rand.Shuffle(keyCount, func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		return func() {
			for i, k := range keys {
				if call(k); i%10_000 == 0 {
					c.settle() // or ristretto drops writes
				}
			}
		}
	}
	set := func(key string) { c.set(key, value) }
	if timed(each(set)); !c.get(keys[0], value) {
		return nil
	}
	timed(each(set))
	timed(each(func(key string) { c.get(key, value) }))
	timed(each(c.delete))
	each(set)()
	c.settle()
	timed(func() {
		c.clear()
		time.Sleep(1500 * time.Millisecond) // cacheengine returns its memory meanwhile
	})
	return results
}
