package main

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"headroom/bench/internal/measure"
)

// How a receiver behaves.
const (
	working int32 = iota
	hanging
	erring
	untrusted
)

// receiver answers over HTTPS as Healthchecks does, and logs every connection.
type receiver struct {
	*httptest.Server
	mode atomic.Int32

	mu  sync.Mutex
	log []request
}

// logLine is the context's key to a connection's place in the log.
type logLine struct{}

func newReceiver() *receiver {
	r := &receiver{}
	r.Server = httptest.NewUnstartedServer(r)
	r.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.log = append(r.log, request{at: now()})
		return context.WithValue(ctx, logLine{}, len(r.log)-1)
	}
	stranger := &tls.Config{Certificates: []tls.Certificate{selfSigned()}}
	r.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if r.mode.Load() == untrusted {
			return stranger, nil
		}
		return nil, nil
	}}
	r.StartTLS()
	return r
}

// selfSigned returns a certificate that is right in all but its signer.
func selfSigned() tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	measure.Check(err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().AddDate(1, 0, 0), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	return tls.Certificate{PrivateKey: private, Certificate: [][]byte{measure.Must(x509.CreateCertificate(nil, template, template, public, private))}}
}

func (r *receiver) root() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw}))
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, q *http.Request) {
	_, _ = io.Copy(io.Discard, q.Body) // only then does the server notice a client leave
	mode, kind := r.mode.Load(), ping
	if strings.HasSuffix(q.URL.Path, "/fail") {
		kind = failureReport
	}
	r.mu.Lock()
	line := &r.log[q.Context().Value(logLine{}).(int)]
	line.arrived, line.kind, line.accepted = now(), kind, mode != hanging && mode != erring
	r.mu.Unlock()
	switch mode {
	case hanging:
		<-q.Context().Done()
	case erring:
		w.WriteHeader(http.StatusInternalServerError)
	default:
		_, _ = io.WriteString(w, "OK") // the agent may have been killed
	}
}

func (r *receiver) requests() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.log)
}
