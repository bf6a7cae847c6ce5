package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"

	"headroom/bench/internal/measure"
)

var filler = bytes.Repeat([]byte("v"), measure.MiB)

// client pipelines requests in either protocol. Any error reply ends the run,
// but for a write refused for lack of memory, which is counted.
type client struct {
	io.ReadWriteCloser
	text    bool
	in      *bufio.Reader
	out     []byte
	queued  int
	refused int
}

func (s *server) dial() *client { return s.newClient(measure.Must(net.Dial("unix", s.socket()))) }

// dialBlocking returns a client that waits in the kernel, so that Go's poller
// adds nothing to its latency.
func (s *server) dialBlocking() *client {
	fd := measure.Must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	measure.Check(unix.Connect(fd, &unix.SockaddrUnix{Name: s.socket()}))
	return s.newClient(os.NewFile(uintptr(fd), s.socket()))
}

func (s *server) newClient(conn io.ReadWriteCloser) *client {
	return &client{ReadWriteCloser: conn, text: s.text, in: bufio.NewReaderSize(conn, 64<<10)}
}

func (c *client) add(s string) { c.out = append(c.out, s...) }

func (c *client) get(key int) {
	if c.queued++; c.text {
		c.add("get ")
	} else {
		c.add("*2\r\n$3\r\nGET\r\n$20\r\n")
	}
	c.out = measure.AppendKey(c.out, key)
	c.add("\r\n")
}

// set gives the key a TTL of an hour.
func (c *client) set(key, size int) {
	command, beforeSize, end := "*5\r\n$3\r\nSET\r\n$20\r\n", "\r\n$", "\r\n$2\r\nEX\r\n$4\r\n3600\r\n"
	if c.queued++; c.text {
		command, beforeSize, end = "set ", " 0 3600 ", "\r\n"
	}
	c.add(command)
	c.out = append(measure.AppendKey(c.out, key), beforeSize...)
	c.out = append(strconv.AppendInt(c.out, int64(size), 10), "\r\n"...)
	c.out = append(c.out, filler[:size]...)
	c.add(end)
}

// send writes the queued requests and reads their replies, telling seen, if it is
// not nil, which of them found a value.
func (c *client) send(seen func(i int, hit bool)) {
	if c.queued == 0 {
		return
	}
	measure.Must(c.Write(c.out))
	for i := range c.queued {
		if hit := c.reply(); seen != nil {
			seen(i, hit)
		}
	}
	c.out, c.queued = c.out[:0], 0
}

// sendIfFull keeps a pipeline to what a socket's buffers hold.
func (c *client) sendIfFull() {
	if c.queued >= 100 || len(c.out) >= 64<<10 {
		c.send(nil)
	}
}

func (c *client) line() []byte { return bytes.TrimSpace(measure.Must(c.in.ReadSlice('\n'))) }

func (c *client) reply() (hit bool) {
	line := c.line()
	var size []byte
	switch string(line) {
	case "+OK", "$-1", "STORED", "END", "OK":
		return false
	case "SERVER_ERROR out of memory storing object", "-OOM command not allowed when used memory > 'maxmemory'.":
		c.refused++
		return false
	default:
		size = line[bytes.LastIndexAny(line, "$ ")+1:]
	}
	n, err := strconv.Atoi(string(size))
	if err != nil {
		measure.Check(fmt.Errorf("unexpected reply %q", line))
	}
	measure.Must(c.in.Discard(n + len("\r\n")))
	if c.text {
		c.line()
	}
	return true
}

// call runs an inline command whose reply is OK.
func (c *client) call(words ...string) {
	c.send(nil)
	for i, word := range words {
		if i > 0 {
			c.add(" ")
		}
		c.add(word)
	}
	c.add("\r\n")
	c.queued++
	c.send(nil)
}

func (c *client) flushAll() {
	if c.text {
		c.call("flush_all")
	} else {
		c.call("FLUSHALL")
	}
}

// stat returns a number from INFO, or the like one from memcached's stats.
func (c *client) stat(info, stats string) int {
	c.send(nil)
	var text []byte
	pattern := `(?m)^` + info + `(\d+)`
	if c.text {
		measure.Must(io.WriteString(c, "stats\r\n"))
		for line := c.line(); string(line) != "END"; line = c.line() {
			text = append(append(text, line...), '\n')
		}
		pattern = `STAT ` + stats + ` (\d+)`
	} else {
		measure.Must(io.WriteString(c, "INFO\r\n"))
		text = make([]byte, measure.Must(strconv.Atoi(string(c.line()[1:])))+len("\r\n"))
		measure.Must(io.ReadFull(c.in, text))
	}
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		measure.Check(fmt.Errorf("no %s in %s", pattern, text))
	}
	return measure.Must(strconv.Atoi(string(match[1])))
}

func (c *client) entries() int    { return c.stat("db0:keys=", "curr_items") }
func (c *client) evictions() int  { return c.stat("evicted_keys:", "evictions") }
func (c *client) usedMemory() int { return c.stat("used_memory:", "bytes") }

// fill stores count keys, from first on.
func (c *client) fill(first, count, size int) {
	for key := range count {
		c.set(first+key, size)
		c.sendIfFull()
	}
	c.send(nil)
}
