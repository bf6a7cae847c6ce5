package server

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// The Go heap is outside every limit, and the collector lets garbage grow to a
// megabyte and more. So these tests hold that a client cannot make any.

// expectNoGarbage sends requests again and again on one connection.
func (c *client) expectNoGarbage(what, requests string) {
	c.t.Helper()
	const last = "the last reply"
	in, out, end := make([]byte, 1<<20), []byte(requests+encode("RESET")+encode("ECHO", last)), []byte(last+"\r\n")
	allocations := testing.AllocsPerRun(10, func() {
		_, err := c.Write(out)
		for size := 0; err == nil && !bytes.HasSuffix(in[:size], end); {
			var n int
			n, err = c.Read(in[size:])
			size += n
		}
		must(c.t, err)
	})
	if allocations > 0 {
		c.t.Errorf("%.80s: %v allocations", what, allocations)
	}
}

func TestNoCommandLeavesGarbage(t *testing.T) {
	c, long := start(t, Config{}).dial(), filler(300)
	setup := encode("FLUSHALL") + encode("MSET", "k", "1", "big", filler(70_000), filler(5000), "v") + encode("HSET", "h", "f", "1.5", "g", filler(5000))
	for _, cmd := range append(commands(), command{name: "lpush"}, command{name: long}, command{name: "client|list"}) {
		if cmd.name == "quit" {
			continue
		}
		requests := setup
		for _, args := range [][]string{
			{}, {"k"}, {"big"}, {"h"}, {"*"}, {"0"}, {long}, {"k", "1"}, {"k", "0.1"}, {"big", long}, {"h", "f"}, {"h", "0"}, {long, long},
			{"k", "1", "2"}, {"big", "1", "60000"}, {"h", "f", "1"}, {"k", "1", long}, {"0", "type", long}, {"k", long, "v", "x"},
			{"k", "v", "ex", "0"}, {"k", "Lxyz", "v", "1000"}, {"lib-name", long}, {"3", long},
		} {
			requests += encode(append(strings.Split(cmd.name, subSeparator), args...)...) + encode("AUTH", "default", "any")
		}
		c.expectNoGarbage(cmd.name, requests+encode("RESET")+encode("MULTI")+requests+encode("EXEC"))
	}
}

func TestNoTranscriptLeavesGarbage(t *testing.T) {
	paths, err := filepath.Glob("testdata/transcripts/*.txt")
	must(t, err)
	for _, path := range paths {
		transcript, err := os.ReadFile(path)
		must(t, err)
		requests := "FLUSHALL\r\n"
		for line := range strings.Lines(string(transcript)) {
			if command, _, ok := strings.Cut(strings.TrimPrefix(line, "2: "), "=>"); ok && !strings.HasPrefix(command, "QUIT") {
				requests += command + "\r\n"
			}
		}
		start(t, Config{}).dial().expectNoGarbage(path, requests)
	}
}

func TestRefusalsLeaveNoGarbage(t *testing.T) {
	c := start(t, Config{}, limit(1<<20)).dial()
	c.expectNoGarbage("a value", encode("SET", "k", filler(200_000))+encode("SET", filler(9000), "v"))
	c.expectNoGarbage("a request", encode("SET", "k", filler(5<<20)))
	c.expectNoGarbage("a reply", encode("SET", "k", filler(100_000))+"MGET"+strings.Repeat(" k", 50)+"\r\n")
	c.expectNoGarbage("a watch", encode("WATCH", filler(100_000), filler(100_000)))
}

func TestConnectionsLeaveNoGarbage(t *testing.T) {
	address, in := &unix.SockaddrUnix{Name: start(t, Config{}).path}, make([]byte, 1024)
	requests := []byte("CLIENT SETNAME me\r\nWATCH k\r\nSUBSCRIBE news\r\n*1\r\nnonsense\r\n")
	allocations := testing.AllocsPerRun(100, func() {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		must(t, err)
		must(t, unix.Connect(fd, address))
		for n, err := unix.Write(fd, requests); n > 0 || err == unix.EINTR; {
			n, err = unix.Read(fd, in)
		}
		must(t, unix.Close(fd))
	})
	if allocations > 0 {
		t.Errorf("%v allocations a connection", allocations)
	}
}

func TestNamesSurviveCompaction(t *testing.T) {
	table, err := newNames()
	must(t, err)
	defer func() { must(t, table.log.Unmap()) }()
	random := rand.New(rand.NewPCG(1, 1))
	var handles [100]name
	var want [len(handles)]string
	for step := range 20_000 {
		i := random.IntN(len(handles))
		if got := string(table.bytes(handles[i])); got != want[i] {
			t.Fatalf("step %d: got %.40q, want %.40q", step, got, want[i])
		}
		table.remove(handles[i])
		want[i] = strings.Repeat(fmt.Sprint(step), random.IntN(1<<random.IntN(9)))
		handles[i] = table.add([]byte(want[i]))
	}
}
