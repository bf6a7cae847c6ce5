package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/redis/go-redis/v9"

	"headroom/internal/agent"
	"headroom/internal/fakehost"
	"headroom/internal/health"
	"headroom/internal/human"
)

// fillCache writes a quarter more than the cache holds, and returns a client.
func (s *site) fillCache(bytes int) *redis.Client {
	s.t.Helper()
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: s.path("run/cache.sock"), ReadTimeout: patience})
	s.t.Cleanup(func() { client.Close() })
	value, pipe := strings.Repeat("v", 4000), client.Pipeline()
	for i := range bytes * 5 / 4 / len(value) {
		if pipe.Set(s.t.Context(), fmt.Sprint("filler", i), value, 0); i%50 == 0 {
			if _, err := pipe.Exec(s.t.Context()); err != nil {
				s.t.Fatal(err)
			}
		}
	}
	return client
}

// privateMemory is what the kernel says that the agent holds.
func (s *site) privateMemory() int {
	s.t.Helper()
	process, err := procfs.NewProc(s.agent.Process.Pid)
	if err != nil {
		s.t.Fatal(err)
	}
	status, err := process.NewStatus()
	if err != nil {
		s.t.Fatal(err)
	}
	return int(status.RssAnon)
}

func (s *site) cacheSizeWarns() bool {
	return s.status().Find(agent.CacheSizeCheck).State == health.Warning
}

// The fake host's available memory is what a simulated leak and the agent's real
// resident memory leave. The leak takes 40 MiB more than was available, so it
// fits only if the cache's pages really go back to the kernel.
func TestCacheAbsorbsALeak(t *testing.T) {
	t.Parallel()
	const (
		total  = fakehost.TotalKiB << 10
		spare  = total / 4
		step   = 4 * human.MiB
		excess = 40 * human.MiB
	)
	r := newReceiver(t)
	s := newSite(t, r.section("1m")+"[cache]\nmax_memory = \"128MiB\"")
	s.start()
	client := s.fillCache(128 * human.MiB)
	if s.cacheSizeWarns() {
		t.Fatal("a full cache on a healthy host raised a warning")
	}
	full, leaked := s.privateMemory(), 0
	available := func() float64 {
		percent := 100 * float64(spare-leaked+full-s.privateMemory()) / total
		s.host.SetAvailable(percent)
		return percent
	}
	// Each step waits for the agent, so that a slow machine cannot fail the test.
	for leaked < spare+excess {
		leaked += step
		client.Set(t.Context(), "hot", "kept", 0)
		s.eventually("the host is healthy", func() bool { return available() >= 15 })
	}
	s.awaitLog("is down to its min_memory of 4 MiB")
	s.eventually("the memory is back", func() bool { available(); return full-s.privateMemory() > 120*human.MiB })

	r.awaitPing(s)
	s.expect(1, "the cache gave way", "status")
	if log := s.log(); strings.Contains(log, "unhealthy") || strings.Count(log, "the cache gives way") != 1 {
		t.Error("want one episode, on a host that stayed healthy")
	}
	if client.Get(t.Context(), "hot").Val() != "kept" || client.Set(t.Context(), "new", "v", 0).Err() != nil {
		t.Error("the shrunk cache lost its hottest key, or refuses writes")
	}
}

func TestCacheGivesWayToThrashing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[cache]\nmax_memory = \"8MiB\"")
	s.start()
	s.fillCache(8 * human.MiB)
	counters := fakehost.Counters{UptimeSeconds: 100}
	s.eventually("status warns", func() bool {
		counters.UptimeSeconds += 5
		counters.MemoryStall += 3_000_000
		counters.MajorFaults += 5000
		s.host.SetCounters(counters)
		return s.cacheSizeWarns()
	})
	s.awaitLog("the cache gives way: the host is thrashing")
}

func TestALowLimitWarnsOnceTheCacheIsInUse(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[cache]\nmax_memory = \"8MiB\"")
	s.host.SetAvailable(15)
	s.start()
	s.awaitLog("the cache gives way")
	if s.cacheSizeWarns() {
		t.Error("a cache that nothing uses raised a warning")
	}
	s.ask(s.cache(), "SET k v", "+OK")
	s.eventually("status warns of a shrunk cache, though it has lost nothing", s.cacheSizeWarns)
}
