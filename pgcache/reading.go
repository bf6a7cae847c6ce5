package pgcache

import (
	"context"
	"errors"
	"net"
	"time"
)

// Usage counts run from 0 to MaxUsage. A block gains one when it is used, and
// loses one each time the server looks for a buffer to reuse.
const (
	MaxUsage = 5
	// HotUsage and above is the hottest tier. Under a skewed workload it was
	// 46% of the blocks and 71% of the benefit.
	HotUsage = 3
)

// Pool identifies one life of a server's shared_buffers.
type Pool struct {
	SystemID  uint64    `json:"system_id,string"` // shared by a primary and its standbys
	Started   time.Time `json:"started"`          // by the server's clock; changes whenever the pool is emptied
	Buffers   int64     `json:"buffers"`
	BlockSize int64     `json:"block_size"`
}

// Bytes is the size of shared_buffers.
func (p Pool) Bytes() int64 { return p.Buffers * p.BlockSize }

// Same reports whether no restart or crash recovery lies between p and other.
func (p Pool) Same(other Pool) bool {
	return p.SystemID == other.SystemID && p.Started.Equal(other.Started)
}

// Reading is a server's counters at one moment.
type Reading struct {
	Pool
	Time          time.Time     `json:"time"` // by our clock
	Uptime        time.Duration `json:"uptime_ns"`
	Version       string        `json:"version"`
	Standby       bool          `json:"standby"`
	DataDirectory string        `json:"data_directory"`
	// Remote says that the server has an address other than ours, so its pool is not our memory.
	Remote bool `json:"remote,omitempty"`
	// Dumping says that a pg_dump is connected. It reads large tables through a
	// small ring, but TOAST and small tables through the pool, which they turn over.
	// A Keeper leaves out a dump that has stood still for its whole Window.
	Dumping bool `json:"dumping,omitempty"`
	// These only rise, until the statistics are reset or a database is dropped.
	Allocations int64 `json:"allocations"`
	Hits        int64 `json:"hits"`
	Reads       int64 `json:"reads"`

	dumpProgress string // changes while a dump gets on; empty if that is not known
}

// Role is "primary" or "standby".
func (r Reading) Role() string {
	if r.Standby {
		return "standby"
	}
	return "primary"
}

// read avoids the statistics views, whose other columns would be planned and
// thrown away at the price of catalog pages in the pool.
func (s *session) read(ctx context.Context) (Reading, error) {
	r := Reading{Version: s.conn.ParameterStatus("server_version"), Remote: remote(s.conn.Conn().LocalAddr(), s.conn.Conn().RemoteAddr())}
	var systemID, started, now int64
	err := s.row(ctx, `SELECT system_identifier,
			(date_part('epoch', started) * 1e6::float8)::int8, (date_part('epoch', now()) * 1e6::float8)::int8,
			pg_size_bytes(current_setting('shared_buffers')), current_setting('block_size'),
			pg_is_in_recovery(), data_directory, pg_stat_get_buf_alloc(), hits, accesses,
			EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE application_name = 'pg_dump')
		FROM pg_control_system(), headroom.server(),
			(SELECT sum(pg_stat_get_db_blocks_hit(oid)) AS hits, sum(pg_stat_get_db_blocks_fetched(oid)) AS accesses
			 FROM pg_database) AS totals`,
		&systemID, &started, &now, &r.Buffers, &r.BlockSize, &r.Standby, &r.DataDirectory, &r.Allocations, &r.Hits, &r.Reads, &r.Dumping)
	if err != nil {
		return Reading{}, err
	}
	if started == 0 || r.BlockSize <= 0 || r.Buffers < r.BlockSize {
		return Reading{}, errors.New("the server is starting or stopping")
	}
	r.Time = time.Now()
	r.SystemID = uint64(systemID)
	r.Started = time.UnixMicro(started).UTC()
	r.Uptime = time.Duration(now-started) * time.Microsecond
	r.Buffers /= r.BlockSize
	r.Reads -= r.Hits
	return r, nil
}

// readWithProgress is read for a caller that will compare the result with later ones.
func (s *session) readWithProgress(ctx context.Context) (Reading, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	r, err := s.read(ctx)
	if err == nil && r.Dumping {
		if err = s.row(ctx, `SELECT headroom.dumps()`, &r.dumpProgress); unprepared(err) {
			err = nil // the dump is then taken to be at work
		}
	}
	return r, err
}

func remote(ours, theirs net.Addr) bool {
	from, _ := ours.(*net.TCPAddr)
	to, _ := theirs.(*net.TCPAddr)
	return from != nil && to != nil && !to.IP.IsLoopback() && !to.IP.Equal(from.IP)
}

// Histogram counts blocks by usage count.
type Histogram [MaxUsage + 1]int64

// AtLeast counts the blocks whose usage count is usage or more.
func (h Histogram) AtLeast(usage int) (blocks int64) {
	for _, n := range h[usage:] {
		blocks += n
	}
	return blocks
}

// Total counts all the blocks.
func (h Histogram) Total() int64 { return h.AtLeast(0) }

// Usage is what the pool holds, in buffers.
type Usage struct {
	Counts Histogram `json:"counts"`
	Dirty  int64     `json:"dirty"`
}

// ColdShare is the fraction of the buffers in use that have a usage count of 0 or 1.
func (u Usage) ColdShare() float64 {
	return float64(u.Counts[0]+u.Counts[1]) / float64(max(1, u.Counts.Total()))
}

func (s *session) usage(ctx context.Context) (Usage, error) {
	var (
		u              Usage
		count          uint32
		buffers, dirty int64
	)
	err := s.query(ctx, `SELECT * FROM headroom.usage()`, nil, func() {
		u.Counts[min(count, MaxUsage)] += buffers
		u.Dirty += dirty
	}, &count, &buffers, &dirty)
	return u, err
}

// Activity is what happened to the pool between two readings.
type Activity struct {
	Window time.Duration `json:"window_ns"`
	// Turnover is the buffers given to new blocks in a minute, over the pool's
	// size. Scans of large tables recycle a small ring, and do not count.
	Turnover    float64 `json:"turnover"`
	Allocations int64   `json:"allocations"`
	Hits        int64   `json:"hits"`
	Reads       int64   `json:"reads"`
}

// Since returns the activity from an earlier reading to r. There is none across
// a restart or a reset of the counters.
func (r Reading) Since(earlier Reading) (Activity, bool) {
	a := Activity{
		Window:      r.Time.Sub(earlier.Time),
		Allocations: r.Allocations - earlier.Allocations,
		Hits:        r.Hits - earlier.Hits,
		Reads:       r.Reads - earlier.Reads,
	}
	if !r.Same(earlier.Pool) || a.Window <= 0 || min(a.Allocations, a.Hits, a.Reads) < 0 {
		return Activity{}, false
	}
	a.Turnover = float64(a.Allocations) / float64(r.Buffers) / a.Window.Minutes()
	return a, true
}

// Accesses counts the blocks asked for.
func (a Activity) Accesses() int64 { return a.Hits + a.Reads }

// idleAccesses a second is more than our own queries and autovacuum's rounds cause.
const idleAccesses = 10

// HitRatio is the fraction of accesses that the pool answered. An idle server has none.
func (a Activity) HitRatio() (float64, bool) {
	if a.Accesses() == 0 || float64(a.Accesses()) < idleAccesses*a.Window.Seconds() {
		return 0, false
	}
	return float64(a.Hits) / float64(a.Accesses()), true
}

// Read returns the server's counters.
func (c *Cluster) Read(ctx context.Context) (Reading, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return Reading{}, err
	}
	defer s.close()
	return s.read(ctx)
}
