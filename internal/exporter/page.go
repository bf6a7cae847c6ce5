// Package exporter serves a page of metrics in Prometheus's text format, in
// bounded memory. It knows nothing of what they measure.
package exporter

import (
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"headroom/internal/human"
)

const (
	prefix = "headroom_"
	// mostSeries bounds a family, and longestLabel the bytes of a label's value.
	mostSeries   = 1024
	longestLabel = 200
)

// Page is the answer to one scrape.
type Page struct {
	text []byte
	// The family being written, and the label sets that it has.
	prefix, name, help string
	series             map[string]bool
}

// Family begins a family of series. One whose name ends in _total is a counter,
// and any other a gauge. A family with no series is left out.
func (p *Page) Family(name, help string) *Page { return p.family(prefix, name, help) }

func (p *Page) family(prefix, name, help string) *Page {
	p.prefix, p.name, p.help = prefix, name, help
	if clear(p.series); p.series == nil {
		p.series = map[string]bool{}
	}
	return p
}

// Add writes a series of the present family. Labels come as name, value, and a
// value may be any outside text. A repeat is dropped, since Prometheus would refuse it.
func (p *Page) Add(value float64, labels ...string) {
	set := labelSet(labels)
	if p.series[set] || len(p.series) == mostSeries {
		return
	}
	if len(p.series) == 0 {
		kind := "gauge"
		if strings.HasSuffix(p.name, "_total") {
			kind = "counter"
		}
		p.write("# HELP ", p.prefix, p.name, " ", p.help, "\n# TYPE ", p.prefix, p.name, " ", kind, "\n")
	}
	p.series[set] = true
	p.write(p.prefix, p.name, set, " ")
	p.text = append(strconv.AppendFloat(p.text, value, 'g', -1, 64), '\n')
}

func (p *Page) write(pieces ...string) {
	for _, piece := range pieces {
		p.text = append(p.text, piece...)
	}
}

func labelSet(labels []string) (set string) {
	for separator := "{"; len(labels) >= 2; labels, separator = labels[2:], "," {
		// Once it is plain text, all that is left to escape is quotes and backslashes.
		value := strings.ReplaceAll(human.Clip(human.Text(labels[1]), longestLabel), `\`, `\\`)
		set = strings.TrimSuffix(set, "}") + separator + labels[0] + `="` + strings.ReplaceAll(value, `"`, `\"`) + `"}`
	}
	return set
}

var started = time.Now()

// addProcess writes the few metrics that every exporter gives of itself.
func (p *Page) addProcess() {
	const prefix = "process_"
	p.family(prefix, "start_time_seconds", "When the agent started, in Unix time.").Add(float64(started.Unix()))
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if stat, err := self.Stat(); err == nil {
		p.family(prefix, "cpu_seconds_total", "CPU time that the agent has used.").Add(stat.CPUTime())
		p.family(prefix, "resident_memory_bytes", "Resident memory of the agent, its cache included.").Add(float64(stat.ResidentMemory()))
	}
}
