package pgcache

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"syscall"
	"time"
)

// Status is a fresh look at the pool, with the relations that hold it.
type Status struct {
	State
	Relations []Relation `json:"relations"`
	// Problems lists databases that a prewarm could not load, and damaged snapshots.
	Problems []string `json:"problems,omitempty"`
}

// Relation is a table or an index, with all its forks.
type Relation struct {
	Database string    `json:"database"` // empty for a shared catalog
	Name     string    `json:"name"`     // quoted as SQL; the file node's number if it cannot be looked up
	Path     string    `json:"path"`     // under the data directory
	Bytes    int64     `json:"bytes"`    // 0 if it is locked
	Buffers  Histogram `json:"buffers"`
	// PageCache is set by [Status.AddPageCache].
	PageCache *Residency `json:"page_cache,omitempty"`

	file Fork
}

// Observe reads the server twice, gap apart, for a caller without a running
// Keeper. A failure is reported in the state.
func (c *Cluster) Observe(ctx context.Context, gap time.Duration) State {
	state, err := c.observe(ctx, gap)
	if err != nil {
		state = State{}
		state.fail(err)
	}
	return state
}

func (c *Cluster) observe(ctx context.Context, gap time.Duration) (State, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return State{}, err
	}
	defer s.close()
	return s.observe(ctx, gap)
}

func (s *session) observe(ctx context.Context, gap time.Duration) (state State, err error) {
	if state.Usage, err = s.usage(ctx); err != nil {
		return State{}, err
	}
	state.Answered = time.Now()
	if state.Reading, err = s.read(ctx); err != nil || gap == 0 {
		return state, err
	}
	first := state.Reading
	if err = s.idle(ctx, gap); err != nil {
		return State{}, err
	}
	state.Reading, err = s.read(ctx)
	if activity, ok := state.Reading.Since(first); ok {
		state.Activity = &activity
	}
	return state, err
}

// Status names the top relations by buffers held, and checks every database's
// set-up. Activity comes from Run, or else from watching for a second. A server
// that cannot be read is reported in the state, beside the last snapshot.
func (k *Keeper) Status(ctx context.Context, top int) Status {
	seen := k.State()
	status, err := k.cluster.status(ctx, top, seen.Activity)
	if err != nil {
		status = Status{Relations: []Relation{}}
		status.fail(err)
	}
	status.SnapshotError, status.Prewarming = seen.SnapshotError, seen.Prewarming
	status.Prewarm = cmp.Or(seen.Prewarm, k.config.Store.lastReport())
	if _, summary, err := k.config.Store.Latest(cmp.Or(status.Reading.SystemID, seen.Reading.SystemID, AnyCluster)); err == nil {
		status.Snapshot, status.Problems = &summary, append(status.Problems, summary.Damaged...)
	} else {
		status.SnapshotError = cmp.Or(status.SnapshotError, Describe(err))
	}
	return status
}

func (c *Cluster) status(ctx context.Context, top int, known *Activity) (status Status, err error) {
	s, err := c.connect(ctx)
	if err != nil {
		return Status{}, err
	}
	defer s.close()
	var gap time.Duration
	if known == nil {
		gap = time.Second
	}
	if status.State, err = s.observe(ctx, gap); err != nil {
		return Status{}, err
	}
	status.Activity = cmp.Or(known, status.Activity)
	err = status.addRelations(ctx, s, top)
	return status, err
}

func (st *Status) addRelations(ctx context.Context, s *session, top int) error {
	pool, err := s.capture(ctx)
	if err != nil {
		return err
	}
	databases, err := s.databases(ctx)
	if err != nil {
		return err
	}
	names := databaseNames(databases, s.database)
	st.Relations = largest(pool, names, top)
	for _, db := range databases {
		var own []*Relation
		for i, r := range st.Relations {
			if names[r.file.Database] == db.name {
				own = append(own, &st.Relations[i])
			}
		}
		if err := s.visit(ctx, db.name, own); err != nil {
			st.Problems = append(st.Problems, Describe(err))
		}
	}
	return ctx.Err()
}

