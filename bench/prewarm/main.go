// Command prewarm measures Headroom's prewarming beside autoprewarm, on one
// throw-away server and from the same warm pool, and then the cost of each command.
// HEADROOM_POSTGRES_BIN chooses the server's version.
package main

import (
	"flag"
	"slices"

	"headroom/bench/internal/scratch"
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
			run{rounds: *rounds, clustered: *clustered}.do(part.run)
		}
	}
}

// run is the options, and the scratch space of the part at hand.
type run struct {
	*scratch.Space
	rounds    int
	clustered bool
}

// do gives work a space of its own.
func (r run) do(work func(*run)) {
	r.Space = scratch.New("prewarm")
	defer r.Close()
	work(&r)
}

func median[T any, N int64 | float64](samples []T, of func(T) N) N {
	values := make([]N, len(samples))
	for i, sample := range samples {
		values[i] = of(sample)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
