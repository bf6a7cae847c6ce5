package httpcache

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// maxOffset is beyond any stored body, and small enough for parseDigits to multiply.
const maxOffset = 1 << 40

// serve answers a request from a stored response: whole, in part, or with a 304.
func (x *exchange) serve(r *response, now time.Time, cacheStatus string) {
	h := x.client.Header()
	copyFields(h, r.header)
	h["Age"] = []string{strconv.FormatInt(int64(r.age(now)/time.Second), 10)}
	x.addCacheStatus(h, cacheStatus+"; ttl="+strconv.FormatInt(int64(r.remaining(now)/time.Second), 10))

	status, body := r.status, r.body
	if status/100 == 2 && notModified(x.request.Header, r.header) {
		for _, name := range []string{"Content-Length", "Content-Type", "Content-Encoding", "Content-Language"} {
			delete(h, name)
		}
		x.client.WriteHeader(http.StatusNotModified)
		return
	}
	if status == http.StatusOK && x.request.Method == http.MethodGet && rangeApplies(x.request.Header, r.header) {
		if from, to, ok := parseRange(first(x.request.Header, "Range"), int64(len(body))); ok {
			h.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, to-1, len(body)))
			status, body = http.StatusPartialContent, body[from:to]
		}
	}
	if status != http.StatusNoContent {
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	x.client.WriteHeader(status)
	if x.request.Method != http.MethodHead {
		_, _ = x.client.Write(body) // a client that has gone needs no answer
	}
}

// addCacheStatus appends this cache's member, after those of caches nearer the origin (RFC 9211).
func (x *exchange) addCacheStatus(h http.Header, parameters string) {
	upstream := h["Cache-Status"]
	h["Cache-Status"] = append(upstream[:len(upstream):len(upstream)], "Headroom; "+parameters)
}

// notModified evaluates a client's validators against a stored response (RFC 9111 §4.3.2).
func notModified(request, stored http.Header) bool {
	if lines := request["If-None-Match"]; len(lines) > 0 {
		current := strings.TrimPrefix(first(stored, "Etag"), "W/")
		for tag := range members(lines) {
			if tag == "*" || current != "" && strings.TrimPrefix(tag, "W/") == current {
				return true
			}
		}
		return false
	}
	since, ok := parseDate(request["If-Modified-Since"])
	if !ok {
		return false
	}
	modified, ok := parseDate(stored["Last-Modified"])
	if !ok {
		modified, ok = parseDate(stored["Date"])
	}
	return ok && !modified.After(since)
}

// rangeApplies checks If-Range, which only a strong validator satisfies (RFC 9110 §13.1.5).
func rangeApplies(request, stored http.Header) bool {
	if len(request["Range"]) != 1 {
		return false
	}
	condition := first(request, "If-Range")
	if condition == "" || condition[0] == '"' && condition == first(stored, "Etag") {
		return true
	}
	modified, ok := parseDate(stored["Last-Modified"])
	date, _ := parseDate(stored["Date"])
	return ok && condition == first(stored, "Last-Modified") && date.After(modified)
}

// parseRange reads a single byte range as [from, to). Anything else is answered with the whole
// body, which a server is always free to do.
func parseRange(field string, size int64) (from, to int64, ok bool) {
	unit, spec, _ := strings.Cut(field, "=")
	start, end, dash := strings.Cut(spec, "-")
	if !dash || !strings.EqualFold(unit, "bytes") {
		return 0, 0, false
	}
	from, hasStart := parseDigits(start, maxOffset)
	last, hasEnd := parseDigits(end, maxOffset)
	switch {
	case hasStart && hasEnd:
		to = min(last+1, size)
	case hasStart && end == "":
		to = size
	case start == "" && hasEnd:
		from, to = max(size-last, 0), size
	}
	return from, to, from < to
}
