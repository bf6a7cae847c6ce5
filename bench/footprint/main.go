// Command footprint runs Headroom with everything on beside the stack that it
// replaces, on the real kernel and one PostgreSQL, and compares what they use.
// The script "run" fetches the programs and puts them on the PATH.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/scratch"
)

const (
	scrapeInterval = 15 * time.Second
	// settling keeps the cost of starting out of the CPU figures.
	settling = 20 * time.Second
)

// usage is what one program, or a set of them, uses.
type usage struct {
	resident, highest, private float64
	cpuPerMinute               time.Duration
}

func main() {
	span := flag.Duration("for", 10*time.Minute, "how long to run before measuring")
	flag.Parse()
	s := &site{Space: scratch.New("footprint")}
	defer s.Close()
	dsn := s.startPostgres()
	idle, full := s.startIdleHeadroom(), s.startFullHeadroom(dsn)
	stack := []*program{s.startValkey(), s.startNodeExporter(), s.startPostgresExporter(dsn)}
	monit := s.startMonit()

	time.Sleep(settling)
	began := time.Now()
	for _, p := range s.programs {
		p.cpuAtStart = p.CPU()
	}
	for ticks := time.Tick(scrapeInterval); time.Since(began) < *span; <-ticks {
		for _, p := range s.programs {
			p.scrape()
			p.highest = max(p.highest, p.Resident())
		}
	}
	elapsed := time.Since(began)
	used := map[*program]usage{}
	for _, p := range s.programs {
		used[p] = usage{p.Resident(), max(p.highest, p.Resident()), p.Private(), time.Duration(float64(p.CPU()-p.cpuAtStart) / elapsed.Minutes())}
	}
	s.confirm()

	measure.Table(fmt.Sprintf("After %s", span), "program", "resident, MiB", "at its highest", "private, MiB", "CPU, ms a minute")
	var sum usage
	for _, p := range stack {
		u := used[p]
		u.print(p.name)
		sum = usage{sum.resident + u.resident, sum.highest + u.highest, sum.private + u.private, sum.cpuPerMinute + u.cpuPerMinute}
	}
	sum.print("those three together")
	ours := used[full]
	ours.print(full.name)
	measure.Row("as a share of the three", fmt.Sprintf("%.2f", ours.resident/sum.resident), fmt.Sprintf("%.2f", ours.highest/sum.highest),
		fmt.Sprintf("%.2f", ours.private/sum.private), fmt.Sprintf("%.2f", ours.cpuPerMinute.Seconds()/sum.cpuPerMinute.Seconds()))
	used[idle].print(idle.name)
	used[monit].print(monit.name)
}

func (u usage) print(name string) {
	measure.Row(name, fmt.Sprintf("%.1f", u.resident/measure.MiB), fmt.Sprintf("%.1f", u.highest/measure.MiB),
		fmt.Sprintf("%.1f", u.private/measure.MiB), fmt.Sprintf("%.1f", u.cpuPerMinute.Seconds()*1000))
}

// scrape asks as Prometheus does: compressed if offered, on a connection that is kept.
func (p *program) scrape() string {
	if p.metrics == "" {
		return ""
	}
	response, err := http.Get("http://" + p.metrics + "/metrics")
	measure.Check(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		log.Panicf("%s answered %s", p.name, response.Status)
	}
	return string(measure.Must(io.ReadAll(response.Body)))
}
