package main

import (
	"errors"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"headroom/bench/internal/measure"
)

const (
	// A dip is well short of sustain. A breach is past it by the sample that sees
	// it begin and the one that sees it last, and is over before the receiver would alert.
	dipLength    = 1500 * time.Millisecond
	breachLength = sustain + 2*sampleInterval + transit
	// diskLag is how long the agent reuses a filesystem's figures.
	diskLag = 900 * time.Millisecond
	// outageLength takes in a whole round of attempts to ping.
	outageLength = 12 * time.Second
	// reconnection is the longest that the agent waits to try PostgreSQL again.
	reconnection = 2 * time.Second
	floodLength  = 6 * time.Second
)

type fault struct {
	name   string
	inject func(*site)
}

var hostFaults = []fault{
	{"memory dips", (*site).dip},
	{"memory stays short", (*site).breach},
	{"memory keeps dipping", func(s *site) {
		defer s.during(spell{what: "recurring dips", incident: true}, func() {})()
		for range 3 {
			s.dip()
			time.Sleep(time.Second)
		}
		s.dip()
	}},
	{"meminfo is empty", func(s *site) {
		s.spoilMemory(spell{what: "an empty meminfo", incident: true}, breachLength, func() { s.host.Write("proc/meminfo", "") })
	}},
	{"OOM kill", (*site).oomKill},
	{"a watched disk fills", func(s *site) {
		var free func()
		end := s.during(spell{what: "a full disk", lag: diskLag, unhealthy: true, incident: true}, func() { free = s.fill("data") })
		time.Sleep(breachLength + diskLag)
		end()
		free()
	}},
	{"the agent is frozen", func(s *site) {
		end := s.during(spell{what: "a freeze", incident: true}, func() { s.signal(syscall.SIGSTOP) })
		time.Sleep(sustain + time.Second)
		end()
		s.signal(syscall.SIGCONT)
	}},
}

var outsideFaults = []fault{
	{"the state disk is full", func(s *site) { s.withBadDisk(s.fill("state")) }},
	{"the state disk is read-only", func(s *site) { s.withBadDisk(s.lockState()) }},
	{"the receiver hangs", func(s *site) { s.outage(hanging, outageLength, func() {}) }},
	{"the receiver answers 500", func(s *site) { s.outage(erring, outageLength, func() {}) }},
	{"the receiver has a bad certificate", func(s *site) { s.outage(untrusted, outageLength/2, func() {}) }},
	{"OOM kill while the receiver answers 500", func(s *site) { s.outage(erring, period, s.oomKill) }},
	{"PostgreSQL is frozen briefly", func(s *site) {
		defer s.postgres.Freeze()()
		time.Sleep(postgresSustain / 3)
	}},
	{"PostgreSQL is frozen past its sustain", (*site).freezePostgres},
	{"PostgreSQL restarts", func(s *site) { s.postgres.Restart() }},
	{"PostgreSQL crashes", func(s *site) { s.postgres.Crash() }},
	{"the cache is flooded", func(s *site) {
		flood("tcp", s.cacheAddress, 1500, "AUTH "+cachePassword+"\r\n*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100000\r\nunfinished")
	}},
	{"the metrics are flooded", func(s *site) { flood("tcp", s.metricsAddress, 500, "GET /metrics HTTP/1.1\r\n") }},
	{"the control socket is flooded", func(s *site) { flood("unix", s.Path("run/control.sock"), 500, `{"command":`) }},
	{"bad reloads", (*site).badReloads},
	{"a good reload", (*site).goodReload},
	{"commands are run", func(s *site) {
		for _, command := range []string{"history", "why", "pg status", "pg snapshot --force", "pg prewarm"} {
			s.verify(answerCheck, errorOf(s.ask(strings.Fields(command)...)))
		}
	}},
}

func (s *site) spoilMemory(p spell, length time.Duration, spoil func()) {
	p.unhealthy = true
	end := s.during(p, spoil)
	time.Sleep(length)
	end()
	s.host.SetAvailable(60)
}

func (s *site) runShort() { s.host.SetAvailable(4) }

func (s *site) dip() { s.spoilMemory(spell{what: "a dip"}, dipLength, s.runShort) }

func (s *site) breach() {
	s.spoilMemory(spell{what: "a breach", incident: true}, breachLength, s.runShort)
}

