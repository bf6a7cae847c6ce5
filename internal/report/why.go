package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"headroom/internal/consumers"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/human"
	"headroom/internal/why"
)

// A long timeline keeps this many entries at each end.
const timelineEnds = 12

// History plots the points between two times, and lists the incidents among them.
func (p *Printer) History(points []history.Point, incidents []why.Incident, from, to time.Time) {
	l := p.newPlot(points, from, to)
	if !slices.ContainsFunc(l.columns, func(c history.Point) bool { return !c.At.IsZero() }) {
		p.wrap(0, Plain, "Nothing was recorded in the last "+human.Duration(to.Sub(from))+`; try a longer --since, or see "headroom why".`)
		return
	}
	column := l.to.Sub(l.from) / time.Duration(len(l.columns))
	p.wrap(0, Plain, fmt.Sprintf("The last %s. Each column has the worst of %s; a blank was not recorded.",
		human.Duration(l.to.Sub(l.from).Round(time.Second)), human.Duration(max(column, history.FineSpan).Round(time.Second))))
	fmt.Fprintln(p)
	l.draw(availableChart, pageCacheChart, swapChart, stallChart, ioChart, diskChart, cacheHitChart, poolHitChart)
	if len(incidents) > 0 {
		fmt.Fprintln(p)
		p.Incidents(incidents)
	}
}

// Incidents lists the latest of some incidents, oldest first.
func (p *Printer) Incidents(incidents []why.Incident) {
	const most = 8
	title := "Incidents"
	if len(incidents) > most {
		title = fmt.Sprintf("The last %d of %d incidents", most, len(incidents))
	}
	fmt.Fprintf(p, "%s %s\n", p.Paint(Bold, title), p.Paint(Dim, `("headroom why N" explains one)`))
	for _, i := range slices.Backward(incidents[:min(len(incidents), most)]) {
		label := fmt.Sprintf("%3d  %s  ", i.Number, i.At.Local().Format(time.DateTime))
		fmt.Fprint(p, label)
		p.wrap(len(label), Plain, i.Summary)
	}
}

// Explanation writes all that is known of an incident.
func (p *Printer) Explanation(x *why.Explanation, now time.Time) {
	p.wrap(0, Bold, fmt.Sprintf("Incident %d, at %s: %s.", x.Number, When(x.At, now), x.Summary))
	fmt.Fprintln(p)
	p.timeline(x)
	if len(x.Points) > 0 {
		fmt.Fprintln(p)
		p.newPlot(x.Points, x.From, x.To).draw(chartsFor(x)...)
	}
	if h := x.Holders; h != nil {
		fmt.Fprintln(p)
		p.wrap(0, Bold, fmt.Sprintf("Who held memory at %s, by %s, and what they gained since %s",
			timeOn(h.At, x.At), h.Source, timeOn(h.Since, x.At)))
		for _, line := range p.holders(*h, x.Victims) {
			fmt.Fprintln(p, line)
		}
	}
	if x.Cache != nil && x.Holders != nil || x.Pings != nil {
		fmt.Fprintln(p)
	}
	if c := x.Cache; c != nil && c.GivenBack > 0 {
		p.Row("our cache", Plain, "gave back %s; it held %s at most", human.Bytes(c.GivenBack), human.Bytes(c.Largest))
	} else if c != nil && x.Holders != nil {
		p.Row("our cache", Plain, "gave nothing back; it held %s at most", human.Bytes(c.Largest))
	}
	if x.Pings != nil {
		p.Row("pings", Plain, "%s", pingWords(*x.Pings, x.At))
	}
}

// chartsFor adds to available memory whatever bears on the causes.
func chartsFor(x *why.Explanation) []chart {
	charts := []chart{availableChart}
	if stallChart.extent(x.Points).most >= 0.01 {
		charts = append(charts, stallChart)
	}
	if swap := swapChart.extent(x.Points); swap.most > swap.least+human.MiB {
		charts = append(charts, swapChart)
	}
	for _, cause := range x.Causes {
		switch cause {
		case health.DiskCheck:
			charts = append(charts, diskChart)
		case health.ThrashingCheck:
			charts = append(charts, pageCacheChart, ioChart)
		case health.SharedBuffersCheck:
			charts = append(charts, poolHitChart)
		}
	}
	return charts
}

