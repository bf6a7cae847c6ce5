package exporter

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// mostConnections and patience bound what clients can hold, and for how long.
	mostConnections = 16
	patience        = 5 * time.Second
	largestRequest  = 12 << 10
	// A page is served again for this long, so that no client can make the agent
	// gather more often.
	freshFor = 250 * time.Millisecond
)

// Server answers GET /metrics, once for each connection. It uses net/http's parser
// but not its server, which with HTTP/2 would add a third of a megabyte to every agent.
type Server struct {
	listener net.Listener
	gather   func(context.Context, *Page) error
	cancel   context.CancelFunc

	mu       sync.Mutex
	page     []byte
	gathered time.Time
}

// Listen serves what gather writes, until Close.
func Listen(address string, gather func(context.Context, *Page) error) (*Server, error) {
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{listener: listener, gather: gather, cancel: cancel}
	go s.accept(ctx)
	return s, nil
}

// Addr returns the address that is listened on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close drops every connection.
func (s *Server) Close() {
	s.listener.Close()
	s.cancel()
}

func (s *Server) accept(ctx context.Context) {
	slots := make(chan struct{}, mostConnections)
	for {
		switch conn, err := s.listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(time.Second) // out of descriptors
		case len(slots) == mostConnections:
			conn.Close()
		default:
			slots <- struct{}{}
			go func() {
				s.serve(ctx, conn)
				<-slots
			}()
		}
	}
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(patience)) // it fails only on a closed connection
	request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(conn, largestRequest)))
	if err != nil {
		return
	}
	request.Body.Close() // this reads it; left unread, it would have the answer reset
	status, body := s.answer(ctx, request)
	head := fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"+
		"Content-Length: %d\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n", status, http.StatusText(status), len(body))
	if request.Method == http.MethodHead {
		body = nil
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = (&net.Buffers{head, body}).WriteTo(conn) // the client has gone
}

func (s *Server) answer(ctx context.Context, r *http.Request) (status int, body []byte) {
	if r.URL.Path != "/metrics" {
		return http.StatusNotFound, []byte("the metrics are at /metrics\n")
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return http.StatusMethodNotAllowed, []byte("use GET\n")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	page, err := s.latest(ctx)
	if err != nil {
		return http.StatusServiceUnavailable, fmt.Appendln(nil, "the agent does not answer:", err)
	}
	return http.StatusOK, page
}

func (s *Server) latest(ctx context.Context) (_ []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil { // a fault in one page must not end the monitor
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.gathered) >= freshFor {
		p := Page{text: make([]byte, 0, len(s.page)+len(s.page)/16)}
		if err := s.gather(ctx, &p); err != nil {
			return nil, err
		}
		p.addProcess()
		s.page, s.gathered = p.text, time.Now()
	}
	return s.page, nil
}
