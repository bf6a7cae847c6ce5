// Package probe reads a Linux host's memory, pressure and disks from the
// kernel's files under an injected root. It reports figures, and the failure to
// get them; it knows nothing of thresholds.
package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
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
}

// Prober samples one root. It is not safe for concurrent use.
type Prober struct {
	config    Config
	live      bool // the root's proc is a real procfs
	container *cgroup
	blinded   error // why meminfo describes some other machine
	procFS    *procfs.FS
	mounts    *mountList
	disks     diskReader
	buffer    []byte
}

// New returns a Prober. Whatever is wrong with the root shows in its samples.
func New(config Config) *Prober {
	config.Root = filepath.Clean(config.Root + "/")
	p := &Prober{config: config}
	var stat unix.Statfs_t
	p.live = unix.Statfs(p.path("proc"), &stat) == nil && stat.Type == unix.PROC_SUPER_MAGIC
	p.container = p.findContainer()
	p.blinded = p.hiddenLXCFS()
	p.disks = diskReader{statfs: unix.Statfs, watched: map[string]*watchedDisk{}}
	return p
}

// Reconfigure changes the root or the disks. Under the same root, stuck calls
// and what is known of each filesystem carry over.
func (p *Prober) Reconfigure(config Config) {
	next := New(config)
	if next.config.Root == p.config.Root {
		next.disks = diskReader{statfs: p.disks.statfs, watched: p.disks.watched}
	}
	*p = *next
}

// Sample reads the host. A hung filesystem holds it up once, for a moment.
func (p *Prober) Sample() Sample {
	s := Sample{
		Uptime:   reading(p.readUptime()),
		Memory:   reading(p.readMemory()),
		Pressure: reading(p.readPressure()),
		Reads:    reading(p.readDiskReads()),
	}
	s.Paging, s.OOMKills = p.readVMStat()
	s.Disks = p.readDisks()
	return s
}

// Memory reads that alone, for a caller that asks often.
func (p *Prober) Memory() Reading[Memory] { return reading(p.readMemory()) }

// lookingOut reports that we are in a container and were given the host's root,
// so that what describes our own process does not describe the host.
func (p *Prober) lookingOut() bool { return p.live && p.config.Root != "/" }

func (p *Prober) path(name string) string { return filepath.Join(p.config.Root, name) }

func (p *Prober) proc() (procfs.FS, error) {
	if p.procFS == nil {
		proc, err := procfs.NewFS(p.path("proc"))
		if err != nil {
			return proc, err
		}
		p.procFS = &proc
	}
	return *p.procFS, nil
}

func (p *Prober) readUptime() (time.Duration, error) {
	text, err := p.readFile("proc/uptime")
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

// largestFile is far above any file that readFile is used for.
const largestFile = 1 << 20

// readFile returns a small file's content, which is valid until the next call.
// It bypasses os.File, whose poller registration would double the system calls
// of an idle agent.
func (p *Prober) readFile(name string) ([]byte, error) {
	path := p.path(name)
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	for size := 0; size < largestFile; {
		if size == len(p.buffer) {
			p.buffer = append(p.buffer, make([]byte, size+8192)...)
		}
		n, err := unix.Read(fd, p.buffer[size:])
		if err != nil {
			return nil, &os.PathError{Op: "read", Path: path, Err: err}
		}
		if n == 0 {
			return p.buffer[:size], nil
		}
		size += n
	}
	return nil, fmt.Errorf("%s is over 1 MiB", path)
}

// readNumber reads a file that holds one number.
func (p *Prober) readNumber(name string) (uint64, error) {
	text, err := p.readFile(name)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", p.path(name), err)
	}
	return n, nil
}

// absentIfMissing turns a file that is not there into ErrAbsent.
func absentIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported) {
		return ErrAbsent
	}
	return err
}

// excess is a - b, stopping at zero.
func excess(a, b uint64) uint64 { return a - min(a, b) }
