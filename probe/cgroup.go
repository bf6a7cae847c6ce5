package probe

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
)

// cgroupFiles names what differs between cgroup versions.
type cgroupFiles struct {
	mount, controller     string
	limit, usage, events  string
	prefix, dirty, queued string // of lines in memory.stat
}

var cgroupVersions = [...]cgroupFiles{
	{"sys/fs/cgroup", "", "memory.max", "memory.current", "memory.events", "", "file_dirty", "file_writeback"},
	{"sys/fs/cgroup/memory", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control", "total_", "dirty", "writeback"},
}

// cgroup is the memory controller of the container that the root belongs to.
type cgroup struct {
	*cgroupFiles
	dir string
}

func (c *cgroup) file(name string) string { return path.Join(c.dir, name) }

// findContainer looks for the container's cgroup: the part of our own path that
// a container runtime made, or else the top of the hierarchy, which has limits
// only when seen from inside a container. The limit on the agent's own unit is
// neither of those.
func (p *Prober) findContainer() *cgroup {
	for i := range cgroupVersions {
		version := &cgroupVersions[i]
		for _, dir := range []string{p.runtimeCgroup(version.controller), "/"} {
			c := &cgroup{version, path.Join(version.mount, dir)}
			if _, err := os.Stat(p.path(c.file(c.limit))); dir != "" && err == nil {
				return c
			}
		}
	}
	return nil
}

// runtimeCgroup returns the deepest container that encloses this process, or "".
func (p *Prober) runtimeCgroup(controller string) string {
	if p.lookingOut() {
		return ""
	}
	text, _ := p.readFile("proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != controller {
			continue
		}
		for dir := path.Clean("/" + fields[2]); dir != "/"; dir = path.Dir(dir) {
			if isContainer(path.Base(path.Dir(dir)), path.Base(dir)) {
				return dir
			}
		}
	}
	return ""
}

func isContainer(parent, name string) bool {
	if strings.HasSuffix(name, ".service") {
		return false
	}
	for _, prefix := range []string{"docker-", "libpod-", "crio-", "cri-containerd-", "lxc.payload.", "machine-"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return parent == "docker" || parent == "lxc" || strings.HasPrefix(parent, "pod") && !strings.Contains(parent, ".")
}

// containerLimit returns the container's limit, if it has one.
func (p *Prober) containerLimit() (limit uint64, limited bool, err error) {
	const unlimitedV1 = 1 << 62 // version 1 says "max" with a number near 2^63
	limit, err = p.readNumber(p.readHeld, p.container.file(p.container.limit))
	if word, ok := errors.AsType[*strconv.NumError](err); ok && word.Num == "max" {
		return 0, false, nil
	}
	return limit, err == nil && limit < unlimitedV1, err
}

// tighterOf returns the container's memory if that is tighter than the host's.
// File pages count as available: the kernel drops them before it kills.
func (p *Prober) tighterOf(host Memory) (Memory, error) {
	c := p.container
	limit, limited, err := p.containerLimit()
	if !limited || limit > host.Total {
		return host, err
	}
	usage, err := p.readNumber(p.readHeld, c.file(c.usage))
	if err != nil {
		return Memory{}, err
	}
	text, err := p.readHeld(c.file("memory.stat"))
	if err != nil {
		return Memory{}, err
	}
	if limit == 0 {
		return Memory{}, fmt.Errorf("%s is zero", p.path(c.file(c.limit)))
	}
	stat := func(name string) uint64 { return table(text).first(c.prefix+name, name) }
	own := host
	own.Container, own.Total, own.ARC = true, limit, 0
	own.Unused = excess(limit, usage)
	own.PageCache = stat("active_file") + stat("inactive_file")
	own.Shared, own.Dirty, own.Writeback = stat("shmem"), stat(c.dirty), stat(c.queued)
	own.Available = min(excess(limit+own.PageCache, usage), limit, host.Available)
	return own, nil
}

// containerOOMKills counts kills in a limited container, where vmstat would add
// those of its neighbours.
func (p *Prober) containerOOMKills() (uint64, bool) {
	if p.container == nil {
		return 0, false
	}
	if _, limited, _ := p.containerLimit(); !limited {
		return 0, false
	}
	text, _ := p.readHeld(p.container.file(p.container.events))
	return table(text).lookup("oom_kill")
}

// hiddenLXCFS notices that the container's init sees meminfo through lxcfs and
// we do not: a sandbox has remounted /proc, uncovering the physical host's.
func (p *Prober) hiddenLXCFS() error {
	covered := func(process string) bool {
		text, _ := os.ReadFile(p.path("proc/" + process + "/mountinfo")) // it can be large, and is read once
		for line := range strings.Lines(string(text)) {
			if strings.Contains(line, " /proc/meminfo ") && strings.Contains(line, " - fuse.lxcfs ") {
				return true
			}
		}
		return false
	}
	if covered("1") && !covered("self") {
		return errors.New("the service's sandbox hides this LXC container's own /proc/meminfo; install the LXC drop-in")
	}
	return nil
}
