// Package cachehost keeps a cache and its server running as the configuration
// says: it sizes the cache, opens its sockets or adopts systemd's, and follows
// reloads. It knows nothing of the host's health. No fault here is fatal; each
// is reported, and tried again.
package cachehost

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/server"
	"headroom/internal/cachenotify"
	"headroom/internal/human"
)

// retryInterval is the wait after a fault, such as an address that is not up yet.
const retryInterval = 5 * time.Second

// Config is the [cache] section.
type Config struct {
	// Listen is empty when the cache is off.
	Listen               []Address
	MaxMemory, MinMemory human.Amount
	Policy               cacheengine.Policy
	Samples              int
	Password             string
	TCPWithoutPassword   bool
	Jitter               []server.Jitter
	Notify               cachenotify.Config
}

// Bounds returns the two limits in bytes, on a host with total bytes of memory.
func (c Config) Bounds(total uint64) (least, most int64) {
	most = min(max(int64(c.MaxMemory.Of(total)), cacheengine.MinMemory), cacheengine.MaxMemory)
	return min(max(int64(c.MinMemory.Of(total)), cacheengine.MinMemory), most), most
}

// State is what a Host is running. Once published it never changes.
type State struct {
	// Cache and Server are nil when the cache is off or could not start.
	Cache  *cacheengine.Cache
	Server *server.Server
	// MinMemory and MaxMemory bound the cache's limit.
	MinMemory, MaxMemory int64
	Listening            []Address
	// Notify is nil unless the cache listens to PostgreSQL.
	Notify *cachenotify.Listener
	// Problems says what the configuration asks for and could not be had.
	Problems []string
}

// Host runs one cache at a time. Its methods are safe for concurrent use.
type Host struct {
	logf    func(format string, args ...any)
	state   atomic.Pointer[State]
	wanted  atomic.Pointer[wish]
	recent  atomic.Pointer[Status]
	changed chan struct{}
	asked   chan struct{}
	stop    chan struct{}
	stopped chan struct{}

	// The rest belongs to the goroutine that runs keep.
	cache   *cacheengine.Cache
	made    cacheengine.Config
	server  *server.Server
	most    int64
	sockets sockets
	notify  notifications
}

// wish is a configuration, and the memory of the host that it is for.
type wish struct {
	Config
	total uint64
}

// Start returns once the cache is listening, or has failed to. The inherited
// sockets are served whenever the cache is on, and become the Host's.
func Start(c Config, total uint64, inherited []net.Listener, logf func(format string, args ...any)) *Host {
	h := &Host{
		logf: logf, sockets: newSockets(inherited),
		changed: make(chan struct{}, 1), asked: make(chan struct{}, 1),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	h.state.Store(&State{})
	h.wanted.Store(&wish{c, total})
	h.apply()
	go h.keep()
	return h
}

// State returns what is running now. It never blocks.
func (h *Host) State() *State { return h.state.Load() }

// Reconfigure has the Host adopt c shortly. It never blocks.
func (h *Host) Reconfigure(c Config, total uint64) {
	h.wanted.Store(&wish{c, total})
	signal(h.changed)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Close stops the cache and removes the sockets that the Host made.
func (h *Host) Close() {
	close(h.stop)
	<-h.stopped
}

func (h *Host) keep() {
	defer close(h.stopped)
	var retry <-chan time.Time
	for {
		if retry == nil && len(h.State().Problems) > 0 {
			retry = time.After(retryInterval)
		}
		var failed <-chan struct{}
		if h.server != nil {
			failed = h.server.Done()
		}
		select {
		case <-h.changed:
			h.apply()
		case <-h.asked:
			h.recent.Store(h.State().status())
		case <-retry:
			retry = nil
			h.apply()
		case <-failed:
			h.shutDown()
			h.sockets.turnAway()
			h.state.Store(&State{Problems: []string{"the cache's server failed, and will be restarted; the log has the details"}})
		case <-h.stop:
			h.shutDown()
			h.sockets.close()
			return
		}
	}
}

// apply makes what runs match what is wanted, as far as it can.
func (h *Host) apply() {
	w, before := h.wanted.Load(), h.State()
	next := &State{}
	if len(w.Listen) == 0 {
		h.shutDown()
	} else if err := h.run(w, next); err != nil {
		next.Problems = append(next.Problems, "the cache cannot start: "+err.Error())
	}
	h.sockets.turnAway()
	h.state.Store(next)
	if next.Cache != nil && len(next.Listening) > 0 && (next.MaxMemory != before.MaxMemory || !slices.Equal(next.Listening, before.Listening)) {
		h.logf("the cache holds up to %s, on %s", human.Bytes(next.MaxMemory), Join(next.Listening))
	}
}

func (h *Host) run(w *wish, next *State) error {
	next.MinMemory, next.MaxMemory = w.Bounds(w.total)
	want := cacheengine.Config{MaxMemory: next.MaxMemory, Policy: w.Policy, Samples: w.Samples}
	if h.cache != nil && (want.MaxMemory > h.made.MaxMemory || want.Policy != h.made.Policy || want.Samples != h.made.Samples) {
		h.logf("the cache restarts empty, for a larger max_memory or another policy")
		h.shutDown()
	}
	if h.cache == nil {
		if err := h.create(want); err != nil {
			return err
		}
	}
	// A cache that has given way stays small, until it is let grow again.
	if limit := h.cache.Stats().Limit; limit == h.most || limit > next.MaxMemory {
		if err := h.cache.SetLimit(next.MaxMemory); err != nil {
			return err
		}
	}
	h.most = next.MaxMemory
	next.Cache, next.Server = h.cache, h.server
	next.Notify = h.protectOrigin(w.Config)
	next.Listening, next.Problems = h.sockets.serve(h.server, w.Config)
	return nil
}

func (h *Host) create(c cacheengine.Config) error {
	cache, err := cacheengine.New(c)
	if err != nil {
		return fmt.Errorf("%w; lower cache.max_memory", err)
	}
	s, err := server.New(cache, server.Config{Logf: h.logf})
	if err != nil {
		return errors.Join(err, cache.Close())
	}
	cache.StartEstimator()
	h.cache, h.made, h.server, h.most = cache, c, s, c.MaxMemory
	return nil
}

func (h *Host) shutDown() {
	if h.cache == nil {
		return
	}
	if err := errors.Join(h.server.Close(), h.cache.Close()); err != nil {
		h.logf("the cache stopped: %v", err)
	}
	h.stopListening()
	h.sockets.forget()
	h.cache, h.server = nil, nil
}
