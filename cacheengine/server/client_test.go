package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"headroom/cacheengine"
	"headroom/internal/resptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a server on a Unix socket. Its cache's clock stands still unless
// the test moves it.
type fixture struct {
	t      testing.TB
	cache  *cacheengine.Cache
	server *Server
	path   string
	millis atomic.Int64
}

const epoch = 2_000_000_000_000

func start(t testing.TB, cfg Config, adjust ...func(*cacheengine.Config)) *fixture {
	t.Helper()
	f := &fixture{t: t, path: filepath.Join(t.TempDir(), "s")}
	f.millis.Store(epoch)
	cacheCfg := cacheengine.Config{MaxMemory: 32 << 20, Now: func() time.Time { return time.UnixMilli(f.millis.Load()) }}
	for _, a := range adjust {
		a(&cacheCfg)
	}
	var err error
	f.cache, err = cacheengine.New(cacheCfg)
	must(t, err)
	f.cache.StartEstimator() // as the agent does
	cfg.Logf = t.Logf
	f.server, err = New(f.cache, cfg)
	must(t, err)
	t.Cleanup(func() {
		must(t, f.server.Close())
		must(t, f.cache.Close())
	})
	must(t, f.server.Listen(listen(t, "unix", f.path)))
	return f
}

func realClock(cfg *cacheengine.Config) { cfg.Now = nil }

func limit(bytes int64) func(*cacheengine.Config) {
	return func(cfg *cacheengine.Config) { cfg.MaxMemory = bytes }
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB, network, address string) net.Listener {
	t.Helper()
	ln, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { ln.Close() })
	return ln
}

// eventually waits for something that the server does in its own time.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw that %s", what)
		}
	}
}

// client shows replies as they are on the wire, which a real client hides.
type client struct {
	t testing.TB
	net.Conn
	in *bufio.Reader
}

func (f *fixture) dial() *client { return dial(f.t, "unix", f.path) }

func dial(t testing.TB, network, address string) *client {
	t.Helper()
	conn, err := net.Dial(network, address)
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	t.Cleanup(func() { conn.Close() })
	return &client{t, conn, bufio.NewReader(conn)}
}

var encode = resptest.Encode

func (c *client) send(raw string) {
	c.t.Helper()
	_, err := io.WriteString(c, raw)
	must(c.t, err)
}

// reply is a type byte with text or with elements.
type reply struct {
	kind     byte
	text     string
	elements []reply
}

// String gives a bulk string bare, an aggregate in brackets after any type
// byte but "*", and the rest as on the wire.
func (r reply) String() string {
	if r.elements == nil {
		return strings.TrimPrefix(string(r.kind), "$") + r.text
	}
	return strings.TrimPrefix(string(r.kind), "*") + fmt.Sprint(r.elements)
}

// read returns the next reply, which is "!closed" at the end of the stream.
func (c *client) read() reply {
	line, err := c.in.ReadString('\n')
	if err != nil {
		return reply{kind: '!', text: "closed"}
	}
	r := reply{kind: line[0], text: strings.TrimSuffix(line[1:], "\r\n")}
	n, _ := strconv.Atoi(r.text)
	switch {
	case r.kind == '$' && n < 0:
		r = reply{kind: '(', text: "nil)"}
	case r.kind == '$' || r.kind == '=':
		body := make([]byte, n+2)
		if _, err := io.ReadFull(c.in, body); err != nil {
			return reply{kind: '!', text: "closed"}
		}
		r.text = string(body[:n])
	case strings.IndexByte("*%~>", r.kind) >= 0 && n >= 0:
		if r.kind == '%' {
			n *= 2
		}
		r.elements = make([]reply, n)
		for i := range r.elements {
			r.elements[i] = c.read()
		}
	}
	return r
}

func (c *client) do(args ...string) reply {
	c.t.Helper()
	c.send(encode(args...))
	return c.read()
}

// expect checks the next reply. A want that ends in "..." is a prefix.
func (c *client) expect(want, after string) {
	c.t.Helper()
	got := c.read().String()
	if prefix, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, prefix)) {
		c.t.Errorf("%.80s: got %.200q, want %.200q", after, got, want)
	}
}

// check sends an inline command and expects a reply.
func (c *client) check(command, want string) {
	c.t.Helper()
	c.send(command + "\r\n")
	c.expect(want, command)
}

// checkArgs is check for arguments that are too long to go inline.
func (c *client) checkArgs(want string, args ...string) {
	c.t.Helper()
	c.send(encode(args...))
	c.expect(want, args[0])
}
