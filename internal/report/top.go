package report

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode/utf8"

	"headroom/internal/agent"
	"headroom/internal/consumers"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/human"
)

// TopSpan is how far back the sparklines of a View reach.
const TopSpan = 10 * time.Minute

// View is one frame of "headroom top".
type View struct {
	At time.Time `json:"at"`
	health.Verdict
	Figures history.Point      `json:"figures"`
	Holders *consumers.Holders `json:"holders,omitempty"`
	// Heartbeat is nil when no agent answers, and Notice then says why.
	Heartbeat *agent.HeartbeatStatus `json:"heartbeat,omitempty"`
	Notice    string                 `json:"notice,omitempty"`
	Points    []history.Point        `json:"-"`
}

// Top lays a view out in at most height lines of at most width columns.
func (p *Printer) Top(v View, width, height int) []string {
	width = min(max(width, 1), widest)
	head := append([]string{p.topHeadline(v, width)}, p.topMemory(v, width)...)
	var holders []string
	if v.Holders != nil && len(v.Holders.List) > 0 {
		holders = p.holders(*v.Holders, nil)
	}
	sections := [][]string{p.topChecks(v.Checks, width), p.sparklines(v, width), holders}
	// Each section has a blank line above it, and they take turns at the rest.
	kept, room := make([]int, len(sections)), height-len(head)-1
	for turn := range height {
		for i, section := range sections {
			if cost := 2 - min(turn, 1); turn < len(section) && kept[i] == turn && room >= cost {
				kept[i], room = turn+1, room-cost
			}
		}
	}
	if kept[2] == 1 {
		kept[2] = 0 // a heading alone
	}
	lines := head
	for i, section := range sections {
		if kept[i] > 0 {
			lines = append(append(lines, ""), section[:kept[i]]...)
		}
	}
	if room > 0 {
		lines = append(lines, "")
	}
	lines = append(lines[:min(len(lines), max(height-1, 0))], p.nextPing(v))
	for i, line := range lines {
		lines[i] = fit(line, width)
	}
	return lines
}

func (p *Printer) topHeadline(v View, width int) string {
	var headline strings.Builder
	(&Printer{Writer: &headline, Color: p.Color}).Headline(v.Verdict)
	clock := v.At.Local().Format(time.TimeOnly)
	left := fit(strings.TrimSuffix(headline.String(), "\n"), width-len(clock)-1)
	return left + strings.Repeat(" ", max(width-columnsOf(left)-len(clock), 0)) + clock
}

// topMemory divides memory. Of shared_buffers, only what has been touched is held.
func (p *Printer) topMemory(v View, width int) []string {
	m := v.Memory
	if m == nil {
		return nil
	}
	poolSize, hasPool := v.Figures.Get(history.SharedBuffers)
	cacheSize, hasCache := v.Figures.Get(history.CacheSize)
	pool := min(uint64(poolSize), m.Shared, m.Programs())
	cache := min(uint64(cacheSize), m.Programs()-pool)
	segments := []Segment{{"programs", m.Programs() - pool - cache, "█", Blue}}
	if hasPool {
		segments = append(segments, Segment{"shared_buffers", pool, "▓", Purple})
	}
	if hasCache {
		segments = append(segments, Segment{"our cache", cache, "▒", Yellow})
	}
	if m.ARC > 0 {
		segments = append(segments, Segment{"ZFS cache", m.ARC, "▚", Cyan})
	}
	segments = append(segments, Segment{"page cache", m.PageCache, "░", Cyan}, Segment{"unused", m.Unused, "·", Dim})
	var legend []string
	for _, s := range segments {
		legend = append(legend, p.Paint(s.Color, s.Glyph)+" "+s.Name+" "+human.Bytes(s.Bytes))
	}
	legend = append(legend, p.Paint(Bold, human.Bytes(m.Available)+" available"))
	if m.SwapUsed > 0 {
		legend = append(legend, human.Bytes(m.SwapUsed)+" in swap")
	}
	total := " " + human.Bytes(m.Total)
	return append([]string{p.Bar(max(width-len(total), 0), segments) + total}, flow(legend, "  ", width)...)
}

