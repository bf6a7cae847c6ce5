package httpcache_test

import (
	"bytes"
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"testing"

	"headroom/cacheengine/httpcache"
)

const largeBody = 1000 << 10

// largeSite answers each path with a megabyte of its own, a piece at a time.
func largeSite(t *testing.T) *site {
	return newSite(t, httpcache.Config{}, func(w http.ResponseWriter, r *http.Request) {
		addFields(w.Header(), []string{fresh})
		piece := bytes.Repeat([]byte(r.URL.Path), 10<<10/len(r.URL.Path))
		for range largeBody / len(piece) {
			_, _ = w.Write(piece)
		}
	})
}

// slowClient takes nothing until it is told to, and then checks what it was given.
type slowClient struct {
	sink
	t       *testing.T
	path    string
	stalled func()
	resume  chan struct{}
}

func (c slowClient) Write(p []byte) (int, error) {
	c.stalled()
	if <-c.resume; bytes.Count(p, []byte(c.path))*len(c.path) != len(p) {
		c.t.Errorf("the body of %s changed while it was being sent", c.path)
	}
	return len(p), nil
}

// heapHeldBy stalls one client after another, and returns by how much they grew the heap.
func heapHeldBy(t *testing.T, s *site, clients int, path func(client int) string) int64 {
	before, resume := liveHeap(), make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(resume)
	for i := range clients {
		stalled := make(chan struct{})
		c := slowClient{sink{}, t, path(i), sync.OnceFunc(func() { close(stalled) }), resume}
		s.ServeHTTP(sink{}, newRequest(http.MethodGet, c.path))
		wg.Go(func() { s.ServeHTTP(c, newRequest(http.MethodGet, c.path)) })
		<-stalled
	}
	return liveHeap() - before
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools empty at the second
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSlowClientsOfOneResponseShareItsCopy(t *testing.T) {
	s := largeSite(t)
	held := heapHeldBy(t, s, 50, func(int) string { return "/one" })
	if held > 3*largeBody || s.requests.Load() != 1 {
		t.Errorf("%d bytes of heap, and %d requests to the origin", held, s.requests.Load())
	}
}

func TestSlowClientsOfManyResponsesHoldNoMoreThanTheLimit(t *testing.T) {
	s := largeSite(t)
	held := heapHeldBy(t, s, 60, func(i int) string { return fmt.Sprintf("/%03d", i) })
	if limit := s.engine.Stats().Limit; held > limit*5/4 {
		t.Errorf("%d bytes of heap beside a limit of %d", held, limit)
	}
	before := s.requests.Load()
	for range 2 {
		s.ServeHTTP(sink{}, newRequest(http.MethodGet, "/new"))
	}
	if trips := s.requests.Load() - before; trips != 1 {
		t.Errorf("%d trips to the origin once the clients had left", trips)
	}
}
