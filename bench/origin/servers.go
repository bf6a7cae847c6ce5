package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"headroom/bench/internal/measure"
	"headroom/cacheengine/server"
)

func output(program string, args ...string) string {
	return string(measure.Must(exec.Command(program, args...).Output()))
}

// commands loads one tagged value, and reads it with each command.
func commands() {
	const requests = 3_000_000
	engine, socket := newEngine(), measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer engine.Close()
	defer socket.Close()
	s := measure.Must(server.New(engine, server.Config{TCPWithoutPassword: true}))
	defer s.Close()
	measure.Check(s.Listen(socket))
	at := "-h 127.0.0.1 -p " + strconv.Itoa(socket.Addr().(*net.TCPAddr).Port)
	call := func(program, args string) string { return output(program, strings.Fields(at+" "+args)...) }
	token := strings.Fields(call("valkey-cli", "LEASE.GET tagged 5000"))[1]
	call("valkey-cli", "LEASE.SET tagged "+token+" "+value+" 600000 TAGS a b")
	call("valkey-cli", "SET plain "+value+" EX 600")

	measure.Table("Commands, pipeline 32", "command", "thousands per second of server CPU")
	for _, command := range []string{"GET plain", "GET tagged", "LEASE.GET tagged 5000", "TAG.DEL __rand_int__"} {
		before := measure.Process(os.Getpid()).CPU()
		call("valkey-benchmark", fmt.Sprint("-q -c 16 -P 32 -r 1000000 -n ", requests, " ", command))
		measure.Row(command, fmt.Sprintf("%.0f", requests/1e3/(measure.Process(os.Getpid()).CPU()-before).Seconds()))
	}
}

const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off; keepalive_requests 100000000; sendfile on;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	proxy_cache_path cache keys_zone=all:1m;
	server { listen %s; location / { proxy_pass %s; proxy_cache all; } }
}`

// proxies gives each proxy one thread, and leaves the other core to wrk.
func proxies() {
	dir := measure.Must(os.MkdirTemp("", "origin"))
	defer os.RemoveAll(dir)
	socket := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer socket.Close()
	go func() {
		_ = http.Serve(socket, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { // ends when the socket closes
			w.Header().Set("Cache-Control", "max-age=3600")
			w.Header().Set("Content-Type", "text/plain")
			fmt.Fprint(w, strings.Repeat("x", measure.Must(strconv.Atoi(r.URL.Path[1:]))<<10))
		}))
	}()
	free := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	origin, address, proxy := "http://"+socket.Addr().String(), free.Addr().String(), filepath.Join(dir, "cachingproxy")
	measure.Check(free.Close())
	output("go", "build", "-o", proxy, "headroom/examples/cachingproxy")
	measure.Check(os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, address, origin), 0o600))

	measure.Table("Proxies, hits per second", "proxy", "1 KiB", "100 KiB")
	hitRates(address, exec.Command(proxy, "-listen", address, "-origin", origin))
	hitRates(address, exec.Command("nginx", "-e", "stderr", "-p", dir, "-c", "nginx.conf"))
}

func hitRates(address string, proxy *exec.Cmd) {
	proxy.Env = append(os.Environ(), "GOMAXPROCS=1")
	measure.Check(proxy.Start())
	defer func() { _, _ = proxy.Process.Kill(), proxy.Wait() }()
	time.Sleep(time.Second)
	cells := []string{filepath.Base(proxy.Path)}
	for _, kibibytes := range []string{"1", "100"} {
		report := output("wrk", "-t1", "-c32", "-d3s", "http://"+address+"/"+kibibytes)
		if strings.Contains(report, "Non-2xx") {
			panic(report)
		}
		cells = append(cells, regexp.MustCompile(`Requests/sec:\s+(\d+)`).FindStringSubmatch(report)[1])
	}
	measure.Row(cells...)
}
