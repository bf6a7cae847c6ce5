package keyspace

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// tidyDelay lets expired entries and freed pages gather, so that a busy
	// cache wakes twice a second at most, and reuses pages before returning them.
	tidyDelay = 500 * time.Millisecond
	// longestSleep keeps a distant deadline within what a Duration holds.
	longestSleep = 365 * 24 * time.Hour

	// Upkeep naps after each of the wary steps that follow a wait for the lock,
	// and otherwise now and then, in case a caller is waiting for the processor.
	napTime  = 20 * time.Microsecond
	wary     = 16
	napEvery = 8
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

// runUpkeep works in short steps. While others are using the cache it naps after
// each: it would otherwise retake the lock, and keep the processor, before a
// waiter had woken. Go's own timers would nap for a millisecond.
func (ks *Keyspace) runUpkeep() {
	tx := ks.Lock()
	already := tx.upkeep.running
	tx.upkeep.running = true
	tx.Unlock()
	if already {
		return
	}
	for alone := 0; ks.upkeepStep(); {
		if alone++; ks.waited.Swap(false) {
			alone = 0
		}
		if runtime.Gosched(); alone < wary || alone%napEvery == 0 {
			nap()
		}
	}
}

func nap() {
	length := unix.NsecToTimespec(napTime.Nanoseconds())
	_ = unix.Nanosleep(&length, nil) // a signal only cuts it short
}

// upkeepStep reports whether there is more to do. If it panics, it empties the keyspace.
func (ks *Keyspace) upkeepStep() (more bool) {
	var report func()
	defer func() {
		if report != nil {
			report() // without the lock
		}
	}()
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
	return tx.store.Upkeep()
}
