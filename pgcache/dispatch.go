package pgcache

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// loaderFor returns the place in p.idle of the loader to take b, or -1 if none
// should yet. A connection costs as much as a batch, so the few blocks of the
// maintenance database wait for home rather than take a visitor from its work.
func (p *prewarm) loaderFor(b batch) int {
	name := p.names[b.database()]
	if i := slices.IndexFunc(p.idle, func(l *loader) bool { return l.in(name) }); i >= 0 {
		return i
	}
	if name == p.session.database && b.blocks < batchBlocks && !slices.Contains(p.idle, p.home) {
		return -1
	}
	return slices.IndexFunc(p.idle, func(l *loader) bool { return l != p.home })
}

func (p *prewarm) start(ctx context.Context, b batch) {
	for p.loaderFor(b) < 0 {
		p.collect()
	}
	i, name := p.loaderFor(b), p.names[b.database()]
	l := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	p.inFlight += b.blocks
	p.unused -= b.blocks
	go func() {
		l.load(ctx, name, b)
		p.finished <- l
	}()
}

// drain waits for every loader, which leaves p.session free for a query.
func (p *prewarm) drain() {
	for p.inFlight > 0 {
		p.collect()
	}
}

// collect waits for one loader, and accounts for its batch.
func (p *prewarm) collect() {
	l := <-p.finished
	p.idle = append(p.idle, l)
	p.inFlight -= l.batch.blocks
	for i, part := range l.batch.parts {
		p.unused += part.blocks
		if i < len(l.outcomes) {
			p.account(part, l.outcomes[i])
		} else {
			p.skipDatabase(part, l.err)
		}
	}
	if p.progress != nil {
		p.report.Elapsed = time.Since(p.report.Began)
		p.progress(p.report)
	}
}

func (p *prewarm) account(tried part, o outcome) {
	r := &p.report
	switch code := sqlState(o.err); {
	case o.err == nil:
		p.unused -= o.loaded
		r.Loaded += o.loaded
		r.Gone += tried.blocks - o.loaded
	case code == codeLocked:
		p.postpone(tried)
	case code == codeInvalidParameter, code == codeInternal, code == codeNoFile: // dropped or cut short meanwhile
		r.Gone += tried.blocks
	default:
		r.Failed += tried.blocks
		r.addProblem(fmt.Errorf("database %q, file node %d: %w", p.names[tried.fork.Database], tried.fork.Node, o.err))
	}
}

// skipDatabase gives up on the database of a part that could not be tried.
func (p *prewarm) skipDatabase(untried part, cause error) {
	database, r := untried.fork.Database, &p.report
	switch {
	case p.skipped[database] != nil:
	case sqlState(cause) == codeNoDatabase:
		p.skipped[database] = &r.Gone
	case unprepared(cause):
		p.skipped[database] = &r.NotSetUp
		r.addProblem(cause)
	default:
		p.skipped[database] = &r.Failed
		r.addProblem(fmt.Errorf("database %q: %w", p.names[database], cause))
	}
	*p.skipped[database] += untried.blocks
}
