package agent

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"headroom/internal/config"
	"headroom/internal/consumers"
	"headroom/internal/control"
	"headroom/internal/gate"
	"headroom/internal/health"
	"headroom/internal/history"
)

// The commands behind "headroom history", "why" and "top".
const (
	// FlushCommand writes the history out, and returns what is still Unwritten.
	FlushCommand = "flush"
	// GlanceCommand returns a Glance.
	GlanceCommand = "glance"
)

// lookPatience is how long anything waits to hear who holds memory.
const lookPatience = time.Second

// Unwritten is the point being gathered, and the events that the disk has refused.
type Unwritten struct {
	Points []history.Point `json:"points,omitempty"`
	Events []history.Event `json:"events,omitempty"`
}

// Glance is the latest of what the history records.
type Glance struct {
	Figures history.Point      `json:"figures"`
	Holders *consumers.Holders `json:"holders,omitempty"`
}

// evidence is the chronicle's view of who holds memory.
type evidence struct {
	watcher *consumers.Watcher
	root    string
	// These are shared with the watcher's goroutine.
	short    atomic.Bool
	lastKill atomic.Pointer[kill]
}

type kill struct {
	*consumers.Kill
	at time.Time
}

func (h *chronicle) watch(root string) { h.root, h.watcher = root, consumers.Watch(root, h.found) }

func (h *chronicle) rewatch(c *config.Config) {
	if c.Probe.Root != h.root {
		h.watcher.Close()
		h.watch(c.Probe.Root)
	}
}

// found runs on the watcher's goroutine.
func (h *chronicle) found(f consumers.Finding) {
	h.a.holders.Store(&f.Holders)
	if f.Kill != nil {
		message := consumers.Describe(f.Kill.Victims)
		h.lastKill.Store(&kill{f.Kill, time.Now()})
		h.a.log.printf("%s", message)
		h.record(history.Lasting, history.Killed, message, f.Kill.Before, f.Kill.Victims)
	}
	// If the host hangs before any incident is raised, this is all there will be.
	h.record(history.Latest, history.Held, "", f.Holders, nil)
	if h.short.Load() {
		h.recorder.SyncWithin(history.FineSpan)
	}
}

// gatherEvidence records who holds memory as an incident begins.
func (h *chronicle) gatherEvidence(cause string) {
	switch cause {
	case health.OOMKillCheck, health.DiskCheck, gate.UncleanStop, gate.Drill:
		return // it has evidence of its own, or memory has no part in it
	}
	h.watcher.Ask(func() {
		if holders := h.a.holders.Load(); holders != nil {
			h.record(history.Lasting, history.Held, holders.Top(), *holders, nil)
		}
	})
}

// freshHolders waits a moment for a new look, unless the last is younger than so
// many times its cost. It runs beside the loop, and may return nil.
func (h *chronicle) freshHolders(ctx context.Context, costs int64) *consumers.Holders {
	looked, asked := make(chan struct{}), false
	_ = h.a.do(ctx, func() { // an agent that is stopping makes do with the last look
		if last := h.a.holders.Load(); last == nil || time.Since(last.At).Abs() >= time.Duration(costs)*h.watcher.Cost() {
			asked = h.watcher.Ask(func() { close(looked) })
		}
	})
	if asked {
		await(looked, lookPatience)
	}
	return h.a.holders.Load()
}

// detail names the top consumer in a failure report and, after a kill, its victim.
func (h *chronicle) detail(ctx context.Context) string {
	holders := h.freshHolders(ctx, 0)
	var parts []string
	if k := h.lastKill.Load(); k != nil && time.Since(k.at) < time.Minute {
		parts, holders = append(parts, consumers.Describe(k.Victims)), &k.Before
	}
	if holders != nil && len(holders.List) > 0 {
		parts = append(parts, holders.Top())
	}
	return strings.Join(parts, "; ")
}

func (h *chronicle) handleCommands() {
	control.Handle(&h.a.commands, FlushCommand, func(ctx context.Context, _ none, _ func(any)) (u Unwritten, err error) {
		var refused <-chan []history.Event
		if err := h.a.do(ctx, func() {
			if p, ok := h.gatherer.Open(); ok {
				u.Points = append(u.Points, p)
			}
			refused = h.recorder.Flush()
		}); err != nil {
			return u, err
		}
		select {
		case u.Events = <-refused:
			return u, nil
		case <-ctx.Done():
			return u, ctx.Err()
		}
	})
	control.Handle(&h.a.commands, GlanceCommand, func(ctx context.Context, _ none, _ func(any)) (g Glance, err error) {
		const costs = 50 // so that a live view takes 2% of a core at most
		g.Holders = h.freshHolders(ctx, costs)
		err = h.a.do(ctx, func() { g.Figures = h.latest })
		return g, err
	})
}
