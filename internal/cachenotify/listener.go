// Package cachenotify invalidates cached keys and tags as PostgreSQL announces them with NOTIFY.
// Notifications are not kept for a listener that is away, so whatever they cover is served only
// while the connection has just proved itself with an echo.
package cachenotify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"headroom/cacheengine/server"
	"headroom/pgcache"
)

const (
	connectTimeout = 10 * time.Second
	firstRetry     = 250 * time.Millisecond
	lastRetry      = 10 * time.Second

	keyPayload, tagPayload, echoPayload = "key:", "tag:", "headroom-echo:"
)

// Config is the [cache.notify] section.
type Config struct {
	// DSN is empty when there is nothing to listen to.
	DSN string
	// Channel is a lower-case identifier, which NOTIFY and pg_notify read alike.
	Channel string
	// KeyPrefixes say which keys depend on notifications. All values with tags do.
	KeyPrefixes []string
	// EchoInterval is the time between echoes, and the time that each has to come back.
	EchoInterval time.Duration
}

// CheckDSN reports a connection string that cannot be used, without quoting it.
func CheckDSN(dsn string) error {
	_, err := parseDSN(dsn)
	return err
}

func parseDSN(dsn string) (*pgconn.Config, error) {
	config, err := pgcache.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	if config.Database == "" {
		return nil, errors.New(`names no database, and notifications stay within one; add the one with the triggers, as in "dbname=shop"`)
	}
	config.RuntimeParams["application_name"] = "headroom cache"
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

// Listener keeps one connection listening.
type Listener struct {
	config  Config
	feed    *server.Feed
	logf    func(format string, args ...any)
	problem atomic.Pointer[string]
	cancel  context.CancelFunc
	done    chan struct{}

	// These belong to the goroutine that listens.
	listening bool
	dropDue   bool
	awaited   string // the echo that has yet to come back
}

// Start withholds what notifications cover at once, and connects in the background.
func Start(config Config, s *server.Server, logf func(format string, args ...any)) *Listener {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Listener{config: config, feed: s.Feed(config.KeyPrefixes), logf: logf, cancel: cancel, done: make(chan struct{})}
	l.feed.Suspend()
	go l.run(ctx)
	return l
}

// Stop disconnects. What notifications cover is dropped, and is an ordinary part of the cache again.
func (l *Listener) Stop() {
	l.cancel()
	<-l.done
	l.feed.Drop()
	l.feed.Resume()
}

// Problem says why notifications are not being heard, or is empty. It never blocks.
func (l *Listener) Problem() string {
	if problem := l.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

func (l *Listener) run(ctx context.Context) {
	defer close(l.done)
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := l.listen(ctx)
		if ctx.Err() != nil {
			return
		}
		if l.listening {
			l.listening, pause = false, firstRetry
			l.feed.Drop()
		}
		problem := fmt.Sprintf("not listening on the PostgreSQL channel %s, so the keys and tags that it covers all miss: %s; "+
			"check that PostgreSQL is up and cache.notify.dsn is right", l.config.Channel, pgcache.Describe(err))
		if l.problem.Swap(&problem) == nil {
			l.logf("%s", problem)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// listen serves one connection until it fails.
func (l *Listener) listen(ctx context.Context) error {
	conn, err := l.connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	defer l.feed.Suspend()
	for l.dropDue = true; ; {
		if l.dropDue {
			l.dropDue = false
			l.feed.Drop()
		}
		// Notifications arrive in order, so the echo also shows that all before it were applied.
		if err := l.echo(ctx, conn); err != nil {
			return err
		}
		if !l.dropDue {
			l.resume()
		}
		if err := l.rest(ctx, conn); err != nil {
			return err
		}
	}
}

func (l *Listener) connect(ctx context.Context) (*pgconn.PgConn, error) {
	config, err := parseDSN(l.config.DSN)
	if err != nil {
		return nil, err
	}
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) { l.apply(n.Payload) }
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		return conn.Exec(ctx, `LISTEN "`+strings.ReplaceAll(l.config.Channel, `"`, `""`)+`"`).Close()
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return pgconn.ConnectConfig(ctx, config)
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed either way
}

func (l *Listener) resume() {
	l.feed.Resume()
	if !l.listening {
		l.listening = true
		l.problem.Store(nil)
		l.logf("the cache is listening on the PostgreSQL channel %s", l.config.Channel)
	}
}

func (l *Listener) echo(parent context.Context, conn *pgconn.PgConn) error {
	ctx, cancel := context.WithTimeout(parent, l.config.EchoInterval)
	defer cancel()
	l.awaited = echoPayload + rand.Text()
	args := [][]byte{[]byte(l.config.Channel), []byte(l.awaited)}
	_, err := conn.ExecParams(ctx, "SELECT pg_catalog.pg_notify($1, $2)", args, nil, nil, nil).Close()
	for err == nil && l.awaited != "" {
		err = conn.WaitForNotification(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("its own notification did not come back within %v", l.config.EchoInterval)
	}
	return err
}

// rest applies notifications until the next echo is due.
func (l *Listener) rest(parent context.Context, conn *pgconn.PgConn) (err error) {
	ctx, cancel := context.WithTimeout(parent, l.config.EchoInterval)
	defer cancel()
	for err == nil && !l.dropDue {
		err = conn.WaitForNotification(ctx)
	}
	if ctx.Err() != nil {
		return parent.Err()
	}
	return err
}

// apply errs towards invalidating: a payload that does not say what it names is taken as both.
func (l *Listener) apply(payload string) {
	switch {
	case payload == "":
		l.dropDue = true
		l.feed.Suspend()
	case payload == l.awaited:
		l.awaited = ""
	case strings.HasPrefix(payload, echoPayload): // another agent's
	case strings.HasPrefix(payload, keyPayload):
		l.feed.DeleteKey(payload[len(keyPayload):])
	case strings.HasPrefix(payload, tagPayload):
		l.feed.DeleteTag(payload[len(tagPayload):])
	default:
		l.feed.DeleteKey(payload)
		l.feed.DeleteTag(payload)
	}
}
