package report

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"headroom/internal/health"
	"headroom/internal/human"
	"headroom/probe"
)

// Verdict writes the overall state, the division of memory, and each check.
func (p *Printer) Verdict(v health.Verdict) {
	p.Headline(v)
	if v.Memory != nil {
		fmt.Fprintln(p)
		p.memory(*v.Memory)
	}
	fmt.Fprintln(p)
	p.Checks(v.Checks)
}

// Headline writes the one line that a monitoring plugin leads with.
func (p *Printer) Headline(v health.Verdict) {
	var amiss []string
	for _, c := range v.Checks {
		if c.State == v.State {
			amiss = append(amiss, c.Name)
		}
	}
	if v.State <= health.OK {
		amiss = []string{"every check passes"}
	}
	fmt.Fprintf(p, "%s: %s\n", p.Paint(StateColor(v.State), strings.ToUpper(v.State.Words())), human.Text(strings.Join(amiss, ", ")))
}

// Checks writes a row for each, with the states in one column.
func (p *Printer) Checks(checks []health.Check) {
	const stateWidth, widest = len("unhealthy  "), 2 * labelWidth
	width := labelWidth
	for _, c := range checks {
		width = min(max(width, utf8.RuneCountInString(c.Name)+1), widest)
	}
	for _, c := range checks {
		state := c.State.String()
		if c.State == health.NotApplicable {
			state = "n/a"
		}
		fmt.Fprintf(p, "%-*s%s%*s", width, human.Text(c.Name)+" ", p.Paint(StateColor(c.State), state), stateWidth-len(state), "")
		p.wrap(width+stateWidth, Plain, c.Message)
	}
}

// Segment is one part of a bar.
type Segment struct {
	Name  string
	Bytes uint64
	Glyph string
	Color Color
}

// Bar draws segments in proportion, in exactly width columns.
func (p *Printer) Bar(width int, segments []Segment) string {
	var total, sum uint64
	for _, s := range segments {
		total += s.Bytes
	}
	var bar strings.Builder
	drawn := 0
	for _, s := range segments {
		sum += s.Bytes
		end := int(float64(sum)/float64(max(total, 1))*float64(width) + 0.5)
		bar.WriteString(p.Paint(s.Color, strings.Repeat(s.Glyph, end-drawn)))
		drawn = end
	}
	return bar.String()
}

// memory shows at a glance that what looks used is largely there for the taking.
func (p *Printer) memory(m probe.Memory) {
	const width = 60
	segments := []Segment{{"programs", m.Programs(), "█", Blue}, {"page cache", m.PageCache, "▒", Cyan}}
	if m.ARC > 0 {
		segments = append(segments, Segment{"ZFS cache", m.ARC, "▓", Cyan})
	}
	segments = append(segments, Segment{"unused", m.Unused, "·", Dim})
	var legend []string
	for _, s := range segments {
		legend = append(legend, p.Paint(s.Color, s.Glyph)+" "+s.Name+" "+human.Bytes(s.Bytes))
	}
	fmt.Fprintf(p, "%s %s\n%s\n", p.Bar(width, segments), human.Bytes(m.Total), strings.Join(legend, "   "))
	note := human.Bytes(m.Available) + " is available"
	if m.Available > m.Unused {
		note += ": the kernel gives the page cache back as programs need it"
	}
	if m.SwapUsed > 0 {
		note += fmt.Sprintf(". Swap holds %s of %s", human.Bytes(m.SwapUsed), human.Bytes(m.SwapTotal))
	}
	p.wrap(0, Plain, note+".")
}
