package httpcache_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"headroom/cacheengine/httpcache"
)

const fresh = "Cache-Control: max-age=60"

func TestWhatIsShared(t *testing.T) {
	const old = "Last-Modified: Wed, 01 Jan 1997 00:00:00 GMT"
	for name, c := range map[string]struct {
		first, response, second string // lines, separated by |
		shared                  bool
	}{
		"fresh":                          {"", fresh, "", true},
		"no lifetime":                    {"", "", "", false},
		"private":                        {"", "Cache-Control: private, max-age=60", "", false},
		"private fields":                 {"", `Cache-Control: private="X-User", max-age=60`, "", false},
		"private before a semicolon":     {"", "Cache-Control: private; x, max-age=60", "", false},
		"private after a semicolon":      {"", "Cache-Control: max-age=60, stale-if-error=5; private", "", false},
		"private after an open quote":    {"", `Cache-Control: max-age=60, x="y, private`, "", false},
		"private on a second line":       {"", fresh + "|Cache-Control: PRIVATE", "", false},
		"no-store":                       {"", "Cache-Control: no-store, max-age=60", "", false},
		"no-store in the request":        {"Cache-Control: no-store", fresh, "", false},
		"a new cookie":                   {"", fresh + "|Set-Cookie: id=ann", "", false},
		"a new cookie, public":           {"", "Cache-Control: public, max-age=60|Set-Cookie: id=ann", "", true},
		"a new cookie, withheld":         {"", `Cache-Control: no-cache="set-cookie", max-age=60|Set-Cookie: id=ann`, "", true},
		"from an authorized request":     {"Authorization: ann", fresh, "", false},
		"to an authorized request":       {"", fresh, "Authorization: bob", false},
		"authorized, public":             {"Authorization: ann", "Cache-Control: public, max-age=60", "Authorization: bob", true},
		"authorized, s-maxage":           {"Authorization: ann", "Cache-Control: s-maxage=60", "", true},
		"a guessed lifetime":             {"", old, "", true},
		"a guessed lifetime, signed in":  {"Cookie: id=ann", old, "", false},
		"signed in, a stated lifetime":   {"Cookie: id=ann", fresh, "", true},
		"signed in, max-age=0":           {"Cookie: id=ann", old + "|Cache-Control: max-age=0", "Cache-Control: max-stale", false},
		"signed in, expired":             {"Cookie: id=ann", old + "|Expires: 0", "Cache-Control: max-stale", false},
		"Vary, alike":                    {"Accept-Language: en, de", fresh + "|Vary: accept-language", "Accept-Language: EN,de", true},
		"Vary, different":                {"Cookie: id=ann", fresh + "|Vary: Cookie", "Cookie: id=bob", false},
		"Vary, empty against absent":     {"X-A: ", fresh + "|Vary: X-A", "", false},
		"Vary, the value in other field": {"X-A: 1", fresh + "|Vary: X-A, X-B", "X-B: 1", false},
		"Vary: *":                        {"", fresh + "|Vary: *", "", false},
		"another forwarded host":         {"X-Forwarded-Host: other.example", fresh, "", false},
		"an event stream":                {"", fresh + "|Content-Type: text/event-stream", "", false},
		"too old on arrival":             {"", fresh + "|Age: 60", "", false},
		"the client insists":             {"", fresh, "Cache-Control: no-cache", false},
	} {
		t.Run(name, func(t *testing.T) {
			lines := func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == '|' }) }
			s := newSite(t, httpcache.Config{}, answering(lines(c.response)...))
			first, second := s.get(lines(c.first)...), s.get(lines(c.second)...)
			if shared := second.Body.String() == "1"; shared != c.shared {
				t.Errorf("shared = %v, want %v", shared, c.shared)
			}
			if strings.Contains(c.response, "Set-Cookie") && first.Header().Get("Set-Cookie") == "" {
				t.Error("the first client lost its cookie")
			}
			if c.shared && second.Header().Get("Set-Cookie") != "" {
				t.Error("the second client got the first one's cookie")
			}
		})
	}
}

func TestKeyHasHostSchemeAndWholeURL(t *testing.T) {
	s := newSite(t, httpcache.Config{}, answering(fresh))
	long := "/" + strings.Repeat("x", 20_000)
	targets := []string{"http://a.example/", "https://a.example/", "http://b.example/", "/?q=1", "/?q=2", "/a/b", "/a%2Fb", long + "1", long + "2"}
	for _, cacheStatus := range []string{"fwd=uri-miss; fwd-status=200; stored", "hit"} {
		for i, target := range targets {
			s.expect(s.do(newRequest(http.MethodGet, target)), fmt.Sprint(i+1), cacheStatus)
		}
	}
}

