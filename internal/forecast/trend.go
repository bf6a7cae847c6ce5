package forecast

import "time"

// A fall that is under way cannot be told from the first tooth of a sawtooth, so
// it is not extended far: by half the time that it has lasted, or by a third
// while it is brief enough to be one job's work.
const (
	briefFall  = time.Hour
	briefReach = 1.0 / 3
	reach      = 1.0 / 2
	// lenience multiplies the reach of a forecast that is already out.
	lenience = 2
	// deeper is the share of its room at an earlier turn under which a figure is
	// doing more than repeating itself.
	deeper = 0.75
)

// Outlook is a steady fall that will soon reach its floor.
type Outlook struct {
	// Rate is the loss in a second, which has gone on for Span.
	Rate       float64
	Span, Left time.Duration
}

// Trend follows one figure that must stay above a floor, in fixed memory. Its
// zero value has seen nothing.
type Trend struct {
	scales   [scales]scale
	previous float32
	started  bool

	// warned is the fall last reported; shown is when that was.
	warned fall
	shown  time.Duration
	// lowest is the figure's least since it was warned of.
	lowest float64
	// trough is the lowest that a fall has gone and then turned back from, clear
	// of the floor. It is remembered until forget.
	trough float64
	forget time.Duration
}

// Step takes the figure at now, which never goes back, and reports any outlook.
func (t *Trend) Step(now time.Duration, value, floor float64) (Outlook, bool) {
	t.record(now, value, floor)
	t.noteTurn(now, value, floor)
	standing := t.warned.rate > 0 && now-t.shown <= t.warned.span/parts
	var longest fall
	for i := range t.scales {
		if f := t.scales[i].fall; f.span > longest.span && t.imminent(f, now, floor, standing) {
			longest = f
		}
	}
	switch {
	case longest.rate == 0 && standing: // noise can spoil the fit for a moment
		return t.warned.outlook(now, value, floor), true
	case longest.rate == 0:
		return Outlook{}, false
	case !standing && now < t.forget && t.scales[longest.scale].recentLow()-floor > deeper*(t.trough-floor):
		t.remember(now, longest)
		return Outlook{}, false
	case !standing:
		t.lowest = value
	}
	t.warned, t.shown = longest, now
	return longest.outlook(now, value, floor), true
}

func (t *Trend) record(now time.Duration, value, floor float64) {
	width := finest
	for i := range t.scales {
		s, index := &t.scales[i], int64(now/width)
		if !t.started {
			s.index, s.open = index, extent{float32(value), float32(value)}
		}
		if s.add(index, t.previous, float32(value)) {
			var past []extent
			if i+1 < scales {
				past = t.scales[i+1].closed
			}
			s.fall = s.longestFall(width, floor/2, past) // less is the drift of a host that lives near its floor
			s.fall.scale = i
		}
		if value > s.fall.turn {
			s.fall = fall{}
		}
		width *= scaleRatio
	}
	t.previous, t.started = float32(value), true
}

// noteTurn learns how deep a sawtooth goes.
func (t *Trend) noteTurn(now time.Duration, value, floor float64) {
	if t.warned.rate == 0 {
		return
	}
	if t.lowest = min(t.lowest, value); value > t.warned.turn {
		t.trough = t.lowest
		t.remember(now, t.warned)
		if t.warned = (fall{}); t.lowest <= floor {
			t.forget = 0
		}
	}
}

// remember keeps the trough for long enough to see the next few teeth, or next week's job.
func (t *Trend) remember(now time.Duration, tooth fall) {
	const teeth, least = 4, 8 * 24 * time.Hour
	t.forget = now + max(teeth*tooth.span, least)
}

// imminent reports whether the floor is within a fall's reach.
func (t *Trend) imminent(f fall, now time.Duration, floor float64, standing bool) bool {
	limit := reach
	if f.span < briefFall {
		limit = briefReach
	}
	if standing {
		limit *= lenience
	}
	// The line alone would run on past a figure that is levelling off, and the
	// figure alone would count a passing dip.
	level := max(f.levelAt(now), t.scales[f.scale].recentLow())
	return level-floor <= limit*(f.top-level)
}

func (f fall) outlook(now time.Duration, value, floor float64) Outlook {
	left := max(min(f.levelAt(now), value)-floor, 0) / f.rate
	return Outlook{f.rate, f.span, time.Duration(left * float64(time.Second))}
}
