package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	"headroom/bench/internal/measure"
)

// step is one thing to time. run returns the CPU that it took outside the agent.
type step struct {
	name   string
	source source
	run    func(*site) time.Duration
	// waits says that it takes two readings a second apart, so one run will do.
	waits bool
	// after undoes it, untimed.
	after func(*site)
}

// cli is a command whose output must hold says, or its time means nothing.
func cli(line, says string) step {
	return step{name: line, run: func(s *site) time.Duration { return s.run(says, strings.Fields(line)...) }}
}

func (s step) alone() step   { s.name, s.waits = s.name+", with no agent", true; return s }
func (s step) ofUnits() step { s.name, s.source = s.name+", of units", byUnit; return s }

var withoutAgent = []step{
	cli("version", "headroom"),
	cli("config check", "is valid"),
	{name: "capture", run: func(s *site) time.Duration { return s.run("saved", "capture", s.TempDir()) }},
	{name: "replay, of 100 captures", run: replay},
	cli("check", "every check passes").alone(),
	cli("ping", "ping accepted").alone(),
	cli("top", "app-").alone(),
	cli("top", "app-").alone().ofUnits(),
}

var withAgent = []step{
	cli("status", "every check passes"),
	cli("status --json", mountPoint(1)),
	cli("top", "app-"),
	cli("top", "app-").ofUnits(),
	cli("why", "memory ran short"),
	cli("history", "available"),
	cli("history --since 30d", "available"),
	cli("history --since 30d --csv", "a message"),
	cli("history --since 30d --json", "a message"),
	cli("advise", "page cache"),
	{name: "a scrape of /metrics", run: scrape, after: func(*site) { time.Sleep(300 * time.Millisecond) }}, // until the page is stale
	cli("ping", "ping accepted"),
	cli("config reload", ""),
	cli("maintenance off", "maintenance is off"),
	cli("ack", "no silence"),
	{name: "drill", run: cli("drill", "withheld").run, after: func(s *site) { s.run("cleared", "ack") }},
}

func (s *site) run(says string, args ...string) (cpu time.Duration) {
	cmd := s.command(args...)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), says) {
		log.Panicf("%s: %v, and it should say %q:\n%.2000s", args[0], err, says, out)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func replay(s *site) time.Duration {
	return s.run("every check passes", append([]string{"replay"}, slices.Repeat([]string{"captured"}, 100)...)...)
}

func scrape(s *site) time.Duration {
	response, err := http.Get("http://" + s.metrics + "/metrics")
	measure.Check(err)
	defer response.Body.Close()
	if page := measure.Must(io.ReadAll(response.Body)); !strings.Contains(string(page), mountPoint(1)) {
		log.Panicf("the page lacks the disks:\n%.2000s", page)
	}
	return 0
}

// cost is in milliseconds.
type cost struct{ elapsed, cpu float64 }

func (c cost) String() string { return fmt.Sprintf("%.1f (%.1f)", c.elapsed, c.cpu) }

func (s step) time(on *site, repeats int) cost {
	if s.waits {
		repeats = 1
	}
	var elapsed, cpu []float64
	for range repeats {
		began, before := time.Now(), on.agentCPU()
		own := s.run(on)
		elapsed, cpu = append(elapsed, time.Since(began).Seconds()*1000), append(cpu, (own+on.agentCPU()-before).Seconds()*1000)
		if s.after != nil {
			s.after(on)
		}
	}
	return cost{measure.Median(elapsed), measure.Median(cpu)}
}

func (s *site) agentCPU() time.Duration {
	if s.agent == 0 {
		return 0
	}
	return s.agent.CPU()
}
