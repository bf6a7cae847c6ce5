package main

import (
	"errors"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"headroom/bench/internal/measure"
)

var clockFaults = func() (faults []fault) {
	for _, way := range []struct {
		name string
		sign int
	}{{"forward", 1}, {"back", -1}} {
		name, step := "the clock steps "+way.name, func(s *site) { s.stepClock(way.sign) }
		faults = append(faults,
			fault{name, step},
			fault{name + " in a breach", func(s *site) {
				s.spoilMemory(spell{what: "a breach", incident: true}, breachLength, func() { s.runShort(); step(s) })
			}},
			fault{name + " while silence is owed", func(s *site) {
				s.oomKill()
				time.Sleep(2 * sampleInterval)
				step(s)
			}},
			fault{name + " between a kill and the start", func(s *site) {
				s.restart(syscall.SIGKILL, func() { s.setClock(s.clockOffset + time.Duration(way.sign)*time.Hour) })
			}},
		)
	}
	return append(faults, fault{"memory dips", (*site).dip})
}()

func emulator() string {
	return "qemu-" + map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
}

// underFakeClock gives the unmodified program a wall clock of its own. Go asks
// the kernel for the time, out of libfaketime's reach; but qemu-user, which is
// no virtual machine, answers such a call through the C library.
func (s *site) underFakeClock(args, env []string) (_, _ []string) {
	libraries := measure.Must(filepath.Glob("/usr/lib/*/faketime/libfaketimeMT.so.1"))
	if len(libraries) == 0 {
		log.Panic("libfaketime is missing: apt-get install libfaketime")
	}
	return append([]string{emulator(), measure.Must(exec.LookPath(args[0]))}, args[1:]...),
		append(env, "LD_PRELOAD="+libraries[0], "FAKETIME_TIMESTAMP_FILE="+s.Path("clock"), "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1")
}

func (s *site) setClock(offset time.Duration) {
	s.clockOffset = offset
	s.Write("clock", fmt.Sprintf("%+d\n", offset/time.Second))
}

// stepClock steps the agent's clock, and has the agent confirm the new time.
func (s *site) stepClock(sign int) {
	sizes := []time.Duration{20 * time.Second, time.Hour, 40 * 24 * time.Hour}
	s.setClock(s.clockOffset + time.Duration(sign)*sizes[s.random.IntN(len(sizes))])
	c := client{network: "tcp", address: s.cacheAddress}
	defer c.close()
	reply, err := c.do("TIME")
	var seconds int64
	_, _ = fmt.Sscan(reply, &seconds) // zero is far enough out
	if wrong := time.Until(time.Unix(seconds, 0)) - s.clockOffset; wrong.Abs() > 5*time.Second {
		err = errors.Join(err, fmt.Errorf("the agent's clock is %s from where it was set", wrong))
	}
	s.verify(answerCheck, err)
}
