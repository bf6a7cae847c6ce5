package pgcache

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"sort"
)

// pass is one sweep over the forks, for the blocks with some usage counts. Of
// those with the lowest, it passes over the first skip and takes the next take.
type pass struct {
	lowest, highest int
	skip, take      int64
}

const all = math.MaxInt64

var hotPass, coldPass = pass{HotUsage, MaxUsage, 0, all}, pass{0, HotUsage - 1, 0, all}

// passes sweeps once for the hot tier and once for the rest: each further sweep
// would break up neighbouring blocks, and visit every database again. Where the
// room runs out, a tier's coldest blocks are held over, so that those are the
// ones left out.
func passes(counts Histogram, room int64) (list []pass) {
	for _, tier := range []pass{hotPass, coldPass} {
		edge := min(lowestToFit(counts, room)-1, tier.highest)
		if edge < tier.lowest {
			list = append(list, tier)
			continue
		}
		fit := max(room-counts.AtLeast(edge+1), 0)
		list = append(list, pass{edge, tier.highest, 0, fit}, pass{edge, edge, fit, all})
		for usage := edge - 1; usage >= tier.lowest; usage-- {
			list = append(list, pass{usage, usage, 0, all})
		}
	}
	return list
}

// lowestToFit is the lowest usage count whose blocks all fit, with the hotter ones.
func lowestToFit(counts Histogram, room int64) (usage int) {
	for usage <= MaxUsage && counts.AtLeast(usage) > room {
		usage++
	}
	return usage
}

// pick returns the pass's share of the next range, which may be nothing.
func (p *pass) pick(r Range) span {
	if r.Usage < p.lowest || r.Usage > p.highest {
		return span{}
	}
	if r.Usage > p.lowest {
		return span{r.First, r.Count}
	}
	skipped := min(p.skip, int64(r.Count))
	taken := min(p.take, int64(r.Count)-skipped)
	p.skip, p.take = p.skip-skipped, p.take-taken
	return span{r.First + uint32(skipped), uint32(taken)}
}

// batches reports whether yield wants more.
func (p pass) batches(forks []Blocks, yield func(batch) bool) bool {
	var next batch
	for i := range forks {
		for r := range forks[i].Ranges() {
			for s := p.pick(r); s.count > 0; {
				if next.blocks == batchBlocks || next.blocks > 0 && next.database() != forks[i].Database {
					if !yield(next) {
						return false
					}
					next = batch{}
				}
				count := min(s.count, uint32(batchBlocks-next.blocks))
				next.add(forks[i].Fork, span{s.first, count})
				s = span{s.first + count, s.count - count}
			}
		}
	}
	return next.blocks == 0 || yield(next)
}

// bridged returns b with each short stretch between two hot ranges made hot too,
// if its usage counts are lowest or more. The server reopens a relation's files
// for every range, so loading those blocks is quicker than stepping over them.
func (b *Blocks) bridged(lowest int) Blocks {
	const longest = 2
	var (
		joined  = Blocks{Fork: b.Fork, packed: make([]byte, 0, len(b.packed))}
		stretch []Range // follows a hot range directly
		hotEnd  = int64(-1 - longest)
		end     uint32
	)
	for r := range b.Ranges() {
		hot, follows := r.Usage >= HotUsage, r.First == end
		if end = r.end(); !hot && follows && r.Usage >= lowest && int64(end) <= hotEnd+longest {
			stretch = append(stretch, r)
			continue
		}
		for _, cold := range stretch {
			if hot && follows {
				cold.Usage = HotUsage
			}
			joined.add(cold)
		}
		joined.add(r)
		if stretch, hotEnd = stretch[:0], -1-longest; hot {
			hotEnd = int64(end)
		}
	}
	for _, cold := range stretch {
		joined.add(cold)
	}
	return joined
}

// busiestFirst orders a snapshot's databases by their hot blocks.
func busiestFirst(s *Snapshot) []uint32 {
	hot := map[uint32]int64{}
	for i := range s.Forks {
		hot[s.Forks[i].Database] += s.Forks[i].Counts.AtLeast(HotUsage)
	}
	order := slices.Sorted(maps.Keys(hot))
	sort.SliceStable(order, func(i, j int) bool { return hot[order[i]] > hot[order[j]] })
	return order
}

// plan yields the batches that load missing, hottest first, given room for so
// many blocks. Within a pass it stays with one database at a time, and takes
// small forks first: they are catalogs and indexes, whose blocks serve more
// queries each.
func plan(missing *Snapshot, room int64) iter.Seq[batch] {
	rank := map[uint32]int{}
	for i, database := range busiestFirst(missing) {
		rank[database] = i
	}
	const catalogShare = 64 // the loaders' own look-ups take a few of the buffers
	room -= room / catalogShare
	planned := Snapshot{Forks: slices.Clone(missing.Forks)}
	forks := planned.Forks
	if lowest := lowestToFit(missing.Counts(), room); lowest < HotUsage {
		for i := range forks {
			forks[i] = forks[i].bridged(lowest)
		}
	}
	sort.Slice(forks, func(i, j int) bool {
		a, b := &forks[i], &forks[j]
		return cmp.Or(cmp.Compare(rank[a.Database], rank[b.Database]), cmp.Compare(a.end, b.end), cmp.Compare(a.Node, b.Node)) < 0
	})
	return func(yield func(batch) bool) {
		for _, p := range passes(planned.Counts(), room) {
			if !p.batches(forks, yield) {
				return
			}
		}
	}
}
