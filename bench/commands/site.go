package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/scratch"
	"headroom/internal/fakehost"
)

const sampleInterval = time.Second

// site is a made-up host, its configuration and, once started, its agent.
type site struct {
	*scratch.Space
	binary string
	size   size
	source source
	// dir holds agent.toml, and is where commands run.
	dir, metrics string

	agent   measure.Process
	startup time.Duration
	// samples counts them, and lateness is the most that one has come after its time.
	samples, lateness atomic.Int64
	watched           atomic.Bool
}

func newSite(space *scratch.Space, binary string, size size, source source) *site {
	s := &site{Space: space, binary: binary, size: size, source: source, dir: space.TempDir(), metrics: scratch.FreeAddress()}
	host := fakehost.New(space)
	populate(host, size, source)
	writeHistory(filepath.Join(s.dir, "state"), size.days)
	web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	space.Cleanup(web.Close)

	var config strings.Builder
	fmt.Fprintf(&config, "state_dir = \"state\"\nhost.root = %q\nhost.sample_interval = %q\nheartbeat.url = %q\nmetrics.listen = %q\n",
		host.Root, sampleInterval, web.URL, s.metrics)
	// Every mount is really the temporary directory's disk, however full that is.
	config.WriteString("[[disk]]\npath = \"*\"\nmin_available = \"1MiB\"\nmin_inodes = \"0%\"\n")
	for n := range size.namedDisks {
		fmt.Fprintf(&config, "[[disk]]\npath = %q\nsustain = \"1m\"\nignore = %t\n", mountPoint(n), n%10 == 0)
	}
	for n := range size.services {
		fmt.Fprintf(&config, "[[service]]\nname = \"web-%d\"\nurl = %q\n", n, web.URL)
	}
	measure.Check(os.WriteFile(filepath.Join(s.dir, "agent.toml"), []byte(config.String()), 0o600))
	s.run("saved", "capture", "captured")
	return s
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, append(args, "--config", "agent.toml")...)
	cmd.Dir = s.dir
	return cmd
}

// start runs the agent with a watchdog that each sample feeds.
func (s *site) start() {
	address := "@" + s.dir
	systemd := measure.Must(net.ListenPacket("unixgram", address))
	s.Cleanup(func() { systemd.Close() })
	cmd := s.command("run")
	cmd.Env = append(os.Environ(), "NOTIFY_SOCKET="+address, fmt.Sprint("WATCHDOG_USEC=", (4*sampleInterval).Microseconds()))
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	began, ready := time.Now(), make(chan struct{})
	measure.Check(cmd.Start())
	s.agent = measure.Process(cmd.Process.Pid)
	s.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	go s.listen(systemd, ready)
	select {
	case <-ready:
		s.startup = time.Since(began)
	case <-time.After(time.Minute):
		log.Panic("the agent did not start")
	}
}

// listen stands in for systemd. A command may bring a sample forward, which then
// feeds nothing, so a gap counts only while the agent is watched.
func (s *site) listen(systemd net.PacketConn, ready chan<- struct{}) {
	var last time.Time
	for buffer := make([]byte, 512); ; {
		n, _, err := systemd.ReadFrom(buffer)
		switch message := string(buffer[:n]); {
		case err != nil:
			return
		case message == "READY=1":
			close(ready)
		case message == "WATCHDOG=1":
			if s.samples.Add(1); s.watched.Load() {
				s.lateness.Store(max(s.lateness.Load(), int64(time.Since(last)-sampleInterval)))
			}
			last = time.Now()
		}
	}
}

// use is what a running agent takes.
type use struct {
	cpuPerSample time.Duration
	private      float64
}

// watch leaves the agents alone for a span, once they have settled. It then sees
// whether they keep time while "top" has them look at the consumers again and again.
func watch(sites []*site, span time.Duration) []use {
	const settling, prodding = 5 * time.Second, 5 * time.Second
	time.Sleep(settling)
	uses, samples := make([]use, len(sites)), make([]int64, len(sites))
	for i, s := range sites {
		s.watched.Store(true)
		uses[i].cpuPerSample, samples[i] = s.agent.CPU(), s.samples.Load()
	}
	time.Sleep(span)
	for i, s := range sites {
		uses[i] = use{(s.agent.CPU() - uses[i].cpuPerSample) / time.Duration(s.samples.Load()-samples[i]), s.agent.Private()}
	}
	for began := time.Now(); time.Since(began) < prodding; time.Sleep(50 * time.Millisecond) {
		for _, s := range sites {
			s.run("", "top")
		}
	}
	for _, s := range sites {
		s.watched.Store(false)
	}
	return uses
}
