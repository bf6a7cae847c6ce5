// Package fakehost gives tests a root whose kernel files they control.
package fakehost

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/tools/txtar"
)

// TotalKiB is the memory of every fake host: 464 MiB.
const TotalKiB = 475108

// T is the part of testing.TB that a Host needs.
type T interface {
	Helper()
	TempDir() string
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Host is a directory that stands for a host's root.
type Host struct {
	Root string
	t    T
}

// Counters are the kernel's, since boot. Stalls are in microseconds.
type Counters struct {
	UptimeSeconds                                      float64
	OOMKills, MajorFaults, SwapIns, Refaults, Restores uint64
	ReadKiB, MemoryStall, IOStall                      uint64
}

// New returns a healthy, idle host with no disks.
func New(t T) *Host {
	h := &Host{t.TempDir(), t}
	h.SetAvailable(60)
	h.SetCounters(Counters{UptimeSeconds: 100})
	return h
}

// Unpack returns a directory that holds the files of a txtar archive.
func Unpack(t T, archive string) string {
	t.Helper()
	files, err := txtar.ParseFile(archive)
	if err != nil {
		t.Fatalf("%v", err)
	}
	h := &Host{t.TempDir(), t}
	for _, file := range files.Files {
		h.Write(file.Name, string(file.Data))
	}
	return h.Root
}

// Write replaces a file at once, as a reader of the kernel's would find it.
func (h *Host) Write(name, text string) {
	h.t.Helper()
	path := filepath.Join(h.Root, name)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path+".new", []byte(text), 0o644)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		h.t.Errorf("%v", err)
	}
}

// Remove deletes a file or a tree.
func (h *Host) Remove(name string) {
	h.t.Helper()
	if err := os.RemoveAll(filepath.Join(h.Root, name)); err != nil {
		h.t.Errorf("%v", err)
	}
}

// SetAvailable sets MemAvailable, as a percentage. Almost all of it is page
// cache, so MemFree is always low.
func (h *Host) SetAvailable(percent float64) {
	h.t.Helper()
	available := int(TotalKiB * percent / 100)
	h.Write("proc/meminfo", fmt.Sprintf(
		"MemTotal: %d kB\nMemFree: 4096 kB\nMemAvailable: %d kB\nCached: %d kB\nShmem: 1024 kB\nDirty: 0 kB\nWriteback: 0 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n",
		TotalKiB, available, available))
}

// SetCounters writes vmstat, the pressure files and the uptime.
func (h *Host) SetCounters(c Counters) {
	h.t.Helper()
	h.Write("proc/vmstat", fmt.Sprintf(
		"workingset_refault_file %d\nworkingset_restore_file %d\npgpgin %d\npswpin %d\npgmajfault %d\noom_kill %d\n",
		c.Refaults, c.Restores, c.ReadKiB, c.SwapIns, c.MajorFaults, c.OOMKills))
	const stalls = "some avg10=0.00 avg60=0.00 avg300=0.00 total=%[1]d\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=%[1]d\n"
	h.Write("proc/pressure/memory", fmt.Sprintf(stalls, c.MemoryStall))
	h.Write("proc/pressure/io", fmt.Sprintf(stalls, c.IOStall))
	h.Write("proc/uptime", fmt.Sprintf("%.2f 0.00\n", c.UptimeSeconds))
}