// timeOn gives a time, with its date unless that is day's.
func timeOn(t, day time.Time) string { return dateUnless(t, day) + t.Local().Format(time.TimeOnly) }

func dateUnless(t, day time.Time) string {
	if t.Local().Format(time.DateOnly) == day.Local().Format(time.DateOnly) {
		return ""
	}
	return t.Local().Format("Jan 2 ")
}

func (p *Printer) timeline(x *why.Explanation) {
	for i, entry := range x.Timeline {
		if skipped := len(x.Timeline) - 2*timelineEnds; skipped > 1 && i >= timelineEnds && i < timelineEnds+skipped {
			if i == timelineEnds {
				fmt.Fprintln(p, p.Paint(Dim, fmt.Sprintf("  ... %d more, which --json has", skipped)))
			}
			continue
		}
		color := Plain
		if entry.State != health.NotApplicable {
			color = StateColor(entry.State)
		}
		label := "  " + timeOn(entry.At, x.At) + "  "
		fmt.Fprint(p, label)
		p.wrap(len(label), color, entry.Message)
	}
}

// holders returns a table, heading first. The name comes last, since it may be of any width.
func (p *Printer) holders(h consumers.Holders, victims []consumers.Victim) []string {
	const layout = "%10s %10s  %s"
	lines := []string{p.Paint(Dim, fmt.Sprintf(layout, "holds", "gained", "name"))}
	for _, holder := range h.List {
		gained, color, name := "", Plain, human.Text(holder.Name)
		if holder.Gained >= human.MiB/2 {
			gained = "+" + human.Bytes(holder.Gained)
		} else if holder.Gained <= -human.MiB/2 {
			gained = human.Bytes(holder.Gained)
		}
		var notes []string
		if holder.Shared >= human.MiB && holder.Shared < holder.Bytes {
			notes = append(notes, human.Bytes(holder.Shared)+" of it shared")
		}
		if holder.Swap >= human.MiB {
			notes = append(notes, human.Bytes(holder.Swap)+" more in swap")
		}
		if slices.ContainsFunc(victims, func(v consumers.Victim) bool { return v.Name == holder.Name }) {
			notes, color = append(notes, "lost a process to the OOM killer"), Red
		}
		if notes != nil {
			name += " (" + strings.Join(notes, "; ") + ")"
		}
		lines = append(lines, p.Paint(color, fmt.Sprintf(layout, human.Bytes(holder.Bytes), gained, name)))
	}
	return lines
}

func pingWords(pings why.Pings, day time.Time) string {
	const mostListed = 6
	minute := func(t time.Time) string { return dateUnless(t, day) + t.Local().Format("15:04") }
	var parts, minutes []string
	if !pings.LastAccepted.IsZero() {
		parts = append(parts, "last accepted at "+minute(pings.LastAccepted))
	}
	for _, at := range pings.WithheldAt {
		minutes = append(minutes, minute(at))
	}
	switch minutes = slices.Compact(minutes); {
	case len(minutes) > mostListed:
		parts = append(parts, fmt.Sprintf("%d withheld, from %s to %s", pings.Withheld, minutes[0], minutes[len(minutes)-1]))
	case len(minutes) > 0:
		parts = append(parts, fmt.Sprintf("%d withheld, at %s", pings.Withheld, strings.Join(minutes, ", ")))
	default:
		parts = append(parts, "none withheld")
	}
	if pings.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", pings.Failed))
	}
	if len(pings.Interludes) > 0 {
		parts = append(parts, "some got through in between, from "+timeOn(pings.Interludes[0], day))
	}
	if pings.Resumed.IsZero() {
		return strings.Join(append(parts, "none accepted since"), "; ")
	}
	return strings.Join(append(parts, "resumed at "+timeOn(pings.Resumed, day)), "; ")
}

// NoIncidents says that there is nothing to explain, and for how long that has been so.
func (p *Printer) NoIncidents(points []history.Point, now time.Time) {
	if len(points) == 0 {
		p.wrap(0, Plain, "The history is empty.")
		return
	}
	p.wrap(0, Plain, "No incident, failed ping or absence of the agent is on record. The history starts at "+When(points[0].At.Add(-points[0].Span), now)+
		`. If the receiver alerted all the same, compare its period and grace with those in "headroom status".`)
}
