package probe

import (
	"errors"
	"io/fs"
	"maps"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Disk is the state of one filesystem.
type Disk struct {
	Path string `json:"path"`
	// Size is used plus available, the base of df's percentage. It leaves out
	// the blocks that are reserved for root.
	Size      uint64 `json:"size_bytes"`
	Available uint64 `json:"available_bytes"`
	// Inodes is zero on a filesystem that has no fixed number of them.
	Inodes          uint64 `json:"inodes"`
	InodesAvailable uint64 `json:"inodes_available"`
	// ReadOnly says that a filesystem meant to be written has become read-only.
	ReadOnly bool `json:"read_only"`
	// Failure says why there are no figures.
	Failure string `json:"failure,omitempty"`
	// Denied says that Failure is a lack of permission on a mount that nobody named.
	Denied bool `json:"denied,omitempty"`
}

const (
	// diskInterval keeps the fastest sampling of memory from multiplying the disk work.
	diskInterval = 900 * time.Millisecond
	// diskWait is how long a sample waits for its statfs calls, together.
	diskWait = 250 * time.Millisecond
	// diskTimeout is when a filesystem that is always slow counts as hung.
	diskTimeout = 5 * time.Second
)

type diskReader struct {
	statfs  func(string, *unix.Statfs_t) error
	watched map[string]*watchedDisk
	last    Reading[[]Disk]
	readAt  time.Time
}

// watchedDisk outlives a sample, because statfs on a dead mount never returns
// and cannot be cancelled. Each filesystem has one call outstanding at most.
type watchedDisk struct {
	device string
	// writable says that it is meant to be written, and locked that it was not when first seen.
	writable, locked bool
	asked            time.Time
	busy             atomic.Bool
	answer           atomic.Pointer[statfsAnswer]
}

type statfsAnswer struct {
	stat unix.Statfs_t
	err  error
	took time.Duration
}

func (p *Prober) readDisks() Reading[[]Disk] {
	if p.config.Saved {
		return reading(p.readSavedDisks())
	}
	if d := &p.disks; time.Since(d.readAt) >= diskInterval {
		d.last = reading(p.measureDisks())
		d.readAt = time.Now()
	}
	return p.disks.last
}

func (p *Prober) measureDisks() ([]Disk, error) {
	mounts, err := p.listMounts()
	if err != nil {
		return nil, err
	}
	mounts = p.watch(mounts)
	p.askAll(mounts)
	disks := make([]Disk, 0, len(mounts))
	for _, m := range mounts {
		disk, err := p.disks.watched[m.path].figures()
		if !m.named && errors.Is(err, fs.ErrNotExist) {
			continue // unmounted just now, or not passed into our container
		}
		if m.missing {
			disk, err = Disk{}, errNotMounted
		}
		disk.Path, disk.ReadOnly = m.path, m.readOnly
		if err != nil {
			disk.Failure, disk.Denied = err.Error(), !m.named && errors.Is(err, fs.ErrPermission)
		}
		disks = append(disks, disk)
	}
	return disks, nil
}

// watch updates the set of known filesystems, and returns those that are
// named or meant to be written. Only the latter stay marked as read-only.
func (p *Prober) watch(mounts []mount) (writable []mount) {
	present := make(map[string]bool, len(mounts))
	for _, m := range mounts {
		present[m.path] = true
		w := p.disks.watched[m.path]
		if w == nil || w.device != m.device {
			w = &watchedDisk{device: m.device, writable: m.readOnly && p.writableForInit(m.point)}
			w.locked = m.readOnly && !w.writable
			p.disks.watched[m.path] = w
		}
		if w.locked && w.writable && m.readOnly { // as /boot is after an upgrade
			w.writable = p.writableForInit(m.point)
		}
		if w.writable = w.writable || m.mountedWritable || !m.readOnly; w.writable || m.named {
			m.readOnly = m.readOnly && w.writable
			writable = append(writable, m)
		}
	}
	maps.DeleteFunc(p.disks.watched, func(path string, _ *watchedDisk) bool { return !present[path] })
	return writable
}

// askAll starts a call for each filesystem that has none, and waits briefly for them.
func (p *Prober) askAll(mounts []mount) {
	done, waiting := make(chan struct{}, len(mounts)), 0
	statfs := p.disks.statfs
	for _, m := range mounts {
		w := p.disks.watched[m.path]
		if w.busy.Swap(true) {
			continue
		}
		path, asked := p.path(m.path), time.Now()
		w.asked = asked
		waiting++
		go func() {
			var a statfsAnswer
			if a.err = statfs(path, &a.stat); errors.Is(a.err, fs.ErrNotExist) && m.named && path != m.path {
				a.err = statfs(m.path, &a.stat) // a root need hold only proc/ and sys/
			}
			a.took = time.Since(asked)
			w.answer.Store(&a)
			w.busy.Store(false)
			done <- struct{}{}
		}()
	}
	patience := time.NewTimer(diskWait)
	defer patience.Stop()
	for range waiting {
		select {
		case <-done:
		case <-patience.C:
			return
		}
	}
}

var (
	errHung       = errors.New("it does not answer")
	errNotMounted = errors.New("it is in fstab, but is not mounted")
)

// figures returns the latest answer. While a call is outstanding, that will do
// only for a filesystem that was slow the last time too.
func (w *watchedDisk) figures() (Disk, error) {
	busy, a := w.busy.Load(), w.answer.Load()
	if busy && (a == nil || a.took < diskWait/2 || time.Since(w.asked) > diskTimeout) {
		return Disk{}, errHung
	}
	block := uint64(a.stat.Frsize) // Bsize is only the preferred size of a transfer
	return Disk{
		Size:            (excess(a.stat.Blocks, a.stat.Bfree) + a.stat.Bavail) * block,
		Available:       a.stat.Bavail * block,
		Inodes:          a.stat.Files,
		InodesAvailable: a.stat.Ffree,
	}, a.err
}
