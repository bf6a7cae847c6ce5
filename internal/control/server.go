package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// mostCalls bounds the descriptors and memory that commands can take.
	mostCalls = 16
	// ioTimeout drops a caller that neither sends nor reads.
	ioTimeout = 10 * time.Second
)

// Server holds the commands. Register them all before serving.
type Server struct {
	handlers map[string]handler
}

type handler func(ctx context.Context, args json.RawMessage, progress func(any)) (any, error)

// Handle registers a command. It runs on a goroutine of its own, and its
// context ends if the caller leaves or the agent stops.
func Handle[Args, Result any](s *Server, command string, run func(ctx context.Context, args Args, progress func(any)) (Result, error)) {
	if s.handlers == nil {
		s.handlers = map[string]handler{}
	}
	s.handlers[command] = func(ctx context.Context, encoded json.RawMessage, progress func(any)) (any, error) {
		var args Args
		if err := json.Unmarshal(encoded, &args); err != nil {
			return nil, err
		}
		return run(ctx, args, progress)
	}
}

// Call implements Caller without a socket, for a command that does the work itself.
func (s *Server) Call(ctx context.Context, command string, args, result any, progress func(json.RawMessage)) error {
	ours, theirs := net.Pipe()
	go s.answer(ctx, theirs)
	return call(ctx, ours, command, args, result, progress)
}

// Listen serves dir's socket until ctx ends or stop is called. The caller must
// hold the directory's lock, since a socket left there is replaced.
func (s *Server) Listen(ctx context.Context, dir string) (stop func(), err error) {
	path := filepath.Join(dir, socketName)
	_ = os.Remove(path) // listening reports whatever this cannot clear
	var listener *net.UnixListener
	err = withSocket(dir, func(address string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	listener.SetUnlinkOnClose(false)
	stop = func() {
		_ = os.Remove(path)
		listener.Close()
	}
	if err := os.Chmod(path, 0o600); err != nil {
		stop()
		return nil, err
	}
	go s.accept(ctx, listener)
	return stop, nil
}

func (s *Server) accept(ctx context.Context, listener *net.UnixListener) {
	slots := make(chan struct{}, mostCalls)
	for {
		slots <- struct{}{}
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		go func() {
			defer func() { <-slots }()
			switch {
			case err != nil:
				time.Sleep(time.Second) // out of descriptors
			case trusted(conn):
				s.answer(ctx, conn)
			default:
				conn.Close()
			}
		}()
	}
}

// trusted covers the moment between creating the socket and setting its mode.
func trusted(conn *net.UnixConn) (ok bool) {
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		ok = err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid())
	}) == nil && ok
}

func (s *Server) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(ioTimeout))
	var r request
	if json.NewDecoder(io.LimitReader(conn, largestRequest)).Decode(&r) != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()

	var writing sync.Mutex
	send := func(field string, value any) {
		writing.Lock()
		defer writing.Unlock()
		_ = conn.SetWriteDeadline(time.Now().Add(ioTimeout))
		if json.NewEncoder(conn).Encode(map[string]any{field: value}) != nil {
			cancel()
		}
	}
	run := s.handlers[r.Command]
	if run == nil {
		send("error", fmt.Sprintf("the running agent has no %q command; restart it after an upgrade or a change of configuration", r.Command))
	} else if result, err := run(ctx, r.Args, func(note any) { send("progress", note) }); err != nil {
		send("error", err.Error())
	} else {
		send("result", result)
	}
}
