package httpcache

import (
	"bufio"
	"errors"
	"maps"
	"net"
	"net/http"
	"strings"
)

// relay is the ResponseWriter that the wrapped handler sees. It has a header of its own, so that
// fields set by outer middleware for one client are never stored, and it delays nothing.
type relay struct {
	client http.ResponseWriter
	header http.Header

	// onHeader may edit the final header, and says whether the client gets this response.
	onHeader func(status int, h http.Header) bool
	onBody   func([]byte)

	started, discarding bool
	broken              bool // the handler was told of a failed write, or took the connection
}

func newRelay(client http.ResponseWriter, onHeader func(int, http.Header) bool) *relay {
	return &relay{client: client, header: http.Header{}, onHeader: onHeader, onBody: func([]byte) {}}
}

// run serves r, and reports whether the response was nothing more than a header and a whole body.
func (w *relay) run(next http.Handler, r *http.Request) (plain bool) {
	next.ServeHTTP(w, r)
	w.WriteHeader(http.StatusOK)
	if w.discarding {
		return false
	}
	plain = !w.broken
	for name := range members(w.header["Trailer"]) {
		name = http.CanonicalHeaderKey(name)
		w.client.Header()[name] = w.header[name]
	}
	for name, lines := range w.header {
		if strings.HasPrefix(name, http.TrailerPrefix) {
			w.client.Header()[name], plain = lines, false
		}
	}
	return plain
}

func (w *relay) Header() http.Header { return w.header }

func (w *relay) WriteHeader(status int) {
	if w.started {
		return
	}
	h, out := canonical(w.header), w.client.Header()
	if status < http.StatusOK && status != http.StatusSwitchingProtocols {
		outer := maps.Clone(out)
		copyFields(out, h)
		w.client.WriteHeader(status)
		clear(out)
		maps.Copy(out, outer)
		return
	}
	w.started = true
	if w.discarding = !w.onHeader(status, h); !w.discarding {
		copyFields(out, h)
		w.client.WriteHeader(status)
	}
}

func (w *relay) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.discarding {
		return len(p), nil
	}
	w.onBody(p)
	n, err := w.client.Write(p)
	w.broken = w.broken || err != nil
	return n, err
}

func (w *relay) Flush() { _ = w.FlushError() }

func (w *relay) FlushError() error {
	w.WriteHeader(http.StatusOK)
	err := http.NewResponseController(w.client).Flush()
	w.broken = w.broken || err != nil && !errors.Is(err, http.ErrNotSupported)
	return err
}

func (w *relay) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, rw, err := http.NewResponseController(w.client).Hijack()
	if err == nil {
		w.started, w.broken = true, true
	}
	return conn, rw, err
}

// Unwrap lets an http.ResponseController set deadlines.
func (w *relay) Unwrap() http.ResponseWriter { return w.client }

// nobody is the client of a background refresh.
type nobody http.Header

func (n nobody) Header() http.Header       { return http.Header(n) }
func (nobody) WriteHeader(int)             {}
func (nobody) Write(p []byte) (int, error) { return len(p), nil }
func (nobody) Flush()                      {}
