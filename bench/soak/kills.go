package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"headroom/bench/internal/measure"
)

// A write to tmpfs is over before any watcher could send a signal. So strace
// sends it, as the writer enters a chosen system call on a chosen file.
var killFaults = []fault{
	{"kill -9 while writing the state", func(s *site) {
		s.killWriting("the state", replacing, []string{s.Path("state/.state.json.new")}, func() {})
	}},
	{"kill -9 while writing the reserve, on a full disk", func(s *site) {
		defer s.fill("state")()
		s.killWriting("the reserve", []string{"write", "ftruncate", "renameat2"}, []string{s.Path("state/state.json.reserve")}, func() {})
		time.Sleep(period)
	}},
	{"kill -9 while writing the spare state, on a read-only disk", func(s *site) {
		defer s.lockState()()
		s.killWriting("the spare state", replacing, []string{s.Path("run/.state.spare.json.new")}, func() {})
	}},
	{"kill -9 while writing the history", func(s *site) {
		s.killWriting("the history", []string{"pwrite64", "fdatasync"}, []string{s.Path("state/history")}, func() {
			s.signal(syscall.SIGHUP) // a reload is an event, and is synced at once
		})
	}},
	{"kill -9 while writing a snapshot", func(s *site) {
		s.killWriting("a snapshot", replacing, s.nextSnapshots(), func() {
			_, _ = s.ask("pg", "snapshot", "--force") // the agent dies on it
		})
	}},
	{"kill -9 while writing a capture's disks.json", (*site).killCapture},
	{"the host goes down with its state disk full", func(s *site) {
		defer s.fill("state")()
		time.Sleep(owedSilence) // so that a state from before the disk filled would owe nothing
		s.restart(syscall.SIGKILL, func() {
			s.host.SetBoot(now().String())
			measure.Check(os.RemoveAll(s.Path("run")))
		})
	}},
	{"a clean restart", func(s *site) { s.restart(syscall.SIGTERM, func() {}) }},
	{"OOM kill while the agent is stopped", func(s *site) { s.restart(syscall.SIGTERM, s.oomKill) }},
	{"a clean restart while silence is owed", func(s *site) {
		s.oomKill()
		s.restart(syscall.SIGTERM, func() {})
	}},
	{"memory dips", (*site).dip},
	{"a good reload", (*site).goodReload},
}

// replacing are the steps between creating a temporary file and its taking effect.
var replacing = []string{"write", "fsync", "/^rename"}

// inTurn returns the next of the choices that there are for what.
func (s *site) inTurn(what string, choices ...string) string {
	defer func() { s.turns[what]++ }()
	return choices[s.turns[what]%len(choices)]
}

// restart stops the agent, opens its files, and starts it once meanwhile is done.
func (s *site) restart(signal syscall.Signal, meanwhile func()) {
	defer s.during(spell{what: "a restart after " + signal.String(), incident: signal == syscall.SIGKILL}, func() { s.stop(signal) })()
	s.checkFiles()
	meanwhile()
	s.start()
}

// killer returns strace's arguments for a kill on entering call with one of paths.
func killer(call string, paths []string) []string {
	args := []string{"--follow-forks", "--quiet=all", "--signal=none", "--trace=" + call, "--inject=" + call + ":signal=KILL"}
	for _, path := range paths {
		args = append(args, "--trace-path="+path, "--trace-path="+filepath.Base(path)) // as renameat names it
	}
	return args
}

// countKill reads strace's output, in which a call that never returned ends in "= ?".
func (s *site) countKill(what, call string, trace []byte) {
	s.note("strace: %s", trace)
	if bytes.Contains(trace, []byte("= ?")) {
		s.count(fmt.Sprintf("kills that landed inside %s, at %s", what, strings.TrimPrefix(call, "/^")))
	} else {
		s.verify(answerCheck, fmt.Errorf("the write of %s never came to %s: %s", what, call, trace))
	}
}

// killWriting provokes writes until one is fatal.
func (s *site) killWriting(what string, calls, paths []string, provoke func()) {
	call := s.inTurn(what, calls...)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var trace bytes.Buffer
	strace := exec.CommandContext(ctx, "strace", append(killer(call, paths), "--attach="+strconv.Itoa(s.agent.Process.Pid))...)
	strace.Stderr = &trace
	s.agent.doomed.Store(true)
	measure.Check(strace.Start())
	for alive := true; alive && ctx.Err() == nil; {
		select {
		case <-s.agent.ended:
			alive = false
		case <-time.After(300 * time.Millisecond):
			provoke()
		}
	}
	s.restart(syscall.SIGKILL, func() {
		_ = strace.Wait() // its output tells
		s.countKill(what, call, trace.Bytes())
	})
}

// nextSnapshots returns the temporary files of the snapshots to come.
func (s *site) nextSnapshots() (paths []string) {
	s.verify(answerCheck, errorOf(s.ask("pg", "snapshot", "--force")))
	files := s.snapshots()
	sequence, rest, _ := strings.Cut(filepath.Base(files[len(files)-1]), "-")
	for i := range 50 {
		paths = append(paths, s.Path(fmt.Sprintf("state/postgres/.%010d-%s.new", measure.Must(strconv.Atoi(sequence))+1+i, rest)))
	}
	return paths
}

// killCapture kills the command, which alone writes that file. What is left must
// be whole, or else be refused.
func (s *site) killCapture() {
	dir := s.Path("capture")
	defer os.RemoveAll(dir)
	disks, call := filepath.Join(dir, "disks.json"), s.inTurn("disks.json", "openat", "write")
	args := killer(call, []string{disks, filepath.Join(dir, ".disks.json.new")})
	trace, _ := exec.Command("strace", append(args, "headroom", "capture", dir, "--config", s.Path("agent.toml"))...).CombinedOutput()
	s.countKill("disks.json", call, trace)
	err := readJSON(disks)
	if errors.Is(err, os.ErrNotExist) {
		if _, refusal := s.ask("replay", dir); refusal != nil {
			err = nil
		} else {
			err = errors.New("a capture that was cut short before its disks replays as healthy")
		}
	}
	s.verify(fileCheck, err)
}
