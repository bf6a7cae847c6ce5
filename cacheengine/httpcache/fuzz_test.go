package httpcache

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzCacheControl(f *testing.F) {
	for _, seed := range []string{`max-age=60, public`, `no-cache="a, b", x="\"", s-maxage="5"`, `x="open`, `max-age=99999999999999999999`, `a;b =c`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, field string) {
		d := parseDirectives([]string{field})
		for _, s := range []seconds{d.maxAge, d.sharedMaxAge, d.maxStale, d.minFresh, d.staleIfError, d.staleWhileRevalidate} {
			if s.value < 0 || s.value > forever {
				t.Errorf("%q gives %v", field, s.value)
			}
		}
		for _, lines := range [][]string{{field + ", private"}, {"private, " + field}, {field, "private"}} {
			if !parseDirectives(lines).private {
				t.Errorf("%q is not private", lines)
			}
		}
	})
}

func FuzzResponse(f *testing.F) {
	const date = "Mon, 04 Jan 2027 10:00:00 GMT"
	f.Add("max-age=60, stale-if-error=9", "5", date, date, "Accept, Cookie", []byte("body"))
	f.Add("public", "-1", "Mon, 01 Jan 0001 00:00:00 GMT", "Fri, 31 Dec 9999 23:59:59 GMT", ",*", []byte{})
	f.Fuzz(func(t *testing.T, control, age, date, expires, vary string, body []byte) {
		now := time.UnixMilli(1_800_000_000_000)
		r, ok := newResponse(http.Header{}, http.StatusOK, http.Header{
			"Cache-Control": {control}, "Age": {age}, "Date": {date}, "Expires": {expires},
			"Last-Modified": {date}, "Vary": {vary}, "Set-Cookie": {"id=ann"},
		}, now, now)
		if r.lifetime < 0 || r.lifetime > forever || r.born.After(now) || r.age(now) > forever || setsCookie(r.header) {
			t.Errorf("%+v", r)
		}
		if ok && strings.Contains(vary, "*") {
			t.Errorf("stored with Vary: %q", vary)
		}
		if len(r.vary) > 0 && !slices.Equal(decodeVariants(encodeVariants(r.vary)), r.vary) {
			t.Errorf("%q does not survive storage", r.vary)
		}
		r.body = body
		back := decodeResponse(r.encode())
		if back.freshness != r.freshness || !bytes.Equal(back.body, body) || !maps.EqualFunc(back.header, r.header, slices.Equal) {
			t.Errorf("stored %+v, read %+v", r, back)
		}
	})
}

func FuzzConditions(f *testing.F) {
	f.Add("bytes=2-5", `W/"a", "b,c"`, uint16(10))
	f.Add("bytes=-99999999999999999999", "Mon, 04 Jan 2027 10:00:00 GMT", uint16(0))
	f.Fuzz(func(t *testing.T, ranges, condition string, size uint16) {
		if from, to, ok := parseRange(ranges, int64(size)); ok && (from < 0 || from >= to || to > int64(size)) {
			t.Errorf("%q of %d gives [%d, %d)", ranges, size, from, to)
		}
		stored := http.Header{"Etag": {`"current"`}}
		matched := notModified(http.Header{"If-None-Match": {condition}}, stored) && !strings.Contains(condition, "*") ||
			notModified(http.Header{"If-Modified-Since": {condition}}, stored) ||
			rangeApplies(http.Header{"Range": {ranges}, "If-Range": {condition}}, stored) && condition != ""
		if matched && !strings.Contains(condition, "current") {
			t.Errorf("%q matches", condition)
		}
	})
}
