package probe

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"headroom/internal/fakehost"
)

const mib = 1 << 20

func hostWith(t *testing.T, files map[string]string) *fakehost.Host {
	host := fakehost.New(t)
	host.Write("proc/meminfo", "MemTotal: 1048576 kB\nMemFree: 10240 kB\nMemAvailable: 524288 kB\nCached: 614400 kB\nShmem: 204800 kB\nSwapTotal: 2048 kB\nSwapFree: 1024 kB\n")
	for name, text := range files {
		host.Write(name, text)
	}
	return host
}

func TestAvailableMemory(t *testing.T) {
	const v2, v1 = "sys/fs/cgroup/", "sys/fs/cgroup/memory/"
	limited := func(dir, cgroup string) map[string]string {
		return map[string]string{
			dir + "memory.max": "268435456\n", dir + "memory.current": "262144000\n", "proc/self/cgroup": cgroup,
			dir + "memory.stat": "file 104857600\nshmem 73400320\nactive_file 10485760\ninactive_file 20971520\n",
		}
	}
	for name, c := range map[string]struct {
		files                   map[string]string
		total, available, cache uint64
	}{
		"shared memory is not page cache": {nil, 1024, 512, 400},
		"the ARC above its minimum is available": {
			map[string]string{arcStats: "13 1 0x01 123 1 2 3\nname type data\nc_min 4 33554432\nsize 4 134217728\nsize_x 4 1\n"}, 1024, 608, 400,
		},
		"an ARC under its minimum adds nothing":   {map[string]string{arcStats: "c_min 4 999\nsize 4 5\n"}, 1024, 512, 400},
		"a container's limit is tighter":          {limited(v2, "0::/\n"), 256, 36, 30},
		"a container without a cgroup namespace":  {limited(v2+"system.slice/docker-ab.scope/", "0::/system.slice/docker-ab.scope\n"), 256, 36, 30},
		"the agent's own unit is not the host":    {limited(v2+"system.slice/headroom.service/", "0::/system.slice/headroom.service\n"), 1024, 512, 400},
		"a container with no limit":               {map[string]string{v2 + "memory.max": "max\n"}, 1024, 512, 400},
		"a version 1 container with no limit":     {map[string]string{v1 + "memory.limit_in_bytes": "9223372036854771712\n"}, 1024, 512, 400},
		"a limit above the host's memory is none": {map[string]string{v2 + "memory.max": "8589934592\n"}, 1024, 512, 400},
		"the host may be tighter than its container": {
			map[string]string{v2 + "memory.max": "943718400\n", v2 + "memory.current": "0\n", v2 + "memory.stat": ""}, 900, 512, 0,
		},
		"a version 1 container": {map[string]string{
			v1 + "memory.limit_in_bytes": "268435456\n", v1 + "memory.usage_in_bytes": "262144000\n",
			v1 + "memory.stat": "inactive_file 1\ntotal_active_file 10485760\ntotal_inactive_file 20971520\n",
		}, 256, 36, 30},
	} {
		t.Run(name, func(t *testing.T) {
			prober := New(Config{Root: hostWith(t, c.files).Root})
			got := prober.Sample().Memory
			if m := got.Value; got.Err != nil || m.Total != c.total*mib || m.Available != c.available*mib || m.PageCache != c.cache*mib || m.SwapUsed != mib {
				t.Errorf("got %+v", got)
			}
			if again := New(Config{Root: capture(t, prober), Saved: true}).Sample().Memory; again != got {
				t.Errorf("its capture gives %+v", again)
			}
		})
	}
}

func capture(t *testing.T, p *Prober) string {
	files, err := p.Capture()
	if err != nil {
		t.Fatal(err)
	}
	saved := fakehost.New(t)
	saved.Remove("proc")
	for name, text := range files {
		saved.Write(name, string(text))
	}
	return saved.Root
}

