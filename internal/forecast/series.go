package forecast

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A series keeps its past at several scales, so that a fall over a minute and
// one over a fortnight are both a few dozen points.
const (
	finest     = 5 * time.Second
	scaleRatio = 4
	scales     = 7
	// parts is how many pieces a window is cut into. Each must be lower than the last.
	parts   = 6
	buckets = 10 * parts
)

// extent is the least and the most that a figure was during one bucket.
type extent struct{ low, high float32 }

// scale is the recent past in buckets of one width.
type scale struct {
	closed []extent // oldest first
	open   extent
	index  int64 // of the open bucket, counted from the clock's origin
	// fall is the steady fall that ends with the last closed bucket, if any.
	fall fall
}

// add takes a value, and reports whether that closed a bucket. Buckets with no
// sample repeat the value before them.
func (s *scale) add(index int64, previous, value float32) (closed bool) {
	for range min(index-s.index, buckets) {
		if len(s.closed) == buckets {
			s.closed = slices.Delete(s.closed, 0, 1)
		}
		s.closed = append(s.closed, s.open)
		s.open, closed = extent{previous, previous}, true
	}
	if closed {
		s.open, s.index = extent{value, value}, index
	}
	s.open = extent{min(s.open.low, value), max(s.open.high, value)}
	return closed
}

// recentLow is the least of the last bucket or two.
func (s *scale) recentLow() float64 {
	if len(s.closed) == 0 {
		return float64(s.open.low)
	}
	return float64(min(s.open.low, s.closed[len(s.closed)-1].low))
}

// fall is a straight line through the lows of a window.
type fall struct {
	// level is the line's height at the time at; rate is its loss in a second.
	level, rate float64
	at, span    time.Duration
	// top is where it began, and turn is the value above which it is over.
	top, turn float64
	// stray is the typical distance of the lows from the line.
	stray float64
	// scale is the one that it was seen at.
	scale int
}

func (f fall) levelAt(now time.Duration) float64 { return f.level - f.rate*(now-f.at).Seconds() }

func (f fall) depth() float64 { return f.rate * f.span.Seconds() }

// A fall's depth must be a multiple of its stray. A figure that wanders widely
// will now and then meet the usual multiple by chance, and nothing within such a
// fall tells it from a leak. Its past does: it rises as readily as it falls.
const (
	clarity, restlessClarity = 24, 60
	// A figure is restless if a fall is under this many of its usual rises.
	restless = 24
)

// longestFall looks for the longest window that shows a steady loss of least or
// more. past is the next scale's buckets.
func (s *scale) longestFall(width time.Duration, least float64, past []extent) fall {
	lowest, highest := s.closed[0].low, s.closed[0].low
	for _, e := range s.closed {
		lowest, highest = min(lowest, e.low), max(highest, e.low)
	}
	for size := len(s.closed) / parts; size >= 2 && float64(highest-lowest) >= least/2; size-- {
		start := len(s.closed) - size*parts
		f, ok := fit(s.closed[start:], width, least)
		if !ok || f.depth() < clarity*f.stray ||
			f.depth() < restlessClarity*f.stray && f.depth() < restless*usualRise(past, size*parts/scaleRatio) {
			continue
		}
		f.reachBack(s.closed[max(start-parts+1, 0):start], width)
		f.at += time.Duration(s.index) * width
		return f
	}
	return fall{}
}

// usualRise is the upper quartile of what a figure gained, before a fall of so
// many buckets, in a quarter of that time. Earlier leaks leave it at zero or
// less, since each is undone in one leap.
func usualRise(past []extent, fallen int) float64 {
	const fewest = 3
	lag := max(fallen/4, 1)
	if pairs := len(past) - fallen - lag; pairs >= fewest {
		return quantile(0.75, pairs, func(i int) float64 { return float64(past[i+lag].low - past[i].low) })
	}
	return 0
}

// reachBack raises the top through the buckets just before the window, while they
// keep to the line. A window is whole parts, so it can miss a third of a brief fall.
func (f *fall) reachBack(before []extent, width time.Duration) {
	at := -f.span
	for _, e := range slices.Backward(before) {
		line := f.levelAt(at)
		if math.Abs(float64(e.low)-line) > f.depth()/parts/2 {
			return
		}
		f.top, at = max(f.top, min(float64(e.low), line)), at-width
	}
}

// fit judges a window by the median of each part, which a passing dip does not
// move. A step fails because its parts drop unevenly, and a sawtooth because one
// of them rises. The result's time counts from the window's end.
func fit(window []extent, width time.Duration, least float64) (fall, bool) {
	const evenness = 2 // no part drops less than the mean over this, or more than the mean times it
	size := len(window) / parts
	middle := func(part int) float64 {
		return median(size, func(i int) float64 { return float64(window[part*size+i].low) })
	}
	first, last := middle(0), middle(parts-1)
	step := (first - last) / (parts - 1)
	if step <= 0 || step*parts < least {
		return fall{}, false
	}
	for part, before := 1, first; part < parts; part++ {
		level := middle(part)
		if drop := before - level; drop < step/evenness || drop > step*evenness {
			return fall{}, false
		}
		before = level
	}
	stray := median(len(window), func(i int) float64 {
		line := first - step*((float64(i)+0.5)/float64(size)-0.5)
		return max(float64(window[i].low)-line, line-float64(window[i].low))
	})
	part := time.Duration(size) * width
	crest := slices.MinFunc(window[len(window)-size:], func(a, b extent) int { return cmp.Compare(a.high, b.high) }).high
	return fall{
		level: last, rate: step / part.Seconds(), at: -(part - width) / 2, span: parts * part,
		top: min(float64(window[0].low), first+step/2), turn: float64(crest) + 2*step, stray: stray,
	}, true
}

func median(n int, value func(int) float64) float64 { return quantile(0.5, n, value) }

// quantile returns what a share of n values lie under, or the mean of the nearest two.
func quantile(share float64, n int, value func(int) float64) float64 {
	values := make([]float64, 0, buckets)
	for i := range n {
		values = append(values, value(i))
	}
	slices.Sort(values)
	at := share * float64(n-1)
	return (values[int(at)] + values[int(math.Ceil(at))]) / 2
}
