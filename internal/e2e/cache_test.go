package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"headroom/internal/health"
	"headroom/internal/resptest"
)

// cacheClient speaks just enough of the protocol for replies that are not arrays.
type cacheClient struct {
	net.Conn
	in *bufio.Reader
}

func (s *site) dialCache(network, address string) cacheClient {
	s.t.Helper()
	conn, err := net.Dial(network, address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	return cacheClient{conn, bufio.NewReader(conn)}
}

func (s *site) cache() cacheClient { return s.dialCache("unix", s.path("run/cache.sock")) }

var redisRequest = resptest.Encode

// send writes what it can. A connection that has failed shows in the reply.
func (c cacheClient) send(requests string) {
	_ = c.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(c, requests)
}

// reply returns a string's contents, any other reply's line, or the error.
func (c cacheClient) reply() string {
	line, err := c.in.ReadString('\n')
	if err != nil {
		return err.Error()
	}
	line = strings.TrimSpace(line)
	size, err := strconv.Atoi(strings.TrimPrefix(line, "$"))
	if err != nil || size < 0 {
		return line
	}
	body := make([]byte, size+2)
	if _, err := io.ReadFull(c.in, body); err != nil {
		return err.Error()
	}
	return string(body[:size])
}

func (s *site) ask(c cacheClient, command, wantPrefix string) {
	s.t.Helper()
	c.send(command + "\r\n")
	if got := c.reply(); !strings.HasPrefix(got, wantPrefix) {
		s.t.Fatalf("%s: got %.200q, want %q", command, got, wantPrefix)
	}
}

func TestTheCacheServesAndReports(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.start()
	if info, err := os.Stat(s.path("run/cache.sock")); err != nil || info.Mode().Perm() != 0o660 {
		t.Fatalf("the socket is %v (%v)", info, err)
	}
	c := s.cache()
	s.ask(c, "SET k v", "+OK")
	s.ask(c, "GET k", "v")
	status := s.status()
	if got, share := status.Cache, int64(status.Memory.Total*7/100); got.Entries != 1 || got.Hits != 1 || got.Clients != 1 || max(got.MaxBytes-share, share-got.MaxBytes) > 1 {
		t.Errorf("%+v", got)
	}
	s.expect(0, "1 entry in", "status")

	s.ask(c, "BRPOP jobs 0", "-ERR unknown command")
	s.expect(1, "BRPOP. Likely cause: a job queue", "status")
	s.stop()
	if _, err := os.Stat(s.path("run/cache.sock")); err == nil {
		t.Error("the socket outlived the agent")
	}
}

func TestTheCacheFollowsReloads(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[cache]\nmax_memory = '16mb'")
	s.start()
	c := s.cache()
	s.ask(c, "SET k v", "+OK")
	reload := func(settings string, limit int64) {
		s.configure("[cache]\n" + settings)
		s.signal(syscall.SIGHUP)
		s.eventually("the limit changes", func() bool {
			got := s.status().Cache
			return got == nil && limit == 0 || got != nil && got.MaxBytes == limit && got.LimitBytes == limit
		})
	}

	// A lower limit, a password and another socket keep entries and clients.
	reload("max_memory = '8mb'\npassword = '"+secret+"'\nlisten = ['unix:other.sock']", 8<<20)
	s.ask(c, "GET k", "v")
	s.ask(s.dialCache("unix", s.path("other.sock")), "GET k", "-NOAUTH")
	if _, err := os.Stat(s.path("run/cache.sock")); err == nil {
		t.Error("the old socket is still there")
	}

	reload("max_memory = '24mb'", 24<<20)
	s.ask(s.cache(), "GET k", "$-1")
	reload("listen = []", 0)
}

func TestAPortInUseIsAWarningUntilItIsFree(t *testing.T) {
	t.Parallel()
	occupant, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer occupant.Close()
	s := newSite(t, fmt.Sprintf("[cache]\nlisten = ['unix:run/cache.sock', 'tcp:%s']\ntcp_without_password = true", occupant.Addr()))
	s.start()
	s.expect(1, "something else is there", "status")
	s.ask(s.cache(), "PING", "+PONG")
	occupant.Close()
	s.signal(syscall.SIGHUP)
	s.eventually("the warning ends", func() bool { return s.status().Find("cache").State == health.NotApplicable })
	s.ask(s.dialCache("tcp", occupant.Addr().String()), "PING", "+PONG")
}

func TestASocketLeftByAKillIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.start()
	s.kill()
	s.start()
	s.ask(s.cache(), "PING", "+PONG")
}

// startActivated passes a socket as systemd does.
func (s *site) startActivated(ln interface{ File() (*os.File, error) }) {
	s.t.Helper()
	socket, err := ln.File()
	if err != nil {
		s.t.Fatal(err)
	}
	defer socket.Close()
	run := s.command("run")
	s.agent = exec.Command("sh", append([]string{"-c", `LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 2>>"$0"`, s.path("log")}, run.Args...)...)
	s.agent.Env, s.agent.ExtraFiles = run.Env, []*os.File{socket}
	if err := s.agent.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.eventually("the agent answers", func() bool { return s.status().PID != 0 })
}

func TestASocketFromSystemdSpansRestarts(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[cache]\nlisten = ['unix:held.sock']")
	ln, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.path("held.sock")})
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	for range 2 {
		early := s.dialCache("unix", s.path("held.sock"))
		s.startActivated(ln)
		s.ask(early, "PING", "+PONG")
		s.expect(0, "held.sock", "status")
		s.stop()
	}

	s.configure("[cache]\nlisten = []")
	s.startActivated(ln)
	s.ask(s.dialCache("unix", s.path("held.sock")), "PING", "-ERR the cache is not served here")
	s.configure("")
	s.signal(syscall.SIGHUP)
	s.eventually("the cache is on", func() bool { return s.status().Cache != nil })
	s.ask(s.dialCache("unix", s.path("held.sock")), "PING", "+PONG")
}

func TestTCPFromSystemdNeedsAPasswordToo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	s.startActivated(ln)
	s.expect(1, "TCP needs a password", "status")
	s.ask(s.dialCache("tcp", ln.Addr().String()), "PING", "-ERR the cache is not served here")
}
