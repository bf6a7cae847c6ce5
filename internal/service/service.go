// Package service says whether the services that matter are up: systemd units,
// and URLs on this host. Each is asked from a goroutine of its own, so a verdict
// never waits for one. It knows nothing of pings.
package service

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
)

// CheckPrefix begins the name of every service's check.
const CheckPrefix = "service:"

// bootAllowance is how long after the host's boot a service may take to come up.
// The agent starts before most, and some wait for a database to recover.
const bootAllowance = 5 * time.Minute

// Config names one service. It has a Unit or a URL.
type Config struct {
	health.Policy
	Name string
	Unit string
	// Bus is the path of the system bus's socket.
	Bus string
	// URL may hold a secret, and is never shown.
	URL string
	// Host replaces the URL's host in the request, and as the certificate's name.
	Host string
	// Status is the one that the URL must answer with. Zero is any from 200 to 399.
	Status            int
	Interval, Timeout time.Duration
}

// Watcher follows a set of services. Its zero value follows none, and costs
// nothing. It is not safe for concurrent use.
type Watcher struct {
	// Uptime is the host's, or zero if it is unknown.
	Uptime  time.Duration
	watches []*watch
	bus     bus
}

type watch struct {
	Config
	answer   atomic.Pointer[answer]
	answered chan struct{}
	cancel   context.CancelFunc
	wasUp    bool
}

type answer struct {
	health.Check
	asked time.Time
}

// Follow replaces the set, until ctx ends. A service whose settings stay keeps
// its answer. changed is called from another goroutine when a state changes.
func (w *Watcher) Follow(ctx context.Context, services []Config, changed func()) {
	old := map[Config]*watch{}
	for _, watch := range w.watches {
		old[watch.Config] = watch
	}
	w.watches = nil
	for _, c := range services {
		next := old[c]
		if delete(old, c); next == nil {
			next = w.start(ctx, c, changed)
		}
		w.watches = append(w.watches, next)
	}
	for _, watch := range old {
		watch.cancel()
	}
}

func (w *Watcher) start(ctx context.Context, c Config, changed func()) *watch {
	ctx, cancel := context.WithCancel(ctx)
	next := &watch{Config: c, answered: make(chan struct{}), cancel: cancel}
	go func() {
		ticker := time.NewTicker(c.Interval)
		defer ticker.Stop()
		answered := sync.OnceFunc(func() { close(next.answered) })
		defer answered()
		for {
			a := &answer{asked: time.Now()}
			if a.Check = c.ask(ctx, &w.bus); ctx.Err() != nil {
				return
			}
			if before := next.answer.Swap(a); before == nil || before.State != a.State || c.stale(before, time.Now()) {
				changed()
			}
			answered()
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
	}()
	return next
}

func (c Config) ask(ctx context.Context, b *bus) health.Check {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	if c.Unit != "" {
		return c.askSystemd(ctx, b)
	}
	return c.askURL(ctx)
}

// stale reports whether the next answer should have come by now.
func (c Config) stale(a *answer, now time.Time) bool {
	const slack = time.Second
	return now.Sub(a.asked) > max(c.Interval, c.Timeout)+c.Timeout+slack
}

// Judge adds each service's check to a verdict. While starting, one that has yet
// to answer is left out: the caller must then send no ping.
func (w *Watcher) Judge(v *health.Verdict, now time.Time, starting bool) {
	for _, watch := range w.watches {
		if watch.answer.Load() != nil || !starting {
			c := watch.check(now)
			if watch.wasUp = watch.wasUp || c.State == health.OK; !watch.wasUp && w.Uptime > 0 && w.Uptime < bootAllowance {
				c.Sustain += bootAllowance
			}
			v.Add(c)
		}
	}
}

func (w *watch) check(now time.Time) health.Check {
	policy, a := w.Policy, w.answer.Load()
	c := health.Check{State: health.Unknown, Message: "has yet to answer"}
	switch {
	case a == nil:
		c.Pending = true
		policy.Sustain += w.Timeout // it is no incident to be within one's time
	case w.stale(a, now):
		c.Message = fmt.Sprintf("its last answer is %s old, and one is due every %s; the agent may have been frozen",
			human.Duration(now.Sub(a.asked)), human.Duration(w.Interval))
	default:
		c = a.Check
	}
	return policy.Apply(CheckPrefix+w.Name, c)
}

// Await returns when every service has answered once, or has had its time to.
func (w *Watcher) Await() {
	for _, watch := range w.watches {
		<-watch.answered
	}
}
