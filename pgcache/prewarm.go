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
	// visitors is how many connections are opened to load other databases: while
	// one copies blocks into the pool, the other's are being read. Each is a
	// backend, and costs memory.
	visitors = 2
	// Counting unused buffers scans the pool, so it gets a tenth of the time at most.
	recountRatio = 10
	// A pool with under one buffer in this many unused is about to evict.
	nearlyFull = 10
	memoryPoll = 250 * time.Millisecond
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
		home: &loader{maintenance: s, session: s}, finished: make(chan *loader, 1+visitors),
	}
	p.idle = append(p.idle, p.home)
	for range visitors {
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
	postponed []batch // each a part of a locked fork

	home     *loader // borrows session, and stays in its database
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
		for _, l := range p.idle[1:] { // all but home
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
	rest, err := p.load(ctx, plan(missing, p.room()))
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
	if p.report.Loaded > 0 && p.unused < p.report.Pool.Buffers/nearlyFull {
		if err := p.favourHot(ctx, missing); err != nil {
			return err
		}
	}
	// Loaders take a lost server for one database's trouble; this does not.
	_, err = p.session.read(ctx)
	return err
}

// room is how many blocks seem likely to fit, in the pool and in the host.
func (p *prewarm) room() int64 {
	if p.config.Room != nil {
		if bytes, err := p.config.Room(); err == nil { // awaitMemory reports an error
			return min(p.unused, max(bytes, 0)/p.report.Pool.BlockSize)
		}
	}
	return p.unused
}

// favourHot reads the hot blocks that were loaded once more. Every restored
// block has usage count 1, and the server looks for a buffer to reuse in the
// order it filled them, so a full pool would lose its hottest blocks first. At 2
// they outlast the others, and only the workload can make them hot again.
func (p *prewarm) favourHot(ctx context.Context, wanted *Snapshot) error {
	current, err := p.session.capture(ctx)
	if err != nil {
		return err
	}
	defer func(report Report, progress func(Report)) { p.report, p.progress = report, progress }(p.report, p.progress)
	p.progress = nil // nothing is loaded, so nothing is counted
	defer p.drain()
	hotPass.batches(wanted.Without(wanted.Without(current)).Forks, func(b batch) bool {
		if b = p.setAside(b); b.blocks > 0 {
			b.resident = true
			p.start(ctx, b)
		}
		return ctx.Err() == nil
	})
	return nil
}

// load hands batches to loaders. If it stops early, it returns the report's
// count of the blocks left out for that reason.
func (p *prewarm) load(ctx context.Context, batches iter.Seq[batch]) (rest *int64, err error) {
	defer p.drain()
	for b := range batches {
		for p.loaderFor(b) < 0 {
			p.collect()
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if b = p.setAside(b); b.blocks == 0 {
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

// setAside accounts for what is known not to load at present, and returns the rest.
func (p *prewarm) setAside(b batch) (rest batch) {
	for _, part := range b.parts {
		switch count := p.skipped[part.fork.Database]; {
		case count != nil:
			*count += part.blocks
		case p.names[part.fork.Database] == "":
			p.report.Gone += part.blocks
		case p.locked[part.fork]:
			p.postpone(part)
		default:
			rest.parts, rest.blocks = append(rest.parts, part), rest.blocks+part.blocks
		}
	}
	return rest
}

func (p *prewarm) postpone(locked part) {
	p.locked[locked.fork] = true
	p.postponed = append(p.postponed, batch{parts: []part{locked}, blocks: locked.blocks})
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

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
