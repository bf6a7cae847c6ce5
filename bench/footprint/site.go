package main

import (
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/scratch"
)

// site is a temporary directory and what runs in it.
type site struct {
	*scratch.Space
	programs []*program
	// proofs each show, after the measurement, that a program was doing its job.
	proofs map[string]func() bool
}

type program struct {
	name string
	measure.Process
	// metrics is the address to scrape, if it has one.
	metrics    string
	cpuAtStart time.Duration
	highest    float64 // of the resident sizes at each round of scrapes
}

func (s *site) start(name, metrics string, env []string, args ...string) *program {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = s.Dir, append(os.Environ(), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// As after a boot. A file that was just written is cached in large pieces, which the kernel maps whole.
	measure.Check(measure.Uncache(cmd.Path))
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
