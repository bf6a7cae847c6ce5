package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"headroom/internal/agent"
	"headroom/internal/consumers"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/probe"
)

// crowdedView has more of everything than a screen holds.
func crowdedView() View {
	v := View{At: time.Unix(1_800_000_000, 0), Holders: &consumers.Holders{}}
	v.Heartbeat = &agent.HeartbeatStatus{Host: "receiver", Armed: true, NextPing: v.At.Add(4 * time.Minute)}
	v.Memory = &probe.Memory{Total: 400 << 20, Available: 90 << 20, Unused: 10 << 20, PageCache: 90 << 20, Shared: 100 << 20}
	v.Figures = history.Measure(v.At, v.Verdict, health.MemoryRule{})
	for series, value := range map[history.Series]float64{
		history.SharedBuffers: 128 << 20, history.CacheSize: 30 << 20, history.CacheHitRatio: 0.9, history.PostgresHitRatio: 1, history.MemoryStall: 0,
	} {
		v.Figures.Add(series, value)
	}
	v.Points = []history.Point{v.Figures}
	for n := range 10 {
		v.Add(health.Check{Name: fmt.Sprint("check", n), State: health.State(n % 5), Message: strings.Repeat("long ", 40)})
		v.Holders.List = append(v.Holders.List, consumers.Holder{Name: "\x1b[2J" + strings.Repeat("漢", 40), Bytes: 1 << 20})
	}
	return v
}

func TestTopFitsEveryScreen(t *testing.T) {
	v := crowdedView()
	for _, p := range []*Printer{{}, {Color: true}} {
		for _, width := range []int{1, 2, 9, 26, 27, 40, 80, 300} {
			for height := 1; height < 40; height++ {
				lines := p.Top(v, width, height)
				for _, line := range lines {
					if len(lines) > height || columnsOf(line) > width || strings.Contains(line, "\x1b[2J") || !p.Color && strings.Contains(line, "\x1b") {
						t.Fatalf("at %d by %d, one of %d lines is %q", width, height, len(lines), line)
					}
				}
			}
		}
	}
}

func TestTopHasEveryPartAt80By24(t *testing.T) {
	screen := strings.Join(new(Printer).Top(crowdedView(), 80, 24), "\n")
	// Of shared_buffers' 128 MiB, only 100 have been touched.
	for _, want := range []string{
		"programs 170 MiB", "shared_buffers 100 MiB", "our cache 30 MiB", "page cache 90 MiB", "unused 10 MiB",
		"unhealthy check4", "available memory", "PostgreSQL hits", "漢", "next ping in 4m",
	} {
		if !strings.Contains(screen, want) {
			t.Errorf("no %q in\n%s", want, screen)
		}
	}
}

func TestAPlotKeepsASpikeAndLeavesAGapBlank(t *testing.T) {
	from := time.Unix(1_800_000_000, 0)
	var points []history.Point
	for n := range 68 * 60 {
		p := history.Point{At: from.Add(time.Duration(n+1) * time.Minute), Span: time.Minute}
		if p.Add(history.PageCache, 100<<20); n == 90 {
			p.Add(history.PageCache, 1<<20)
			p.Add(history.Incidents, 1)
		}
		if n/60 != 3 {
			points = append(points, p)
		}
	}
	var out strings.Builder
	New(&out).History(points, nil, from, from.Add(68*time.Hour))
	for _, want := range []string{"lowest 1 MiB", "100 MiB ┤█ █ ██", "0 B ┤█▁█ ██", "host │·!· ··"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}
