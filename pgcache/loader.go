package pgcache

import (
	"cmp"
	"context"
	"io"
)

// loader is a connection to whichever database its last batch was in.
type loader struct {
	maintenance *session
	session     *session // nil if it could not be opened, or was lost

	batch    batch
	outcomes []outcome // for the batch's first parts
	err      error     // why the database can take no more of them
}

// outcome is what became of one part. Blocks that were not loaded, with no
// error, have gone.
type outcome struct {
	loaded int64
	err    error
}

// load sends a batch whole. An error ends that early and the server logs all of
// it, so the parts that remain go one at a time.
func (l *loader) load(ctx context.Context, database string, b batch) {
	l.batch, l.outcomes = b, l.outcomes[:0]
	l.err = l.connect(ctx, database)
	for step := len(b.parts); l.err == nil && len(l.outcomes) < len(b.parts); step = 1 {
		err := l.call(ctx, b.parts[len(l.outcomes):][:step])
		if sqlState(err) == codeInvalidParameter {
			err = l.loadWhatRemains(ctx, b.parts[len(l.outcomes)])
		}
		switch {
		case l.session.conn.IsClosed():
			l.session, l.err = nil, cmp.Or(err, io.ErrUnexpectedEOF)
		case unprepared(err):
			l.err = err
		case err != nil:
			l.outcomes = append(l.outcomes, outcome{err: err})
		}
	}
}

// call adds an outcome for each part up to the first that fails.
func (l *loader) call(ctx context.Context, parts []part) error {
	var sql []byte
	for _, p := range parts {
		sql = p.appendCall(sql, l.batch.resident)
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	results := l.session.conn.Exec(ctx, string(sql))
	for ; len(parts) > 0 && results.NextResult(); parts = parts[1:] {
		result, done := results.ResultReader(), outcome{}
		if result.NextRow() && len(result.Values()) == 1 && string(result.Values()[0]) == "t" {
			done.loaded = parts[0].blocks
		}
		if _, err := result.Close(); err != nil {
			break
		}
		l.outcomes = append(l.outcomes, done)
	}
	if err := results.Close(); len(parts) > 0 {
		return l.session.explain(cmp.Or(err, io.ErrUnexpectedEOF))
	}
	return nil
}

// loadWhatRemains is call for a fork that has shrunk: one block past its end
// fails the whole part.
func (l *loader) loadWhatRemains(ctx context.Context, p part) error {
	var size int64
	err := l.session.query(ctx, `SELECT pg_relation_size(pg_filenode_relation($1, $2), $3) / current_setting('block_size')::int8`,
		[]string{formatOID(p.fork.Tablespace), formatOID(p.fork.Node), forkNames[p.fork.Number]}, nil, &size)
	if err != nil {
		return err
	}
	if p = p.before(size); p.blocks > 0 {
		return l.call(ctx, []part{p})
	}
	l.outcomes = append(l.outcomes, outcome{})
	return nil
}

func (l *loader) in(database string) bool { return l.session != nil && l.session.database == database }

func (l *loader) connect(ctx context.Context, database string) (err error) {
	if !l.in(database) {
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
