package probe

import (
	"cmp"
	"sort"
)

// ConsumerSource says how memory was attributed.
type ConsumerSource string

// The sources, in order of preference.
const (
	FromCgroups   ConsumerSource = "cgroups"
	FromProcesses ConsumerSource = "processes"
)

// The consumers that are no service or program.
const (
	KernelConsumer = "(kernel)"
	// SharedConsumer is files in tmpfs, and shared memory that no other consumer accounts for.
	SharedConsumer = "(tmpfs and shared memory)"
)

// Consumer is a systemd unit, or all the processes of one name. It holds what
// the kernel cannot drop: anonymous and shared memory, but no page cache.
type Consumer struct {
	// Name is outside text. It is never a command line.
	Name string
	// Bytes includes Shared and leaves out Swap.
	Bytes, Shared, Swap uint64
	// OOMKills counts the processes that a unit has lost since it started.
	OOMKills uint64
	// Slice is the directory that holds a unit, as a key of Consumers.SliceKills.
	Slice string
	// Instance changes with a restart: a cgroup's inode, or the largest process's ID.
	Instance uint64
}

// Consumers says who holds the host's memory. Each page is counted once.
type Consumers struct {
	Source ConsumerSource
	// List has the largest first.
	List []Consumer
	// SliceKills counts the OOM kills at or below each slice. Unlike a unit's
	// count, it outlasts the victim. It is nil with cgroup v1 and with processes.
	SliceKills map[string]uint64
}

// Consumers reads who holds memory, with no privilege. It takes time in
// proportion to the units or processes, so give it a Prober apart from Sample's.
func (p *Prober) Consumers() (Consumers, error) {
	memory, err := p.readMemory()
	if err != nil {
		return Consumers{}, err
	}
	var anonymous, kernel uint64
	if !memory.Container { // in one, meminfo speaks of the neighbours too
		text, _ := p.readFile("proc/meminfo")
		anonymous = kibField(text, "AnonPages")
		kernel = kibField(text, "SUnreclaim") + kibField(text, "KernelStack") + kibField(text, "PageTables")
	}
	all, ok := p.readUnits(anonymous)
	if !ok {
		if all, err = p.readProcesses(anonymous, memory.Shared); err != nil {
			return Consumers{}, err
		}
	}
	shared := memory.Shared
	for _, c := range all.List {
		shared = excess(shared, c.Shared)
	}
	for _, c := range []Consumer{{Name: KernelConsumer, Bytes: kernel}, {Name: SharedConsumer, Bytes: shared, Shared: shared}} {
		if c.Bytes > 0 {
			all.List = append(all.List, c)
		}
	}
	sort.Slice(all.List, func(i, j int) bool {
		a, b := &all.List[i], &all.List[j]
		return cmp.Or(cmp.Compare(b.Bytes+b.Swap, a.Bytes+a.Swap), cmp.Compare(a.Name, b.Name)) < 0
	})
	return all, nil
}

// OOMKills reads the count that Sample reports, and nothing else.
func (p *Prober) OOMKills() Reading[uint64] {
	_, kills := p.readVMStat()
	return kills
}
