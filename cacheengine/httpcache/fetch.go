package httpcache

import (
	"net/http"
	"strconv"
	"time"

	"headroom/cacheengine/internal/flight"
	"headroom/cacheengine/internal/lease"
)

const (
	keepForValidation = time.Hour      // how long a stale response with a validator is worth keeping
	keepPass          = time.Minute    // how long requests for an unshareable URL do not wait
	keepVariants      = 24 * time.Hour // the least life of a Vary record, which serves all variants

	bodyPatience = 5 // others wait for a body for this fraction of CollapseTimeout
)

// fetch is one request to the origin.
type fetch struct {
	*exchange
	found      *selection
	flight     *flight.Flight[outcome] // nil unless others may be waiting
	validating bool
	sent       time.Time
	pending    *response // the copy being made; nil once it is known that none will be stored
	length     int64     // its Content-Length, or -1
	patience   *time.Timer
}

// fetch forwards the request, with validators if a stored response has any, and keeps what it may.
func (x *exchange) fetch(found *selection, f *flight.Flight[outcome]) {
	o := &fetch{exchange: x, found: found, flight: f, sent: found.view.Now}
	defer o.finish(abandoned)

	// The handler gets a copy, since what it does to the request must not change the key.
	r := x.request.Clone(x.request.Context())
	if o.validating = found.stored != nil && found.stored.hasValidator() && x.mayStore(); o.validating {
		for validator, condition := range map[string]string{"Etag": "If-None-Match", "Last-Modified": "If-Modified-Since"} {
			delete(r.Header, condition)
			if value := first(found.stored.header, validator); value != "" {
				r.Header.Set(condition, value)
			}
		}
	}
	w := newRelay(x.client, o.onHeader)
	w.onBody = o.onBody
	if plain := w.run(x.next, r); !plain || o.pending == nil {
		return
	}
	// Without a length, a handler that noticed its client leave looks like one that finished.
	if int64(len(o.pending.body)) == o.length || o.length < 0 && r.Context().Err() == nil {
		o.keep(o.pending)
	}
}

// onHeader decides what becomes of the origin's response, and whether the client sees it.
func (o *fetch) onHeader(status int, h http.Header) bool {
	now := o.store.Now()
	cacheStatus := "fwd=" + o.found.reason + "; fwd-status=" + strconv.Itoa(status)
	if status == http.StatusNotModified && o.validating {
		o.revalidated(h, now, cacheStatus)
		return false
	}
	if originFailed(status) && o.reuseOnError(o.found, now, cacheStatus) {
		o.finish(o.failure())
		return false
	}

	var known bool
	if o.length, known = parseDigits(first(h, "Content-Length"), maxOffset); !known {
		o.length = -1
	}
	r, ok := newResponse(o.request.Header, status, h.Clone(), o.sent, now)
	switch {
	case !o.mayStore() || aboutTheRequest(status):
		o.finish(abandoned)
	case ok && o.length <= o.config.MaxBodySize:
		o.pending = r
		cacheStatus += "; stored"
		if f, store := o.flight, o.store; f != nil {
			// A stream, or a client that reads slowly, must not hold the others up.
			o.patience = time.AfterFunc(o.config.CollapseTimeout/bodyPatience, func() { store.Finish(f, settled) })
		}
	case status >= http.StatusInternalServerError:
		o.finish(o.failure())
	default:
		o.pass()
	}
	o.addCacheStatus(h, cacheStatus)
	return true
}

// failure tells an origin's error from the one a proxy makes up when its own client leaves.
func (o *fetch) failure() outcome {
	if o.request.Context().Err() != nil {
		return abandoned
	}
	return failed
}

// revalidated freshens the stored response with a 304 (RFC 9111 §4.3.4), and serves it.
func (o *fetch) revalidated(notModified http.Header, now time.Time, cacheStatus string) {
	stored := o.found.stored
	h := updatedFields(stored.header, notModified)
	r, ok := newResponse(o.request.Header, stored.status, h.Clone(), o.sent, now)
	r.body = stored.body
	if ok {
		o.keep(r)
	} else {
		o.pass()
	}
	r.header = h // this client, and no other, gets the fields that are not stored
	o.serve(r, now, cacheStatus)
}

func (o *fetch) onBody(p []byte) {
	if o.pending == nil {
		return
	}
	if int64(len(o.pending.body)+len(p)) > o.config.MaxBodySize {
		o.pass()
		return
	}
	o.pending.body = append(o.pending.body, p...)
	if o.copying.Add(int64(len(p))) > copiesAtOnce*o.config.MaxBodySize {
		o.finish(abandoned)
	}
}

// keep stores r, unless its resource was invalidated after the cache was consulted.
func (o *fetch) keep(r *response) {
	window := max(r.staleWhileRevalidate, r.staleIfError)
	if r.hasValidator() {
		window = max(window, keepForValidation)
	}
	now := o.store.Now()
	until := now.Add(max(r.remaining(now), 0) + window)
	key := o.primary
	if len(r.vary) > 0 {
		key = variantKey(o.primary, r.vary, o.request.Header)
	}
	current, err := o.store.Put(string(key[:]), o.found.view, o.record(r.encode(), until))
	if current && err == nil && key != o.primary {
		current, err = o.store.Put(string(o.primary[:]), o.found.view, o.record(encodeVariants(r.vary), until.Add(keepVariants)))
	}
	if current || err != nil {
		o.finish(settled)
	} else {
		o.finish(abandoned)
	}
}

// pass notes a response that cannot be shared. It supersedes the stored one, unless it was for a
// signed-in client. A marker takes memory, so one is left only where requests did queue up.
func (o *fetch) pass() {
	switch {
	case personal(o.request.Header) && o.found.stored != nil:
	case o.flight != nil && o.flight.Shared():
		_, _ = o.store.Put(string(o.found.key[:]), o.found.view, o.record([]byte{kindPass}, o.store.Now().Add(keepPass))) // only a hint
	case o.found.stored != nil:
		o.store.Delete(string(o.found.key[:]))
	}
	o.finish(settled)
}

func (o *fetch) record(value []byte, until time.Time) lease.Record {
	tag := resourceTag(o.request.Host, o.request.URL)
	return lease.Record{Value: value, FreshUntil: until.UnixMilli(), Tags: []lease.Tag{lease.TagOf(tag)}}
}

// finish gives up the copy and wakes those who wait. Only its first call counts.
func (o *fetch) finish(result outcome) {
	if o.pending != nil {
		o.copying.Add(-int64(len(o.pending.body)))
		o.pending = nil
	}
	if o.patience != nil {
		o.patience.Stop()
	}
	if o.flight != nil {
		o.store.Finish(o.flight, result)
		o.flight = nil
	}
}
