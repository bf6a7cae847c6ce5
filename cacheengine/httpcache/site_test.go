package httpcache_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"headroom/cacheengine"
	"headroom/cacheengine/httpcache"
)

// site is a cache in front of an origin that counts its requests.
type site struct {
	*httpcache.Handler
	t        testing.TB
	engine   *cacheengine.Cache
	requests atomic.Int64
}

func newSite(t testing.TB, config httpcache.Config, origin http.HandlerFunc) *site {
	engine, err := cacheengine.New(cacheengine.Config{MaxMemory: 16 << 20})
	if err != nil {
		t.Fatal(err)
	}
	s := &site{t: t, engine: engine}
	s.Handler = httpcache.New(engine, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Request-Number", fmt.Sprint(s.requests.Add(1)))
		origin(w, r)
	}), config)
	t.Cleanup(func() {
		s.Close()
		engine.Close()
	})
	return s
}

// answering is an origin that sends these "Name: value" lines, and the request's number as its body.
func answering(fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		addFields(w.Header(), fields)
		fmt.Fprint(w, w.Header().Get("Request-Number"))
	}
}

func addFields(h http.Header, fields []string) {
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		h.Add(name, value)
	}
}

func newRequest(method, target string, fields ...string) *http.Request {
	r := httptest.NewRequest(method, target, nil)
	addFields(r.Header, fields)
	return r
}

func (s *site) do(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func (s *site) get(fields ...string) *httptest.ResponseRecorder {
	return s.do(newRequest(http.MethodGet, "/", fields...))
}

// expect checks a response's body, and the start of its Cache-Status after the cache's name.
func (s *site) expect(w *httptest.ResponseRecorder, body, cacheStatus string) {
	s.t.Helper()
	if got := w.Header().Get("Cache-Status"); w.Body.String() != body || !strings.HasPrefix(got, "Headroom; "+cacheStatus) {
		s.t.Errorf("got %d %.40q with %q, want %.40q with %q", w.Code, w.Body, got, body, cacheStatus)
	}
}
