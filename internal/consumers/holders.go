// Package consumers follows who holds the host's memory: who gained it, and who
// lost a process to the OOM killer. It looks only when memory has moved, and
// knows nothing of verdicts or of where its findings are kept.
package consumers

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"headroom/internal/human"
	"headroom/probe"
)

const (
	// Of all consumers, Holders names the largest, and then those that gained most.
	largestNamed, gainersNamed = 7, 3
	longestName                = 80
	// leastGain is what a consumer must gain to be named for that alone.
	leastGain = human.MiB
)

// Holder is one consumer. Its name is plain text of bounded length.
type Holder struct {
	Name string `json:"name"`
	// Bytes includes Shared and leaves out Swap.
	Bytes  uint64 `json:"bytes"`
	Shared uint64 `json:"shared_bytes,omitempty"`
	Swap   uint64 `json:"swap_bytes,omitempty"`
	// Gained is the change in Bytes and Swap since Holders.Since.
	Gained int64 `json:"gained_bytes"`
}

// Holders are the consumers that mattered at one moment, largest first.
type Holders struct {
	At time.Time `json:"at"`
	// Since is the last time, within a day, that programs held the least.
	Since  time.Time            `json:"since"`
	Source probe.ConsumerSource `json:"source"`
	List   []Holder             `json:"list"`
}

// Gainer returns the holder that gained most, if any gained enough to matter.
func (h Holders) Gainer() (Holder, bool) {
	if len(h.List) == 0 {
		return Holder{}, false
	}
	most := slices.MaxFunc(h.List, func(a, b Holder) int { return cmp.Compare(a.Gained, b.Gained) })
	return most, most.Gained >= leastGain
}

// Top names the largest holder in a few words, and the one that gained most.
func (h Holders) Top() string {
	if len(h.List) == 0 {
		return ""
	}
	top := h.List[0]
	text := "top consumer: " + top.Name + " holds " + human.Bytes(top.Bytes)
	switch gainer, ok := h.Gainer(); {
	case ok && gainer.Name == top.Name:
		text += " and gained " + human.Bytes(gainer.Gained)
	case ok:
		text += "; " + gainer.Name + " gained " + human.Bytes(gainer.Gained)
	}
	return text
}

// census is one reading of all consumers.
type census struct {
	probe.Consumers
	at time.Time
	// kills is the host's count of OOM kills at that moment.
	kills probe.Reading[uint64]
}

func held(c probe.Consumer) int64 { return int64(c.Bytes + c.Swap) }

func (c *census) total() (sum int64) {
	for _, consumer := range c.List {
		sum += held(consumer)
	}
	return sum
}

func (c *census) byName() map[string]probe.Consumer {
	index := make(map[string]probe.Consumer, len(c.List))
	for _, consumer := range c.List {
		index[consumer.Name] = consumer
	}
	return index
}

func safeName(c probe.Consumer) string { return human.Clip(human.Text(c.Name), longestName) }

// holders compares the census with an earlier one.
func (c *census) holders(base *census) Holders {
	before := base.byName()
	gained := func(consumer probe.Consumer) int64 { return held(consumer) - held(before[consumer.Name]) }
	named := slices.Clone(c.List)
	rest := named[min(largestNamed, len(named)):]
	sort.SliceStable(rest, func(i, j int) bool { return gained(rest[i]) > gained(rest[j]) })
	h := Holders{At: c.at.Truncate(time.Millisecond), Since: base.at.Truncate(time.Second), Source: c.Source}
	for i, consumer := range named[:min(largestNamed+gainersNamed, len(named))] {
		if held(consumer) > 0 && (i < largestNamed || gained(consumer) >= leastGain) {
			h.List = append(h.List, Holder{safeName(consumer), consumer.Bytes, consumer.Shared, consumer.Swap, gained(consumer)})
		}
	}
	return h
}

// baselineSpan is half the longest that a baseline is remembered.
const baselineSpan = 12 * time.Hour

// baseline remembers the roomiest census of this span and of the last. Gains
// are all measured from one moment, so that they add up to what the host lost.
type baseline struct {
	began             time.Time
	current, previous trough
}

type trough struct {
	// census is the latest that came within a fiftieth of least.
	census *census
	least  int64
}

func near(total, least int64) bool { return total <= least+least/50 }

// advance takes a census and returns the one to compare it with.
func (b *baseline) advance(c *census) *census {
	total := c.total()
	switch {
	case b.current.census == nil || b.current.census.Source != c.Source:
		*b = baseline{began: c.at, current: trough{c, total}}
	case c.at.Sub(b.began) >= baselineSpan:
		*b = baseline{began: c.at, current: trough{c, total}, previous: b.current}
	case near(total, b.current.least):
		b.current = trough{c, min(total, b.current.least)}
	}
	if b.previous.census == nil || near(b.current.least, b.previous.least) {
		return b.current.census
	}
	return b.previous.census
}
