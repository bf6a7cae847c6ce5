package main

import (
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"headroom/cacheengine"
	"headroom/cacheengine/server"
)

func TestReadsStayLocalAndFollowWrites(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	engine, err := cacheengine.New(cacheengine.Config{MaxMemory: 1 << 20})
	check(err)
	defer engine.Close()
	remote, err := server.New(engine, server.Config{})
	check(err)
	defer remote.Close()
	socket, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	check(err)
	defer socket.Close()
	check(remote.Listen(socket))

	var out strings.Builder
	check(run(&out, "unix://"+socket.Addr().String()))
	if !regexp.MustCompile(`read "goodbye" 10000 times; trips to Redis so far: \d\n$`).MatchString(out.String()) {
		t.Error(out.String())
	}
}
