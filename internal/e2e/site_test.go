package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"headroom/internal/agent"
	"headroom/internal/fakehost"
)

// patience is generous, since only a failing test waits it out.
const patience = 45 * time.Second

// site is one installation: a fake host, a configuration and its directories.
type site struct {
	t    *testing.T
	host *fakehost.Host
	dir  string
	// env is added to the program's environment.
	env   []string
	agent *exec.Cmd
}

// newSite configures fast sampling and a sustain of 2 s. settings continues the
// [host] section, and may add others.
func newSite(t *testing.T, settings string) *site {
	s := &site{t: t, host: fakehost.New(t), dir: t.TempDir()}
	s.configure(settings)
	t.Cleanup(func() {
		if s.agent != nil {
			s.signal(syscall.SIGCONT)
			s.stop()
		}
		if log := s.log(); t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, secret) {
			t.Errorf("the agent's log:\n%s", log)
		}
	})
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) configure(settings string) {
	if !strings.Contains(settings, "sustain") {
		settings = "sustain = \"2s\"\n" + settings
	}
	s.write("agent.toml", fmt.Sprintf("state_dir = \"state\"\nruntime_dir = \"run\"\n[host]\nroot = %q\nsample_interval = \"100ms\"\n%s\n", s.host.Root, settings))
}

func (s *site) write(name, text string) {
	s.t.Helper()
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, append([]string{"--config", s.path("agent.toml")}, args...)...)
	cmd.Env = append([]string{"HOME=" + s.dir, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, s.env...)
	return cmd
}

// run returns a command's output and exit status.
func (s *site) run(args ...string) (string, int) {
	s.t.Helper()
	cmd := s.command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || strings.Contains(string(out), secret) {
		s.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// expect runs a command, and checks its status and that it says something.
func (s *site) expect(status int, says string, args ...string) {
	s.t.Helper()
	if out, got := s.run(args...); got != status || !strings.Contains(out, says) {
		s.t.Fatalf("%v: status %d, want %d and %q:\n%s", args, got, status, says, out)
	}
}

// start runs the agent, and waits until it answers.
func (s *site) start() {
	s.t.Helper()
	s.spawn()
	s.eventually("the agent answers", func() bool { return s.status().PID != 0 })
}

func (s *site) spawn() {
	s.t.Helper()
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	cmd := s.command("run")
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.agent = cmd
}

func (s *site) signal(signal os.Signal) {
	s.t.Helper()
	if err := s.agent.Process.Signal(signal); err != nil {
		s.t.Error(err)
	}
}

// stop ends the agent, which must exit cleanly.
func (s *site) stop() {
	s.t.Helper()
	s.signal(syscall.SIGTERM)
	if err := s.agent.Wait(); err != nil {
		s.t.Errorf("the agent did not stop cleanly: %v", err)
	}
	s.agent = nil
}

func (s *site) kill() {
	s.signal(syscall.SIGKILL)
	_ = s.agent.Wait() // it reports the kill
	s.agent = nil
}

func (s *site) status() (status agent.Status) {
	s.t.Helper()
	out, _ := s.command("status", "--json").Output()
	if err := json.Unmarshal(out, &status); err != nil || strings.Contains(string(out), secret) {
		s.t.Fatalf("status: %v\n%s", err, out)
	}
	return status
}

func (s *site) log() string {
	text, _ := os.ReadFile(s.path("log"))
	return string(text)
}

func (s *site) awaitLog(text string) {
	s.t.Helper()
	s.eventually("the log says "+text, func() bool { return strings.Contains(s.log(), text) })
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}
