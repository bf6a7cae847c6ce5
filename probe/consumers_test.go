package probe_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"headroom/internal/fakehost"
	"headroom/probe"
)

func consumersOf(t testing.TB, root string) probe.Consumers {
	t.Helper()
	all, err := probe.New(probe.Config{Root: root}).Consumers()
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// expectConsumers takes "name=MiB" for each, in order.
func expectConsumers(t *testing.T, h *fakehost.Host, source probe.ConsumerSource, want ...string) {
	t.Helper()
	all := consumersOf(t, h.Root)
	var got []string
	for _, c := range all.List {
		got = append(got, fmt.Sprintf("%s=%d", c.Name, c.Bytes>>20))
	}
	if all.Source != source || !slices.Equal(got, want) {
		t.Errorf("from %s: %q\nwant from %s: %q", all.Source, got, source, want)
	}
}

func hostHolding(t testing.TB, anonMiB, sharedMiB int) *fakehost.Host {
	h := fakehost.New(t)
	h.Write("proc/meminfo", fmt.Sprintf("MemTotal: 475108 kB\nMemAvailable: 100000 kB\nAnonPages: %d kB\nShmem: %d kB\nSUnreclaim: 2048 kB\nPageTables: 1024 kB\n",
		anonMiB<<10, sharedMiB<<10))
	return h
}

func TestUnitsAreCountedOnceAndWithoutPageCache(t *testing.T) {
	h := hostHolding(t, 135, 140)
	h.SetUnit("system.slice", fakehost.Unit{Anon: 120, Shared: 128})
	h.SetUnit("system.slice/system-postgresql.slice/postgresql@15-main.service", fakehost.Unit{Anon: 20, Shared: 128, PageCache: 90})
	h.SetUnit("system.slice/gitea.service", fakehost.Unit{Anon: 60, PageCache: 500})
	h.SetUnit("system.slice/gitea.service/workers", fakehost.Unit{Anon: 50})
	h.SetUnit("system.slice/docker-"+strings.Repeat("0123456789abcdef", 4)+".scope", fakehost.Unit{Anon: 40, Swap: 30})
	h.SetUnit("user.slice/user-1000.slice/user@1000.service/app.slice/gitea.service", fakehost.Unit{Anon: 15})
	expectConsumers(t, h, probe.FromCgroups, "postgresql@15-main.service=148", "docker-0123456789ab.scope=40", "gitea.service=60",
		"user@1000/gitea.service=15", probe.SharedConsumer+"=12", probe.KernelConsumer+"=3")
}

func TestUnitsUnderCgroupV1(t *testing.T) {
	h := hostHolding(t, 30, 8)
	const top = "sys/fs/cgroup/memory/"
	h.Write(top+"memory.limit_in_bytes", "9223372036854771712\n")
	h.Write(top+"system.slice/app.service/memory.stat", "rss 1\nshmem 1\ntotal_rss 31457280\ntotal_shmem 8388608\n")
	h.Write(top+"system.slice/app.service/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n")
	expectConsumers(t, h, probe.FromCgroups, "app.service=38", probe.KernelConsumer+"=3")
	if kills := consumersOf(t, h.Root).List[0].OOMKills; kills != 2 {
		t.Errorf("%d kills", kills)
	}
}

func TestProcessesServeWhereUnitsMissMostOfTheMemory(t *testing.T) {
	h := hostHolding(t, 100, 0)
	h.SetUnit("system.slice/small.service", fakehost.Unit{Anon: 10})
	h.SetProcess(2, "kthreadd", 0, 0)
	h.SetProcess(10, "small", 10, 0)
	h.SetProcess(11, "RssAnon: 9 kB", 90, 0)
	expectConsumers(t, h, probe.FromProcesses, "RssAnon: 9 kB=90", "small=10", probe.KernelConsumer+"=3")
}

func TestSharedMemoryIsCountedOnce(t *testing.T) {
	h := hostHolding(t, 140, 128)
	for pid := range 20 {
		h.SetProcess(100+pid, "postgres", 2, 128)
	}
	h.SetProcess(200, "pg_viewer", 1, 64) // it maps the same pool
	expectConsumers(t, h, probe.FromProcesses, "postgres=168", probe.KernelConsumer+"=3", "pg_viewer=1")
}

func TestPagesSharedByAForkAreCountedOnce(t *testing.T) {
	h := hostHolding(t, 200, 0)
	for pid := range 10 {
		h.SetProcess(100+pid, "php-fpm", 50, 0)
	}
	h.SetProcess(200, "java", 120, 0)
	expectConsumers(t, h, probe.FromProcesses, "java=120", "php-fpm=80", probe.KernelConsumer+"=3")
}

func TestThisHostsConsumersFitInItsMemory(t *testing.T) {
	var sum uint64
	for _, c := range consumersOf(t, "/").List {
		sum += c.Bytes
	}
	if total := probe.New(probe.Config{}).Sample().Memory.Value.Total; sum == 0 || sum > total {
		t.Errorf("they hold %d of %d", sum, total)
	}
}

// BenchmarkConsumers reads this host, and so its figure depends on how many processes run.
func BenchmarkConsumers(b *testing.B) {
	prober := probe.New(probe.Config{})
	b.ReportAllocs()
	for b.Loop() {
		if _, err := prober.Consumers(); err != nil {
			b.Fatal(err)
		}
	}
	entries, _ := os.ReadDir("/proc")
	b.ReportMetric(float64(len(slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.Name()[0] > '9' }))), "processes")
}
