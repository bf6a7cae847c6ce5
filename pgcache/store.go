package pgcache

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"headroom/internal/atomicfile"
	"headroom/internal/human"
)

const (
	// Generations is how many snapshots of a cluster a Store keeps.
	Generations = 3
	// maxFileSize is enough for a scattered pool of 512 GiB.
	maxFileSize = 256 << 20
	fileName    = "%010d-%016x.snapshot" // sequence number, system identifier

	// After a restart, a pool replaces the snapshot from before once it has this
	// share of that one's blocks and of its hot blocks. Restored blocks are not
	// hot, so only the workload can satisfy the second.
	warmShare    = 0.9
	warmHotShare = 0.5
	// Within WarmUp it must also have this share hot, however few were before.
	earlyHotShare = 0.1
	// A pool that is still smaller after this long has a smaller working set.
	longestWarmUp = 24 * time.Hour
)

var (
	// ErrNoSnapshot reports a cluster with no usable snapshot.
	ErrNoSnapshot = errors.New("there is no snapshot of this cluster")
	// ErrCold reports a snapshot that was withheld to keep a better one.
	ErrCold = errors.New("the pool is still warming")
)

// Store keeps snapshots in a directory of its own. It needs a single writer.
type Store struct {
	Dir string
}

// Summary describes a stored snapshot.
type Summary struct {
	Path     string    `json:"path"`
	FileSize int64     `json:"file_size"`
	Pool     Pool      `json:"pool"`
	Taken    time.Time `json:"taken"`
	Counts   Histogram `json:"counts"`
	// Damaged says what is wrong with each newer file that was passed over.
	Damaged []string `json:"damaged,omitempty"`
}

func (s *Snapshot) summary(path string, size int64) Summary {
	return Summary{Path: path, FileSize: size, Pool: s.Pool, Taken: s.Taken, Counts: s.Counts()}
}

type storedFile struct {
	path               string
	sequence, systemID uint64
}

// list returns the files newest first, by sequence, since clocks step.
func (st Store) list() ([]storedFile, error) {
	entries, err := os.ReadDir(st.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []storedFile
	for _, entry := range slices.Backward(entries) {
		file := storedFile{path: filepath.Join(st.Dir, entry.Name())}
		_, err := fmt.Sscanf(entry.Name(), fileName, &file.sequence, &file.systemID)
		if err == nil && entry.Name() == fmt.Sprintf(fileName, file.sequence, file.systemID) {
			files = append(files, file)
		}
	}
	return files, nil
}

// AnyCluster stands for the system identifier of a server that cannot be asked.
const AnyCluster = 0

// Latest returns a cluster's newest snapshot that is whole.
func (st Store) Latest(systemID uint64) (*Snapshot, Summary, error) {
	files, err := st.list()
	if err != nil {
		return nil, Summary{}, err
	}
	var damaged []string
	for _, file := range files {
		if file.systemID != systemID && systemID != AnyCluster {
			continue
		}
		snapshot, size, err := file.read()
		if err == nil {
			summary := snapshot.summary(file.path, size)
			summary.Damaged = damaged
			return snapshot, summary, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil, Summary{}, err
		}
		damaged = append(damaged, fmt.Sprintf("%s: %v", file.path, err))
	}
	return nil, Summary{}, fmt.Errorf("%w in %s", ErrNoSnapshot, strings.Join(append([]string{st.Dir}, damaged...), "; "))
}

func (f storedFile) read() (*Snapshot, int64, error) {
	info, err := os.Stat(f.path)
	if err != nil {
		return nil, 0, err
	}
	if info.Size() > maxFileSize || !info.Mode().IsRegular() {
		return nil, 0, errDamaged
	}
	data, err := os.ReadFile(f.path)
	if err != nil {
		return nil, 0, err
	}
	snapshot := new(Snapshot)
	if err := snapshot.UnmarshalBinary(data); err != nil {
		return nil, 0, err
	}
	if snapshot.Pool.SystemID != f.systemID {
		return nil, 0, errors.New("the snapshot is of another cluster")
	}
	return snapshot, info.Size(), nil
}

// Save stores snapshot as its cluster's newest. Unless forced, it returns
// ErrCold for a pool that has not recovered from a restart.
func (st Store) Save(snapshot *Snapshot, force bool) (Summary, error) {
	if !force {
		previous, _, err := st.Latest(snapshot.Pool.SystemID)
		if err == nil {
			err = snapshot.mayReplace(previous)
		}
		if err != nil && !errors.Is(err, ErrNoSnapshot) {
			return Summary{}, err
		}
	}
	data, err := snapshot.MarshalBinary()
	if err != nil {
		return Summary{}, err
	}
	if len(data) > maxFileSize {
		return Summary{}, fmt.Errorf("the snapshot would take %s, and the limit is %s", human.Bytes(len(data)), human.Bytes(maxFileSize))
	}
	files, err := st.list()
	if err != nil {
		return Summary{}, err
	}
	sequence := uint64(1)
	if len(files) > 0 {
		sequence += files[0].sequence
	}
	name := fmt.Sprintf(fileName, sequence, snapshot.Pool.SystemID)
	if err := st.write(name, data); err != nil {
		return Summary{}, err
	}
	return snapshot.summary(filepath.Join(st.Dir, name), int64(len(data))), prune(files, snapshot.Pool.SystemID)
}

func (st Store) write(name string, data []byte) error {
	if err := os.MkdirAll(st.Dir, 0o750); err != nil {
		return err
	}
	dir, err := atomicfile.OpenToAdopt(st.Dir, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := atomicfile.Adopt(dir); err != nil {
		return err
	}
	return atomicfile.WriteIn(dir, name, data, 0o640)
}

// prune makes way for one new file. It keeps as many again of other clusters,
// so that pointing at the wrong server for a while loses nothing.
func prune(older []storedFile, systemID uint64) (err error) {
	room := map[bool]int{true: Generations - 1, false: Generations}
	for _, file := range older {
		own := file.systemID == systemID
		if room[own]--; room[own] < 0 {
			err = errors.Join(err, os.Remove(file.path))
		}
	}
	return err
}

// mayReplace keeps a pool that has not recovered from a restart out of the store.
func (s *Snapshot) mayReplace(previous *Snapshot) error {
	uptime := s.Taken.Sub(s.Pool.Started)
	if s.Pool.Same(previous.Pool) || uptime >= longestWarmUp {
		return nil
	}
	// A pool that was resized is held to the same proportions.
	had := float64(previous.Counts().Total())
	scale := min(1, float64(s.Pool.Buffers)/max(1, had))
	blocks, hot := warmShare*scale*had, warmHotShare*scale*float64(previous.hotUserBlocks())
	if uptime < WarmUp {
		hot = max(hot, earlyHotShare*blocks)
	}
	if float64(s.Counts().Total()) >= blocks && float64(s.hotUserBlocks()) >= hot {
		return nil
	}
	return fmt.Errorf("%w: it holds %d blocks, %d of them hot outside the catalogs, and needs %.0f and %.0f to replace the snapshot from before the restart",
		ErrCold, s.Counts().Total(), s.hotUserBlocks(), math.Ceil(blocks), math.Ceil(hot))
}

// hotUserBlocks leaves out the catalogs, which a prewarm's own look-ups make hot.
func (s *Snapshot) hotUserBlocks() (blocks int64) {
	const firstUserNode = 16384
	for i := range s.Forks {
		if s.Forks[i].Node >= firstUserNode {
			blocks += s.Forks[i].Counts.AtLeast(HotUsage)
		}
	}
	return blocks
}
