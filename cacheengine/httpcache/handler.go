// Package httpcache is http.Handler middleware that acts as a shared cache under RFC 9111, with
// the stale extensions of RFC 5861 and the Cache-Status field of RFC 9211.
//
// It keeps responses in a cacheengine.Cache, and knows nothing of what the wrapped handler does:
// that may be an application or a reverse proxy. Bodies reach the client as they are written,
// while a copy of those that can be shared is kept on the side.
package httpcache

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/internal/flight"
)

// Config tunes a Handler. The zero value is ready to use.
type Config struct {
	// MaxBodySize is the largest body that is stored. The default is 1 MiB; the engine's own
	// limit on a value applies as well.
	MaxBodySize int64
	// CollapseTimeout is how long a request waits for another's response. Then one of those waiting
	// tries for all, and after a second timeout each goes by itself. A body that has begun is awaited
	// for a fifth of this. The default is 10 seconds.
	CollapseTimeout time.Duration
	// MaxRefreshes bounds the stale-while-revalidate requests running at once. The default is 16.
	MaxRefreshes int
	// RefreshTimeout ends each of those requests. The default is 30 seconds.
	RefreshTimeout time.Duration
}

// copiesAtOnce times MaxBodySize bounds the heap taken by bodies on their way into the cache.
const copiesAtOnce = 16

// Handler is a shared cache in front of another handler.
type Handler struct {
	next    http.Handler
	config  Config
	store   *flight.Store[outcome]
	copying atomic.Int64 // bytes of body held for storing

	background *flight.Background
}

// New wraps next. Several handlers may share one engine; they do not see each other's responses.
func New(engine *cacheengine.Cache, next http.Handler, config Config) *Handler {
	config.MaxBodySize = min(cmp.Or(max(config.MaxBodySize, 0), 1<<20), engine.Stats().MaxValueSize)
	config.CollapseTimeout = cmp.Or(max(config.CollapseTimeout, 0), 10*time.Second)
	config.MaxRefreshes = cmp.Or(max(config.MaxRefreshes, 0), 16)
	config.RefreshTimeout = cmp.Or(max(config.RefreshTimeout, 0), 30*time.Second)
	return &Handler{
		next:       next,
		config:     config,
		store:      flight.NewStore[outcome](engine.Keyspace()),
		background: flight.NewBackground(config.MaxRefreshes),
	}
}

// Close cancels background refreshes, waits for them, and drops the stored responses.
// Later requests pass straight through. The engine stays open.
func (h *Handler) Close() {
	h.background.Cancel()
	_ = h.background.Wait(context.Background()) // fails only when its context ends
	h.store.Close()
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := exchange{Handler: h, client: w, request: r}
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		if onlyOriginCanAnswer(r) {
			x.bypass("fwd=bypass")
			return
		}
		defer x.giveBack()
		x.answer()
	case http.MethodOptions, http.MethodTrace:
		x.bypass("fwd=method")
	default:
		x.passUnsafe()
	}
}

// onlyOriginCanAnswer spots a protocol switch, a body that the key would leave out, and the
// preconditions that do not apply to a cache (RFC 9111 §4.3.2).
func onlyOriginCanAnswer(r *http.Request) bool {
	return r.ContentLength != 0 || len(r.Header["Upgrade"]) > 0 ||
		len(r.Header["If-Match"]) > 0 || len(r.Header["If-Unmodified-Since"]) > 0
}

func (x *exchange) bypass(cacheStatus string) {
	newRelay(x.client, func(_ int, h http.Header) bool {
		x.addCacheStatus(h, cacheStatus)
		return true
	}).run(x.next, x.request)
}

// passUnsafe forwards a request that may change things, and invalidates what it touched
// (RFC 9111 §4.4): before the client can learn of the change, and again when the handler is done,
// in case it answered first and committed afterwards.
func (x *exchange) passUnsafe() {
	target, host := *x.request.URL, x.request.Host
	tags := []string{resourceTag(host, &target)}
	refused := false
	defer func() {
		// An error that follows the client's departure says nothing about what the origin did.
		if !refused || x.request.Context().Err() != nil {
			x.store.Invalidate(tags...)
		}
	}()
	newRelay(x.client, func(status int, h http.Header) bool {
		x.addCacheStatus(h, "fwd=method")
		if refused = status >= http.StatusBadRequest; refused {
			return true
		}
		for _, name := range []string{"Location", "Content-Location"} {
			if other, err := target.Parse(first(h, name)); err == nil && plainHost(cmp.Or(other.Host, host)) == plainHost(host) {
				tags = append(tags, resourceTag(host, other))
			}
		}
		x.store.Invalidate(tags...)
		return true
	}).run(x.next, x.request)
}
