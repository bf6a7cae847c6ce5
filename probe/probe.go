// Package probe reads a Linux host's memory, pressure and disks from the
// kernel's files under an injected root. It reports figures, and the failure to
// get them; it knows nothing of thresholds.
package probe

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// ErrAbsent marks something that this kernel does not have. It is no failure.
var ErrAbsent = errors.New("not provided by this kernel")

// Config says where and what to read.
type Config struct {
	// Root holds proc/ and sys/. Empty means "/".
	Root string
	// Disks are paths whose filesystems are read even if they are not local.
	Disks []string
	// IgnoredDisks are mount points that are never touched.
	IgnoredDisks []string
	// Saved says that Root is a capture, so this host's disks are not consulted.
	Saved bool
}

// Reading is a value, or the reason that there is none.
type Reading[T any] struct {
	Value T
	Err   error
}

// OK reports whether Value holds a reading.
func (r Reading[T]) OK() bool { return r.Err == nil }

// Absent reports whether the kernel lacks the feature.
func (r Reading[T]) Absent() bool { return errors.Is(r.Err, ErrAbsent) }

func reading[T any](value T, err error) Reading[T] { return Reading[T]{value, err} }

// Sample is one look at the host. Each source fails on its own.
type Sample struct {
	// Uptime is the root's own clock, which rates are computed over.
	Uptime   Reading[time.Duration]
	Memory   Reading[Memory]
	Paging   Reading[Paging]
	OOMKills Reading[uint64]
	Pressure Reading[Pressure]
	Reads    Reading[DiskReads]
	Disks    Reading[[]Disk]
	// DisksLate says that Disks is from an earlier look. See [Prober.OnLateDisks].
	DisksLate bool
}

// Prober samples one root. It is not safe for concurrent use.
type Prober struct {
	tree
	config    *Config
	container *cgroup
	blinded   error // why meminfo describes some other machine
	looks     diskLooks

	memoryStalls, ioStalls stalls
}

// New returns a Prober. Whatever is wrong with the root shows in its samples.
func New(config Config) *Prober {
	p := &Prober{}
	p.Reconfigure(config)
	return p
}

// Reconfigure changes the root or the disks. Under the same root, stuck calls
// and what is known of each filesystem carry over.
func (p *Prober) Reconfigure(config Config) {
	if root := newTree(config.Root); root.root != p.root {
		p.release()
		*p = Prober{tree: root, looks: diskLooks{reader: newDiskReader(root.root), wake: p.looks.wake}}
		p.blinded = p.hiddenLXCFS()
	}
	p.config, p.container = &config, p.findContainer()
}

// Sample reads the host. A filesystem that has just hung holds it up for a
// moment, unless [Prober.OnLateDisks] was called.
func (p *Prober) Sample() Sample {
	var s Sample
	s.Disks, s.DisksLate = p.readDisks() // first, so that any wait ages nothing else
	s.Uptime = reading(p.readUptime())
	s.Memory = reading(p.readMemory())
	s.Pressure = reading(p.readPressure())
	s.Reads = reading(p.readDiskReads())
	s.Paging, s.OOMKills = p.readVMStat()
	return s
}

// Memory reads that alone, for a caller that asks often.
func (p *Prober) Memory() Reading[Memory] { return reading(p.readMemory()) }

// BootID tells this boot of the root's kernel from every other. It is empty if
// the root does not say.
func (p *Prober) BootID() string {
	text, _ := p.readFile("proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(text))
}

func (p *Prober) readUptime() (time.Duration, error) {
	text, err := p.readHeld("proc/uptime")
	if err != nil {
		return 0, err
	}
	seconds, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	uptime, err := time.ParseDuration(seconds + "s")
	if err != nil {
		return 0, fmt.Errorf("%s does not start with a number", p.path("proc/uptime"))
	}
	return uptime, nil
}

// excess is a - b, stopping at zero.
func excess(a, b uint64) uint64 { return a - min(a, b) }
