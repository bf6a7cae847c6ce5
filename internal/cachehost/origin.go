package cachehost

import (
	"reflect"

	"headroom/internal/cachenotify"
)

// notifications is the listener for the present server, and what it was started with.
type notifications struct {
	listener *cachenotify.Listener
	config   cachenotify.Config
}

// protectOrigin applies TTL jitter and invalidation by events. It runs before a new server gets its
// sockets, so that no client is served without them.
func (h *Host) protectOrigin(c Config) *cachenotify.Listener {
	h.server.SetJitter(c.Jitter)
	if !reflect.DeepEqual(c.Notify, h.notify.config) {
		h.stopListening()
	}
	if h.notify.listener == nil && c.Notify.DSN != "" {
		h.notify = notifications{cachenotify.Start(c.Notify, h.server, h.logf), c.Notify}
	}
	return h.notify.listener
}

func (h *Host) stopListening() {
	if h.notify.listener != nil {
		h.notify.listener.Stop()
	}
	h.notify = notifications{}
}
