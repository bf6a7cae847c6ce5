package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"headroom/internal/agent"
	"headroom/internal/human"
	"headroom/pgcache"
)

// postgres adds to what the checks have said of the server and its pool.
func (p *Printer) postgres(s agent.Status) {
	if s.Postgres != nil {
		p.keeping(*s.Postgres, s.At)
	}
}

func (p *Printer) keeping(s pgcache.State, now time.Time) {
	if s.Snapshot != nil {
		p.Row("last snapshot", Plain, "%s: %s", When(s.Snapshot.Taken, now), snapshotSize(*s.Snapshot))
		if s.SnapshotError != "" {
			p.Row("", Yellow, "not replaced: %s", s.SnapshotError)
		}
	} else {
		p.Row("last snapshot", Yellow, "%s", cmp.Or(s.SnapshotError, `none yet; "headroom pg snapshot" takes one now`))
	}
	switch r := s.Prewarm; {
	case s.Prewarming:
		p.Row("prewarming", Plain, "%s of %d blocks", shareOf(r.Blocks-r.Remaining(), r.Blocks), r.Blocks)
	case r != nil:
		p.Row("last prewarm", Plain, "%s: %v", When(r.Began, now), r)
	}
}

func snapshotSize(s pgcache.Summary) string {
	return fmt.Sprintf("%d blocks (%s), %s of them hot", s.Counts.Total(),
		human.Bytes(s.Counts.Total()*s.Pool.BlockSize), shareOf(s.Counts.AtLeast(pgcache.HotUsage), s.Counts.Total()))
}

// Snapshot writes what was just stored.
func (p *Printer) Snapshot(s pgcache.Summary) {
	fmt.Fprintf(p, "recorded %s, in %s (%s)\n", snapshotSize(s), human.Text(s.Path), human.Bytes(s.FileSize))
}

// PostgresStatus writes a look at the pool. pageCache is why the relations'
// files were not measured, if they were not.
func (p *Printer) PostgresStatus(s pgcache.Status, pageCache error) {
	r, used := s.Reading, s.Usage.Counts.Total()
	p.Row("server", Plain, "%s %s, up %s", r.Role(), r.Version, human.Duration(r.Uptime.Round(time.Second)))
	p.Row("shared_buffers", Plain, "%s, %s full, %s dirty", human.Bytes(r.Bytes()), human.Percent(s.Fill()), shareOf(s.Usage.Dirty, r.Buffers))
	counts := make([]string, len(s.Usage.Counts))
	for usage, n := range s.Usage.Counts {
		counts[usage] = fmt.Sprintf("%d: %s", usage, shareOf(n, used))
	}
	p.Row("usage counts", Plain, "%s", strings.Join(counts, "  "))
	p.activity(s.Activity)
	p.keeping(s.State, r.Time)
	p.problems(s.Problems)
	if len(s.Relations) == 0 {
		return
	}
	fmt.Fprintln(p)
	p.relations(s)
	if errors.Is(pageCache, fs.ErrPermission) || errors.Is(pageCache, fs.ErrNotExist) {
		fmt.Fprintln(p, p.Paint(Dim, "For the page cache, run this as root or postgres on the server's host."))
	} else if pageCache != nil {
		p.Row("page cache", Yellow, "not measured: %v", pageCache)
	}
}

// PostgresAway writes what is known of a server that could not be read.
func (p *Printer) PostgresAway(s pgcache.Status, now time.Time) {
	state, next := "unreachable", "start the server, or correct postgres.dsn"
	if s.Refused {
		state, next = "up, but cannot be read", "do as the message above says"
	}
	if s.Snapshot != nil && !s.Refused {
		next += `; the agent then loads the snapshot, and so does "headroom pg prewarm"`
	}
	p.Row("server", Red, "%s", state)
	p.problems(append([]string{s.Error}, s.Problems...))
	p.keeping(s.State, now)
	p.Row("next step", Plain, "%s", next)
}

func (p *Printer) activity(a *pgcache.Activity) {
	if a == nil {
		p.Row("turnover", Plain, "not known: the counters were just reset")
		return
	}
	window := human.Duration(a.Window.Round(time.Second))
	if ratio, ok := a.HitRatio(); ok {
		p.Row("hit ratio", Plain, "%s of %.0f accesses a second, over %s", human.Percent(ratio), float64(a.Accesses())/a.Window.Seconds(), window)
	} else {
		p.Row("hit ratio", Plain, "none: the server was idle for %s", window)
	}
	p.Row("turnover", Plain, "%.2f pools a minute, over %s", a.Turnover, window)
}

func (p *Printer) relations(s pgcache.Status) {
	const layout = "%9s %7s %6s %9s %10s %10s  %s"
	fmt.Fprintln(p, p.Paint(Bold, fmt.Sprintf(layout, "BUFFERS", "OF POOL", "HOT", "SIZE", "IN BUFFERS", "PAGE CACHE", "RELATION")))
	for _, r := range s.Relations {
		blocks, size, cached := r.Buffers.Total(), "-", "-"
		if r.Bytes > 0 {
			size = human.Bytes(r.Bytes)
		}
		if r.PageCache != nil {
			cached = shareOf(r.PageCache.Resident, r.PageCache.Bytes)
		}
		held := blocks * s.Reading.BlockSize
		fmt.Fprintf(p, layout+"\n", human.Bytes(held), shareOf(blocks, s.Reading.Buffers), shareOf(r.Buffers.AtLeast(pgcache.HotUsage), blocks),
			size, shareOf(held, r.Bytes), cached, human.Text(cmp.Or(r.Database, "(shared)")+": "+r.Name))
	}
}

// problems are not wrapped, since they end in commands to copy.
func (p *Printer) problems(problems []string) {
	for _, problem := range problems {
		fmt.Fprintln(p, p.Paint(Yellow, human.Text(problem)))
	}
}

// Prewarm writes what a prewarm loaded and skipped.
func (p *Printer) Prewarm(r pgcache.Report) {
	fmt.Fprintln(p, r)
	p.problems(r.Problems)
}

// PrewarmProgress redraws a bar, on a terminal only.
func (p *Printer) PrewarmProgress(r pgcache.Report) {
	const cells = 20
	if p.Width == 0 {
		return
	}
	done := r.Blocks - r.Remaining()
	filled := int(min(cells*done/max(r.Blocks, 1), cells))
	line := fmt.Sprintf("[%-*s] %s, %s loaded", cells, strings.Repeat("#", filled), shareOf(done, r.Blocks), human.Bytes(r.Loaded*r.Pool.BlockSize))
	fmt.Fprintf(p, "\r%-*.*s", p.Width-1, p.Width-1, line)
}

// EndProgress clears the bar.
func (p *Printer) EndProgress() {
	if p.Width > 0 {
		fmt.Fprintf(p, "\r%*s\r", p.Width-1, "")
	}
}
