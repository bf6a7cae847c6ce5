package agent

import (
	"fmt"
	"time"

	"headroom/internal/advice"
	"headroom/internal/exporter"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/probe"
)

// scrape writes one page of metrics. What could not be read is absent, never zero.
type scrape struct {
	*exporter.Page
	a      *Agent
	status Status
	tick   Tick
	events map[history.Kind]uint64
}

// figure writes a family of one series.
func figure[N ~int | ~int64 | ~uint64 | ~float64](s *scrape, name string, value N, help string) {
	s.Family(name, help).Add(float64(value))
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

func (s *scrape) write() {
	s.verdict()
	s.heartbeats()
	s.memory()
	s.holders()
	s.kernel()
	s.disks()
	s.cache()
	s.estimate()
	s.postgres()
}

func (s *scrape) verdict() {
	const states = "0 ok, 1 warning, 2 unhealthy, 3 unknown."
	s.Family("build_info", "The agent's version.").Add(1, "version", s.status.Version)
	figure(s, "last_sample_timestamp_seconds", unixSeconds(s.tick.At), "When the host was last sampled.")
	figure(s, "state", s.status.State.ExitCode(), "The worst check: "+states)
	s.Family("check_state", "Each check that applies: "+states)
	for _, c := range s.status.Checks {
		if c.State != health.NotApplicable {
			s.Add(float64(c.State.ExitCode()), "check", c.Name)
		}
	}
	s.Family("forecast_left_seconds", "Time until a threshold is crossed, while that is being warned of.")
	for _, f := range s.status.Forecasts {
		s.Add(f.SecondsLeft, "resource", f.Resource, "path", f.Path)
	}
	figure(s, "maintenance", truth(!s.status.MaintenanceUntil.IsZero()), "Whether breaches are excused.")
	figure(s, "incidents_total", s.events[history.IncidentBegan], "Incidents since the agent started.")
	if i := s.status.LastIncident; i != nil {
		s.Family("last_incident_timestamp_seconds", "When the latest incident began.").Add(unixSeconds(i.At), "cause", i.Cause)
	}
}

func (s *scrape) heartbeats() {
	each := func(name, help string, value func(HeartbeatStatus) (float64, bool)) {
		s.Family("heartbeat_"+name, help)
		for i, h := range []*HeartbeatStatus{&s.status.Heartbeat, s.status.WarningHeartbeat} {
			if h == nil || h.Host == "" {
				continue
			}
			if v, ok := value(*h); ok {
				s.Add(v, "heartbeat", [...]string{"main", "warning"}[i])
			}
		}
	}
	each("armed", "Whether the receiver has ever accepted a ping.", func(h HeartbeatStatus) (float64, bool) { return truth(h.Armed), true })
	each("withheld", "Whether pings are being withheld.", func(h HeartbeatStatus) (float64, bool) { return truth(h.Withheld != ""), true })
	each("failing", "Whether the last attempt failed.", func(h HeartbeatStatus) (float64, bool) { return truth(h.LastError != ""), true })
	each("last_ping_timestamp_seconds", "When a ping was last accepted.", func(h HeartbeatStatus) (float64, bool) { return unixSeconds(h.LastPing), h.Armed })
	s.Family("pings_total", "The main heartbeat's pings. A run of withheld ones counts once.")
	s.Add(float64(s.events[history.PingAccepted]), "outcome", "accepted")
	s.Add(float64(s.events[history.PingFailed]), "outcome", "failed")
	s.Add(float64(s.events[history.PingWithheld]), "outcome", "withheld")
}

func (s *scrape) memory() {
	m := s.status.Memory
	if m == nil {
		return
	}
	figure(s, "memory_size_bytes", m.Total, "The host's memory, or its container's if that is tighter.")
	figure(s, "memory_available_bytes", m.Available, "Memory that programs can take without swapping.")
	figure(s, "memory_threshold_bytes", s.tick.Config.Health.Memory.MinAvailable.Of(m.Total), "The least available memory that is healthy.")
	figure(s, "memory_programs_bytes", m.Programs(), "Memory that is neither unused nor a cache that the kernel can drop.")
	figure(s, "memory_page_cache_bytes", m.PageCache, "The page cache, without shared memory.")
	figure(s, "memory_shared_bytes", m.Shared, "Shared memory and tmpfs.")
	figure(s, "memory_unused_bytes", m.Unused, "Memory that holds nothing. A low figure is normal.")
	figure(s, "memory_dirty_bytes", m.Dirty+m.Writeback, "Pages that are not yet on disk.")
	figure(s, "swap_size_bytes", m.SwapTotal, "The size of swap.")
	figure(s, "swap_used_bytes", m.SwapUsed, "Swap in use.")
}

func (s *scrape) holders() {
	if holders := s.a.holders.Load(); holders != nil {
		s.Family("consumer_memory_bytes", "The ten or so services or programs that hold the most, or gained the most.")
		for _, h := range holders.List {
			s.Add(float64(h.Bytes), "name", h.Name)
		}
	}
}

func (s *scrape) kernel() {
	sample := s.tick.Sample
	if p := sample.Pressure; p.OK() {
		s.Family("pressure_stalled_seconds_total", "Time for which some or all tasks waited, since boot.")
		s.Add(p.Value.MemorySome.Seconds(), "resource", "memory", "tasks", "some")
		s.Add(p.Value.MemoryFull.Seconds(), "resource", "memory", "tasks", "all")
		s.Add(p.Value.IOSome.Seconds(), "resource", "io", "tasks", "some")
	}
	if p := sample.Paging; p.OK() {
		figure(s, "page_refaults_total", p.Value.Refaults, "File pages read again soon after their eviction, since boot.")
		figure(s, "page_major_faults_total", p.Value.MajorFaults, "Page faults that waited for a disk, since boot.")
		figure(s, "page_swap_ins_total", p.Value.SwapIns, "Pages read from swap, since boot.")
	}
	if sample.OOMKills.OK() {
		figure(s, "oom_kills_total", sample.OOMKills.Value, "Processes killed for lack of memory, since boot.")
	}
}

func (s *scrape) disks() {
	each := func(name, help string, value func(probe.Disk) uint64) {
		s.Family("disk_"+name, help)
		for _, d := range s.status.Disks {
			if d.Failure == "" {
				s.Add(float64(value(d)), "path", d.Path)
			}
		}
	}
	each("size_bytes", "A filesystem's size, without the blocks reserved for root.", func(d probe.Disk) uint64 { return d.Size })
	each("available_bytes", "Space that an ordinary user can fill.", func(d probe.Disk) uint64 { return d.Available })
	each("threshold_bytes", "The least available space that is healthy.", func(d probe.Disk) uint64 {
		return s.tick.Config.Health.DiskRule(d.Path).MinAvailable.Of(d.Size)
	})
	each("inodes", "A filesystem's inodes, or zero if it has no fixed number.", func(d probe.Disk) uint64 { return d.Inodes })
	each("inodes_available", "Inodes that are not in use.", func(d probe.Disk) uint64 { return d.InodesAvailable })
}

func (s *scrape) cache() {
	c := s.status.Cache
	if c == nil {
		return
	}
	figure(s, "cache_hits_total", c.Hits, "Reads that found their key.")
	figure(s, "cache_misses_total", c.Misses, "Reads that did not.")
	figure(s, "cache_evictions_total", c.Evictions, "Live entries that made way.")
	figure(s, "cache_expirations_total", c.Expirations, "Entries removed after their deadline.")
	figure(s, "cache_commands_total", c.Commands, "Commands served.")
	figure(s, "cache_too_large_total", c.TooLarge, "Values, requests and replies refused for their size.")
	figure(s, "cache_entries", c.Entries, "Entries held.")
	figure(s, "cache_resident_bytes", c.ResidentBytes, "Memory that entries and index hold.")
	figure(s, "cache_limit_bytes", c.LimitBytes, "The present limit, which is under the maximum while the cache gives way.")
	figure(s, "cache_max_bytes", c.MaxBytes, "The configured maximum.")
	figure(s, "cache_clients", c.Clients, "Clients connected.")
	s.Family("cache_clients_dropped_total", "Clients refused or closed.")
	s.Add(float64(c.RejectedClients), "reason", "too_many")
	s.Add(float64(c.SlowClients), "reason", "slow")
}

func (s *scrape) estimate() {
	host := s.a.cache.State()
	if host.Cache == nil {
		return
	}
	e, enough := host.Cache.Estimate()
	if !enough {
		return
	}
	figure(s, "cache_working_set_bytes", e.WorkingSet(), "The least limit at which 1% of reads or fewer would miss for want of room.")
	s.Family("cache_predicted_miss_ratio", "The miss ratio at a multiple of the configured maximum.")
	for _, point := range advice.Points(e, host.MaxMemory) {
		s.Add(point.MissRatio, "scale", fmt.Sprintf("%.2g", float64(point.Limit)/float64(host.MaxMemory)))
	}
}

func (s *scrape) postgres() {
	pg := s.status.Postgres
	if pg == nil {
		return
	}
	read := pg.Error == "" && s.status.Find(health.PostgresCheck).State == health.OK
	figure(s, "postgres_up", truth(read), "Whether the server is being read.")
	if pg.Snapshot != nil {
		figure(s, "postgres_snapshot_timestamp_seconds", unixSeconds(pg.Snapshot.Taken), "When the latest snapshot of shared_buffers was taken.")
	}
	if !read {
		return
	}
	r := pg.Reading
	figure(s, "postgres_hits_total", r.Hits, "Blocks found in shared_buffers.")
	figure(s, "postgres_reads_total", r.Reads, "Blocks read from the kernel.")
	figure(s, "postgres_allocated_bytes_total", r.Allocations*r.BlockSize, "Buffers given to new blocks. Its rate over the pool's size is turnover.")
	figure(s, "postgres_pool_size_bytes", r.Bytes(), "The size of shared_buffers.")
	figure(s, "postgres_pool_dirty_bytes", pg.Usage.Dirty*r.BlockSize, "Buffers that are not yet written.")
	s.Family("postgres_pool_used_bytes", "Buffers in use, by usage count.")
	for usage, buffers := range pg.Usage.Counts {
		s.Add(float64(buffers*r.BlockSize), "usage", fmt.Sprint(usage))
	}
}
