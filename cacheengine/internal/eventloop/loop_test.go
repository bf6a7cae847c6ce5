package eventloop

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A request in the tests' protocol is the size of its body, the size of the
// reply it wants, and the body. The reply repeats the sum of the body's bytes.
const headerSize = 8

func request(body []byte, replySize int) []byte {
	header := binary.BigEndian.AppendUint32(nil, uint32(len(body)))
	return append(binary.BigEndian.AppendUint32(header, uint32(replySize)), body...)
}

func sum(body []byte) (s byte) {
	for _, b := range body {
		s += b
	}
	return s
}

// summer closes its connection when memory is refused.
type summer struct{ conn *Conn }

func (s summer) Closed() {}

func (s summer) Known() bool { return true }

func (s summer) Preview([][]byte) {}

func (s summer) Serve(in, out []byte) (used int, replies []byte) {
	for used < len(in) && len(out) < BatchSize {
		rest, size := in[used:], headerSize
		if len(rest) >= headerSize {
			size += int(binary.BigEndian.Uint32(rest))
		}
		if len(rest) < size {
			if !s.conn.Expect(size) {
				s.conn.Close()
			}
			break
		}
		n := int(binary.BigEndian.Uint32(rest[4:]))
		if len(out)+n > cap(out) {
			grown := s.conn.Grow(out, n)
			if grown == nil {
				if len(out) == 0 && !s.conn.Await(n) {
					s.conn.Close()
				}
				break
			}
			out = grown
		}
		out = append(out, bytes.Repeat([]byte{sum(rest[headerSize:size])}, n)...)
		used += size
	}
	return used, out
}

type fixture struct {
	*testing.T
	loop *Loop
	addr net.Addr
}

// patient timeouts never fire, however slow the machine.
var patient = timeouts{stalled: time.Hour, waiting: time.Hour, unread: time.Hour}

func start(t *testing.T, network string, limits timeouts, maxConns int) fixture {
	t.Helper()
	loop, err := New(Config{NewSession: func(c *Conn) Session { return summer{c} }, MaxConns: maxConns, Rejection: []byte("full")})
	if err != nil {
		t.Fatal(err)
	}
	loop.timeouts = limits
	ended := make(chan error)
	go func() { ended <- loop.Run() }()
	t.Cleanup(func() {
		loop.Stop()
		if err := <-ended; err != nil || loop.Stats().Bytes != 0 {
			t.Errorf("the loop ended with %v, holding %d bytes", err, loop.Stats().Bytes)
		}
	})
	address := map[string]string{"unix": filepath.Join(t.TempDir(), "s"), "tcp": "127.0.0.1:0"}[network]
	ln, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ln.Close() })
	if err := loop.Listen(ln); err != nil {
		t.Fatal(err)
	}
	return fixture{t, loop, ln.Addr()}
}

func (f fixture) dial() net.Conn {
	f.Helper()
	conn, err := net.Dial(f.addr.Network(), f.addr.String())
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(time.Minute))
	}
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { conn.Close() })
	return conn
}

func (f fixture) send(conn net.Conn, p []byte) {
	if _, err := conn.Write(p); err != nil {
		f.Error(err)
	}
}

func (f fixture) expect(conn net.Conn, n int, want byte) {
	reply := make([]byte, n)
	if _, err := io.ReadFull(conn, reply); err != nil || bytes.Count(reply, []byte{want}) != n {
		f.Errorf("a reply of %d bytes is wrong (%v)", n, err)
	}
}

// until polls a condition on the loop's goroutine.
func (f fixture) until(what string, holds func(Stats) bool) {
	f.Helper()
	for deadline, ok := time.Now().Add(time.Minute), false; !ok; time.Sleep(time.Millisecond) {
		if f.loop.Do(func() { ok = holds(f.loop.Stats()) }); time.Now().After(deadline) {
			f.Fatalf("never saw that %s", what)
		}
	}
}

