package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"sync"

	"headroom/bench/internal/measure"
)

var (
	generator = flag.String("valkey-benchmark", "valkey-benchmark", "path of the program")
	repeats   = flag.Int("repeats", 5, "runs behind each median")
)

const connections, keyCount, valueSize = 16, 200_000, 100

// A load sends so many requests to a server.
type load struct {
	title    string
	requests int
	run      func(s *server, requests int)
}

// throughput is measured with Valkey's own load generator.
func throughput() {
	var loads []load
	for _, pipeline := range []struct{ depth, requests int }{{32, 1_500_000}, {1, 100_000}} {
		for _, command := range []string{"SET", "GET"} {
			loads = append(loads, load{fmt.Sprintf("%s, pipeline %d", command, pipeline.depth), pipeline.requests, func(s *server, requests int) {
				measure.Check(exec.Command(*generator, "-s", s.socket(), "-q", "-t", command, "-c", fmt.Sprint(connections),
					"-r", fmt.Sprint(keyCount), "-d", fmt.Sprint(valueSize), "-P", fmt.Sprint(pipeline.depth), "-n", fmt.Sprint(requests)).Run())
			}})
		}
	}
	among := slices.DeleteFunc(slices.Clone(products), func(p *product) bool { return p.text })
	compare("Thousands of requests per second of server CPU (`valkey-benchmark -c 16 -r 200000 -d 100`):", among)
	together(among, 256*measure.MiB, func(servers []*server) { race(servers, loads) })
}

// mixed uses this program's own client, so that memcached can take part.
func mixed() {
	compare("The same with TTLs, in a 32 MiB cache that is evicting:", products)
	loads := []load{
		{"SET of new keys, pipeline 32", 700_000, mix(32, 100, 1<<30, valueSize)},
		{"90% GET, pipeline 32", 700_000, mix(32, 10, 2*keyCount, valueSize)},
		{"90% GET, no pipeline", 60_000, mix(1, 10, 2*keyCount, valueSize)},
		{"50% GET of 20 kB, no pipeline", 30_000, mix(1, 50, 2000, 20_000)},
	}
	together(products, 32*measure.MiB, func(servers []*server) { race(servers, loads) })
}

func mix(depth, setPercent, keys, size int) func(*server, int) {
	return func(s *server, requests int) {
		var wg sync.WaitGroup
		for range connections {
			wg.Go(func() {
				c := s.dial()
				defer c.Close()
				for range requests / connections {
					if rand.IntN(100) < setPercent {
						c.set(rand.IntN(keys), size)
					} else {
						c.get(rand.IntN(keys))
					}
					if c.queued == depth {
						c.send(nil)
					}
				}
				c.send(nil)
			})
		}
		wg.Wait()
	}
}

// race runs each load against the servers in turn, so that a slow spell of the
// machine falls on all alike. A first round warms them up.
func race(servers []*server, loads []load) {
	for _, l := range loads {
		rates := make([][]float64, len(servers))
		for range 1 + *repeats {
			for i, s := range servers {
				before := s.CPU()
				l.run(s, l.requests)
				rates[i] = append(rates[i], float64(l.requests)/(s.CPU()-before).Seconds()/1000)
			}
		}
		row := []string{l.title}
		for _, r := range rates {
			row = append(row, fmt.Sprintf("%.0f", measure.Median(r[1:])))
		}
		measure.Row(row...)
	}
}
