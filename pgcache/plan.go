package pgcache

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
)

// batchBlocks is 4 MiB: enough to fill a disk's queue, and little enough that
// memory is checked every few milliseconds.
const batchBlocks = 512

// span is consecutive blocks to load.
type span struct{ first, count uint32 }

// batch is one call to the server.
type batch struct {
	fork   Fork
	spans  []span
	blocks int64
}

// add extends the batch by blocks that follow all it has.
func (b *batch) add(s span) {
	if last := len(b.spans) - 1; last >= 0 && b.spans[last].first+b.spans[last].count == s.first {
		b.spans[last].count += s.count
	} else {
		b.spans = append(b.spans, s)
	}
	b.blocks += int64(s.count)
}

// head returns the first blocks of b.
func (b batch) head(blocks int64) batch {
	head := batch{fork: b.fork}
	for _, s := range b.spans {
		if head.blocks >= blocks {
			break
		}
		head.add(span{s.first, uint32(min(int64(s.count), blocks-head.blocks))})
	}
	return head
}

// before returns the part of b that lies below a block number.
func (b batch) before(end int64) batch {
	var blocks int64
	for _, s := range b.spans {
		blocks += min(max(end-int64(s.first), 0), int64(s.count))
	}
	return b.head(blocks)
}

// arguments are those of headroom.prewarm. A prefetch asks the disk for each
// block by itself, so long ranges are left to the kernel's readahead.
func (b batch) arguments() []string {
	const longRange = 64
	ranges := []byte{'{'}
	for _, s := range b.spans {
		ranges = fmt.Appendf(ranges, "{%d,%d},", s.first, s.first+s.count-1)
	}
	ranges[len(ranges)-1] = '}'
	return append(b.fork.arguments(), string(ranges), strconv.FormatBool(b.blocks < longRange*int64(len(b.spans))))
}

func (f Fork) arguments() []string {
	return []string{formatOID(f.Tablespace), formatOID(f.Node), forkNames[f.Number]}
}

func formatOID(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }

// tier is the usage counts that one pass over the forks loads.
type tier struct{ lowest, highest int }

// tiers orders the passes. Two keep neighbouring blocks together, which suits
// the disk. A tier that will not fit is split by usage count, so that what is
// left out is its coldest part.
func tiers(counts Histogram, unused int64) []tier {
	var passes []tier
	for _, t := range []tier{{HotUsage, MaxUsage}, {0, HotUsage - 1}} {
		if counts.AtLeast(t.lowest) <= unused {
			passes = append(passes, t)
			continue
		}
		for usage := t.highest; usage >= t.lowest; usage-- {
			passes = append(passes, tier{usage, usage})
		}
	}
	return passes
}

// busiestFirst orders a snapshot's databases by their hot blocks.
func busiestFirst(s *Snapshot) []uint32 {
	hot := map[uint32]int64{}
	for i := range s.Forks {
		hot[s.Forks[i].Database] += s.Forks[i].Counts.AtLeast(HotUsage)
	}
	return slices.SortedFunc(maps.Keys(hot), func(a, b uint32) int { return cmp.Or(cmp.Compare(hot[b], hot[a]), cmp.Compare(a, b)) })
}

// plan yields the batches that load missing, hottest first. Within a tier it
// stays with one database at a time, and takes small forks first: they are
// catalogs and indexes, whose blocks serve more queries each.
func plan(missing *Snapshot, unused int64) iter.Seq[batch] {
	rank := map[uint32]int{}
	for i, database := range busiestFirst(missing) {
		rank[database] = i
	}
	forks := slices.Clone(missing.Forks)
	slices.SortStableFunc(forks, func(a, b Blocks) int {
		return cmp.Or(cmp.Compare(rank[a.Database], rank[b.Database]), cmp.Compare(a.end, b.end))
	})
	return func(yield func(batch) bool) {
		for _, t := range tiers(missing.Counts(), unused) {
			for i := range forks {
				if !forks[i].batches(t, yield) {
					return
				}
			}
		}
	}
}

func (b *Blocks) batches(t tier, yield func(batch) bool) bool {
	next := batch{fork: b.Fork}
	for r := range b.Ranges() {
		for r.Count > 0 && r.Usage >= t.lowest && r.Usage <= t.highest {
			count := min(r.Count, uint32(batchBlocks-next.blocks))
			next.add(span{r.First, count})
			r.First, r.Count = r.First+count, r.Count-count
			if next.blocks == batchBlocks {
				if !yield(next) {
					return false
				}
				next = batch{fork: b.Fork}
			}
		}
	}
	return next.blocks == 0 || yield(next)
}
