package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/human"
)

const (
	// gutter holds an axis label: "1023 MiB ┤".
	gutter       = 11
	defaultWidth = 80
	narrowest    = 40
	widest       = 240
)

// chart says how one series is drawn.
type chart struct {
	title  string
	series history.Series
	rows   int
	color  Color
	format func(float64) string
	// rising says that higher is worse.
	rising bool
	// scale gives the axis for values from least to most.
	scale func(least, most float64) (bottom, top float64)
}

func fromZero(_, most float64) (float64, float64) { return 0, most }

// stallScale keeps a trace of stalling from filling the chart.
func stallScale(_, most float64) (float64, float64) { return 0, max(math.Ceil(most*10), 1) / 10 }

// hitScale leaves out the bottom, since 99% to 90% is ten times the misses.
func hitScale(least, _ float64) (float64, float64) { return max(math.Floor(least*10-0.5), 0) / 10, 1 }

var (
	bytesOf        = human.Bytes[float64]
	availableChart = chart{"available memory", history.Available, 5, Green, bytesOf, false, fromZero}
	pageCacheChart = chart{"page cache", history.PageCache, 2, Cyan, bytesOf, false, fromZero}
	swapChart      = chart{"swap in use", history.Swap, 2, Yellow, bytesOf, true, fromZero}
	stallChart     = chart{"memory pressure", history.MemoryStall, 2, Yellow, human.Percent, true, stallScale}
	ioChart        = chart{"I/O pressure", history.IOStall, 2, Yellow, human.Percent, true, stallScale}
	diskChart      = chart{"disk available", history.DiskShare, 2, Blue, human.Percent, false, fromZero}
	cacheHitChart  = chart{"cache hits", history.CacheHitRatio, 2, Purple, human.Percent, false, hitScale}
	poolHitChart   = chart{"PostgreSQL hits", history.PostgresHitRatio, 2, Purple, human.Percent, false, hitScale}
)

// extent is the range of a series, and the points with its worst and its last value.
type extent struct {
	least, most float64
	worst, last *history.Point
}

func (c chart) extent(points []history.Point) (e extent) {
	e.least, e.most = math.Inf(1), math.Inf(-1)
	for i := range points {
		value, ok := points[i].Get(c.series)
		if !ok {
			continue
		}
		if c.rising && value > e.most || !c.rising && value < e.least {
			e.worst = &points[i]
		}
		e.least, e.most, e.last = min(e.least, value), max(e.most, value), &points[i]
	}
	return e
}

// bars returns one row of a chart, counted from the bottom. A column with a
// value always shows, so that a blank means that nothing is known.
func (p *Printer) bars(c chart, columns []history.Point, row int, bottom, top float64) string {
	const eighths = 8
	blocks := []rune(" ▁▂▃▄▅▆▇█")
	var line painter
	for i := range columns {
		height, color := 0, c.color
		if value, ok := columns[i].Get(c.series); ok {
			height = max(int(math.Round((value-bottom)/max(top-bottom, 1e-9)*float64(eighths*c.rows))), 1)
			if c.series == history.Available && value < columns[i].Value(history.Threshold) {
				color = Red
			}
		}
		line.add(p, color, blocks[min(max(height-eighths*row, 0), eighths)])
	}
	return line.done(p)
}

// painter colours a line in runs, and not glyph by glyph.
type painter struct {
	line  string
	run   []rune
	color Color
}

func (l *painter) add(p *Printer, color Color, glyph rune) {
	if color != l.color {
		*l = painter{line: l.done(p), color: color}
	}
	l.run = append(l.run, glyph)
}

func (l *painter) done(p *Printer) string { return l.line + p.Paint(l.color, string(l.run)) }

// plot is charts over one stretch of time.
type plot struct {
	*Printer
	points, columns []history.Point
	from, to        time.Time
}

// newPlot narrows the stretch to start at the first point.
func (p *Printer) newPlot(points []history.Point, from, to time.Time) plot {
	earliest := to.Add(-time.Minute)
	for i := range points {
		if start := points[i].At.Add(-points[i].Span); start.Before(earliest) {
			earliest = start
		}
	}
	if earliest.After(from) {
		from = earliest
	}
	width := defaultWidth
	if p.Width > 0 {
		width = min(max(p.Width, narrowest), widest)
	}
	return plot{p, points, history.Columns(points, from, to, width-gutter-1), from, to}
}

