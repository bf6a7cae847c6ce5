package pgcache

import (
	"fmt"
	"strconv"
)

// batchBlocks is 4 MiB: enough to fill a disk's queue, and little enough that
// memory is checked every few milliseconds.
const batchBlocks = 512

// span is consecutive blocks to load.
type span struct{ first, count uint32 }

// part is one call of headroom.prewarm: some blocks of one fork.
type part struct {
	fork   Fork
	spans  []span
	blocks int64
}

// add extends the part by blocks that follow all it has.
func (p *part) add(s span) {
	if last := len(p.spans) - 1; last >= 0 && p.spans[last].first+p.spans[last].count == s.first {
		p.spans[last].count += s.count
	} else {
		p.spans = append(p.spans, s)
	}
	p.blocks += int64(s.count)
}

// before returns what lies below a block number.
func (p part) before(end int64) part {
	rest := part{fork: p.fork}
	for _, s := range p.spans {
		if int64(s.first) < end {
			rest.add(span{s.first, uint32(min(int64(s.count), end-int64(s.first)))})
		}
	}
	return rest
}

// appendCall adds the statement that loads p. A prefetch asks the disk for each
// block by itself, so long ranges are left to the kernel's readahead. Numbers
// are quoted, or the server would search its catalogs for casts.
func (p part) appendCall(sql []byte, resident bool) []byte {
	const longRange = 64
	sql = fmt.Appendf(sql, "SELECT headroom.prewarm('%d','%d','%s','{", p.fork.Tablespace, p.fork.Node, forkNames[p.fork.Number])
	for _, s := range p.spans {
		sql = fmt.Appendf(sql, "{%d,%d},", s.first, s.first+s.count-1)
	}
	return fmt.Appendf(sql[:len(sql)-1], "}',%t);", !resident && p.blocks < longRange*int64(len(p.spans)))
}

// batch is one round trip to one database.
type batch struct {
	parts    []part
	blocks   int64
	resident bool // in the pool already, so there is nothing to prefetch
}

func (b batch) database() uint32 { return b.parts[0].fork.Database }

func (b *batch) add(fork Fork, s span) {
	if n := len(b.parts); n == 0 || b.parts[n-1].fork != fork {
		b.parts = append(b.parts, part{fork: fork})
	}
	b.parts[len(b.parts)-1].add(s)
	b.blocks += int64(s.count)
}

// head returns the first blocks of b.
func (b batch) head(blocks int64) (head batch) {
	if blocks >= b.blocks {
		return b
	}
	for _, p := range b.parts {
		for _, s := range p.spans {
			if head.blocks < blocks {
				head.add(p.fork, span{s.first, uint32(min(int64(s.count), blocks-head.blocks))})
			}
		}
	}
	return head
}

func formatOID(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }
