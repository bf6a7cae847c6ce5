// Package exporter serves a page of metrics in Prometheus's text format, in
// bounded memory. It knows nothing of what they measure.
package exporter

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"headroom/internal/human"
)

const (
	prefix = "headroom_"
	// mostSeries bounds a family, and longestLabel the bytes of a label's value.
	mostSeries   = 256
	longestLabel = 200
)

// Page is the answer to one scrape.
type Page struct {
	text bytes.Buffer
	// The family being written.
	name, help string
	series     map[string]bool
}

// Family begins a family of series. One whose name ends in _total is a counter,
// and any other a gauge. A family with no series is left out.
func (p *Page) Family(name, help string) *Page {
	p.name, p.help = prefix+name, help
	clear(p.series)
	return p
}

// Add writes a series of the present family. Labels come as name, value, and a
// value may be any outside text. A repeat is dropped, since Prometheus would refuse it.
func (p *Page) Add(value float64, labels ...string) {
	series := p.name + labelSet(labels)
	if p.series[series] || len(p.series) == mostSeries {
		return
	}
	if len(p.series) == 0 {
		p.describe(p.name, p.help)
		p.series = map[string]bool{}
	}
	p.series[series] = true
	metrics.WriteGaugeFloat64(&p.text, series, value) // with its metadata off, the library writes every type alike
}

// describe does what the library cannot, which writes no help text.
func (p *Page) describe(name, help string) {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	fmt.Fprintf(&p.text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
}

func labelSet(labels []string) string {
	var pairs []string
	for ; len(labels) >= 2; labels = labels[2:] {
		// Once it is plain text, all that is left to escape is quotes and backslashes.
		value := strings.ReplaceAll(human.Clip(human.Text(labels[1]), longestLabel), `\`, `\\`)
		pairs = append(pairs, labels[0]+`="`+strings.ReplaceAll(value, `"`, `\"`)+`"`)
	}
	if len(pairs) == 0 {
		return ""
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

// addProcess writes the conventional few of the library's process metrics.
func (p *Page) addProcess() {
	helps := map[string]string{
		"process_cpu_seconds_total":     "CPU time that the agent has used.",
		"process_resident_memory_bytes": "Resident memory of the agent, its cache included.",
		"process_start_time_seconds":    "When the agent started, in Unix time.",
	}
	var all bytes.Buffer
	metrics.WriteProcMetrics(&all)
	for line := range strings.Lines(all.String()) {
		if name, _, _ := strings.Cut(line, " "); helps[name] != "" {
			p.describe(name, helps[name])
			p.text.WriteString(line)
		}
	}
}