func TestMemoryThatCannotBeTrustedIsAFailure(t *testing.T) {
	const lxcfs = "9 1 0:5 /proc/meminfo /proc/meminfo rw - fuse.lxcfs lxcfs rw\n"
	for name, files := range map[string]map[string]string{
		"empty":                   {"proc/meminfo": ""},
		"no MemAvailable":         {"proc/meminfo": "MemTotal: 1000 kB\nMemFree: 900 kB\n"},
		"no memory":               {"proc/meminfo": "MemTotal: 0 kB\nMemAvailable: 0 kB\n"},
		"malformed":               {"proc/meminfo": "MemTotal: 1000 kB\nMemAvailable: lots\n"},
		"a limit without a usage": {"sys/fs/cgroup/memory.max": "1000\n"},
		"a garbled limit":         {"sys/fs/cgroup/memory.max": "\n"},
		"lxcfs hidden":            {"proc/1/mountinfo": lxcfs, "proc/self/mountinfo": ""},
	} {
		if got := New(Config{Root: hostWith(t, files).Root}).Sample().Memory; got.OK() || got.Absent() {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	visible := hostWith(t, map[string]string{"proc/1/mountinfo": lxcfs, "proc/self/mountinfo": lxcfs})
	if got := New(Config{Root: visible.Root}).Sample().Memory; !got.OK() {
		t.Errorf("lxcfs in view: %v", got.Err)
	}
}

func TestWhatAKernelLacksIsAbsentAndWhatIsBrokenIsNot(t *testing.T) {
	host := hostWith(t, map[string]string{"proc/vmstat": "workingset_refault 7\npgmajfault 3\n"})
	host.Remove("proc/pressure")
	p := New(Config{Root: host.Root})
	if s := p.Sample(); !s.Pressure.Absent() || !s.OOMKills.Absent() || !s.Memory.OK() || s.Paging.Value.Refaults != 7 {
		t.Errorf("an old kernel gives %+v", s)
	}
	host.Write("proc/pressure/memory", "")
	host.Write("proc/vmstat", "")
	if s := p.Sample(); s.Pressure.OK() || s.Pressure.Absent() || s.OOMKills.OK() || s.OOMKills.Absent() {
		t.Errorf("empty files give %+v", s)
	}
	if err := absentIfMissing(&os.PathError{Op: "read", Err: syscall.EOPNOTSUPP}); !errors.Is(err, ErrAbsent) {
		t.Errorf("PSI that is switched off gives %v", err)
	}
}

func TestALimitedContainerCountsOnlyItsOwnKills(t *testing.T) {
	host := hostWith(t, map[string]string{"sys/fs/cgroup/memory.max": "268435456\n", "sys/fs/cgroup/memory.events": "oom 9\noom_kill 2\n"})
	host.SetCounters(fakehost.Counters{OOMKills: 40})
	if got := New(Config{Root: host.Root}).Sample().OOMKills; got.Value != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestDiskReadsLeaveOutMemoryDevices(t *testing.T) {
	got := parseDiskReads([]byte(" 254 0 vda 10 0 80 1\n 252 0 zram0 500 0 4000 1\n 7 0 loop3 9 0 9 1\n 8 0 sda\n"))
	if got != (DiskReads{10, 80 * 512}) {
		t.Errorf("got %+v", got)
	}
}

func TestTheRealKernel(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	p := New(Config{})
	s := p.Sample()
	if m := s.Memory.Value; !s.Memory.OK() || m.Available == 0 || m.Available > m.Total || s.Uptime.Value <= 0 || !s.Disks.OK() {
		t.Errorf("got %+v", s)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	t.Log("stall trigger:", p.OnStall(ctx, func() {}))
}

func TestATriggerIsNeverWrittenToAnOrdinaryFile(t *testing.T) {
	host := fakehost.New(t)
	err := New(Config{Root: host.Root}).OnStall(t.Context(), func() {})
	if text, _ := os.ReadFile(host.Root + "/proc/pressure/memory"); !errors.Is(err, ErrAbsent) || !strings.HasPrefix(string(text), "some avg10") {
		t.Errorf("%v; the file holds %q", err, text)
	}
}

func FuzzKernelFiles(f *testing.F) {
	f.Add("oom_kill 3\npgmajfault 1\n")
	f.Add(" 254 0 vda 10 0 80 1\n")
	f.Add("1 2 8:1 / /a\\040b rw - ext4 /dev/sda ro\n")
	f.Add("0::/docker/ab\n")
	f.Fuzz(func(t *testing.T, text string) {
		host := fakehost.New(t)
		for _, name := range []string{"vmstat", "diskstats", "uptime", "self/mountinfo", "self/cgroup", "spl/kstat/zfs/arcstats"} {
			host.Write("proc/"+name, text)
		}
		if m := New(Config{Root: host.Root, Saved: true}).Sample().Memory.Value; m.Available > m.Total {
			t.Errorf("got %+v", m)
		}
	})
}

func BenchmarkSample(b *testing.B) {
	p := New(Config{})
	for b.Loop() {
		p.looks.last = nil
		p.Sample()
	}
}

func TestAFileThatIsHeldOpenIsReadAfresh(t *testing.T) {
	p := New(Config{})
	first := p.Sample().Uptime
	time.Sleep(30 * time.Millisecond)
	if second := p.Sample().Uptime; !first.OK() || second.Value <= first.Value {
		t.Errorf("the uptime is %v, and then %v", first, second)
	}
}
