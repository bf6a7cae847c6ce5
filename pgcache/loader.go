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
	for range 2 { // the second try sees the new size of a relation that was cut short
		l.err = l.session.query(ctx, `SELECT headroom.prewarm($1, $2, $3, $4, $5, $6)`, b.arguments(), nil, &l.loaded)
		if !vanished(sqlState(l.err)) {
			break
		}
	}
	if l.session.conn.IsClosed() {
		l.session = nil
	}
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
