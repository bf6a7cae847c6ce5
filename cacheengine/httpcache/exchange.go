package httpcache

import (
	"bytes"
	"context"
	"log"
	"net/http"
	"runtime/debug"
	"time"

	"headroom/cacheengine/internal/flight"
)

// maxWaits bounds how often one request waits for another: once to learn Vary, once for its own
// variant, and once more if that request's client left.
const maxWaits = 3

// outcome is what a request to the origin tells those who waited for it.
type outcome int

const (
	abandoned outcome = iota // nothing was learnt: another request should try
	settled                  // whatever could be shared is in the cache
	failed                   // the origin answered with an error
	late                     // the origin has not answered in time
)

// exchange is one client's request.
type exchange struct {
	*Handler
	client   http.ResponseWriter
	request  *http.Request
	wants    directives
	primary  digest
	borrowed flight.View
}

// selection is what the cache holds for a request.
type selection struct {
	key    digest
	view   flight.View
	stored *response // nil if there is none that the request may have
	pass   bool      // waiting for another request would be futile
	reason string    // why the request is forwarded, in the words of Cache-Status
}

// answer serves a GET or a HEAD.
func (x *exchange) answer() {
	x.wants, x.primary = requestDirectives(x.request.Header), primaryKey(x.request)
	found, cacheStatus := x.lookUp(), "hit"
	for waits := 0; !x.reuse(&found, cacheStatus); {
		if waits >= maxWaits || !x.mayWait(&found) {
			x.fetch(&found, nil)
			return
		}
		f, leader := x.store.Join(string(found.key[:]), found.view, x.config.CollapseTimeout)
		if leader {
			x.fetch(&found, f)
			return
		}
		waits++
		if f == nil {
			found = x.lookUp()
			continue
		}
		result, awaited := x.wait(f), found.key
		if x.request.Context().Err() != nil {
			x.refuse("detail=cancelled")
			return
		}
		cacheStatus = "fwd=" + found.reason + "; collapsed"
		found = x.lookUp()
		if (result == failed || result == late) && x.reuseOnError(&found, found.view.Now, cacheStatus) {
			return
		}
		if result == late {
			waits++ // one more request may try for all
		} else if result != abandoned && found.key == awaited {
			waits = maxWaits // queueing again would send these requests to the origin one by one
		}
	}
}

func (x *exchange) lookUp() selection {
	found := selection{key: x.primary, reason: "uri-miss"}
	kind := x.read(&found)
	if kind == kindVariants {
		found.key = variantKey(x.primary, decodeVariants(found.view.Value), x.request.Header)
		found.reason = "vary-miss"
		kind = x.read(&found)
	}
	found.pass = kind == kindPass
	if kind != kindResponse {
		return found
	}
	found.reason = "request"
	stored := decodeResponse(found.view.Value)
	if !stored.answers(x.request.Header) {
		found.pass = true
		return found
	}
	if stored.remaining(found.view.Now) <= 0 {
		found.reason = "stale"
	}
	found.stored, found.pass = stored, stored.lifetime == 0
	return found
}

// read fills in the view, and returns the kind of its value or -1.
func (x *exchange) read(found *selection) int {
	x.giveBack()
	x.borrowed = x.store.Borrow(string(found.key[:]))
	switch found.view = x.borrowed; {
	case !found.view.Found:
		return -1
	case found.view.Overdrawn: // slow clients hold enough copies, so the origin streams this one
		found.reason, x.wants.noStore = "bypass", true
		return kindPass
	}
	return int(found.view.Value[0])
}

func (x *exchange) giveBack() {
	x.store.Return(x.borrowed)
	x.borrowed = flight.View{}
}

// reuse answers the request, if that can be done without waiting for the origin.
func (x *exchange) reuse(found *selection, cacheStatus string) bool {
	stored, now := found.stored, found.view.Now
	switch {
	case stored != nil && stored.reusable(&x.wants, now):
		x.serve(stored, now, cacheStatus)
	case stored != nil && stored.reusableWhileRevalidating(&x.wants, now):
		x.refresh(*found)
		x.serve(stored, now, cacheStatus+"; detail=stale-while-revalidate")
	case x.wants.onlyIfCached:
		x.refuse("detail=only-if-cached")
	default:
		return false
	}
	return true
}

func (x *exchange) reuseOnError(found *selection, now time.Time, cacheStatus string) bool {
	if found.stored == nil || !found.stored.reusableOnError(&x.wants, now) {
		return false
	}
	x.serve(found.stored, now, cacheStatus+"; detail=stale-if-error")
	return true
}

func (x *exchange) refuse(cacheStatus string) {
	x.addCacheStatus(x.client.Header(), cacheStatus)
	x.client.WriteHeader(http.StatusGatewayTimeout)
}

// mayWait reports whether this request and another could share one response.
func (x *exchange) mayWait(found *selection) bool {
	revalidates := x.wants.noCache || x.wants.maxAge.present && x.wants.maxAge.value == 0
	return x.mayStore() && !found.pass && !revalidates
}

func (x *exchange) mayStore() bool { return x.request.Method == http.MethodGet && !x.wants.noStore }

func (x *exchange) wait(f *flight.Flight[outcome]) outcome {
	ctx, cancel := context.WithTimeout(x.request.Context(), x.config.CollapseTimeout)
	defer cancel()
	if result, err := f.Wait(ctx); err == nil {
		return result
	}
	return late
}

// refresh revalidates a stale response in the background, unless that is under way already or
// enough other work is.
func (x *exchange) refresh(found selection) {
	if x.wants.noStore || x.wants.onlyIfCached {
		return
	}
	f := x.store.JoinInBackground(x.background, string(found.key[:]), found.view, x.config.RefreshTimeout)
	if f == nil {
		return
	}
	found.stored = decodeResponse(bytes.Clone(found.view.Value))
	ctx, cancel := x.background.Context(x.request.Context(), x.config.RefreshTimeout)
	r := x.request.Clone(ctx)
	r.Method, r.Body = http.MethodGet, http.NoBody
	for _, name := range []string{"Range", "If-Range", "If-None-Match", "If-Modified-Since", "Cache-Control", "Pragma"} {
		delete(r.Header, name)
	}
	behind := exchange{Handler: x.Handler, client: nobody{}, request: r, primary: x.primary}
	go func() {
		defer behind.background.Release()
		defer cancel()
		defer func() {
			// No server stands above this goroutine to do the same.
			if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // a panic value, never wrapped
				log.Printf("httpcache: panic refreshing %q: %v\n%s", r.URL.Path, p, debug.Stack())
			}
		}()
		behind.fetch(&found, f)
	}()
}
