package report

import (
	"fmt"
	"slices"

	"headroom/internal/human"
	"headroom/pgcache"
)

// Files writes the paths that were asked for, and then the top files within them.
func (p *Printer) Files(s pgcache.Survey) {
	const layout = "%9s %6s %9s %9s  %s"
	table := func(heading string, files []pgcache.File) {
		fmt.Fprintln(p, p.Paint(Bold, fmt.Sprintf(layout, "RESIDENT", "SHARE", "DIRTY", "SIZE", heading)))
		for _, f := range files {
			dirty := human.Bytes(f.Dirty)
			if f.DirtyUnknown {
				dirty = "?"
			}
			fmt.Fprintf(p, layout+"\n", human.Bytes(f.Resident), shareOf(f.Resident, f.Bytes), dirty, human.Bytes(f.Bytes), human.Text(f.Path))
		}
	}
	named := map[string]bool{}
	for _, path := range s.Paths {
		named[path.Path] = true
	}
	if paths := s.Paths; len(paths) > 1 {
		table("PATH", append(slices.Clip(paths), pgcache.File{Path: "total", Residency: s.Total}))
	} else if len(paths) == 1 {
		table("PATH", paths)
	}
	if slices.ContainsFunc(s.Files, func(f pgcache.File) bool { return !named[f.Path] }) {
		fmt.Fprintln(p)
		table(fmt.Sprintf("FILE (%d of %d)", len(s.Files), s.Count), s.Files)
	}
	for _, problem := range s.Problems {
		p.Row("not measured", Yellow, "%s", problem)
	}
	if more := s.Skipped - len(s.Problems); more > 0 {
		p.Row("not measured", Yellow, "%d more", more)
	}
}

// shareOf has nothing to say of an empty whole, or one that is not known.
func shareOf(part, whole int64) string {
	if whole <= 0 {
		return "-"
	}
	return human.Percent(min(float64(part)/float64(whole), 1))
}
