// Command cache measures the agent's cache beside Valkey, Redis and memcached,
// each started afresh on a Unix socket. bench/run installs them and runs it.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"headroom/bench/internal/measure"
)

var traceDir = flag.String("traces", "", "directory of *.trace.xz files")

type section struct {
	name string
	run  func()
}

var sections = []section{
	{"overhead", overhead},
	{"churn", churn},
	{"throughput", throughput},
	{"mixed", mixed},
	{"latency", latency},
	{"leak", leak},
	{"misses", misses},
	{"breadth", breadth},
}

func main() {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	only := flag.String("only", strings.Join(names, ","), "sections to run")
	chosen := flag.String("servers", "headroom,valkey,redis,memcached", "servers to measure")
	for _, p := range products {
		flag.StringVar(&p.program, p.name, p.program, "path of the program")
	}
	flag.Parse()

	products = slices.DeleteFunc(products, func(p *product) bool { return !slices.Contains(strings.Split(*chosen, ","), p.name) })
	for _, p := range products {
		version, err := exec.Command(p.program, p.versionFlag).Output()
		if err != nil {
			log.Fatalf("%s: %v; install it, name it with -%s, or leave it out of -servers", p.name, err, p.name)
		}
		fmt.Printf("- %s", version)
	}
	for name := range strings.SplitSeq(*only, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			log.Fatalf("%q is not a section; choose among %s", name, strings.Join(names, ", "))
		}
		sections[i].run()
	}
}

// compare starts a table with a column for each product.
func compare(title string, among []*product) {
	columns := []string{""}
	for _, p := range among {
		columns = append(columns, p.name)
	}
	measure.Table(title, columns...)
}

// rows runs a measurement on a fresh server of each product, and prints a row for
// each of the figures that it returns.
func rows(limit int, titles []string, run func(*server) []string) {
	table := make([][]string, len(titles))
	for _, p := range products {
		p.with(limit, "allkeys-lru", func(s *server) {
			for i, cell := range run(s) {
				table[i] = append(table[i], cell)
			}
		})
	}
	for i, cells := range table {
		measure.Row(append([]string{titles[i]}, cells...)...)
	}
}

func write(path, text string) {
	measure.Check(os.WriteFile(path+".new", []byte(text), 0o600))
	measure.Check(os.Rename(path+".new", path))
}
