package probe

import (
	"errors"
	"fmt"
	"io/fs"
)

// Memory is the state of the host's memory, or of its container's where that
// is tighter. All figures are bytes.
type Memory struct {
	Total uint64 `json:"total_bytes"`
	// Available is what programs can take without swapping: MemAvailable, and
	// the ZFS ARC above its minimum.
	Available uint64 `json:"available_bytes"`
	// Unused is MemFree, which explains the other figures and is never judged.
	Unused uint64 `json:"unused_bytes"`
	// PageCache leaves out Shared, which the kernel counts as cached but cannot drop.
	PageCache uint64 `json:"page_cache_bytes"`
	Shared    uint64 `json:"shared_bytes"`
	Dirty     uint64 `json:"dirty_bytes"`
	Writeback uint64 `json:"writeback_bytes"`
	// ARC is the part of the ZFS cache that can be given back.
	ARC       uint64 `json:"zfs_arc_bytes"`
	SwapTotal uint64 `json:"swap_total_bytes"`
	SwapUsed  uint64 `json:"swap_used_bytes"`
	// Container says that the figures are a cgroup's.
	Container bool `json:"container"`
}

// Programs is the memory that is neither unused nor a cache the kernel can drop.
func (m Memory) Programs() uint64 { return excess(m.Total, m.Unused+m.PageCache+m.ARC) }

func (p *Prober) readMemory() (Memory, error) {
	if p.blinded != nil {
		return Memory{}, p.blinded
	}
	host, err := p.readMeminfo()
	if err != nil {
		return Memory{}, err
	}
	if host.ARC, err = p.readARC(); err != nil {
		return Memory{}, err
	}
	host.Available = min(host.Available+host.ARC, host.Total)
	if p.container == nil {
		return host, nil
	}
	return p.tighterOf(host)
}

func (p *Prober) readMeminfo() (Memory, error) {
	proc, err := p.proc()
	if err != nil {
		return Memory{}, err
	}
	info, err := proc.Meminfo()
	if err != nil {
		return Memory{}, err
	}
	if orZero(info.MemTotalBytes) == 0 || info.MemAvailableBytes == nil {
		return Memory{}, fmt.Errorf("%s lacks MemTotal or MemAvailable", p.path("proc/meminfo"))
	}
	return Memory{
		Total:     *info.MemTotalBytes,
		Available: *info.MemAvailableBytes,
		Unused:    orZero(info.MemFreeBytes),
		PageCache: excess(orZero(info.CachedBytes), orZero(info.ShmemBytes)),
		Shared:    orZero(info.ShmemBytes),
		Dirty:     orZero(info.DirtyBytes),
		Writeback: orZero(info.WritebackBytes),
		SwapTotal: orZero(info.SwapTotalBytes),
		SwapUsed:  excess(orZero(info.SwapTotalBytes), orZero(info.SwapFreeBytes)),
	}, nil
}

const arcStats = "proc/spl/kstat/zfs/arcstats"

// readARC returns what ZFS would give back, which MemAvailable leaves out.
func (p *Prober) readARC() (uint64, error) {
	text, err := p.readHeld(arcStats)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return excess(table(text).first("size"), table(text).first("c_min")), err
}

func orZero(n *uint64) uint64 {
	if n == nil {
		return 0
	}
	return *n
}
