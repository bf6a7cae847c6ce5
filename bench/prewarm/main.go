// Command prewarm measures Headroom's prewarming beside autoprewarm, on one
// throw-away server and from the same warm pool, and then the cost of each command.
// HEADROOM_POSTGRES_BIN chooses the server's version.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
)

func main() {
	rounds := flag.Int("rounds", 5, "restarts for each contender; medians are reported")
	only := flag.String("only", "", "run one part: load, halved, commands or files")
	clustered := flag.Bool("clustered", false, "put the working set in consecutive blocks")
	flag.Parse()
	for _, part := range []struct {
		name string
		run  func(*run)
	}{{"load", compareLoads}, {"halved", compareHalved}, {"commands", measureCommands}, {"files", measureFiles}} {
		if *only == "" || *only == part.name {
			r := &run{rounds: *rounds, clustered: *clustered}
			part.run(r)
			r.finish()
		}
	}
}

// run stands in for a test, to which pgtest reports.
type run struct {
	rounds    int
	clustered bool
	cleanups  []func()
}

func (r *run) Helper()                {}
func (r *run) Cleanup(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *run) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	r.finish()
	os.Exit(1)
}

func (r *run) finish() {
	cleanups := r.cleanups
	r.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

func (r *run) must(err error) {
	if err != nil {
		r.Fatalf("%v", err)
	}
}

func median[T any, N int64 | float64](samples []T, of func(T) N) N {
	values := make([]N, len(samples))
	for i, sample := range samples {
		values[i] = of(sample)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
