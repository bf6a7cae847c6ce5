package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"headroom/bench/internal/measure"
	"headroom/internal/consumers"
	"headroom/internal/fakehost"
	"headroom/internal/health"
	"headroom/internal/history"
)

// size is how much a host has of everything that can grow.
type size struct{ consumers, mounts, namedDisks, services, days int }

// Ten times this fills the history, and is near the limit of 32 services.
var usual = size{consumers: 500, mounts: 50, namedDisks: 20, services: 3, days: 3}

func (s size) times(n int) size {
	return size{n * s.consumers, n * s.mounts, n * s.namedDisks, n * s.services, n * s.days}
}

func (s size) String() string {
	return fmt.Sprintf("%d processes or units, %d mounts, %d [[disk]] and %d [[service]] entries, %d days of history",
		s.consumers, s.mounts, s.namedDisks, s.services, s.days)
}

// source is how a host accounts for its memory.
type source int

const (
	byProcess source = iota
	byUnit
)

func (s source) String() string { return [...]string{"processes", "units"}[s] }

func mountPoint(n int) string { return fmt.Sprint("/srv/volume-", n) }

// populate gives every consumer a name of its own, and makes a tenth of the mounts read-only.
func populate(host *fakehost.Host, size size, source source) {
	for n := range size.consumers {
		if held := uint64(1 + n*n%97); source == byUnit {
			host.SetUnit(fmt.Sprintf("system.slice/app-%d.service", n), fakehost.Unit{Anon: held})
		} else {
			host.SetProcess(100+n, fmt.Sprint("app-", n), held, 0)
		}
	}
	var mountinfo strings.Builder
	for n := range size.mounts {
		mode := "rw"
		if n%10 == 9 {
			mode = "ro"
		}
		fmt.Fprintf(&mountinfo, "%[1]d 1 253:%[1]d / %[2]s %[3]s,relatime shared:%[1]d - ext4 /dev/dm-%[1]d %[3]s\n", 100+n, mountPoint(n), mode)
		measure.Check(os.MkdirAll(filepath.Join(host.Root, mountPoint(n)), 0o755))
	}
	host.Write("proc/self/mountinfo", mountinfo.String())
	host.Write("proc/1/mountinfo", mountinfo.String())
}

// writeHistory has a change and an incident about every 40 minutes.
func writeHistory(stateDir string, days int) {
	measure.Check(os.MkdirAll(stateDir, 0o700))
	w, _ := history.NewWriter(history.Path(stateDir))
	holders := &consumers.Holders{List: slices.Repeat([]consumers.Holder{{Name: "postgresql@15-main.service", Bytes: 1 << 27, Gained: 1 << 20}}, 10)}
	message, points, now := strings.Repeat("a message ", 20), days*int(24*time.Hour/history.FineSpan), time.Now()
	for n := range points {
		p := history.Point{At: now.Add(time.Duration(n-points) * history.FineSpan), Span: history.FineSpan, State: health.OK}
		for s := range history.PingsAccepted {
			p.Add(s, 0.6+0.3*math.Sin(float64(n)/3000+float64(s)))
		}
		if w.AddPoint(p); n%250 == 0 {
			w.AddEvent(history.Passing, history.Event{At: p.At, Kind: "changed", Cause: "memory", Message: message})
			w.AddEvent(history.Lasting, history.Event{At: p.At, Kind: "incident", Cause: "memory", Message: message, Holders: holders})
		}
	}
	measure.Check(w.Close())
}
