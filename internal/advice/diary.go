package advice

import (
	"time"

	"headroom/internal/health"
)

// Span sums up a stretch of verdicts.
type Span struct {
	Watched time.Duration
	// LeastAvailable means nothing if Watched is zero.
	LeastAvailable uint64
	// Starved is the time for which the page cache was too small, or the host thrashed.
	Starved time.Duration
	// Busy is the time for which PostgreSQL's pool was warm and in use, and Pressed
	// the part of that in which it was turned over too fast.
	Busy, Pressed time.Duration
	// Turnover is the highest while busy.
	Turnover float64
}

func (s Span) plus(t Span) Span {
	if s.Watched == 0 || t.Watched > 0 && t.LeastAvailable < s.LeastAvailable {
		s.LeastAvailable = t.LeastAvailable
	}
	return Span{s.Watched + t.Watched, s.LeastAvailable, s.Starved + t.Starved, s.Busy + t.Busy, s.Pressed + t.Pressed, max(s.Turnover, t.Turnover)}
}

// Diary keeps the last day's evidence, in fixed memory. Its zero value has seen nothing.
type Diary struct {
	// hours are a day of whole ones, and the present one.
	hours [25]Span
	at    time.Duration
	// buffers is the size of the pool that the hours speak of.
	buffers int64
}

// Note takes a verdict given at now.
func (d *Diary) Note(now time.Duration, v health.Verdict, rule health.PostgresRule) {
	if now < d.at {
		*d = Diary{at: now} // another host's clock
	}
	for hour := max(d.at/time.Hour+1, now/time.Hour-24); hour <= now/time.Hour; hour++ {
		d.hours[int(hour)%len(d.hours)] = Span{}
	}
	elapsed := min(max(now-d.at, 1), time.Hour)
	if d.at = now; v.Memory == nil {
		return
	}
	s := Span{Watched: elapsed, LeastAvailable: v.Memory.Available}
	if v.Find(health.PageCacheCheck).State == health.Warning || v.Find(health.ThrashingCheck).State == health.Unhealthy {
		s.Starved = elapsed
	}
	if pg := v.Postgres; pg != nil && pg.Reading.Buffers != 0 {
		d.notePool(pg.Reading.Buffers)
		busy, pressed := rule.Load(*pg)
		if busy {
			s.Busy, s.Turnover = elapsed, pg.Activity.Turnover
		}
		if pressed {
			s.Pressed = elapsed
		}
	}
	hour := &d.hours[int(now/time.Hour)%len(d.hours)]
	*hour = hour.plus(s)
}

// notePool forgets what was learnt of a pool of another size.
func (d *Diary) notePool(buffers int64) {
	if buffers == d.buffers {
		return
	}
	d.buffers = buffers
	for i := range d.hours {
		d.hours[i].Busy, d.hours[i].Pressed, d.hours[i].Turnover = 0, 0, 0
	}
}

// Day sums up the last one.
func (d *Diary) Day() (day Span) {
	for _, hour := range d.hours {
		day = day.plus(hour)
	}
	return day
}
