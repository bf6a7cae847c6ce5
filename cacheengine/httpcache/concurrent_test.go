package httpcache_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"headroom/cacheengine/httpcache"
)

// slowly makes each request take a second.
func slowly(origin http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(time.Second):
			origin(w, r)
		case <-r.Context().Done():
			w.WriteHeader(http.StatusBadGateway)
		}
	}
}

// crowd sends n requests at once, and counts the different bodies.
func (s *site) crowd(n int, fields func(i int) []string) (bodies map[string]int, took time.Duration) {
	began, responses := time.Now(), make([]*httptest.ResponseRecorder, n)
	var clients sync.WaitGroup
	for i := range n {
		clients.Go(func() { responses[i] = s.get(fields(i)...) })
	}
	clients.Wait()
	bodies = map[string]int{}
	for _, w := range responses {
		bodies[w.Body.String()]++
	}
	return bodies, time.Since(began)
}

func alike(int) []string { return nil }

func TestAThousandRequestsCollapse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, httpcache.Config{}, slowly(answering(fresh)))
		for _, want := range []string{"1", "2"} { // cold, then expired
			if bodies, _ := s.crowd(1000, alike); bodies[want] != 1000 {
				t.Errorf("bodies = %v", bodies)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestEachVariantCollapsesByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, httpcache.Config{}, slowly(func(w http.ResponseWriter, r *http.Request) {
			addFields(w.Header(), []string{fresh, "Vary: X-A"})
			fmt.Fprint(w, r.Header.Get("X-A"))
		}))
		bodies, _ := s.crowd(300, func(i int) []string { return []string{fmt.Sprint("X-A: ", i%3)} })
		if bodies["0"] != 100 || bodies["1"] != 100 || s.requests.Load() != 3 {
			t.Errorf("%d requests gave %v", s.requests.Load(), bodies)
		}
	})
}

func TestPrivateResponsesAreNeitherSharedNorQueuedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, httpcache.Config{}, slowly(answering("Cache-Control: private, max-age=60")))
		for _, want := range []time.Duration{2 * time.Second, time.Second} {
			if bodies, took := s.crowd(100, alike); len(bodies) != 100 || took != want {
				t.Errorf("%d different bodies in %v, want 100 in %v", len(bodies), took, want)
			}
		}
	})
}

func TestTheCrowdOutlivesItsLeader(t *testing.T) {
	for _, end := range []string{"leaves", "panics", "hangs"} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
				if w.Header().Get("Request-Number") == "1" && end != "leaves" {
					time.Sleep(map[string]time.Duration{"panics": time.Second, "hangs": time.Hour}[end])
					panic(http.ErrAbortHandler)
				}
				slowly(answering(fresh))(w, r)
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
			defer cancel()
			go func() {
				defer func() { _ = recover() }()
				s.do(newRequest(http.MethodGet, "/").WithContext(ctx))
			}()
			synctest.Wait()
			if bodies, took := s.crowd(100, alike); bodies["2"] != 100 || took > 11*time.Second {
				t.Errorf("when the leader %s: %v after %v", end, bodies, took)
			}
			time.Sleep(time.Hour)
		})
	}
}

func TestAnEndlessBodyHoldsNobodyUpForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
			answering(fresh)(w, r)
			time.Sleep(time.Hour)
		})
		if bodies, took := s.crowd(10, alike); len(bodies) != 10 || took != time.Hour+2*time.Second {
			t.Errorf("%v after %v", bodies, took)
		}
	})
}

func TestAResponseInFlightIsNotStoredAfterAnInvalidation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				slowly(answering(fresh))(w, r)
			}
		})
		go s.get()
		synctest.Wait()
		s.do(newRequest(http.MethodPut, "/"))
		s.expect(s.get(), "3", "fwd=uri-miss")
		s.expect(s.get(), "3", "hit")
	})
}

func TestStaleWhileRevalidate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, httpcache.Config{}, slowly(answering("Cache-Control: max-age=10, stale-while-revalidate=20")))
		s.get()
		time.Sleep(15 * time.Second)
		if bodies, took := s.crowd(100, alike); bodies["1"] != 100 || took != 0 {
			t.Errorf("%v after %v", bodies, took)
		}
		time.Sleep(2 * time.Second)
		s.expect(s.get(), "2", "hit")
		time.Sleep(30 * time.Second)
		s.expect(s.get(), "3", "fwd=uri-miss")
	})
}

func TestRefreshesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, httpcache.Config{MaxRefreshes: 3}, slowly(answering("Cache-Control: max-age=1, stale-while-revalidate=600")))
		for range 2 {
			for i := range 20 {
				s.do(newRequest(http.MethodGet, fmt.Sprint("/", i)))
			}
		}
		synctest.Wait()
		if n := s.requests.Load(); n != 20+3 {
			t.Errorf("%d requests", n)
		}
	})
}

func TestStaleIfError(t *testing.T) {
	for directives, served := range map[string]bool{
		"stale-if-error=60":                  true,
		"stale-if-error=5":                   false,
		"stale-if-error=60, must-revalidate": false,
		"public":                             false,
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, httpcache.Config{}, slowly(func(w http.ResponseWriter, r *http.Request) {
				if w.Header().Get("Request-Number") != "1" {
					http.Error(w, "down", http.StatusServiceUnavailable)
					return
				}
				answering("Cache-Control: max-age=10, "+directives, `Etag: "v1"`)(w, r)
			}))
			s.get()
			time.Sleep(20 * time.Second)
			bodies, _ := s.crowd(50, alike)
			if served && (bodies["1"] != 50 || s.requests.Load() != 2) || !served && bodies["down\n"] != 50 {
				t.Errorf("%s: %d requests gave %v", directives, s.requests.Load(), bodies)
			}
		})
	}
}
