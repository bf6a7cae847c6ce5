// Package trace reads cache access traces: xz-compressed runs of big-endian
// 32-bit keys, one per read, as in the Caffeine simulator's cache2k resources.
package trace

import (
	"bufio"
	"container/list"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ulikunitz/xz"

	"headroom/bench/internal/measure"
)

const suffix = ".trace.xz"

// Trace is a run of reads. Keys are renumbered from zero.
type Trace struct {
	Name     string
	Reads    []int
	Distinct int
}

// ReadAll reads every trace in a directory. With none named, it says so.
func ReadAll(dir string) (traces []Trace) {
	if dir == "" {
		fmt.Println("\nMiss ratios need -traces DIR.")
		return nil
	}
	for _, path := range measure.Must(filepath.Glob(filepath.Join(dir, "*"+suffix))) {
		traces = append(traces, read(path))
	}
	if len(traces) == 0 {
		measure.Check(fmt.Errorf("%s has no *%s file", dir, suffix))
	}
	return traces
}

func read(path string) Trace {
	file := measure.Must(os.Open(path))
	defer file.Close()
	data := measure.Must(io.ReadAll(measure.Must(xz.NewReader(bufio.NewReader(file)))))
	t := Trace{Name: strings.TrimSuffix(filepath.Base(path), suffix)}
	numbers := map[uint32]int{}
	for ; len(data) >= 4; data = data[4:] {
		key := binary.BigEndian.Uint32(data)
		if _, ok := numbers[key]; !ok {
			numbers[key] = len(numbers)
		}
		t.Reads = append(t.Reads, numbers[key])
	}
	t.Distinct = len(numbers)
	return t
}

// ExactLRU returns the miss ratio of a true LRU cache with room for n entries.
func (t Trace) ExactLRU(n int) float64 {
	order, held, misses := list.New(), make([]*list.Element, t.Distinct), 0
	for _, key := range t.Reads {
		if held[key] != nil {
			order.MoveToFront(held[key])
			continue
		}
		misses++
		if held[key] = order.PushFront(key); order.Len() > n {
			held[order.Remove(order.Back()).(int)] = nil
		}
	}
	return float64(misses) / float64(len(t.Reads))
}
