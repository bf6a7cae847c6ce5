package keyspace

import (
	"runtime"
	"time"
)

const (
	// tidyDelay lets expired entries and freed pages gather, so that a busy
	// cache wakes twice a second at most, and reuses pages before returning them.
	tidyDelay = 500 * time.Millisecond
	// longestSleep keeps a distant deadline within what a Duration holds.
	longestSleep = 365 * 24 * time.Hour
)

// upkeep is a timer that is set only while there is work to come.
type upkeep struct {
	timer   *time.Timer
	running bool
	// What the timer is set for: work that is waiting now, or else this expiry.
	urgent, soon bool
	expiry       int64
}

func (u *upkeep) stop() {
	if u.timer != nil {
		u.timer.Stop()
	}
}

// scheduleUpkeep brings the timer forward if the transaction left earlier work.
func (tx *Tx) scheduleUpkeep() {
	u, s := &tx.upkeep, tx.store
	if u.running || u.urgent {
		return
	}
	var delay time.Duration
	switch next := s.NextExpiry(); {
	case s.OverLimit():
		u.urgent = true
	case u.soon:
		return
	case s.Untidy() || len(tx.orphans) > 0:
		u.soon, delay = true, tidyDelay
	case next != 0 && (u.expiry == 0 || next < u.expiry):
		delay = time.Duration(min(next-s.Now(), longestSleep.Milliseconds())) * time.Millisecond
		u.expiry, u.soon, delay = next, delay <= tidyDelay, max(delay, tidyDelay)
	case next == 0 && u.expiry != 0:
		u.expiry = 0
		u.stop()
		return
	default:
		return
	}
	if u.timer == nil {
		u.timer = time.AfterFunc(delay, tx.ks.runUpkeep)
	} else {
		u.timer.Reset(delay)
	}
}

// runUpkeep works in short steps, letting waiting callers in between them.
func (ks *Keyspace) runUpkeep() {
	tx := ks.Lock()
	already := tx.upkeep.running
	tx.upkeep.running = true
	tx.Unlock()
	for !already {
		more, report := ks.upkeepStep()
		if report != nil {
			report()
		}
		if !more {
			return
		}
		runtime.Gosched()
	}
}

// upkeepStep empties the keyspace if the step panics, and then returns a
// function that reports it, to be called without the lock.
func (ks *Keyspace) upkeepStep() (more bool, report func()) {
	tx := ks.Lock()
	defer tx.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			tx.Reset()
			if onPanic := tx.onPanic; onPanic != nil {
				report = func() { onPanic(cause) }
			}
		}
		if !more {
			tx.upkeep = upkeep{timer: tx.upkeep.timer}
		}
	}()
	return tx.store.Upkeep(), nil
}
