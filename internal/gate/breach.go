package gate

import (
	"slices"
	"time"

	"headroom/internal/health"
)

const (
	// recurrences is how many separate dips, within memory × sustain, make an incident.
	recurrences = 5
	// memory is how many times slower time in breach is forgotten than gained.
	memory = 10
)

// breach follows one check. A dip is a stretch in which the check blocks.
type breach struct {
	seen              time.Time
	blocking, crossed bool
	// dips are the starts of the recent ones, the last being the current one.
	dips []time.Time
	// load is the time spent past the threshold, less what has been forgotten.
	load time.Duration
	// incident says that the current dip has become one.
	incident bool
}

// step takes the check's latest result. If that begins an incident, how is a
// prefix for its message.
func (b *breach) step(now time.Time, c health.Check, blocking bool) (how string, incident bool) {
	crossed := blocking && !c.Recovering
	if b.incident && !blocking {
		*b = breach{} // the next incident needs evidence of its own
	}
	if elapsed := now.Sub(b.seen); b.crossed && crossed {
		b.load += elapsed
	} else if !b.seen.IsZero() {
		b.load = max(b.load-elapsed/memory, 0)
	}
	if blocking && !b.blocking {
		b.dips = slices.DeleteFunc(b.dips, func(start time.Time) bool { return now.Sub(start) > memory*c.Sustain })
		b.dips = append(b.dips, now)
	}
	b.seen, b.blocking, b.crossed = now, blocking, crossed
	if b.incident || !blocking {
		return "", false
	}

	lasted := now.Sub(b.dips[len(b.dips)-1])
	switch {
	case b.load >= c.Sustain && lasted >= c.Sustain:
	case b.load >= c.Sustain, len(b.dips) >= recurrences, lasted > c.Sustain+health.Hold:
		how = "keeps recurring: "
	default:
		return "", false
	}
	b.incident = true
	return how, true
}
