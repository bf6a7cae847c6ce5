package report

import (
	"fmt"
	"strings"

	"headroom/internal/advice"
	"headroom/internal/human"
)

// Advice writes each finding with its evidence and its setting.
func (p *Printer) Advice(r advice.Report) {
	colors := map[advice.Action]Color{advice.Keep: Green, advice.Change: Yellow, advice.Wait: Purple}
	for i, f := range r.Findings {
		if i > 0 {
			fmt.Fprintln(p)
		}
		p.Row(f.Subject, colors[f.Action], "%s", f.Advice)
		p.Row("  evidence", Plain, "%s", f.Evidence)
		if f.Subject == advice.CacheSubject {
			p.curve(r.Curve)
		}
		if f.Setting != "" {
			label := "  setting"
			for line := range strings.SplitSeq(f.Setting, "\n") {
				p.Row(label, Bold, "%s", line)
				label = ""
			}
			p.Row("  where", Plain, "%s", f.Where)
		}
	}
}

func (p *Printer) curve(points []advice.Point) {
	if len(points) == 0 {
		return
	}
	sizes, misses := fmt.Sprintf("%-*s", labelWidth, "  at a limit"), fmt.Sprintf("%-*s", labelWidth, "  misses")
	for _, point := range points {
		sizes += fmt.Sprintf("%10s", human.Bytes(point.Limit))
		misses += fmt.Sprintf("%10s", human.Percent(point.MissRatio))
	}
	fmt.Fprintf(p, "%s\n%s\n", sizes, misses)
}
