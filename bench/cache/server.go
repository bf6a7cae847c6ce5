package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"
	"time"

	"headroom/bench/internal/measure"
)

// product is a cache server, run with its defaults but for the limit, the policy
// and persistence.
type product struct {
	name, program, versionFlag string

	text           bool   // speaks memcached's protocol
	sampleInterval string // the agent's; a second if empty
	args           func(s *server, policy string) []string
	// shrink makes a running server lower its limit to an eighth, if it can.
	shrink func(s *server)
}

var products = []*product{
	{name: "headroom", program: "headroom", versionFlag: "version", args: headroomArgs, shrink: func(s *server) { s.setAvailable(0) }},
	{name: "valkey", program: "valkey-server", versionFlag: "--version", args: redisArgs, shrink: redisShrink},
	{name: "redis", program: "redis-server", versionFlag: "--version", args: redisArgs, shrink: redisShrink},
	{name: "memcached", program: "memcached", versionFlag: "--version", args: memcachedArgs, text: true},
}

type server struct {
	*product
	measure.Process
	dir   string
	limit int
	port  int // on loopback
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }
func (s *server) socket() string          { return s.path("cache.sock") }
func (s *server) tcpAddress() string      { return fmt.Sprint("127.0.0.1:", s.port) }
func (s *server) shrunkLimit() int        { return max(s.limit/8, measure.MiB) }

// The agent watches a made-up host, so that it can be told to give way.
func headroomArgs(s *server, policy string) []string {
	const hostKiB = 8 << 20
	measure.Check(os.MkdirAll(s.path("proc"), 0o700))
	s.setAvailable(hostKiB)
	write(s.path("agent.toml"), fmt.Sprintf(`state_dir = %[1]q
runtime_dir = %[1]q
[host]
root = %[1]q
sample_interval = %q
[cache]
listen = ["unix:%s", "tcp:%s"]
tcp_without_password = true
max_memory = "%dKiB"
min_memory = "%dKiB"
policy = %q
`, s.dir, cmp.Or(s.sampleInterval, "1s"), s.socket(), s.tcpAddress(), s.limit>>10, s.shrunkLimit()>>10, policy))
	return []string{"run", "--config", s.path("agent.toml")}
}

func (s *server) setAvailable(kiB int) { s.setMemory(16<<20, kiB) }

func (s *server) setMemory(totalKiB, availableKiB int) {
	write(s.path("proc/meminfo"), fmt.Sprintf("MemTotal: %d kB\nMemAvailable: %d kB\n", totalKiB, availableKiB))
}

func redisArgs(s *server, policy string) []string {
	return []string{
		"--bind", "127.0.0.1", "--port", fmt.Sprint(s.port), "--unixsocket", s.socket(), "--save", "", "--appendonly", "no", "--dir", s.dir,
		"--maxmemory", fmt.Sprint(s.limit), "--maxmemory-policy", policy,
	}
}

func redisShrink(s *server) { s.setMaxMemory(s.shrunkLimit()) }

func (s *server) setMaxMemory(bytes int) {
	c := s.dial()
	defer c.Close()
	c.call("CONFIG", "SET", "maxmemory", fmt.Sprint(bytes))
}

func memcachedArgs(s *server, _ string) []string {
	return []string{"-s", s.socket(), "-m", fmt.Sprint(s.limit / measure.MiB), "-u", measure.Must(user.Current()).Username}
}

// with runs work against a new server.
func (p *product) with(limit int, policy string, work func(*server)) {
	s := &server{product: p, dir: measure.Must(os.MkdirTemp("", "bench")), limit: limit, port: unusedPort()}
	defer os.RemoveAll(s.dir)
	output := measure.Must(os.Create(s.path("log")))
	defer output.Close()
	cmd := exec.Command(p.program, p.args(s, policy)...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	measure.Check(cmd.Start())
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	s.Process = measure.Process(cmd.Process.Pid)
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("unix", s.socket()); err == nil {
			conn.Close()
			break
		}
		if time.Since(start) > 10*time.Second {
			measure.Check(fmt.Errorf("%s did not start: %s", p.name, measure.Must(os.ReadFile(s.path("log")))))
		}
	}
	work(s)
}

func unusedPort() int {
	ln := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer ln.Close()
	return ln.Addr().(*net.TCPAddr).Port
}

// together runs work against a new server of each product.
func together(among []*product, limit int, work func([]*server)) {
	if len(among) == 0 {
		work(nil)
		return
	}
	among[0].with(limit, "allkeys-lru", func(s *server) {
		together(among[1:], limit, func(rest []*server) { work(append([]*server{s}, rest...)) })
	})
}

// settle waits out what a server does in the background after a start or a load.
func settle() { time.Sleep(3500 * time.Millisecond) }
