package fakehost

import (
	"fmt"
	"path"
)

// Unit is what a cgroup holds, in MiB, and the OOM kills that it has counted.
type Unit struct{ Anon, Shared, Swap, PageCache, Kills uint64 }

// SetUnit writes a cgroup v2 directory, such as "system.slice/app.service".
func (h *Host) SetUnit(dir string, u Unit) {
	h.t.Helper()
	dir = path.Join("sys/fs/cgroup", dir)
	h.Write(dir+"/memory.swap.current", fmt.Sprintln(u.Swap<<20))
	h.Write(dir+"/memory.events", fmt.Sprintf("low 0\nhigh 0\nmax 0\noom %[1]d\noom_kill %[1]d\noom_group_kill 0\n", u.Kills))
	h.Write(dir+"/memory.stat", fmt.Sprintf("anon %d\nfile %d\nshmem %d\nanon_thp 0\n", u.Anon<<20, (u.PageCache+u.Shared)<<20, u.Shared<<20))
}

// RemoveUnit deletes a cgroup, as systemd does once its last process is gone.
func (h *Host) RemoveUnit(dir string) { h.Remove(path.Join("sys/fs/cgroup", dir)) }

// SetProcess writes a process's status, with sizes in MiB, and a command line that must never be shown.
func (h *Host) SetProcess(pid int, name string, anon, shared uint64) {
	h.t.Helper()
	h.Write(fmt.Sprintf("proc/%d/cmdline", pid), name+"\x00--password=hunter2\x00")
	h.Write(fmt.Sprintf("proc/%d/status", pid), fmt.Sprintf(
		"Name:\t%s\nState:\tS (sleeping)\nVmRSS:\t%8d kB\nRssAnon:\t%8d kB\nRssFile:\t    4096 kB\nRssShmem:\t%8d kB\nVmSwap:\t       0 kB\n",
		name, (anon+shared+4)<<10, anon<<10, shared<<10))
}

// SetBoot gives the host another boot ID, as a reboot does.
func (h *Host) SetBoot(id string) { h.Write("proc/sys/kernel/random/boot_id", id+"\n") }
