package httpcache_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"headroom/cacheengine/httpcache"
)

// proxyTo serves a cache around a reverse proxy to origin, over real connections.
func proxyTo(t *testing.T, origin http.HandlerFunc) (*site, string) {
	behind := httptest.NewServer(origin)
	t.Cleanup(behind.Close)
	target, _ := url.Parse(behind.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	s := newSite(t, httpcache.Config{}, proxy.ServeHTTP)
	front := httptest.NewServer(s)
	t.Cleanup(front.Close)
	return s, front.URL
}

// download returns a response with its body read and closed.
func download(address string) (header, trailer http.Header, size int64, err error) {
	response, err := http.Get(address)
	if err != nil {
		return nil, nil, 0, err
	}
	defer response.Body.Close()
	size, err = io.Copy(io.Discard, response.Body)
	return response.Header, response.Trailer, size, err
}

func TestAStreamArrivesAsItIsWritten(t *testing.T) {
	received := make(chan struct{})
	s, address := proxyTo(t, func(w http.ResponseWriter, _ *http.Request) {
		addFields(w.Header(), []string{fresh})
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-received
		fmt.Fprintln(w, "second")
	})
	response, err := http.Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	line, _ := bufio.NewReader(response.Body).ReadString('\n')
	close(received)
	if _, _, size, err := download(address); line != "first\n" || size != 13 || s.requests.Load() != 1 {
		t.Errorf("read %q; the next client read %d bytes (%v), after %d requests", line, size, err, s.requests.Load())
	}
}

func TestALargeBodyPassesThroughUnbuffered(t *testing.T) {
	const size = 128 << 20
	s, address := proxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		addFields(w.Header(), []string{fresh})
		if r.URL.Path == "/sized" {
			w.Header().Set("Content-Length", fmt.Sprint(size))
		}
		chunk := make([]byte, 64<<10)
		for range size / len(chunk) {
			_, _ = w.Write(chunk)
		}
	})
	for _, path := range []string{"/sized", "/chunked"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, got, err := download(address + path)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || got != size || allocated > size/8 {
			t.Errorf("%s: %d bytes (%v), allocating %d", path, got, err, allocated)
		}
	}
	if entries := s.engine.Stats().Entries; entries != 0 {
		t.Errorf("%d entries were stored", entries)
	}
}

func TestATruncatedBodyIsNotStored(t *testing.T) {
	s, address := proxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sized" {
			w.Header().Set("Content-Length", "100")
		}
		answering(fresh)(w, r)
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	for _, path := range []string{"/sized", "/sized", "/chunked", "/chunked"} {
		if _, _, _, err := download(address + path); err == nil {
			t.Errorf("%s passed for complete", path)
		}
	}
	short := newSite(t, httpcache.Config{}, answering(fresh, "Content-Length: 100"))
	short.get()
	if n, m := s.engine.Stats().Entries, short.engine.Stats().Entries; n+m != 0 {
		t.Errorf("%d and %d entries were stored", n, m)
	}
}

func TestEarlyHintsAndTrailersPassThrough(t *testing.T) {
	_, address := proxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "</a.css>; rel=preload")
		w.WriteHeader(http.StatusEarlyHints)
		answering(fresh, "Trailer: X-Sum")(w, r)
		w.Header().Set("X-Sum", "42")
	})
	for range 2 {
		header, trailer, _, err := download(address)
		if err != nil || trailer.Get("X-Sum") != "42" || len(header["Link"]) != 1 {
			t.Errorf("header %v, trailer %v, error %v", header, trailer, err)
		}
	}
}

func TestAnUpgradeTakesTheConnection(t *testing.T) {
	_, address := proxyTo(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: chat\r\n\r\nhello")
	})
	request, _ := http.NewRequest(http.MethodGet, address, nil)
	addFields(request.Header, []string{"Connection: Upgrade", "Upgrade: chat"})
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if said, _ := io.ReadAll(io.LimitReader(response.Body, 5)); string(said) != "hello" {
		t.Errorf("%s, %q", response.Status, said)
	}
}

type sink http.Header

func (s sink) Header() http.Header       { return http.Header(s) }
func (sink) WriteHeader(int)             {}
func (sink) Write(p []byte) (int, error) { return len(p), nil }

func BenchmarkHit(b *testing.B) {
	for _, size := range []int{1 << 10, 100 << 10} {
		b.Run(fmt.Sprint(size>>10, "KiB"), func(b *testing.B) {
			s := newSite(b, httpcache.Config{}, func(w http.ResponseWriter, _ *http.Request) {
				addFields(w.Header(), []string{"Cache-Control: max-age=3600", `Etag: "v1"`, "Content-Type: text/html"})
				fmt.Fprint(w, strings.Repeat("x", size))
			})
			r, w := newRequest(http.MethodGet, "/articles/42?page=2"), sink{}
			b.ReportAllocs()
			for b.Loop() {
				clear(w)
				s.ServeHTTP(w, r)
			}
		})
	}
}
