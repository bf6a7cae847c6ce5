package consumers

import (
	"sync/atomic"
	"time"

	"headroom/internal/human"
	"headroom/probe"
)

const (
	// After a look, the watcher rests for a multiple of the time that it took:
	// 0.1% of a core on a roomy host, and 5% while memory is short.
	restRoomy, restShort = 1000, 20
	// The shortest rests, for a host whose looks cost next to nothing.
	leastRoomy, leastShort = 10 * time.Second, 250 * time.Millisecond
	// longestRest keeps one look that a thrashing host held up from blinding the watcher.
	longestRest = 2 * time.Minute
	// While memory stands still, looks take 0.001% of a core, 5 minutes apart or more.
	restStill, leastStill = 100_000, 5 * time.Minute
)

// Watcher looks, from a goroutine of its own, when samples show a reason to.
// Its methods belong to one goroutine, and never wait.
type Watcher struct {
	asks    chan func()
	done    chan struct{}
	took    atomic.Int64
	askedAt time.Time
	// used and kills are the host's at askedAt.
	used, kills uint64
}

// Watch starts a Watcher of the host under root. Every finding goes to found.
func Watch(root string, found func(Finding)) *Watcher {
	const backlog = 4
	w := &Watcher{asks: make(chan func(), backlog), done: make(chan struct{})}
	go func() {
		defer close(w.done)
		tracker := NewTracker(root)
		for then := range w.asks {
			began := time.Now()
			f, err := tracker.Look()
			if err == nil { // memory that cannot be read is the sampler's to report
				if f.Kill == nil {
					w.took.Store(int64(time.Since(began)))
				}
				found(f)
			}
			if then != nil {
				then()
			}
		}
	}()
	return w
}

// Notice takes each sample. short says that memory is running out.
func (w *Watcher) Notice(now time.Time, s probe.Sample, short bool) {
	if !s.Memory.OK() {
		return
	}
	m := s.Memory.Value
	used := m.Total - m.Available + m.SwapUsed
	moved := max(used, w.used)-min(used, w.used) >= max(m.Total/100, human.MiB)
	took := w.Cost()
	rest := max(took*restStill, leastStill)
	switch {
	case moved && short:
		rest = min(max(took*restShort, leastShort), longestRest)
	case moved:
		rest = min(max(took*restRoomy, leastRoomy), longestRest)
	}
	killed := s.OOMKills.OK() && s.OOMKills.Value != w.kills
	if killed || now.Sub(w.askedAt) >= rest && len(w.asks) == 0 {
		w.askedAt, w.used, w.kills = now, used, s.OOMKills.Value
		w.Ask(nil)
	}
}

// Cost is how long a look takes.
func (w *Watcher) Cost() time.Duration { return time.Duration(w.took.Load()) }

// Ask has a look taken at once, and then calls then, which may be nil. It
// reports false, and does nothing, if too many are waiting.
func (w *Watcher) Ask(then func()) bool {
	select {
	case w.asks <- then:
		return true
	default:
		return false
	}
}

// Close ends the Watcher. The channel closes once the last look is over.
func (w *Watcher) Close() <-chan struct{} {
	close(w.asks)
	return w.done
}
