package main

import (
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"headroom/bench/internal/measure"
)

// site is a temporary directory and what runs in it.
type site struct {
	dir      string
	programs []*program
	// proofs each show, after the measurement, that a program was doing its job.
	proofs   map[string]func() bool
	cleanups []func()
}

type program struct {
	name string
	measure.Process
	// metrics is the address to scrape, if it has one.
	metrics    string
	cpuAtStart time.Duration
}

// Helper, Cleanup and Fatalf let a site stand in for a test.
func (s *site) Helper()                           {}
func (s *site) Cleanup(cleanup func())            { s.cleanups = append(s.cleanups, cleanup) }
func (s *site) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func (s *site) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	measure.Check(os.RemoveAll(s.dir))
}

func (s *site) write(name, text string) string {
	path := filepath.Join(s.dir, name)
	measure.Check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) start(name, metrics string, env []string, args ...string) *program {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	measure.Check(cmd.Start())
	s.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p := &program{name: name, Process: measure.Process(cmd.Process.Pid), metrics: metrics}
	s.programs = append(s.programs, p)
	s.prove(name+" is alive", func() bool { return p.Resident() > 0 })
	return p
}

func (s *site) prove(claim string, holds func() bool) {
	if s.proofs == nil {
		s.proofs = map[string]func() bool{}
	}
	s.proofs[claim] = holds
}

func (s *site) confirm() {
	for claim, holds := range s.proofs {
		if !holds() {
			log.Panicf("the figures are void, since it is not so that %s", claim)
		}
	}
}

func freeAddress() string {
	listener := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}
