package httpcache

import (
	"net/http"
	"time"
)

const (
	// A response with no stated lifetime is fresh for a tenth of the time since it last changed
	// (RFC 9111 §4.2.2), and for a day at most.
	heuristicDivisor = 10
	maxHeuristic     = 24 * time.Hour

	forever = maxSeconds * time.Second
)

// freshness is all that decides when a stored response may be reused. It is worked out once, on
// arrival, so that a hit parses none of the response's fields.
type freshness struct {
	born                 time.Time // when its age was zero
	lifetime             time.Duration
	staleWhileRevalidate time.Duration
	staleIfError         time.Duration
	neverStale           bool // the origin forbids serving it stale
	forAuthorized        bool // it may answer a request with Authorization (RFC 9111 §3.5)
}

// newFreshness follows RFC 9111 §4.2, for a response asked for at sent.
func newFreshness(status int, h http.Header, d *directives, sent, received time.Time) freshness {
	date, ok := parseDate(h["Date"])
	if !ok {
		date = received
	}
	f := freshness{
		lifetime:      lifetime(status, h, d, date),
		neverStale:    d.noCache || d.mustRevalidate || d.proxyRevalidate,
		forAuthorized: d.public || d.mustRevalidate || d.sharedMaxAge.present,
	}
	if !f.neverStale {
		f.staleWhileRevalidate, f.staleIfError = d.staleWhileRevalidate.value, d.staleIfError.value
	}
	// s-maxage implies proxy-revalidate, except for windows that the same response spells out.
	f.neverStale = f.neverStale || d.sharedMaxAge.present

	var stated time.Duration
	if lines := h["Age"]; len(lines) > 0 {
		if stated, ok = parseSeconds(lines[0]); !ok || len(lines) > 1 {
			f.lifetime = 0 // its age is anyone's guess
		}
	}
	// Date counts whole seconds, so the clock is compared with it in whole seconds.
	apparent := min(received.Truncate(time.Second).Sub(date), forever)
	f.born = received.Add(-max(apparent, stated+received.Sub(sent), 0))
	return f
}

func lifetime(status int, h http.Header, d *directives, date time.Time) time.Duration {
	switch {
	case d.noCache:
		return 0
	case d.sharedMaxAge.present:
		return d.sharedMaxAge.value
	case d.maxAge.present:
		return d.maxAge.value
	case len(h["Expires"]) > 0:
		expires, _ := parseDate(h["Expires"]) // an unreadable date is in the past
		return min(max(expires.Sub(date), 0), forever)
	}
	if modified, ok := parseDate(h["Last-Modified"]); ok && (d.public || cacheableByDefault(status)) {
		return min(max(date.Sub(modified)/heuristicDivisor, 0), maxHeuristic)
	}
	return 0
}

func (f *freshness) age(now time.Time) time.Duration { return max(now.Sub(f.born), 0) }

// remaining is negative or zero once the response is stale.
func (f *freshness) remaining(now time.Time) time.Duration { return f.lifetime - f.age(now) }

// acceptable reports whether the request's own limits allow the response at its present age.
func (f *freshness) acceptable(request *directives, now time.Time) bool {
	return !request.noCache &&
		(!request.maxAge.present || f.age(now) < request.maxAge.value) &&
		(!request.minFresh.present || f.remaining(now) >= request.minFresh.value)
}

// reusable reports whether the response may be served with no word to the origin.
func (f *freshness) reusable(request *directives, now time.Time) bool {
	left := f.remaining(now)
	if !f.neverStale {
		left += request.maxStale.value
	}
	return left > 0 && f.acceptable(request, now)
}

// reusableWhileRevalidating applies stale-while-revalidate (RFC 5861 §3).
func (f *freshness) reusableWhileRevalidating(request *directives, now time.Time) bool {
	return f.remaining(now)+f.staleWhileRevalidate > 0 && f.acceptable(request, now)
}

// reusableOnError applies stale-if-error (RFC 5861 §4), which either side may state.
func (f *freshness) reusableOnError(request *directives, now time.Time) bool {
	window := f.staleIfError
	if !f.neverStale {
		window = max(window, request.staleIfError.value)
	}
	return window > 0 && f.remaining(now)+window > 0
}
