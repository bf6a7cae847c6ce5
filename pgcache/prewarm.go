package pgcache

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"
)

const (
	// loaders is how many connections load at once: while one copies blocks into
	// the pool, the other's are being read. Each is a backend, and costs memory.
	loaders = 2
	// Counting unused buffers scans the pool, so it gets a tenth of the time at most.
	recountRatio = 10
	memoryPoll   = 250 * time.Millisecond
)

// Prewarm loads a snapshot's blocks, hottest first, into unused buffers only.
// It calls progress, if that is not nil, after each batch. What cannot be loaded
// is counted in the report; an error means that the server or ctx was lost.
func (c *Cluster) Prewarm(ctx context.Context, snapshot *Snapshot, progress func(Report)) (Report, error) {
	began := time.Now()
	s, err := c.connect(ctx)
	if err != nil {
		return Report{}, err
	}
	defer s.close()
	databases, err := s.databases(ctx)
	if err != nil {
		return Report{}, err
	}
	p := &prewarm{
		config: c.config, session: s, progress: progress,
		report: Report{Began: began, Blocks: snapshot.Counts().Total()},
		names:  databaseNames(databases, s.database), skipped: map[uint32]*int64{}, locked: map[Fork]bool{},
		finished: make(chan *loader, loaders),
	}
	for range loaders {
		l := &loader{maintenance: s}
		defer l.disconnect()
		p.idle = append(p.idle, l)
	}
	err = p.run(ctx, snapshot)
	p.report.Elapsed = time.Since(began)
	return p.report, err
}

// prewarm is one run. Only loaders work in other goroutines, and they touch
// nothing but themselves.
type prewarm struct {
	config   Config
	session  *session
	progress func(Report)
	report   Report

	names     map[uint32]string // databases that can be loaded
	skipped   map[uint32]*int64 // for those that cannot, where the report counts their blocks
	locked    map[Fork]bool
	postponed []batch // of locked forks

	idle     []*loader
	finished chan *loader
	inFlight int64 // blocks

	unused    int64 // buffers, less inFlight
	nextCount time.Time
	waited    time.Duration
}

// findMissing looks at the pool while the loaders connect to the first
// database, which with cold catalogs takes as long.
func (p *prewarm) findMissing(ctx context.Context, snapshot *Snapshot) (*Snapshot, error) {
	var connecting sync.WaitGroup
	defer connecting.Wait()
	if order := busiestFirst(snapshot); len(order) > 0 && p.names[order[0]] != "" {
		for _, l := range p.idle {
			connecting.Go(func() { _ = l.connect(ctx, p.names[order[0]]) }) // its first batch reports a failure
		}
	}
	current, err := p.session.capture(ctx)
	if err != nil {
		return nil, err
	}
	if current.Pool.SystemID != snapshot.Pool.SystemID {
		return nil, errors.New("the snapshot is of another cluster")
	}
	missing := snapshot.Without(current)
	p.report.Pool, p.report.Present = current.Pool, p.report.Blocks-missing.Counts().Total()
	p.unused = current.Pool.Buffers - current.Counts().Total()
	p.nextCount = time.Now().Add(recountRatio * time.Since(p.report.Began))
	return missing, nil
}

func (p *prewarm) run(ctx context.Context, snapshot *Snapshot) error {
	missing, err := p.findMissing(ctx, snapshot)
	if err != nil {
		return err
	}
	rest, err := p.load(ctx, plan(missing, p.unused))
	if rest == nil && err == nil { // a lock is often gone by the end
		retry := p.postponed
		p.postponed = nil
		clear(p.locked)
		rest, err = p.load(ctx, slices.Values(retry))
	}
	if err != nil {
		return err
	}
	for _, b := range p.postponed {
		p.report.Locked += b.blocks
	}
	if rest != nil {
		*rest += p.report.Remaining()
	}
	// Loaders take a lost server for one database's trouble; this does not.
	_, err = p.session.read(ctx)
	return err
}