func TestFieldsSetOutsideOrInLowerCaseAreNotShared(t *testing.T) {
	s := newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["set-cookie"] = []string{"inner=ann"}
		answering("Cache-Control: public, max-age=60")(w, r)
	})
	w := httptest.NewRecorder()
	addFields(w.Header(), []string{"Set-Cookie: outer=ann", "X-User: ann"})
	s.ServeHTTP(w, newRequest(http.MethodGet, "/"))
	if cookies := w.Header()["Set-Cookie"]; len(cookies) != 2 {
		t.Errorf("the first client got the cookies %q", cookies)
	}
	w = s.get()
	s.expect(w, "1", "hit")
	if header := fmt.Sprint(w.Header()); strings.Contains(header, "ann") {
		t.Errorf("the second client got %s", header)
	}
}

func TestAHandlerThatEditsTheRequestCannotMoveItsVariant(t *testing.T) {
	s := newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Cookie")
		answering(fresh, "Vary: Cookie")(w, r)
	})
	s.get("Cookie: id=ann")
	s.expect(s.get(), "2", "fwd=vary-miss")
	s.expect(s.get("Cookie: id=ann"), "1", "hit")
}

func TestAgeAndValidation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("If-None-Match") != `"v1"` {
				answering(fresh, `Etag: "v1"`, "Age: 10")(w, r)
				return
			}
			addFields(w.Header(), []string{"Cache-Control: public, max-age=100", "Set-Cookie: id=bob"})
			w.WriteHeader(http.StatusNotModified)
		})
		s.get()
		time.Sleep(49 * time.Second)
		w := s.get()
		s.expect(w, "1", "hit; ttl=1")
		if age := w.Header().Get("Age"); age != "59" {
			t.Errorf("Age = %s", age)
		}
		time.Sleep(time.Second)
		w = s.get(`If-None-Match: "v0"`)
		s.expect(w, "1", "fwd=stale; fwd-status=304; ttl=100")
		next := s.get(`If-None-Match: "v0", W/"v1"`)
		s.expect(next, "", "hit")
		if w.Header().Get("Set-Cookie") == "" || next.Header().Get("Set-Cookie") != "" || next.Code != http.StatusNotModified {
			t.Errorf("the cookie of a 304 is for one client: %v, then %d %v", w.Header(), next.Code, next.Header())
		}
	})
}

func TestHeadRangesAndOnlyIfCached(t *testing.T) {
	s := newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
		addFields(w.Header(), []string{fresh, `Etag: "v1"`})
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("0123456789"))
	})
	s.expect(s.get("Cache-Control: only-if-cached"), "", "detail=only-if-cached")
	s.expect(s.do(newRequest(http.MethodHead, "/")), "", "fwd=uri-miss")
	s.expect(s.get("Range: bytes=0-1"), "01", "fwd=uri-miss")
	s.expect(s.get(), "0123456789", "fwd=uri-miss") // neither of those stood in for the whole
	s.expect(s.do(newRequest(http.MethodHead, "/")), "", "hit")
	for field, body := range map[string]string{"2-4": "234", "8-": "89", "-3": "789", "7-99": "789", "0-0,2-2": "0123456789"} {
		s.expect(s.get("Range: bytes="+field, `If-Range: "v1"`), body, "hit")
	}
	s.expect(s.get("Range: bytes=2-4", `If-Range: "v0"`), "0123456789", "hit")
	s.expect(s.get(`If-Match: "v0"`), "", "fwd=bypass")
}

func TestUnsafeMethodsInvalidate(t *testing.T) {
	for name, c := range map[string]struct {
		target, location string
		status           int
		invalidates      bool
	}{
		"the target":            {"/item", "", 200, true},
		"in another spelling":   {"http://EXAMPLE.com:80/item", "", 204, true},
		"a relative Location":   {"/new", "item", 303, true},
		"an absolute Location":  {"/new", "http://example.com/item", 201, true},
		"another host's":        {"http://other.example/new", "http://example.com/item", 201, false},
		"a refused request":     {"/item", "", 403, false},
		"some other resource's": {"/other", "", 200, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet {
					answering(fresh, "Vary: X-A")(w, r)
					return
				}
				w.Header().Set("Location", c.location)
				w.WriteHeader(c.status)
			})
			hits := func() (n int) {
				for _, variant := range []string{"X-A: 1", "X-A: 2"} {
					n += strings.Count(s.do(newRequest(http.MethodGet, "/item", variant)).Header().Get("Cache-Status"), "hit")
				}
				return n
			}
			hits()
			s.do(newRequest(http.MethodPost, c.target))
			if n := hits(); (n == 0) != c.invalidates || n == 1 {
				t.Errorf("%d of 2 variants remain", n)
			}
		})
	}
}

// A date says nothing of whose page it is, so the origin's 304 must not hand one user another's.
func TestAPageWithNoLifetimeIsNotRevalidatedForAnotherUser(t *testing.T) {
	for field, control := range map[string]string{"Cookie": "no-cache, max-age=0", "Authorization": "no-cache, must-revalidate"} {
		s := newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", control)
			http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader(r.Header.Get(field)))
		})
		s.expect(s.get(field+": ann"), "ann", "fwd=")
		s.expect(s.get(field+": bob"), "bob", "fwd=")
	}
}
