// Package server lets Redis clients use a cacheengine.Cache. It speaks RESP2
// and RESP3, and has Redis's commands for connections, keys, strings and
// hashes. It knows nothing of the host, or of how the cache's limit is chosen.
//
// One goroutine serves every client, within ClientMemory.
package server

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/maphash"
	"log"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"headroom/cacheengine"
	"headroom/cacheengine/internal/eventloop"
	"headroom/cacheengine/internal/keyspace"
	"headroom/cacheengine/internal/lease"
	"headroom/cacheengine/internal/longdouble"
	"headroom/cacheengine/internal/resp"
)

// ClientMemory is what all clients share for their requests, replies,
// transactions and subscriptions, beyond the cache's own limit.
const ClientMemory = eventloop.Memory

// MaxClients is the most clients that a Server admits at once.
const MaxClients = eventloop.MaxConns

// ErrTCPNeedsPassword reports a TCP listener on a server with no password.
var ErrTCPNeedsPassword = errors.New("TCP needs a password, even on loopback")

// Config describes a Server.
type Config struct {
	// Password, if not empty, is required of every client.
	Password string
	// TCPWithoutPassword allows TCP listeners when there is no Password.
	TCPWithoutPassword bool
	// MaxClients lowers the limit on clients; zero leaves it. The limit is
	// also kept clear of the process's limit on open files.
	MaxClients int
	// Logf hears of panics, and must not block. The default is log.Printf.
	Logf func(format string, args ...any)
}

// Server serves one cache. Its methods are safe for concurrent use.
type Server struct {
	counted atomic.Pointer[statsAtTurn]

	keyspace *keyspace.Keyspace
	loop     *eventloop.Loop
	logf     func(format string, args ...any)
	warnings warnings
	done     chan struct{}
	err      error // why the loop ended; set before done is closed

	// The rest belongs to the loop's goroutine.
	commands  *commandTable
	access    access
	started   time.Time
	runID     string
	lastID    int64
	served    uint64 // commands
	tooLarge  uint64
	recycled  []*session
	jitter    []Jitter
	names     names
	interests interests
	swaps     [keyspace.Databases]uint32 // how often each has been swapped

	// Sessions take turns, so they share their scratch space.
	writer        resp.Writer
	batch         [batchRequests]resp.Request
	sizes         [batchRequests]int
	scratch       [maxKeySize]byte
	text          [maxText]byte
	tags          [lease.MaxTags]lease.Tag
	calculator    longdouble.Calculator
	queuedRequest resp.Request
	list          [2 * batchRequests][]byte // arguments gathered for one call to the store
}

// access is who may use a server.
type access struct {
	required bool
	digest   [sha256.Size]byte
	allowTCP bool
}

func newAccess(password string, tcpWithoutPassword bool) access {
	return access{
		required: password != "",
		digest:   sha256.Sum256([]byte(password)),
		allowTCP: password != "" || tcpWithoutPassword,
	}
}

// New starts a server for cache. It has no clients until Listen is called.
// Close it before closing the cache. From now on the cache leaves 4% of its
// limit, and at most 1.25 MiB, as room for the Go heap.
func New(cache *cacheengine.Cache, cfg Config) (*Server, error) {
	var id [20]byte
	rand.Read(id[:])
	s := &Server{
		keyspace:  cache.Keyspace(),
		logf:      cfg.Logf,
		done:      make(chan struct{}),
		commands:  newCommandTable(commands()),
		access:    newAccess(cfg.Password, cfg.TCPWithoutPassword),
		started:   time.Now(),
		runID:     hex.EncodeToString(id[:]),
		interests: interests{seed: maphash.MakeSeed()},
	}
	if s.logf == nil {
		s.logf = log.Printf
	}
	var err error
	if s.names, err = newNames(); err != nil {
		return nil, err
	}
	s.loop, err = eventloop.New(eventloop.Config{
		NewSession: s.newSession,
		MaxConns:   cfg.MaxClients,
		Rejection:  []byte("-ERR max number of clients reached\r\n"),
	})
	if err != nil {
		return nil, errors.Join(err, s.names.log.Unmap())
	}
	s.keyspace.KeepMargin()
	s.keyspace.OnEvict(s.warnings.evicted)
	s.keyspace.OnPanic(s.panicked)
	go s.run()
	return s, nil
}

func (s *Server) run() {
	defer close(s.done)
	defer func() {
		if cause := recover(); cause != nil {
			s.err = fmt.Errorf("the event loop panicked: %v\n%s", cause, debug.Stack())
		}
		s.err = errors.Join(s.err, s.names.log.Unmap())
	}()
	// The store and the buffers are mapped memory, where a stray access
	// would otherwise end the process.
	debug.SetPanicOnFault(true)
	s.err = s.loop.Run()
}

func (s *Server) panicked(cause any) {
	s.warnings.panicked()
	s.logf("the cache panicked and was emptied: %v\n%s", cause, debug.Stack())
}

// Listen accepts clients from ln, a Unix or TCP listener, until Unlisten or
// Close. The server works on a duplicate of the socket, so ln stays the
// caller's to close. Closing it at once is best, after SetUnlinkOnClose(false)
// for a Unix listener.
func (s *Server) Listen(ln net.Listener) error {
	allowed := ln.Addr().Network() == "unix"
	if s.loop.Do(func() { allowed = allowed || s.access.allowTCP }) && !allowed {
		return fmt.Errorf("listen on %s: %w", ln.Addr(), ErrTCPNeedsPassword)
	}
	return s.loop.Listen(ln)
}

// Unlisten stops accepting clients at addr. Those already connected stay.
func (s *Server) Unlisten(addr net.Addr) { s.loop.Unlisten(addr) }

// SetPassword changes the two fields of Config, for clients that connect from
// now on. It refuses to leave a TCP listener open without a waiver.
func (s *Server) SetPassword(password string, tcpWithoutPassword bool) (err error) {
	s.loop.Do(func() {
		if next := newAccess(password, tcpWithoutPassword); next.allowTCP || !s.loop.ListensOnTCP() {
			s.access = next
		} else {
			err = ErrTCPNeedsPassword
		}
	})
	return err
}

// Stats counts a server's clients.
type Stats struct {
	Clients, MaxClients int
	ClientBytes         int // of ClientMemory
	Commands            uint64
	TooLarge            uint64 // values, requests and replies that were refused
	Accepted            uint64
	Rejected            uint64 // for being over MaxClients, or for holding a place without the password
	Shed                uint64 // closed for being too slow
}

// Stats returns the counts, once the client being served has had its turn. It
// does not wake a server that has done nothing since the last call.
func (s *Server) Stats() (stats Stats) {
	if last := s.counted.Load(); last != nil && last.turn == s.loop.Turns() {
		return last.Stats
	}
	s.loop.Do(func() {
		stats = s.stats()
		s.counted.Store(&statsAtTurn{stats, s.loop.Turns()})
	})
	return stats
}

type statsAtTurn struct {
	Stats
	turn uint64
}

func (s *Server) stats() Stats {
	l := s.loop.Stats()
	return Stats{
		Clients: l.Conns, MaxClients: l.MaxConns, ClientBytes: l.Bytes,
		Commands: s.served, TooLarge: s.tooLarge, Accepted: l.Accepted, Rejected: l.Rejected, Shed: l.Shed,
	}
}

// Done is closed when the server has stopped, by Close or by a fault.
func (s *Server) Done() <-chan struct{} { return s.done }

// Close disconnects every client and stops listening. It returns the fault
// that had already stopped the server, if one had.
func (s *Server) Close() error {
	s.loop.Stop()
	<-s.done
	return s.err
}
