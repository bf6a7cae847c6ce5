package pgcache

import "context"

// vanished recognises a relation that was dropped or cut short during a batch.
func vanished(code string) bool {
	return code == codeInvalidParameter || code == codeInternal || code == codeNoFile
}

// loader is a connection to whichever database its last batch was in.
type loader struct {
	maintenance *session
	session     *session // nil if it could not be opened, or was lost

	batch  batch
	loaded int64
	err    error
}

func (l *loader) load(ctx context.Context, database string, b batch) {
	l.batch, l.loaded = b, 0
	if l.err = l.connect(ctx, database); l.err != nil {
		return
	}
	if l.err = l.prewarm(ctx, b); sqlState(l.err) == codeInvalidParameter {
		l.err = l.prewarmWhatRemains(ctx, b)
	}
	if l.session.conn.IsClosed() {
		l.session = nil
	}
}

func (l *loader) prewarm(ctx context.Context, b batch) error {
	var exists bool
	err := l.session.query(ctx, `SELECT headroom.prewarm($1, $2, $3, $4, $5)`, b.arguments(), nil, &exists)
	if exists && err == nil {
		l.loaded = b.blocks
	}
	return err
}

// prewarmWhatRemains is for a fork that has shrunk: one block past its end
// fails the whole batch.
func (l *loader) prewarmWhatRemains(ctx context.Context, b batch) error {
	var size int64
	err := l.session.query(ctx, `SELECT pg_relation_size(pg_filenode_relation($1, $2), $3) / current_setting('block_size')::int8`,
		b.fork.arguments(), nil, &size)
	if b = b.before(size); err != nil || b.blocks == 0 {
		return err
	}
	return l.prewarm(ctx, b)
}

func (l *loader) connect(ctx context.Context, database string) (err error) {
	if l.session == nil || l.session.database != database {
		l.disconnect()
		l.session, err = l.maintenance.sibling(ctx, database)
	}
	return err
}

func (l *loader) disconnect() {
	if l.session != nil {
		l.session.close()
		l.session = nil
	}
}
