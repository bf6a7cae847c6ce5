package pgcache

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	connectTimeout = 10 * time.Second
	// queryTimeout covers a scan of a pool of several hundred gigabytes.
	queryTimeout = 2 * time.Minute
)

// bootstrapSuperuser is the role that initdb makes, and that owns the catalogs.
const bootstrapSuperuser = 10

// sessionSettings overrides whatever a database's owner has set. JIT would load
// LLVM into the backend, and one locked relation must not hold up the others.
const sessionSettings = `SET search_path = pg_catalog, pg_temp; SET role = NONE;
SET client_encoding = 'UTF8'; SET standard_conforming_strings = on;
SET jit = off; SET lock_timeout = '50ms'; SET statement_timeout = '2min'`

// SQLSTATE codes that are handled by name.
const (
	codeInvalidParameter = "22023"
	codeNoAuthorization  = "28000"
	codeBadPassword      = "28P01"
	codeNoDatabase       = "3D000"
	codeNoSchema         = "3F000"
	codeNoPrivilege      = "42501"
	codeNoFunction       = "42883"
	codeNoSetting        = "42704"
	codeNoTable          = "42P01"
	codeLocked           = "55P03"
	codeNoFile           = "58P01"
	codeInternal         = "XX000"
)

// session is one connection to one database.
type session struct {
	conn     *pgconn.PgConn
	dsn      string
	address  string // which of the connection string's hosts answered
	database string
	user     string
}

// dial connects to database, or to the connection string's own if that is
// empty. A non-empty address rules out the string's other hosts.
func dial(ctx context.Context, dsn, database, address string) (*session, error) {
	config, err := parseFor(dsn, database)
	if err != nil {
		return nil, err
	}
	s := &session{dsn: dsn, database: config.Database, user: config.User}
	ctx, cancel := context.WithTimeout(ctx, max(connectTimeout, config.ConnectTimeout*time.Duration(1+len(config.Fallbacks))))
	defer cancel()
	var dialled atomic.Pointer[string] // pgconn dials again, in the background, to cancel a query
	dialer := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, to string) (net.Conn, error) {
		if address != "" && to != address {
			return nil, errors.New("not the server in use")
		}
		dialled.Store(&to)
		return dialer(ctx, network, to)
	}
	if s.conn, err = pgconn.ConnectConfig(ctx, config); sqlState(err) == codeNoPrivilege {
		return nil, &SetupError{s.database, s.user, "the role may not connect to it"}
	} else if err != nil {
		return nil, err
	}
	s.address = *dialled.Load()
	if err := s.exec(ctx, sessionSettings); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// connect opens the connection string's own database, ready for the wrappers.
func (c *Cluster) connect(ctx context.Context) (*session, error) {
	return dialPrepared(ctx, c.config.DSN, "", "")
}

// sibling opens another database of the same server, ready for the wrappers.
func (s *session) sibling(ctx context.Context, database string) (*session, error) {
	return dialPrepared(ctx, s.dsn, database, s.address)
}

func dialPrepared(ctx context.Context, dsn, database, address string) (*session, error) {
	s, err := dial(ctx, dsn, database, address)
	if err != nil {
		return nil, err
	}
	if err := s.trustSchema(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// trustSchema refuses a schema that a superuser does not own. A database's
// owner could have made it, and its functions would run with our rights, which
// are a superuser's when postgres runs a command.
func (s *session) trustSchema(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var (
		name         []byte
		owner, found uint32
	)
	// With no condition to plan, a server that has just started reads 40 fewer catalog blocks.
	err := s.query(ctx, `SELECT nspname, nspowner FROM pg_namespace`, nil, func() {
		if string(name) == "headroom" {
			found = owner
		}
	}, &name, &owner)
	trusted := found == bootstrapSuperuser
	if err == nil && !trusted {
		err = s.query(ctx, `SELECT rolsuper FROM pg_roles WHERE oid = $1`, []string{formatOID(found)}, nil, &trusted)
	}
	if err == nil && !trusted {
		return s.setupError("it has not been set up")
	}
	return err
}

func (s *session) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx) // the socket is closed either way
}

func (s *session) exec(ctx context.Context, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return s.conn.Exec(ctx, sql).Close()
}

// query runs sql, scans each row into columns and then calls each, if it is not
// nil. Rows are streamed, so memory does not grow with the result.
func (s *session) query(ctx context.Context, sql string, args []string, each func(), columns ...any) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = []byte(arg)
	}
	formats := make([]int16, len(columns))
	for i, column := range columns {
		if _, raw := column.(*[]byte); raw {
			formats[i] = 1
		}
	}
	result := s.conn.ExecParams(ctx, sql, params, nil, nil, formats)
	var scanErr error
	for scanErr == nil && result.NextRow() {
		if scanErr = scanRow(result.Values(), columns); scanErr == nil && each != nil {
			each()
		}
	}
	if _, err := result.Close(); err != nil {
		return s.explain(err)
	}
	return scanErr
}

// row scans a query's only row. With no row, columns are left as they were.
func (s *session) row(ctx context.Context, sql string, columns ...any) error {
	return s.query(ctx, sql, nil, nil, columns...)
}

// scanRow reads NULL as zero. A []byte is valid until the next row.
func scanRow(values [][]byte, columns []any) error {
	if len(values) != len(columns) {
		return fmt.Errorf("the server sent %d columns for %d", len(values), len(columns))
	}
	for i, value := range values {
		var err error
		switch column := columns[i].(type) {
		case *[]byte:
			*column = value
		case *string:
			*column = string(value)
		case *bool:
			*column = string(value) == "t"
		case *int64:
			*column, err = scanInteger(value)
		case *uint32:
			var n int64
			n, err = scanInteger(value)
			*column = uint32(n)
		default:
			err = fmt.Errorf("cannot scan into %T", column)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func scanInteger(value []byte) (int64, error) {
	if value == nil {
		return 0, nil
	}
	return strconv.ParseInt(string(value), 10, 64)
}

// explain turns the errors that set-up would cure into a SetupError.
func (s *session) explain(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch server.Code {
		case codeNoSchema, codeNoFunction, codeNoTable, codeNoPrivilege:
			return s.setupError(server.Message)
		}
	}
	return err
}

func sqlState(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// database is one that accepts connections and is no template.
type database struct {
	oid  uint32
	name string
}

// databases reads names as bytes: they are in the encoding of whichever database
// their creator was connected to, and must go back unchanged.
func (s *session) databases(ctx context.Context) ([]database, error) {
	var (
		list []database
		oid  uint32
		name []byte
	)
	err := s.query(ctx, `SELECT oid, convert_to(datname::text, 'SQL_ASCII') FROM pg_database
		WHERE datallowconn AND NOT datistemplate AND datconnlimit <> -2 ORDER BY oid`, nil,
		func() { list = append(list, database{oid, string(name)}) }, &oid, &name)
	return list, err
}