// topChecks gives two lines to each check that is amiss, worst first, and one to
// memory and to disk. The others that pass share theirs.
func (p *Printer) topChecks(checks []health.Check, width int) (lines []string) {
	const indent = len("unhealthy ")
	checks = slices.Clone(checks)
	sort.SliceStable(checks, func(i, j int) bool { return checks[i].State > checks[j].State })
	var passing []string
	for _, c := range checks {
		switch {
		case c.State == health.NotApplicable:
		case c.State == health.OK && c.Name != health.MemoryCheck && c.Name != health.DiskCheck:
			passing = append(passing, human.Text(c.Name))
		default:
			state := p.Paint(StateColor(c.State), fmt.Sprintf("%-9s", c.State))
			text := flow(strings.Fields(human.Text(c.Name+": "+c.Message)), " ", width-indent)
			if c.State == health.OK || len(text) == 1 {
				lines = append(lines, state+" "+strings.Join(text, " "))
			} else {
				lines = append(lines, state+" "+text[0], strings.Repeat(" ", indent)+strings.Join(text[1:], " "))
			}
		}
	}
	for _, line := range flow(passing, " ", width-indent) {
		lines = append(lines, p.Paint(Green, fmt.Sprintf("%-*s", indent, health.OK))+line)
	}
	return lines
}

func (p *Printer) sparklines(v View, width int) (lines []string) {
	const label, figure = len("available memory "), len(" 1023 MiB")
	if width <= label+figure {
		return nil
	}
	columns := history.Columns(v.Points, v.At.Add(-TopSpan), v.At, width-label-figure)
	for _, c := range []chart{availableChart, pageCacheChart, stallChart, cacheHitChart, poolHitChart} {
		e, now := c.extent(columns), ""
		if e.last == nil {
			continue
		}
		if value, ok := v.Figures.Get(c.series); ok {
			now = c.format(value)
		}
		c.rows = 1
		bottom, top := c.scale(e.least, e.most)
		top += (top - bottom) / 7 // a full block would run into the line above
		lines = append(lines, fmt.Sprintf("%-*s%s%*s", label, c.title, p.bars(c, columns, 0, bottom, top), figure, now))
	}
	return lines
}

func (p *Printer) nextPing(v View) string {
	h := v.Heartbeat
	switch {
	case h == nil:
		return p.Paint(Yellow, human.Text(v.Notice))
	case h.Host == "":
		return p.Paint(Yellow, human.Text(h.Notice))
	case h.Withheld != "":
		return p.Paint(Yellow, "next ping withheld: "+human.Text(h.Withheld))
	}
	line := "next ping in " + human.Duration(max(h.NextPing.Sub(v.At).Round(time.Second), time.Second))
	switch {
	case h.LastError != "":
		return line + p.Paint(Red, "; the last failed: "+human.Text(h.LastError))
	case h.Armed:
		return line + "; " + human.Text(h.Host) + " accepted the last at " + timeOn(h.LastPing, v.At)
	}
	return line + p.Paint(Yellow, "; "+human.Text(h.Notice))
}

// flow sets items side by side, in as many lines as they need.
func flow(items []string, space string, width int) (lines []string) {
	for _, item := range items {
		if last := len(lines) - 1; last >= 0 && columnsOf(lines[last]+space+item) <= width {
			lines[last] += space + item
		} else {
			lines = append(lines, item)
		}
	}
	return lines
}

// glyphs calls each with the offset and the columns of every glyph in a painted
// line. It errs on the wide side: all past the drawing characters count double.
func glyphs(line string, each func(offset, columns int)) {
	for i := 0; i < len(line); {
		r, size := utf8.DecodeRuneInString(line[i:])
		switch {
		case r == '\x1b':
			size = strings.IndexByte(line[i:], 'm') + 1
		case r >= 0x1100 && r != '…' && (r < 0x2500 || r > 0x259f):
			each(i, 2)
		default:
			each(i, 1)
		}
		i += max(size, 1)
	}
}

func columnsOf(line string) (n int) {
	glyphs(line, func(_, columns int) { n += columns })
	return n
}

// fit cuts a painted line to width columns.
func fit(line string, width int) string {
	if columnsOf(line) <= width {
		return line
	}
	used, end := 0, 0
	glyphs(line, func(offset, columns int) {
		if used < width {
			end = offset
		}
		used += columns
	})
	if line = line[:end] + "…"; strings.Contains(line, "\x1b") {
		line += "\x1b[0m"
	}
	return line
}
