package probe

import (
	"errors"
	"sync/atomic"
	"time"
)

const (
	// diskInterval keeps the fastest sampling of memory from multiplying the disk work.
	diskInterval = 900 * time.Millisecond
	// lookPatience is several times what hundreds of working filesystems take.
	lookPatience = 10 * time.Millisecond
)

var errLookHung = errors.New("the kernel does not answer")

// diskLooks runs one look at the disks at a time, beside the samples.
type diskLooks struct {
	// reader belongs to the running look, while there is one.
	reader        *diskReader
	running, last *look
	wake          func()
}

type look struct {
	config *Config
	began  time.Time
	// late says that a sample has gone on without it.
	late atomic.Bool
	// done closes once ended and disks are set.
	done  chan struct{}
	ended time.Time
	disks Reading[[]Disk]
}

// OnLateDisks keeps mounts from delaying samples. After the first, a sample waits
// 10 ms at most, and then carries the previous figures and DisksLate. wake is
// called, from another goroutine, once a sample would find the new ones.
func (p *Prober) OnLateDisks(wake func()) { p.looks.wake = wake }

func (p *Prober) readDisks() (disks Reading[[]Disk], late bool) {
	if p.config.Saved {
		return reading(p.readSavedDisks()), false
	}
	l := &p.looks
	if l.running != nil && l.running.over() {
		l.last, l.running = l.running, nil
	}
	if l.running == nil {
		if l.last != nil && l.last.config == p.config && time.Since(l.last.ended) < diskInterval {
			return l.last.disks, false
		}
		l.start(p.config)
	}
	switch {
	case l.running.over():
		l.last, l.running = l.running, nil
	case l.last == nil || time.Since(l.running.began) >= diskTimeout:
		return Reading[[]Disk]{Err: errLookHung}, false
	}
	return l.last.disks, l.running != nil
}

// start begins a look, and waits for as long as a sample may.
func (l *diskLooks) start(config *Config) {
	next, reader, wake := &look{config: config, began: time.Now(), done: make(chan struct{})}, l.reader, l.wake
	l.running = next
	go func() {
		next.disks = reading(reader.measure(config))
		next.ended = time.Now()
		if close(next.done); next.late.Load() && wake != nil {
			wake()
		}
	}()
	patience := diskTimeout
	if wake != nil && l.last != nil {
		patience = lookPatience
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-next.done:
	case <-timer.C:
		next.late.Store(true)
	}
}

func (l *look) over() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}
