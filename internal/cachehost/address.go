package cachehost

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Address is where the cache listens.
type Address struct {
	Network string // "unix" or "tcp"
	Name    string // a path, or a host and port
}

// ParseAddress reads "unix:PATH" or "tcp:HOST:PORT". It also takes them as
// URLs, and without the prefix. A port with no host means loopback.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "@") && strings.Contains(text, "://") {
		return Address{}, errors.New("an address holds a user or a password, which has a key of its own")
	}
	network, name, _ := strings.Cut(text, ":")
	switch network = strings.ToLower(network); {
	case network == "unix" || network == "tcp" || network == "redis":
		name = strings.TrimPrefix(name, "//")
	case strings.HasPrefix(text, "/"):
		network, name = "unix", text
	default:
		name = text
	}
	if network == "unix" {
		if name = filepath.Clean(name); name == "." || name[0] == '@' {
			return Address{}, fmt.Errorf("%q names no file, and only a file has permissions", text)
		}
		return Address{"unix", name}, nil
	}
	if !strings.Contains(name, ":") {
		name = ":" + name
	}
	host, port, err := net.SplitHostPort(name)
	if n, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil || n == 0 || strings.Contains(host, "/") {
		return Address{}, fmt.Errorf("%q is neither a socket's path nor a host and a port", text)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return Address{"tcp", net.JoinHostPort(host, port)}, nil
}

func addressOf(addr net.Addr) Address { return Address{addr.Network(), addr.String()} }

func (a Address) String() string { return a.Network + ":" + a.Name }

// MarshalText writes the address as the configuration does.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (a *Address) UnmarshalText(text []byte) error {
	a.Network, a.Name, _ = strings.Cut(string(text), ":")
	return nil
}

// IsTCP reports whether a is not a Unix socket.
func (a Address) IsTCP() bool { return a.Network == "tcp" }

// isServedBy reports whether a socket that is bound to addr is the one a means.
func (a Address) isServedBy(addr net.Addr) bool {
	if bound, ok := addr.(*net.TCPAddr); ok {
		want, err := net.ResolveTCPAddr(a.Network, a.Name)
		return err == nil && want.Port == bound.Port && (want.IP.Equal(bound.IP) || bound.IP.IsUnspecified())
	}
	want, err := os.Stat(a.Name)
	bound, missing := os.Stat(addr.String())
	return err == nil && missing == nil && os.SameFile(want, bound)
}

// socketMode opens a Unix socket to the agent's user and group.
const socketMode = 0o660

// listen opens a socket whose file, if it has one, outlives the listener.
func (a Address) listen() (net.Listener, error) {
	if a.IsTCP() {
		return net.Listen(a.Network, a.Name)
	}
	if longest := len(syscall.RawSockaddrUnix{}.Path) - 1; len(a.Name) > longest {
		return nil, fmt.Errorf("the path is longer than %d bytes", longest)
	}
	removeStale(a.Name)
	// The socket's file takes its first mode from the descriptor, less the
	// umask, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) (err error) {
		failed := c.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), socketMode) })
		return errors.Join(failed, err)
	}}
	ln, err := config.Listen(context.Background(), a.Network, a.Name)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(a.Name, socketMode); err != nil {
		ln.Close()
		return nil, err
	}
	ln.(*net.UnixListener).SetUnlinkOnClose(false)
	return ln, nil
}

// removeStale clears a socket that nobody listens on, and leaves anything else
// for binding to report.
func removeStale(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}
