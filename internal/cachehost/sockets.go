package cachehost

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"headroom/cacheengine/server"
)

// sockets is what the present server listens on.
type sockets struct {
	own       map[Address]net.Addr
	inherited []*inheritedSocket
}

// inheritedSocket stays open for as long as the process runs, and outlives it.
type inheritedSocket struct {
	deadlineListener
	served  bool
	refusal chan struct{} // closed when the goroutine that turns clients away has ended
}

type deadlineListener interface {
	net.Listener
	SetDeadline(time.Time) error
}

func newSockets(inherited []net.Listener) sockets {
	s := sockets{own: map[Address]net.Addr{}}
	for _, ln := range inherited {
		if ln, ok := ln.(deadlineListener); ok {
			s.inherited = append(s.inherited, &inheritedSocket{deadlineListener: ln})
		}
	}
	return s
}

// serve has srv listen where c says, and on the inherited sockets.
func (s *sockets) serve(srv *server.Server, c Config) (listening []Address, problems []string) {
	note := func(a Address, err error) {
		if err == nil {
			listening = append(listening, a)
		} else {
			problems = append(problems, fmt.Sprintf("the cache cannot listen on %s: %s", a, explain(err)))
		}
	}
	// Sockets that are to go must go before the password does, and those that
	// are to come must come after it.
	s.withdraw(srv, c)
	if err := srv.SetPassword(c.Password, c.TCPWithoutPassword); err != nil {
		problems = append(problems, "the cache keeps its old password: "+explain(err))
	}
	for _, ln := range s.inherited {
		note(addressOf(ln.Addr()), ln.handTo(srv))
	}
	for _, a := range c.Listen {
		if !slices.ContainsFunc(s.inherited, func(ln *inheritedSocket) bool { return a.isServedBy(ln.Addr()) }) {
			note(a, s.open(srv, a))
		}
	}
	return listening, problems
}

func (s *sockets) withdraw(srv *server.Server, c Config) {
	for a, bound := range s.own {
		if !slices.Contains(c.Listen, a) {
			srv.Unlisten(bound)
			s.remove(a)
		}
	}
	for _, ln := range s.inherited {
		if addressOf(ln.Addr()).IsTCP() && c.Password == "" && !c.TCPWithoutPassword {
			srv.Unlisten(ln.Addr())
			ln.served = false
		}
	}
}

func (s *sockets) open(srv *server.Server, a Address) error {
	if s.own[a] != nil {
		return nil
	}
	ln, err := a.listen()
	if err != nil {
		return err
	}
	defer ln.Close()
	s.own[a] = ln.Addr()
	if err = srv.Listen(ln); err != nil {
		s.remove(a)
	}
	return err
}

func (s *sockets) remove(a Address) {
	if delete(s.own, a); !a.IsTCP() {
		_ = os.Remove(a.Name) // a file left behind is cleared as stale
	}
}

// forget follows the end of the server, which has closed its descriptors.
func (s *sockets) forget() {
	for a := range s.own {
		s.remove(a)
	}
	for _, ln := range s.inherited {
		ln.served = false
	}
}

// turnAway answers on the inherited sockets that no server does. Their clients
// would otherwise connect, and then hang.
func (s *sockets) turnAway() {
	for _, ln := range s.inherited {
		if !ln.served && ln.refusal == nil {
			ln.refusal = make(chan struct{})
			go ln.refuse(ln.refusal)
		}
	}
}

func (s *sockets) close() {
	for _, ln := range s.inherited {
		ln.stopRefusing()
		ln.Close()
	}
}

func (ln *inheritedSocket) handTo(srv *server.Server) (err error) {
	if !ln.served {
		ln.stopRefusing()
		err = srv.Listen(ln.deadlineListener)
		ln.served = err == nil
	}
	return err
}

func (ln *inheritedSocket) refuse(ended chan<- struct{}) {
	defer close(ended)
	for {
		conn, err := ln.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, "-ERR the cache is not served here; see \"headroom status\"\r\n") // a courtesy
		conn.Close()
	}
}

func (ln *inheritedSocket) stopRefusing() {
	if ln.refusal != nil {
		// Setting a deadline fails only once the listener is closed.
		_ = ln.SetDeadline(time.Now())
		<-ln.refusal
		_ = ln.SetDeadline(time.Time{})
		ln.refusal = nil
	}
}

// explain gives a fault's cause and what to do about it.
func explain(err error) string {
	switch {
	case errors.Is(err, server.ErrTCPNeedsPassword):
		return server.ErrTCPNeedsPassword.Error() + "; set cache.password, or cache.tcp_without_password"
	case errors.Is(err, syscall.EADDRINUSE):
		return "something else is there; stop it, or change cache.listen"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return err.Error() + "; change cache.listen"
}

// Join lists addresses for people.
func Join(addresses []Address) string {
	names := make([]string, len(addresses))
	for i, a := range addresses {
		names[i] = a.String()
	}
	return strings.Join(names, ", ")
}
