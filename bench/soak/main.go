// Command soak runs three agents with everything on, injects faults in a seeded
// order, and compares what their receivers heard with its own record. One agent
// is never restarted, one is killed as it writes, and one has its clock stepped.
//
// The hosts are fixtures, the disks are small tmpfs mounts in a namespace of the
// soak's own, and the clock is faked, so the machine itself is under no strain.
// The script "run" builds the program and puts it on the PATH.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"headroom/bench/internal/measure"
)

// isolated is the name under which the soak runs itself in its mount namespace.
const isolated = "soak-isolated"

// trial is one agent and the faults that it meets.
type trial struct {
	name   string
	faults []fault
	// lasting says that the process lives throughout, and so must stay flat.
	lasting, fakeClock bool
}

func main() {
	duration := flag.Duration("duration", time.Hour, "how long to go on; every fault comes at least once")
	seed := flag.Uint64("seed", 1, "decides the order of the faults, and the load")
	saturate := flag.Bool("saturate", false, "time the samples of an agent whose cache is saturated, and nothing else")
	flag.Parse()
	switch {
	case *saturate:
		os.Exit(timeSamples())
	case os.Args[0] != isolated:
		os.Exit(isolate())
	}
	mountTmpfs("/dev/shm", 16) // libfaketime leaves files there
	trials := []trial{
		{name: "long-lived", faults: slices.Concat(hostFaults, outsideFaults), lasting: true},
		{name: "killed", faults: killFaults},
		{name: "clock-stepped", faults: clockFaults, fakeClock: true},
	}
	records := make([]*record, len(trials))
	var running sync.WaitGroup
	for i, t := range trials {
		running.Go(func() { records[i] = t.run(rand.New(rand.NewPCG(*seed, uint64(i))), *duration) })
	}
	running.Wait()
	fmt.Printf("Seed %d, %s\n", *seed, now().Round(time.Second))
	if !report(trials, records) {
		os.Exit(1)
	}
}

// isolate runs the soak where no other process sees its mounts, and keeps the
// logs if it fails.
func isolate() int {
	for _, program := range []string{"headroom", "strace", emulator()} {
		measure.Must(exec.LookPath(program))
	}
	dir := measure.Must(os.MkdirTemp("", "soak"))
	measure.Check(os.Chmod(dir, 0o755)) // PostgreSQL runs as another user
	cmd := exec.Command(measure.Must(os.Executable()), os.Args[1:]...)
	cmd.Args[0], cmd.Env = isolated, append(os.Environ(), "TMPDIR="+dir)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // the terminal sends it to the child too
	if err := cmd.Run(); err != nil {
		log.Printf("the soak, which needs root, failed: %v; its logs are in %s", err, dir)
		return 1
	}
	measure.Check(os.RemoveAll(dir))
	return 0
}

// run deals the faults in shuffled rounds. After each it waits until a ping is
// overdue, so that no fault can hide the silence left by the one before.
func (t trial) run(random *rand.Rand, duration time.Duration) *record {
	s := newSite(t, random)
	defer s.Close()
	s.settle()
	for round := 0; round == 0 || now() < duration; round++ {
		for _, i := range random.Perm(len(t.faults)) {
			if round > 0 && now() >= duration {
				break
			}
			f := t.faults[i]
			s.note("fault: %s", f.name)
			f.inject(s)
			s.count(f.name)
			s.settle()
			s.checkAnswers()
		}
	}
	s.checkFiles()
	return s.finish()
}

// report prints the faults and the verdicts, and reports whether all is well.
func report(trials []trial, records []*record) bool {
	measure.Table("Faults", "agent", "fault", "times")
	for i, r := range records {
		for _, name := range slices.Sorted(maps.Keys(r.counts)) {
			measure.Row(trials[i].name, name, strconv.Itoa(r.counts[name]))
		}
	}
	var violations []string
	measure.Table("Verdicts", "agent", "claim", "evidence", "violations")
	for i, r := range records {
		for _, v := range judge(r) {
			measure.Row(trials[i].name, v.claim, v.evidence, strconv.Itoa(len(v.violations)))
			for _, text := range v.violations[:min(len(v.violations), 10)] {
				violations = append(violations, fmt.Sprintf("%s: %s: %s", trials[i].name, v.claim, text))
			}
		}
	}
	fmt.Println()
	for _, text := range violations {
		fmt.Println("VIOLATION", text)
	}
	return len(violations) == 0
}
