package httpcache

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// cacheableByDefault lists the statuses that need no stated lifetime (RFC 9110 §15.1).
func cacheableByDefault(status int) bool {
	return slices.Contains([]int{200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501}, status)
}

// aboutTheRequest lists the statuses that answer something in one request, such as its range,
// its size or its sender's rate, and would be wrong for the next.
func aboutTheRequest(status int) bool {
	return slices.Contains([]int{206, 304, 408, 412, 413, 416, 417, 428, 429, 431, 511}, status)
}

// originFailed lists the statuses that stale-if-error covers.
func originFailed(status int) bool {
	return slices.Contains([]int{500, 502, 503, 504}, status)
}

// shareable reports whether a response to a GET may be kept for other clients (RFC 9111 §3).
func shareable(request http.Header, status int, h http.Header, d *directives, lifetime time.Duration) bool {
	explicit := d.public || d.sharedMaxAge.present || d.maxAge.present || len(h["Expires"]) > 0
	switch {
	case d.noStore, d.private, aboutTheRequest(status):
		return false
	case d.mustUnderstand && http.StatusText(status) == "":
		return false
	case len(h["Trailer"]) > 0, strings.HasPrefix(first(h, "Content-Type"), "text/event-stream"):
		return false
	case setsCookie(h) && !d.public && !d.sharedMaxAge.present && !slices.Contains(d.withheld, "Set-Cookie"):
		// The body that goes with a new cookie is often personal too: think of a CSRF token.
		return false
	case personal(request) && !d.public:
		// Guessing that a signed-in user's page is everybody's would leak it. And an origin that
		// gives one no time at all means that it is not to be cached.
		return explicit && lifetime > 0
	}
	return explicit || cacheableByDefault(status)
}

// personal reports whether a request may come from a signed-in user.
func personal(request http.Header) bool {
	return len(request["Authorization"]) > 0 || len(request["Cookie"]) > 0
}

func setsCookie(h http.Header) bool {
	return slices.ContainsFunc(cookieFields, func(name string) bool { return len(h[name]) > 0 })
}

// newResponse returns what to store of a response, without its body, and whether to store it.
// It takes over h, whose names must be canonical.
func newResponse(request http.Header, status int, h http.Header, sent, received time.Time) (*response, bool) {
	d := parseDirectives(h["Cache-Control"])
	r := &response{status: status, header: h, freshness: newFreshness(status, h, &d, sent, received)}
	vary, selectable := parseVary(h["Vary"])
	r.vary = vary
	ok := selectable && shareable(request, status, h, &d, r.lifetime) && r.answers(request) &&
		(r.hasValidator() || r.remaining(received)+max(r.staleWhileRevalidate, r.staleIfError) > 0)

	for name := range members(h["Connection"]) {
		h.Del(name)
	}
	for _, name := range slices.Concat(connectionFields, cookieFields, d.withheld, []string{"Age"}) {
		delete(h, name)
	}
	if len(h["Date"]) == 0 {
		h["Date"] = []string{received.UTC().Format(http.TimeFormat)}
	}
	return r, ok
}

// bodyFields describe the stored bytes, so a 304 cannot change them (RFC 9111 §3.2).
var bodyFields = []string{"Content-Length", "Content-Encoding", "Content-Range", "Content-Md5", "Etag"}

// updatedFields lays the fields of a 304 over those of the response that it confirms.
func updatedFields(stored, notModified http.Header) http.Header {
	h := stored.Clone()
	delete(h, "Date")
	for name, lines := range notModified {
		if !slices.Contains(bodyFields, name) {
			h[name] = lines
		}
	}
	return h
}