func (s *site) oomKill() {
	s.during(spell{what: "an OOM kill", incident: true}, func() { s.advanceCounters(1) })()
}

// fill takes all that is left of one of the site's tmpfs mounts, and whatever is
// freed later.
func (s *site) fill(disk string) (free func()) {
	file := measure.Must(os.Create(filepath.Join(s.Path(disk), "filler")))
	block := make([]byte, os.Getpagesize())
	take := func() {
		var err error
		for err == nil {
			_, err = file.Write(block)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			measure.Check(err)
		}
	}
	take()
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(20 * time.Millisecond):
				take()
			case <-done:
				return
			}
		}
	}()
	return func() {
		done <- struct{}{}
		measure.Check(errors.Join(file.Close(), os.Remove(file.Name())))
	}
}

// lockState covers the state directory with a read-only view of itself. The
// kernel refuses to remount a filesystem that has a file open for writing, so
// the history turns read-only only for an agent that starts meanwhile.
func (s *site) lockState() (unlock func()) {
	dir := s.Path("state")
	measure.Check(unix.Mount(dir, dir, "", unix.MS_BIND, ""))
	measure.Check(unix.Mount("", dir, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	return func() { unmount(dir) }
}

// withBadDisk has the agent write what it can. No check watches the state disk,
// so the host is healthy and pings must go on.
func (s *site) withBadDisk(mend func()) {
	if _, err := s.ask("pg", "snapshot", "--force"); err == nil {
		s.verify(answerCheck, errors.New("a snapshot was said to be saved on a disk that takes none"))
	}
	time.Sleep(2 * overdue)
	s.checkFiles()
	mend()
}

// outage has the receiver misbehave for length, and calls midway in the middle.
func (s *site) outage(mode int32, length time.Duration, midway func()) {
	end := s.during(spell{what: "an outage of the receiver"}, func() { s.receiver.mode.Store(mode) })
	time.Sleep(length / 2)
	midway()
	time.Sleep(length / 2)
	s.receiver.mode.Store(working)
	if mode == hanging {
		time.Sleep(pingTimeout) // the last attempt hangs on
	}
	end()
}

func (s *site) freezePostgres() {
	thaw := s.postgres.Freeze()
	// The sustain counts from the last answer, which is up to a poll before the freeze.
	time.Sleep(postgresSustain - 2*postgresPoll)
	end := s.during(spell{what: "a frozen PostgreSQL", lag: 2 * postgresPoll, unhealthy: true, incident: true}, func() {})
	time.Sleep(2*postgresPoll + 3*sampleInterval)
	end()
	if measure.Must(measure.Must(procfs.NewProc(s.postgres.PID())).Stat()).State != "T" {
		log.Panic("the run is void: something else, such as a shell that ended, has thawed PostgreSQL")
	}
	defer s.during(spell{what: "a thawing PostgreSQL"}, thaw)()
	time.Sleep(reconnection)
}

// flood holds connections open, of which half have begun a request.
func flood(network, address string, count int, beginning string) {
	for i := range count {
		conn, err := net.DialTimeout(network, address, time.Second)
		if err != nil {
			continue // the backlog is full
		}
		defer conn.Close()
		if i%2 == 0 {
			_, _ = io.WriteString(conn, beginning) // the agent may have hung up
		}
	}
	time.Sleep(floodLength)
}

// badReloads each carry a valid threshold that would stop the pings, if any part
// of a refused file were adopted.
func (s *site) badReloads() {
	tempting := s.config() + "memory.min_available = \"90%\"\n"
	for _, text := range []string{
		tempting + "[unclosed", tempting + "memory.no_such_key = 1", tempting + `memory.sustain = "soon"`, tempting + "\x00\xff", "",
	} {
		if path := s.Write("agent.toml", text); text == "" {
			measure.Check(os.Remove(path))
		}
		before := s.agent.refusals.Load()
		s.signal(syscall.SIGHUP)
		s.verify(answerCheck, eventually(func() error {
			if s.agent.refusals.Load() == before {
				return errors.New("the log does not say that a bad reload was refused")
			}
			return nil
		}))
	}
	s.Write("agent.toml", s.config())
}

// goodReload has incidents reported for one round in three.
func (s *site) goodReload() {
	s.onUnhealthy = s.inTurn("on_unhealthy", "report", "silence", "silence")
	s.Write("agent.toml", s.config())
	s.signal(syscall.SIGHUP)
}
