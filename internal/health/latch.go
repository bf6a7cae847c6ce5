package health

import "time"

// Hold is how long a figure must stay just inside its threshold to count as
// recovered. Without an end, one dip would silence a host that lives there.
const Hold = time.Minute

// Latch is hysteresis. It sets when a threshold is crossed, and releases when
// the figure is clear of it by a margin, or has been inside it for Hold.
type Latch struct {
	set, inside bool
	insideSince time.Duration
}

// Step reports whether the latch is set.
func (l *Latch) Step(now time.Duration, crossed, clear bool) bool {
	switch {
	case crossed:
		*l = Latch{set: true}
	case clear, l.inside && now-l.insideSince >= Hold:
		*l = Latch{}
	case l.set && !l.inside:
		l.inside, l.insideSince = true, now
	}
	return l.set
}

// withMargin is where a figure is clear of a lower threshold: 12% for 10%.
func withMargin(threshold uint64) uint64 { return threshold + threshold/5 }
