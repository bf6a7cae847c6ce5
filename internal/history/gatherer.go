package history

import "time"

// clockSlack is the most that the two clocks differ between samples without a step.
const clockSlack = 2 * time.Second

// Sink takes fine points. A Writer and a Recorder are each one.
type Sink interface {
	AddPoint(Point)
	EndMinute()
}

// Gatherer merges samples into fine points. It measures spans on a steady
// clock, so a step of the wall clock moves a point's time and nothing else.
type Gatherer struct {
	Sink Sink
	open Point
	// at and steady are the two clocks at the last sample.
	at     time.Time
	steady time.Duration
}

// Add takes a sample, and the steady clock's reading at its time. Of a wait over
// longestGap nothing is known, so that stays blank. It returns how far the wall
// clock has been stepped since the last sample, which is almost always zero.
func (g *Gatherer) Add(sample Point, steady, longestGap time.Duration) (step time.Duration) {
	sample.At = sample.At.Round(0) // the wall clock alone
	if !g.at.IsZero() {
		sample.Span = steady - g.steady
		if step = sample.At.Sub(g.at) - sample.Span; step.Abs() <= clockSlack {
			step = 0
		}
		if step != 0 || sample.Span > longestGap+clockSlack {
			g.Cut()
			g.Sink.EndMinute()
			sample.Span = min(sample.Span, longestGap)
		}
	}
	g.at, g.steady = sample.At, steady
	if g.open.Merge(&sample); g.open.Span >= FineSpan-time.Second/2 {
		g.Cut()
	}
	return step
}

// Count adds one to a series of counts.
func (g *Gatherer) Count(s Series) { g.open.Add(s, 1) }

// Open returns the point that is being gathered, if it holds a sample.
func (g *Gatherer) Open() (Point, bool) { return g.open, !g.open.At.IsZero() }

// Cut ends the open point early.
func (g *Gatherer) Cut() {
	if !g.at.IsZero() && (g.open.known != 0 || !g.open.At.IsZero()) {
		g.open.At = g.at
		g.Sink.AddPoint(g.open)
		g.open = Point{}
	}
}
