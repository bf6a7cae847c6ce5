package main

import (
	"bufio"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"headroom/internal/resptest"
)

// client speaks the Redis protocol, and connects anew after any error.
type client struct {
	network, address string
	conn             net.Conn
	in               *bufio.Reader
}

// do returns the reply as text, which is empty for a miss.
func (c *client) do(words ...string) (reply string, err error) {
	if c.conn == nil {
		if c.conn, err = net.Dial(c.network, c.address); err != nil {
			return "", err
		}
		c.in = bufio.NewReader(c.conn)
		if _, err := c.do("AUTH", cachePassword); err != nil {
			return "", err
		}
	}
	_ = c.conn.SetDeadline(time.Now().Add(patience)) // the write reports a closed connection
	if _, err = io.WriteString(c.conn, resptest.Encode(words...)); err == nil {
		reply, err = c.read()
	}
	if err != nil {
		c.close()
	}
	return reply, err
}

// read joins an array's elements with spaces.
func (c *client) read() (string, error) {
	line, err := c.in.ReadString('\n')
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(line[1:])
	n, _ := strconv.Atoi(text)
	switch {
	case line[0] == '-':
		return "", errors.New(text)
	case line[0] == '*':
		elements := make([]string, max(n, 0))
		for i := 0; i < n && err == nil; i++ {
			elements[i], err = c.read()
		}
		return strings.Join(elements, " "), err
	case line[0] != '$':
		return text, nil
	case n < 0:
		return "", nil
	}
	value := make([]byte, n+len("\r\n"))
	_, err = io.ReadFull(c.in, value)
	return string(value[:n]), err
}

func (c *client) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}
