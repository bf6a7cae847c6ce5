package pgcache

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// DefaultRole is the agent's role unless set-up names another. It matches the
// service's user, which is all that peer authentication needs.
const DefaultRole = "headroom"

// maxNameLength is PostgreSQL's limit, past which it truncates silently.
const maxNameLength = 63

var (
	//go:embed setup.sql
	setupSQL string
	//go:embed remove.sql
	removeSQL string
)

// Setup describes the preparation of databases, or its undoing.
type Setup struct {
	Role      string   // the agent's; empty means DefaultRole
	Databases []string // empty means all but the templates
	Remove    bool
}

// SQL returns one transaction, for a superuser to run in each database. It suits
// every supported version, and is safe to run again.
func (s Setup) SQL() (string, error) {
	role := cmp.Or(s.Role, DefaultRole)
	if len(role) > maxNameLength || strings.ContainsRune(role, 0) || role == "headroom_owner" {
		return "", fmt.Errorf("role %q: choose a name of at most %d bytes, other than headroom_owner", role, maxNameLength)
	}
	body := setupSQL
	if s.Remove {
		body = removeSQL
	}
	return `-- Run as a superuser in each database.
BEGIN READ WRITE;
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL role = NONE;
SET LOCAL client_min_messages = warning;
SET LOCAL lock_timeout = '10s';
SET LOCAL headroom.agent = E'` + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(role) + "';\n" + body + "COMMIT;\n", nil
}

// Setup runs setup's SQL in each database and calls done with the outcome; one
// failure does not stop the rest. Named databases are joined by the connection
// string's own, through which the pool is read, unless they are being removed.
// It returns an error only if it could not begin.
func (c *Cluster) Setup(ctx context.Context, setup Setup, done func(database string, err error)) error {
	sql, err := setup.SQL()
	if err != nil {
		return err
	}
	s, err := dial(ctx, c.config.DSN, "", "")
	if err != nil {
		return err
	}
	defer s.close()
	names, err := s.setupTargets(ctx, setup)
	if err != nil {
		return err
	}
	for _, name := range names {
		target, err := dial(ctx, s.dsn, name, s.address)
		if err == nil {
			err = target.exec(ctx, sql)
			target.close()
		}
		if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Hint+server.Detail != "" {
			err = fmt.Errorf("%w. %s", err, cmp.Or(server.Detail, server.Hint))
		}
		done(name, err)
	}
	return nil
}

func (s *session) setupTargets(ctx context.Context, setup Setup) ([]string, error) {
	var standby, superuser bool
	if err := s.row(ctx, `SELECT pg_is_in_recovery(), current_setting('is_superuser')::bool`, &standby, &superuser); err != nil {
		return nil, err
	}
	if standby {
		return nil, errors.New("this server is a standby; run set-up on the primary, and it will replicate")
	}
	if !superuser {
		return nil, fmt.Errorf("role %q is not a superuser; run set-up as one, such as postgres", s.user)
	}
	names := slices.Clone(setup.Databases)
	if len(names) == 0 {
		all, err := s.databases(ctx)
		if err != nil {
			return nil, err
		}
		for _, db := range all {
			names = append(names, db.name)
		}
	}
	if !setup.Remove || len(setup.Databases) == 0 {
		names = append(names, s.database)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// SetupError reports a database that lacks an extension, a wrapper or a grant.
type SetupError struct {
	Database string
	Role     string // the one that was refused; empty for a superuser
	Cause    string
}

// Error ends with the command that cures it.
func (e *SetupError) Error() string {
	command := "run: sudo -u postgres headroom pg setup --apply "
	if e.Role != "" && e.Role != DefaultRole { // set-up admits one role, so naming a person's would lock the agent out
		command = fmt.Sprintf("if %q is the agent's role, %s--role %s ", e.Role, command, shellWord(e.Role))
	}
	if strings.HasPrefix(e.Database, "-") {
		command += "-- "
	}
	return fmt.Sprintf("database %q: %s; %s%s", e.Database, e.Cause, command, shellWord(e.Database))
}

func unprepared(err error) bool {
	_, is := errors.AsType[*SetupError](err)
	return is
}

func (s *session) setupError(cause string) error {
	if s.conn.ParameterStatus("is_superuser") == "on" {
		return &SetupError{Database: s.database, Cause: cause}
	}
	return &SetupError{Database: s.database, Role: s.user, Cause: cause}
}

func shellWord(word string) string {
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// checkSetup prewarms one block that is certain to be in the pool already,
// which needs the extension, the wrapper and every grant.
func (s *session) checkSetup(ctx context.Context) error {
	var exists bool
	return s.row(ctx, `SELECT headroom.prewarm(0, pg_relation_filenode('pg_namespace'), 'main', '{{0,0}}', false)`, &exists)
}