func TestClientsTakeTurnsWithMoreThanFitsAtOnce(t *testing.T) {
	for _, network := range []string{"unix", "tcp"} {
		f := start(t, network, patient, 0)
		var clients sync.WaitGroup
		for i := range 40 {
			conn, random := f.dial(), rand.New(rand.NewPCG(1, uint64(i)))
			size := func() int { return 1 + random.IntN(1<<(2+random.IntN(19))) }
			clients.Go(func() {
				for range 30 {
					// A real request is large in one direction.
					bodySize, replySize := size(), 1+random.IntN(100)
					if random.IntN(2) == 0 {
						bodySize, replySize = replySize, bodySize
					}
					body := bytes.Repeat([]byte{byte(random.Int())}, bodySize)
					f.send(conn, request(body, replySize))
					f.expect(conn, replySize, sum(body))
				}
			})
		}
		clients.Wait()
		f.until("every buffer was given back", func(s Stats) bool { return s.Bytes == 40*connCost })
	}
}

func TestAPipelineMayBeWrittenBeforeAnyOfItIsRead(t *testing.T) {
	f := start(t, "unix", patient, 0)
	conn := f.dial()
	// The two bounds that the manual gives: 1.25 MiB of requests, or 1 MiB of replies.
	const count = 1 << 12
	for _, size := range []struct{ request, reply int }{{320, 4096}, {4096, 256}} {
		body := bytes.Repeat([]byte{1}, size.request-headerSize)
		f.send(conn, bytes.Repeat(request(body, size.reply), count))
		f.expect(conn, count*size.reply, sum(body))
	}
}

func TestRequestsBeforeAHalfCloseAreAnswered(t *testing.T) {
	f := start(t, "unix", patient, 0)
	conn := f.dial().(*net.UnixConn)
	f.send(conn, append(bytes.Repeat(request([]byte{7}, 100_000), 20), "cut"...))
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if replies, err := io.ReadAll(conn); err != nil || len(replies) != 2_000_000 {
		t.Errorf("got %d bytes, %v", len(replies), err)
	}
}

func TestSlowReadersAreHeldBackAndLoseNothing(t *testing.T) {
	f := start(t, "unix", patient, 0)
	const count, size = 100, 10_000
	slow := make([]net.Conn, 100)
	for i := range slow {
		slow[i] = f.dial()
		f.send(slow[i], bytes.Repeat(request([]byte{byte(i)}, size), count))
	}
	quick := f.dial()
	for range 100 {
		f.send(quick, request([]byte{9}, size))
		f.expect(quick, size, 9)
	}
	for i, conn := range slow {
		f.expect(conn, count*size, byte(i))
	}
}

func TestTheKernelHoldsLittleForASlowReaderOverTCP(t *testing.T) {
	f := start(t, "tcp", patient, 0)
	conn := f.dial()
	f.send(conn, request(make([]byte, 2<<20), 1)) // which makes the kernel widen the socket
	f.expect(conn, 1, 0)
	f.send(conn, request(nil, 3<<20))
	f.until("its socket is narrow again", func(s Stats) bool {
		size, err := unix.GetsockoptInt(len(f.loop.conns)-1, unix.SOL_SOCKET, unix.SO_RCVBUF)
		return err == nil && size <= 2*sendBuffer && s.Bytes > 2<<20
	})
}

func TestMoreUnfinishedRequestsThanThereArePages(t *testing.T) {
	f := start(t, "unix", patient, 0)
	conns, whole := make([]net.Conn, 200), request(make([]byte, 30_000), 1)
	for i := range conns {
		conns[i] = f.dial()
		f.send(conns[i], whole[:100])
	}
	f.until("some are waiting", func(s Stats) bool { return s.Waiting > 0 })
	for i := len(conns) - 1; i >= 0; i-- {
		f.send(conns[i], whole[100:])
		f.expect(conns[i], 1, 0)
	}
}

// hog has a client ask for most of the memory and read none of it.
func (f fixture) hog() {
	f.send(f.dial(), request(nil, 3<<20))
	f.until("the hog holds its reply", func(s Stats) bool { return s.Bytes > 3<<20 })
}

func TestAStalledHolderIsClosedForAWaiter(t *testing.T) {
	f := start(t, "unix", timeouts{stalled: time.Millisecond, waiting: time.Hour, unread: time.Hour}, 0)
	f.hog()
	conn := f.dial()
	f.send(conn, request([]byte{5}, 2<<20))
	f.expect(conn, 2<<20, 5)
	f.until("only the hog was closed", func(s Stats) bool { return s.Shed == 1 && s.Conns == 1 })
}

