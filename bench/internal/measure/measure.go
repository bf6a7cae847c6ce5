// Package measure reads what a process uses, and prints figures as Markdown.
package measure

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// MiB is a mebibyte.
const MiB = 1 << 20

// Check ends the run on an error, since no figure after one could be trusted.
// It panics, so that deferred calls stop the servers.
func Check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Must is Check for a call with a result.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Process is a process id.
type Process int

func (p Process) status() procfs.ProcStatus { return Must(Must(procfs.NewProc(int(p))).NewStatus()) }

// Resident returns the resident bytes, the program's own text included.
func (p Process) Resident() float64 { return float64(p.status().VmRSS) }

// Private returns the resident bytes that no file backs.
func (p Process) Private() float64 { return float64(p.status().RssAnon) }

// CPU returns the user and system time of all the process's threads.
func (p Process) CPU() time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid builds the id
	var t unix.Timespec
	Check(unix.ClockGettime(int32(^p<<3|schedulerClock), &t))
	return time.Duration(t.Nano())
}

// Peak returns the highest resident and private sizes seen while work ran.
func (p Process) Peak(work func()) (resident, private float64) {
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for last := false; !last; {
			select {
			case <-time.After(2 * time.Millisecond):
			case <-done:
				last = true
			}
			status := p.status()
			resident, private = max(resident, float64(status.VmRSS)), max(private, float64(status.RssAnon))
		}
	})
	func() {
		defer sampler.Wait()
		defer close(done)
		work()
	}()
	return resident, private
}

// Uncache drops a file from the page cache, but for the pages that are mapped.
func Uncache(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

// Median returns the middle value.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// Table starts a table under a title.
func Table(title string, columns ...string) {
	fmt.Printf("\n%s\n\n", title)
	Row(columns...)
	fmt.Println("|" + strings.Repeat("---|", len(columns)))
}

// Row prints a row of a table.
func Row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// KeySize is the length of every key.
const KeySize = 20

// AppendKey appends the n-th key.
func AppendKey(dst []byte, n int) []byte {
	dst = append(dst, "key:0000000000000000"...)
	for i := len(dst) - 1; n > 0; i, n = i-1, n/10 {
		dst[i] = '0' + byte(n%10)
	}
	return dst
}

// Churn writes three times the limit at each of several value sizes, while a few
// keys of every size stay in use. That strands memory in an allocator that cannot
// move what it holds.
func Churn(limit int, set func(key, size int), get func(key int)) {
	const hotPerSize, rereads = 200, 40
	var hot []int
	key := 0
	for _, size := range []int{30, 1000, 100, 10_000, 300, 100_000, 60, 3000} {
		count := 3 * limit / (KeySize + size)
		for i := range count {
			set(key, size)
			if i%max(count/hotPerSize, 100) == 0 {
				hot = append(hot, key)
			}
			if key++; i%(count/rereads) == 0 {
				for _, k := range hot {
					get(k)
				}
			}
		}
	}
}
