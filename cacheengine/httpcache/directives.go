package httpcache

import (
	"net/http"
	"net/textproto"
	"strings"
	"time"
)

// seconds is a directive that takes a duration.
type seconds struct {
	value   time.Duration
	present bool
}

// lower records one occurrence. Of several the smallest wins, and an unreadable one is zero,
// so that doubt makes a response stale.
func (s *seconds) lower(argument string) {
	value, _ := parseSeconds(argument)
	if !s.present || value < s.value {
		*s = seconds{value, true}
	}
}

// directives is a parsed Cache-Control field, of a request or of a response.
type directives struct {
	maxAge, sharedMaxAge, maxStale, minFresh seconds
	staleWhileRevalidate, staleIfError       seconds

	noStore, noCache, private, public bool
	mustRevalidate, proxyRevalidate   bool
	mustUnderstand, onlyIfCached      bool

	withheld []string // the fields that no-cache="..." names
}

func parseDirectives(lines []string) directives {
	var d directives
	for member := range members(lines) {
		name, argument, hasArgument := strings.Cut(member, "=")
		d.apply(strings.ToLower(name), unquote(argument), hasArgument)
		// A slip such as "private; max-age=60" must not make a response shareable.
		for word := range strings.FieldsFuncSeq(member, func(r rune) bool { return strings.ContainsRune("; \t=", r) }) {
			d.private = d.private || strings.EqualFold(word, "private")
			d.noStore = d.noStore || strings.EqualFold(word, "no-store")
		}
	}
	return d
}

func (d *directives) apply(name, argument string, hasArgument bool) {
	switch name {
	case "max-age":
		d.maxAge.lower(argument)
	case "s-maxage":
		d.sharedMaxAge.lower(argument)
	case "min-fresh":
		d.minFresh.lower(argument)
	case "stale-while-revalidate":
		d.staleWhileRevalidate.lower(argument)
	case "stale-if-error":
		d.staleIfError.lower(argument)
	case "max-stale":
		if !hasArgument {
			argument = "2147483648"
		}
		d.maxStale.lower(argument)
	case "no-cache":
		d.noCache = d.noCache || argument == ""
		for field := range strings.SplitSeq(argument, ",") {
			d.withheld = append(d.withheld, http.CanonicalHeaderKey(textproto.TrimString(field)))
		}
	case "public":
		d.public = true
	case "must-revalidate":
		d.mustRevalidate = true
	case "proxy-revalidate":
		d.proxyRevalidate = true
	case "must-understand":
		d.mustUnderstand = true
	case "only-if-cached":
		d.onlyIfCached = true
	}
}

// requestDirectives also reads the Pragma of a client that sends no Cache-Control.
func requestDirectives(h http.Header) directives {
	if lines := h["Cache-Control"]; lines != nil {
		return parseDirectives(lines)
	}
	return directives{noCache: strings.EqualFold(first(h, "Pragma"), "no-cache")}
}
