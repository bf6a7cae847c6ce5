package probe

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
)

// program is all the processes of one name.
type program struct {
	Consumer
	// anonymous is their sum, and largest the most that one of them has.
	anonymous, largest uint64
}

// readProcesses groups processes by name. It reads only status, which anyone
// may, and which takes no lock that a thrashing process could be holding.
// anonymous and shared are the host's totals; zero anonymous means unknown.
func (p *Prober) readProcesses(anonymous, shared uint64) (Consumers, error) {
	proc, err := p.proc()
	if err != nil {
		return Consumers{}, err
	}
	processes, err := proc.AllProcs()
	if err != nil {
		return Consumers{}, err
	}
	var programs []*program
	byName := map[string]*program{}
	for _, process := range processes {
		status, _ := p.readFile("proc/" + strconv.Itoa(process.PID) + "/status")
		own, mapped, swapped := kibField(status, "RssAnon"), kibField(status, "RssShmem"), kibField(status, "VmSwap")
		if own+mapped+swapped == 0 {
			continue // a kernel thread, or a process that has just ended
		}
		line, _, _ := bytes.Cut(status, []byte("\n"))
		name := bytes.TrimPrefix(line, []byte("Name:\t"))
		g := byName[string(name)]
		if g == nil {
			g = &program{Consumer: Consumer{Name: string(name)}}
			byName[g.Name], programs = g, append(programs, g)
		}
		if own > g.largest {
			g.largest, g.Instance = own, uint64(process.PID)
		}
		g.anonymous += own
		g.Swap += swapped
		g.Shared = max(g.Shared, mapped) // PostgreSQL's backends all map the same pool
	}
	return Consumers{Source: FromProcesses, List: countOnce(programs, anonymous, shared)}, nil
}

// countOnce fits the programs' figures into the host's totals. Forked workers
// each report the pages that they share with their parent, so any surplus is
// taken from programs of several processes, and never from their largest.
func countOnce(programs []*program, anonymous, shared uint64) []Consumer {
	var reported, forked uint64
	for _, g := range programs {
		reported += g.anonymous
		forked += g.anonymous - g.largest
	}
	repeated := 0.0
	if anonymous > 0 && forked > 0 {
		repeated = min(float64(excess(reported, anonymous))/float64(forked), 1)
	}
	slices.SortStableFunc(programs, func(a, b *program) int { return cmp.Compare(b.Shared, a.Shared) })
	list := make([]Consumer, len(programs))
	for i, g := range programs {
		g.Shared = min(g.Shared, shared) // two programs may map one segment
		shared -= g.Shared
		g.Bytes = excess(g.anonymous, uint64(repeated*float64(g.anonymous-g.largest))) + g.Shared
		list[i] = g.Consumer
	}
	return list
}

// kibField returns, in bytes, the figure on a line such as "RssAnon:  12 kB".
// It never looks at the first line, where a process has put a name of its choosing.
func kibField(text []byte, name string) uint64 {
	_, rest, _ := bytes.Cut(text, []byte("\n"+name+":"))
	figure, _, _ := bytes.Cut(bytes.TrimLeft(rest, " \t"), []byte(" "))
	if len(figure) == 0 {
		return 0
	}
	kib, err := strconv.ParseUint(string(figure), 10, 40)
	if err != nil {
		return 0
	}
	return kib << 10
}