// load hands batches to loaders. If it stops early, it returns the report's
// count of the blocks left out for that reason.
func (p *prewarm) load(ctx context.Context, batches iter.Seq[batch]) (rest *int64, err error) {
	defer p.drain()
	for b := range batches {
		if len(p.idle) == 0 {
			p.collect()
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if p.setAside(b) {
			continue
		}
		if err := p.countUnused(ctx, b.blocks); err != nil {
			return nil, err
		}
		if p.unused <= 0 {
			return &p.report.PoolFull, nil
		}
		fits := b.head(p.unused)
		if ok, err := p.awaitMemory(ctx, fits.blocks); !ok {
			return &p.report.NoMemory, err
		}
		p.report.PoolFull += b.blocks - fits.blocks
		p.start(ctx, fits)
	}
	return nil, nil
}

// setAside accounts for a batch that is known not to load at present.
func (p *prewarm) setAside(b batch) bool {
	switch count := p.skipped[b.fork.Database]; {
	case count != nil:
		*count += b.blocks
	case p.names[b.fork.Database] == "":
		p.report.Gone += b.blocks
	case p.locked[b.fork]:
		p.postponed = append(p.postponed, b)
	default:
		return false
	}
	return true
}

// countUnused corrects the estimate of unused buffers when it is old or has run
// out. The workload takes buffers too, and loads blocks before we reach them.
func (p *prewarm) countUnused(ctx context.Context, wanted int64) error {
	if p.unused >= wanted && time.Now().Before(p.nextCount) {
		return nil
	}
	p.drain()
	began := time.Now()
	usage, err := p.session.usage(ctx)
	p.unused = p.report.Pool.Buffers - usage.Counts.Total()
	p.nextCount = time.Now().Add(max(100*time.Millisecond, recountRatio*time.Since(began)))
	return err
}

// awaitMemory reports whether the host has room for blocks more. A buffer takes
// real memory when it is first touched.
func (p *prewarm) awaitMemory(ctx context.Context, blocks int64) (bool, error) {
	for p.config.Room != nil {
		room, err := p.config.Room()
		if err != nil {
			return false, fmt.Errorf("cannot tell whether the host has memory to spare: %w", err)
		}
		if room >= (p.inFlight+blocks)*p.report.Pool.BlockSize {
			break
		}
		if p.inFlight > 0 {
			p.drain()
			continue
		}
		if p.waited >= p.config.MemoryWait {
			return false, nil
		}
		pause := min(memoryPoll, p.config.MemoryWait)
		if p.waited += pause; !sleep(ctx, pause) {
			return false, ctx.Err()
		}
	}
	return true, nil
}

func (p *prewarm) start(ctx context.Context, b batch) {
	l, name := p.idle[len(p.idle)-1], p.names[b.fork.Database]
	p.idle = p.idle[:len(p.idle)-1]
	p.inFlight += b.blocks
	p.unused -= b.blocks
	go func() {
		l.load(ctx, name, b)
		p.finished <- l
	}()
}

func (p *prewarm) drain() {
	for len(p.idle) < loaders {
		p.collect()
	}
}

// collect waits for one loader, and accounts for its batch.
func (p *prewarm) collect() {
	l := <-p.finished
	p.idle = append(p.idle, l)
	b, r := l.batch, &p.report
	p.inFlight -= b.blocks
	p.unused += b.blocks - l.loaded
	_, unprepared := errors.AsType[*SetupError](l.err)
	switch code := sqlState(l.err); {
	case l.err == nil:
		r.Loaded += l.loaded
		r.Gone += b.blocks - l.loaded
	case unprepared:
		p.skipDatabase(b, &r.NotSetUp, l.err)
	case code == codeNoDatabase:
		p.skipDatabase(b, &r.Gone, nil)
	case l.session == nil:
		p.skipDatabase(b, &r.Failed, fmt.Errorf("database %q: %w", p.names[b.fork.Database], l.err))
	case code == codeLocked:
		p.locked[b.fork] = true
		p.postponed = append(p.postponed, b)
	case vanished(code):
		r.Gone += b.blocks
	default:
		r.Failed += b.blocks
		r.addProblem(fmt.Errorf("database %q, file node %d: %w", p.names[b.fork.Database], b.fork.Node, l.err))
	}
	if p.progress != nil {
		r.Elapsed = time.Since(r.Began)
		p.progress(*r)
	}
}

func (p *prewarm) skipDatabase(b batch, count *int64, problem error) {
	if p.skipped[b.fork.Database] == nil && problem != nil {
		p.report.addProblem(problem)
	}
	p.skipped[b.fork.Database] = count
	*count += b.blocks
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