func TestAWholeRequestGoesBeforeNewerUnfinishedOnes(t *testing.T) {
	f := start(t, "unix", timeouts{stalled: time.Minute, waiting: time.Hour, unread: time.Hour}, 0)
	f.hog()
	whole := f.dial()
	f.send(whole, request([]byte{5}, 2<<20))
	f.until("it waits", func(Stats) bool { return len(f.loop.waiters) == 1 })
	f.send(f.dial(), request(make([]byte, 2<<20), 1)[:100])
	f.until("both wait", func(Stats) bool { return len(f.loop.waiters) == 2 })
	f.loop.Do(func() {
		hog := f.loop.largestHolder(func(*Conn) bool { return true })
		hog.progressAt = hog.progressAt.Add(-time.Minute)
	})
	f.until("the hog was closed", func(s Stats) bool { return s.Shed == 1 })
	_ = whole.SetDeadline(time.Now().Add(20 * time.Second)) // before anybody else counts as stalled
	f.expect(whole, 2<<20, 5)
}

func TestWaitingEndsInARefusal(t *testing.T) {
	f := start(t, "unix", timeouts{stalled: time.Hour, waiting: time.Millisecond, unread: time.Hour}, 0)
	f.hog()
	for _, unfit := range [][]byte{request(nil, 2<<20), request(make([]byte, 2<<20), 1)[:100], request(nil, 5<<20)} {
		conn := f.dial()
		f.send(conn, unfit)
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want the session to give up", err)
		}
	}
}

func TestRepliesThatStayUnreadCloseTheClient(t *testing.T) {
	f := start(t, "unix", timeouts{stalled: time.Hour, waiting: time.Hour, unread: time.Millisecond}, 0)
	f.send(f.dial(), request(nil, 1<<20))
	f.until("it was closed", func(s Stats) bool { return s.Shed == 1 && s.Bytes == 0 })
}

func TestAnIdleLoopHoldsNothingAndHasNoTimer(t *testing.T) {
	f := start(t, "unix", patient, 0)
	conn := f.dial()
	f.send(conn, request(make([]byte, 1<<20), 1<<20))
	f.expect(conn, 1<<20, 0)
	f.until("it fell idle", func(Stats) bool {
		var timer unix.ItimerSpec
		err := unix.TimerfdGettime(f.loop.timer, &timer)
		return err == nil && timer == unix.ItimerSpec{} && f.loop.sweepPeriod == 0 && f.loop.pool.spareBytes+f.loop.pool.mapped == 0
	})
}

func TestClientsOverTheLimitAreToldSo(t *testing.T) {
	f := start(t, "unix", patient, 2)
	first, _ := f.dial(), f.dial()
	if reply, _ := io.ReadAll(f.dial()); string(reply) != "full" {
		t.Errorf("the third client got %q", reply)
	}
	first.Close()
	f.until("a place is free", func(s Stats) bool { return s.Conns == 1 })
	conn := f.dial()
	f.send(conn, request([]byte{1}, 1))
	f.expect(conn, 1, 1)
}

func TestPlacesThatWereTakenStayPaidFor(t *testing.T) {
	const largest, crowd = poolSize - 2*readSize, 200
	f := start(t, "unix", patient, 0)
	conns := []net.Conn{f.dial()}
	f.send(conns[0], request(nil, largest))
	f.expect(conns[0], largest, 0)
	for range crowd {
		conns = append(conns, f.dial())
	}
	f.until("all are in", func(s Stats) bool { return s.Conns == len(conns) })
	for _, conn := range conns[1:] {
		conn.Close()
	}
	f.until("one is left", func(s Stats) bool { return s.Conns == 1 })
	f.send(conns[0], request(nil, largest))
	if _, err := conns[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the session to give up", err)
	}
}

func TestTheLimitLeavesDescriptorsSpare(t *testing.T) {
	var original unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &original); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 512, Max: original.Max}); err != nil {
		t.Fatal(err)
	}
	got, err := connectionLimit(0)
	if err = errors.Join(err, unix.Setrlimit(unix.RLIMIT_NOFILE, &original)); err != nil || got != 512-spareDescriptors {
		t.Errorf("the limit is %d (%v)", got, err)
	}
}

func TestAStoppedLoopRefusesCalls(t *testing.T) {
	loop, err := New(Config{})
	if err != nil {
		t.Fatal(err)
	}
	go loop.Stop()
	if err := loop.Run(); err != nil || loop.Do(func() { t.Error("ran after the end") }) {
		t.Errorf("Run returned %v", err)
	}
}