// largest relies on a relation's forks being neighbours in a capture.
func largest(pool *Snapshot, names map[uint32]string, top int) []Relation {
	relations := []Relation{}
	for _, b := range pool.Forks {
		if names[b.Database] == "" {
			continue
		}
		file := Fork{b.Database, b.Tablespace, b.Node, 0}
		if n := len(relations); n == 0 || relations[n-1].file != file {
			r := Relation{file: file, Name: formatOID(b.Node)}
			if b.Database != 0 {
				r.Database = names[b.Database]
			}
			relations = append(relations, r)
		}
		for usage, n := range b.Counts {
			relations[len(relations)-1].Buffers[usage] += n
		}
	}
	sort.SliceStable(relations, func(i, j int) bool { return relations[i].Buffers.Total() > relations[j].Buffers.Total() })
	return slices.Clone(relations[:min(max(top, 0), len(relations))])
}

// visit checks a database's set-up, and looks up relations that belong to it.
// That needs only the catalogs, so it works without the wrappers.
func (s *session) visit(ctx context.Context, database string, relations []*Relation) error {
	db, err := dial(ctx, s.dsn, database, s.address)
	if err != nil {
		return err
	}
	defer db.close()
	for _, r := range relations {
		db.lookUp(ctx, r)
	}
	if err := db.trustSchema(ctx); err != nil {
		return err
	}
	return db.checkSetup(ctx)
}

// lookUp fills in what it can: a relation may be locked, or just dropped. A
// TOAST table goes by the name of the table it serves, whose OID is in its own.
func (s *session) lookUp(ctx context.Context, r *Relation) {
	const from = ` FROM pg_filenode_relation($1, $2) AS r WHERE r IS NOT NULL`
	args := []string{formatOID(r.file.Tablespace), formatOID(r.file.Node)}
	_ = s.query(ctx, `SELECT coalesce((SELECT oid::regclass::text || ' (TOAST)' FROM pg_class
			WHERE oid = substring(r::text FROM '^pg_toast\.pg_toast_(\d+)$')::oid AND reltoastrelid = r), r::text),
		pg_relation_filepath(r)`+from, args, nil, &r.Name, &r.Path)
	_ = s.query(ctx, `SELECT pg_relation_size(r) + pg_relation_size(r, 'fsm') + pg_relation_size(r, 'vm')`+from, args, nil, &r.Bytes)
}

// AddPageCache measures the relations' files. It works only on the server's own
// host, as root or as the owner of the data directory.
func (st *Status) AddPageCache() error {
	dir := st.Reading.DataDirectory
	if id, err := readSystemID(dir); err != nil {
		return err
	} else if id != st.Reading.SystemID {
		return fmt.Errorf("%s holds another cluster", dir)
	}
	for i, r := range st.Relations {
		if r.Path == "" {
			continue
		}
		residency, err := relationResidency(filepath.Join(dir, r.Path))
		if err != nil {
			return err
		}
		st.Relations[i].PageCache = &residency
	}
	return nil
}

// readSystemID reads the first field of the control file.
func readSystemID(dir string) (uint64, error) {
	file, err := os.OpenFile(filepath.Join(dir, "global", "pg_control"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var id [8]byte
	_, err = io.ReadFull(file, id[:])
	return binary.NativeEndian.Uint64(id[:]), err
}

// relationResidency adds up each fork's segments: NODE, NODE.1, NODE_fsm and so on.
func relationResidency(path string) (total Residency, err error) {
	for _, fork := range []string{"", "_fsm", "_vm"} {
		for segment, name := 1, path+fork; ; segment, name = segment+1, fmt.Sprintf("%s%s.%d", path, fork, segment) {
			residency, err := FileResidency(name)
			if errors.Is(err, fs.ErrNotExist) {
				break
			}
			if err != nil {
				return Residency{}, err
			}
			total.add(residency)
		}
	}
	return total, nil
}
