// Package history keeps figures and events in one file of fixed size, and reads
// back whatever of it is whole. It knows nothing of what the events mean.
package history

import (
	"math"
	"time"

	"headroom/internal/health"
)

// Series names one figure of a Point. The order is part of the file's format.
type Series int

// The series.
const (
	Total Series = iota
	Available
	Threshold
	PageCache
	Swap
	MemoryStall
	IOStall
	DiskShare
	DiskAvailable
	CacheHitRatio
	CacheSize
	CacheGivenBack
	PostgresHitRatio
	SharedBuffers
	// The rest are counts.
	PingsAccepted
	PingsFailed
	PingsWithheld
	Incidents
	seriesCount
)

// keep says which of two values stands for an interval that holds both.
type keep uint8

const (
	lowest keep = iota
	highest
	sum
)

var series = [seriesCount]struct {
	name string
	keep keep
}{
	Total:            {"memory_total_bytes", highest},
	Available:        {"memory_available_bytes", lowest},
	Threshold:        {"memory_threshold_bytes", highest},
	PageCache:        {"page_cache_bytes", lowest},
	Swap:             {"swap_used_bytes", highest},
	MemoryStall:      {"memory_stall_ratio", highest},
	IOStall:          {"io_stall_ratio", highest},
	DiskShare:        {"disk_available_ratio", lowest},
	DiskAvailable:    {"disk_available_bytes", lowest},
	CacheHitRatio:    {"cache_hit_ratio", lowest},
	CacheSize:        {"cache_bytes", highest},
	CacheGivenBack:   {"cache_given_back_bytes", sum},
	PostgresHitRatio: {"postgres_hit_ratio", lowest},
	SharedBuffers:    {"shared_buffers_bytes", highest},
	PingsAccepted:    {"pings_accepted", sum},
	PingsFailed:      {"pings_failed", sum},
	PingsWithheld:    {"pings_withheld", sum},
	Incidents:        {"incidents", sum},
}

// Point holds each figure's worst value over an interval. Its zero value holds none.
type Point struct {
	// At is the interval's end, by the wall clock as it read then.
	At    time.Time
	Span  time.Duration
	State health.State
	// Order is the place among all points and events, whatever the clock did.
	Order uint32

	known  uint32 // a bit for each series
	values [seriesCount]float32
	// parts is how many fine points a coarse one stands for.
	parts uint8
}

// Get returns a figure, and whether the point has it.
func (p *Point) Get(s Series) (float64, bool) { return float64(p.values[s]), p.known&(1<<s) != 0 }

// Value returns a figure, or zero.
func (p *Point) Value(s Series) float64 { return float64(p.values[s]) }

// Add folds a value into a figure. What is not a number is left out.
func (p *Point) Add(s Series, value float64) {
	v := float32(value)
	if v != v || v < 0 || v > math.MaxFloat32 {
		return
	}
	switch old := p.values[s]; {
	case p.known&(1<<s) == 0:
	case series[s].keep == lowest:
		v = min(v, old)
	case series[s].keep == highest:
		v = max(v, old)
	default:
		v = min(v+old, math.MaxFloat32)
	}
	p.values[s], p.known = v, p.known|1<<s
}

// Merge extends the point over a later one.
func (p *Point) Merge(later *Point) {
	p.At, p.Order, p.Span, p.State = later.At, later.Order, p.Span+later.Span, max(p.State, later.State)
	for s := range seriesCount {
		if v, ok := later.Get(s); ok {
			p.Add(s, v)
		}
	}
}

// FewestLookups make a hit ratio. With fewer, an interval's worst would be chance.
const FewestLookups = 200

// Measure returns a verdict's figures. Of several disks it takes the fullest.
func Measure(at time.Time, v health.Verdict, rule health.MemoryRule) Point {
	p := Point{At: at, State: v.State}
	if m := v.Memory; m != nil {
		p.Add(Total, float64(m.Total))
		p.Add(Available, float64(m.Available))
		p.Add(Threshold, float64(rule.MinAvailable.Of(m.Total)))
		p.Add(PageCache, float64(m.PageCache))
		p.Add(Swap, float64(m.SwapUsed))
	}
	if v.Rates != nil && v.Find(health.ThrashingCheck).State != health.NotApplicable {
		p.Add(MemoryStall, v.Rates.MemorySome)
		p.Add(IOStall, v.Rates.IOSome)
	}
	if pg := v.Postgres; pg != nil && pg.Error == "" && pg.Reading.Buffers > 0 {
		if !pg.Reading.Remote {
			p.Add(SharedBuffers, float64(pg.Reading.Bytes()))
		}
		if a := pg.Activity; a != nil && a.Hits+a.Reads >= FewestLookups {
			p.Add(PostgresHitRatio, float64(a.Hits)/float64(a.Hits+a.Reads))
		}
	}
	least, available := math.Inf(1), math.Inf(1)
	for _, d := range v.Disks {
		if share := float64(d.Available) / float64(d.Size); share < least {
			least, available = share, float64(d.Available)
		}
	}
	p.Add(DiskShare, least)
	p.Add(DiskAvailable, available)
	return p
}

// Columns divides the time from one moment to another evenly, and merges into
// each column every point that overlaps it. A column with none has a zero At.
func Columns(points []Point, from, to time.Time, n int) []Point {
	columns := make([]Point, n)
	scale := float64(n) / max(to.Sub(from).Seconds(), 1)
	for i := range points {
		p := &points[i]
		end := p.At.Sub(from).Seconds() * scale
		last := math.Ceil(end) - 1
		first := min(math.Floor(end-p.Span.Seconds()*scale), last)
		if last < 0 || first >= float64(n) {
			continue
		}
		start := int(max(first, 0))
		stop := int(min(last, float64(n-1)))
		columns[stop].Merge(p)
		if start < stop {
			spread := *p
			for s, about := range series {
				if about.keep == sum { // what is summed belongs to the last column alone
					spread.values[s] = 0
				}
			}
			for c := start; c < stop; c++ {
				columns[c].Merge(&spread)
			}
		}
	}
	return columns
}
