package probe

import (
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// deepestSlice is far below any hierarchy that systemd or Kubernetes makes.
const deepestSlice = 8

// unitWalk gathers the units of one cgroup hierarchy.
type unitWalk struct {
	*Prober
	files *cgroupFiles
	found Consumers
	// services says that systemd accounts for memory here.
	services  bool
	anonymous uint64
}

// readUnits reports false where cgroups tell little: without systemd, or when
// its units hold under half of the host's anonymous memory.
func (p *Prober) readUnits(anonymous uint64) (Consumers, bool) {
	top := p.container
	if top == nil {
		top = &cgroup{&cgroupVersions[0], cgroupVersions[0].mount}
	}
	w := unitWalk{Prober: p, files: top.cgroupFiles, found: Consumers{Source: FromCgroups}}
	if w.unified() {
		w.found.SliceKills = map[string]uint64{}
	}
	w.slice(top.dir, "", 0)
	return w.found, w.services && w.anonymous >= anonymous/2
}

func (w *unitWalk) unified() bool { return w.files.controller == "" }

// slice reads the units in dir. owner prefixes those of a user's own manager,
// whose names repeat the system's.
func (w *unitWalk) slice(dir, owner string, depth int) {
	if kills, ok := w.kills(dir); ok && w.unified() {
		w.found.SliceKills[dir] = kills
	}
	entries, _ := os.ReadDir(w.path(dir)) // it may have just been removed
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		name, before := entry.Name(), len(w.found.List)
		switch {
		case depth == deepestSlice:
		case strings.HasSuffix(name, ".slice"), name == "docker", name == "lxc":
			w.slice(path.Join(dir, name), owner, depth+1)
		case strings.HasPrefix(name, "user@"):
			w.slice(path.Join(dir, name), strings.TrimSuffix(name, ".service")+"/", depth+1)
		}
		if len(w.found.List) == before { // a unit, or a slice that is accounted only as a whole
			w.unit(dir, name, owner)
		}
	}
}

func (w *unitWalk) unit(slice, name, owner string) {
	dir := path.Join(slice, name)
	text, err := w.readFile(path.Join(dir, "memory.stat"))
	if err != nil {
		return
	}
	stat := table(text)
	anonymous := stat.first("anon", "total_rss")
	c := Consumer{Name: owner + shortenID(name), Slice: slice, Shared: stat.first("total_shmem", "shmem"), Swap: stat.first("total_swap")}
	if w.unified() {
		c.Swap, _ = w.readNumber(w.readFile, path.Join(dir, "memory.swap.current")) // absent without swap accounting
	}
	c.Bytes = anonymous + c.Shared
	c.OOMKills, _ = w.kills(dir)
	var node unix.Stat_t
	if unix.Stat(w.path(dir), &node) == nil {
		c.Instance = node.Ino
	}
	w.anonymous += anonymous
	w.services = w.services || strings.HasSuffix(name, ".service")
	w.found.List = append(w.found.List, c)
}

func (w *unitWalk) kills(dir string) (uint64, bool) {
	text, _ := w.readFile(path.Join(dir, w.files.events))
	return table(text).lookup("oom_kill")
}

// shortenID cuts a container's 64-digit ID to the 12 that its tools show.
func shortenID(name string) string {
	const long, short = 64, 12
	stem := strings.TrimSuffix(name, ".scope")
	if start := len(stem) - long; start >= 0 && strings.Trim(stem[start:], "0123456789abcdef") == "" {
		return stem[:start+short] + name[len(stem):]
	}
	return name
}
