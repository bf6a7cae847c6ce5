package probe

import (
	"errors"
	"io/fs"
	"sync"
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
	// diskWait is how long a look waits for its statfs calls, together.
	diskWait = 250 * time.Millisecond
	// slowCall is the least that it waits for the last of them, however late that is made.
	slowCall = diskWait / 2
	// relayGap is how long the calls may stand still before more are made at once.
	relayGap = 5 * time.Millisecond
	// diskTimeout is when a filesystem that is always slow counts as hung.
	diskTimeout = 5 * time.Second
)

// diskReader finds the filesystems and measures them. It is not safe for concurrent use.
type diskReader struct {
	tree
	statfs func(string, *unix.Statfs_t) error
	// list is the mounts that config and the mountinfo with this digest give.
	list      []mount
	config    *Config
	mountinfo uint64
	watched   map[string]*watchedDisk
}

func newDiskReader(root string) *diskReader {
	return &diskReader{tree: newTree(root), statfs: unix.Statfs}
}

// watchedDisk outlives a look, because statfs on a dead mount never returns
// and cannot be cancelled. Each filesystem has one call outstanding at most.
type watchedDisk struct {
	// rooted is its path under the root.
	rooted, device string
	// writable says that it is meant to be written, and locked that it was not when first seen.
	writable, locked bool
	asked            time.Time
	busy             atomic.Bool
	answer           atomic.Pointer[statfsAnswer]
}

type statfsAnswer struct {
	disk Disk
	err  error
	took time.Duration
}

func (r *diskReader) measure(config *Config) ([]Disk, error) {
	mounts, err := r.wanted(config)
	if err != nil {
		return nil, err
	}
	r.askAll(mounts)
	disks := make([]Disk, 0, len(mounts))
	for _, m := range mounts {
		disk, err := m.watch.figures()
		if !m.named && errors.Is(err, fs.ErrNotExist) {
			continue // unmounted just now, or not passed into our container
		}
		if m.missing {
			disk, err = Disk{}, errNotMounted
		}
		disk.Path, disk.ReadOnly = m.path, m.failed()
		if err != nil {
			disk.Failure, disk.Denied = err.Error(), !m.named && errors.Is(err, fs.ErrPermission)
		}
		disks = append(disks, disk)
	}
	return disks, nil
}

// wanted returns the filesystems that are named or meant to be written.
func (r *diskReader) wanted(config *Config) ([]*mount, error) {
	forInit := sync.OnceValue(r.writableForInit)
	changed, err := r.refreshList(config)
	if err != nil {
		return nil, err
	}
	if changed {
		r.rewatch(forInit)
	}
	wanted := make([]*mount, 0, len(r.list))
	for i := range r.list {
		m, w := &r.list[i], r.list[i].watch
		if w.locked && w.writable && m.readOnly { // as /boot is after an upgrade
			w.writable = forInit()[m.point]
		}
		if w.writable = w.writable || m.mountedWritable || !m.readOnly; w.writable || m.named {
			wanted = append(wanted, m)
		}
	}
	return wanted, nil
}

// rewatch gives each mount of a new list what is known of it.
func (r *diskReader) rewatch(forInit func() map[string]bool) {
	known := r.watched
	r.watched = make(map[string]*watchedDisk, len(r.list))
	for i := range r.list {
		m := &r.list[i]
		if m.watch = known[m.path]; m.watch == nil || m.watch.device != m.device {
			writable := m.readOnly && forInit()[m.point]
			m.watch = &watchedDisk{rooted: r.path(m.path), device: m.device, writable: writable, locked: m.readOnly && !writable}
		}
		r.watched[m.path] = m.watch
	}
}

// askAll has a call made for each filesystem that has none, and waits briefly for
// them. One goroutine makes them all, unless the queue hardly moves: then their
// number doubles until it does, so that many dead mounts hide no live one.
func (r *diskReader) askAll(mounts []*mount) {
	began, queue, done := time.Now(), make(chan *mount, len(mounts)), make(chan struct{}, len(mounts))
	for _, m := range mounts {
		if !m.watch.busy.Swap(true) {
			m.watch.asked = began
			queue <- m
		}
	}
	close(queue)
	waiting, queued := len(queue), len(queue)
	work := func() {
		for m := range queue {
			m.ask(r.statfs)
			done <- struct{}{}
		}
	}
	go work()
	relay := time.NewTicker(relayGap)
	defer relay.Stop()
	for helpers, emptied := 1, began; waiting > 0; {
		backlog := len(queue) > 0
		if !backlog && time.Since(began) >= diskWait && time.Since(emptied) >= slowCall {
			return
		}
		select {
		case <-done:
			waiting--
		case <-relay.C:
			if queued-len(queue) <= helpers {
				for range min(helpers, len(queue)) {
					go work()
				}
				helpers = min(2*helpers, len(mounts))
			}
			queued = len(queue)
		}
		if backlog {
			emptied = time.Now()
		}
	}
}

func (m *mount) ask(statfs func(string, *unix.Statfs_t) error) {
	var stat unix.Statfs_t
	began := time.Now()
	err := statfs(m.watch.rooted, &stat)
	if errors.Is(err, fs.ErrNotExist) && m.named && m.watch.rooted != m.path {
		err = statfs(m.path, &stat) // a root need hold only proc/ and sys/
	}
	block := uint64(stat.Frsize) // Bsize is only the preferred size of a transfer
	m.watch.answer.Store(&statfsAnswer{Disk{
		Size: (excess(stat.Blocks, stat.Bfree) + stat.Bavail) * block, Available: stat.Bavail * block,
		Inodes: stat.Files, InodesAvailable: stat.Ffree,
	}, err, time.Since(began)})
	m.watch.busy.Store(false)
}

var (
	errHung       = errors.New("it does not answer")
	errNotMounted = errors.New("it is in fstab, but is not mounted")
)

// figures returns the latest answer. While a call is outstanding, that will do
// only for a filesystem that was slow the last time too.
func (w *watchedDisk) figures() (Disk, error) {
	busy, a := w.busy.Load(), w.answer.Load()
	if busy && (a == nil || a.took < slowCall || time.Since(w.asked) > diskTimeout) {
		return Disk{}, errHung
	}
	return a.disk, a.err
}
