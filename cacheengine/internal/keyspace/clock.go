package keyspace

import (
	"time"

	"headroom/cacheengine/internal/store"
)

// clock is the store's time: the wall clock, in Unix milliseconds, plus all that
// it has ever been set back. So setting the clock back extends no entry's life,
// while a step forward, as after a suspend, counts in full.
type clock struct {
	read  func() (wall, elapsed int64)
	skew  int64 // the store's time less the wall's
	start int64 // the store's time less the elapsed time
}

// clockSlack covers the rounding of two readings to milliseconds.
const clockSlack = 2

func newClock(now func() time.Time) clock {
	start := now()
	return clock{start: start.UnixMilli(), read: func() (int64, int64) {
		t := now()
		return t.UnixMilli(), t.Sub(start).Milliseconds()
	}}
}

func (c *clock) now() int64 {
	wall, elapsed := c.read()
	if c.start+elapsed-(wall+c.skew) > clockSlack {
		// Being descheduled between the two halves of a reading looks the same.
		wall, elapsed = c.read()
		if lost := c.start + elapsed - (wall + c.skew); lost > clockSlack {
			c.skew += lost
		}
	}
	c.start = max(c.start, wall+c.skew-elapsed)
	return wall + c.skew
}

// surelyBefore compares without changing the clock. It is false after a step,
// which now has to note.
func (c *clock) surelyBefore(deadline int64) bool {
	wall, elapsed := c.read()
	step := wall + c.skew - (c.start + elapsed)
	return -clockSlack <= step && step <= 0 && wall+c.skew < deadline
}

// Now returns the transaction's time, in Unix milliseconds.
func (tx *Tx) Now() int64 { return tx.store.Now() - tx.clock.skew }

// storeDeadline converts a deadline to the store's clock, and reports whether it
// is still to come.
func (tx *Tx) storeDeadline(deadline int64) (int64, bool) {
	if deadline == 0 {
		return 0, true
	}
	if deadline <= tx.Now() {
		return 0, false
	}
	return min(deadline, store.MaxDeadline-tx.clock.skew) + tx.clock.skew, true
}