func (l plot) line(label, edge, body string) {
	fmt.Fprintln(l, strings.TrimRight(l.Paint(Dim, fmt.Sprintf("%*s %s", gutter-2, label, edge))+body, " "))
}

// clock gives a time as exactly as the plot's length calls for.
func (l plot) clock(t time.Time) string {
	switch span := l.to.Sub(l.from); {
	case span <= 10*time.Minute:
		return t.Local().Format(time.TimeOnly)
	case span < 20*time.Hour:
		return t.Local().Format("15:04")
	}
	return t.Local().Format("Jan 2 15:04")
}

// chart draws a series, if there is any of it.
func (l plot) chart(c chart) {
	all, drawn := c.extent(l.points), c.extent(l.columns)
	if drawn.last == nil || c.series == history.Swap && all.most == 0 {
		return
	}
	worst := map[bool]string{false: "lowest", true: "highest"}[c.rising]
	note := fmt.Sprintf("%s %s at %s, last %s", worst, c.format(all.worst.Value(c.series)), l.clock(all.worst.At), c.format(all.last.Value(c.series)))
	if c.series == history.Available {
		note += ", threshold " + c.format(all.worst.Value(history.Threshold))
	}
	fmt.Fprintf(l, "%s  ", l.Paint(Bold, c.title))
	l.wrap(len(c.title)+2, Plain, note)
	bottom, top := c.scale(drawn.least, drawn.most)
	for row := c.rows - 1; row >= 0; row-- {
		label, edge := "", "│"
		switch row {
		case c.rows - 1:
			label, edge = c.format(top), "┤"
		case 0:
			label, edge = c.format(bottom), "┤"
		}
		l.line(label, edge, l.bars(c, l.columns, row, bottom, top))
	}
}

// mark is a glyph for the columns in which something happened.
type mark struct {
	glyph   rune
	color   Color
	meaning string
	in      func(*history.Point) bool
}

func counted(s history.Series) func(*history.Point) bool {
	return func(p *history.Point) bool { return p.Value(s) > 0 }
}

// In each list, the first that applies is drawn.
var (
	pingMarks = []mark{
		{'x', Red, "failed", counted(history.PingsFailed)},
		{'-', Yellow, "withheld", counted(history.PingsWithheld)},
		{'|', Green, "accepted", counted(history.PingsAccepted)},
	}
	stateMarks = []mark{
		{'!', Red, "incident", counted(history.Incidents)},
		{'#', Red, "unhealthy", func(p *history.Point) bool { return p.State.Blocks() }},
		{'~', Yellow, "warning", func(p *history.Point) bool { return p.State == health.Warning }},
		{'·', Green, "ok", func(p *history.Point) bool { return !p.At.IsZero() }},
	}
)

// marks draws a row of marks, if any applies, and returns the legend of those used.
func (l plot) marks(label string, marks []mark) (legend []string) {
	var line painter
	used := make([]bool, len(marks))
	for i := range l.columns {
		if at := slices.IndexFunc(marks, func(m mark) bool { return m.in(&l.columns[i]) }); at >= 0 {
			used[at] = true
			line.add(l.Printer, marks[at].color, marks[at].glyph)
		} else {
			line.add(l.Printer, line.color, ' ')
		}
	}
	for i, m := range slices.Backward(marks) {
		if used[i] {
			legend = append(legend, string(m.glyph)+" "+m.meaning)
		}
	}
	if legend != nil {
		l.line(label, "│", line.done(l.Printer))
	}
	return legend
}

// draw writes the charts, then the pings and incidents, then the time axis.
func (l plot) draw(charts ...chart) {
	for _, c := range charts {
		l.chart(c)
	}
	fmt.Fprintln(l, l.Paint(Bold, "pings and incidents"))
	legend := slices.Concat(l.marks("pings", pingMarks), l.marks("host", stateMarks))
	width := len(l.columns)
	first, middle, last := l.clock(l.from), l.clock(l.from.Add(l.to.Sub(l.from)/2)), l.clock(l.to)
	if len(first+middle+last)+4 > width {
		middle = ""
	}
	left := (width + len(middle)) / 2
	l.line("", "└", l.Paint(Dim, strings.Repeat("─", width)))
	l.line("", " ", fmt.Sprintf("%s%*s%*s", first, left-len(first), middle, width-left, last))
	fmt.Fprintf(l, "%*s", gutter, "")
	l.wrap(gutter, Dim, strings.Join(legend, "  "))
}
