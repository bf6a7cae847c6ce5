package exporter

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// mostConnections and patience bound what clients can hold, and for how long.
	mostConnections = 16
	patience        = 5 * time.Second
	largestHeader   = 8 << 10
	// A page is served again for this long, so that no client can make the agent
	// gather more often.
	freshFor = 250 * time.Millisecond
)

// Server answers GET /metrics.
type Server struct {
	http        http.Server
	address     net.Addr
	gather      func(context.Context, *Page) error
	connections atomic.Int32

	mu       sync.Mutex
	page     []byte
	gathered time.Time
}

// Listen serves what gather writes, until Close.
func Listen(address string, gather func(context.Context, *Page) error) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{address: listener.Addr(), gather: gather}
	s.http = http.Server{
		Handler: http.HandlerFunc(s.answer), ConnState: s.count, ErrorLog: log.New(io.Discard, "", 0),
		ReadTimeout: patience, WriteTimeout: 2 * patience, MaxHeaderBytes: largestHeader,
	}
	s.http.SetKeepAlivesEnabled(false)
	go func() { _ = s.http.Serve(listener) }() // it retries what can pass, and otherwise has been closed
	return s, nil
}

// Addr returns the address that is listened on.
func (s *Server) Addr() net.Addr { return s.address }

// Close drops every connection.
func (s *Server) Close() { _ = s.http.Close() }

func (s *Server) count(conn net.Conn, state http.ConnState) {
	if state == http.StateNew && s.connections.Add(1) > mostConnections {
		conn.Close()
	} else if state == http.StateClosed {
		s.connections.Add(-1)
	}
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/metrics" {
		http.Error(w, "the metrics are at /metrics", http.StatusNotFound)
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "use GET", http.StatusMethodNotAllowed)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	page, err := s.latest(ctx)
	if err != nil {
		http.Error(w, "the agent does not answer: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = w.Write(page) // the client has gone
}

func (s *Server) latest(ctx context.Context) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.gathered) >= freshFor {
		var p Page
		if err := s.gather(ctx, &p); err != nil {
			return nil, err
		}
		p.addProcess()
		s.page, s.gathered = p.text.Bytes(), time.Now()
	}
	return s.page, nil
}
