// Command commands builds Headroom and times each of its commands, and the running
// agent, on made-up hosts of a usual size and of ten times that. It leaves out
// those for PostgreSQL and the page cache's files.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"time"

	"headroom/bench/internal/measure"
	"headroom/bench/internal/scratch"
)

func main() {
	repeats := flag.Int("repeats", 5, "runs of each command, of which the median counts")
	span := flag.Duration("watch", 15*time.Second, "how long to watch the agents")
	binary := flag.String("binary", "", "measure this program in place of a new build")
	flag.Parse()
	space := scratch.New("commands")
	defer space.Close()
	if *binary == "" {
		*binary = build(space)
	}
	var sites []*site
	for _, size := range []size{usual, usual.times(10)} {
		sites = append(sites, newSite(space, *binary, size, byProcess), newSite(space, *binary, size, byUnit))
	}
	small, large := sites[0], sites[2]
	fmt.Printf("Usual: %v.\nTen times: %v.\n", small.size, large.size)

	measure.Table("Commands: elapsed ms (CPU ms, the agent's included)", "command", "usual", "ten times", "growth of CPU")
	compare := func(steps ...step) {
		for _, step := range steps {
			a, b := step.time(sites[step.source], *repeats), step.time(sites[2+step.source], *repeats)
			measure.Row(step.name, a.String(), b.String(), fmt.Sprintf("%.1f", b.cpu/a.cpu))
		}
	}
	compare(withoutAgent...)
	for _, s := range sites {
		s.start()
	}
	uses := watch(sites, *span)
	compare(withAgent...)

	measure.Table("The agent, sampling every second", "host", "ready after, ms", "CPU a sample, ms", "private, MiB", "latest sample, ms late")
	for i, s := range sites {
		measure.Row(fmt.Sprint(s.size.consumers, " ", s.source), milliseconds(s.startup), milliseconds(uses[i].cpuPerSample),
			fmt.Sprintf("%.1f", uses[i].private/measure.MiB), milliseconds(time.Duration(s.lateness.Load())))
	}
}

func build(space *scratch.Space) string {
	cmd := exec.Command("go", "build", "-trimpath", "-o", space.Path("headroom"), "./cmd/headroom")
	cmd.Dir, cmd.Env, cmd.Stderr = "..", append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	measure.Check(cmd.Run())
	return space.Path("headroom")
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1000) }
