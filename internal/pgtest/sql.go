package pgtest

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

func (s *Server) dial(ctx context.Context, user, database string) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(s.DSN("postgres"))
	if err != nil {
		return nil, err
	}
	config.User, config.Database = user, database
	return pgconn.ConnectConfig(ctx, config)
}

// Connect opens a connection that lasts until the test ends, at most.
func (s *Server) Connect(user, database string) *pgconn.PgConn {
	s.t.Helper()
	conn, err := s.dial(context.Background(), user, database)
	s.must(err)
	s.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// Try runs each statement over one new connection. It returns the rows of the
// last as psql -At prints them.
func (s *Server) Try(user, database string, statements ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	defer cancel()
	conn, err := s.dial(ctx, user, database)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var lines []string
	for _, statement := range statements {
		results, err := conn.Exec(ctx, statement).ReadAll()
		if err != nil {
			return "", err
		}
		lines = nil
		for _, row := range results[len(results)-1].Rows {
			lines = append(lines, string(bytes.Join(row, []byte("|"))))
		}
	}
	return strings.Join(lines, "\n"), nil
}

// SQL is Try as postgres, where an error is fatal.
func (s *Server) SQL(database string, statements ...string) string {
	s.t.Helper()
	rows, err := s.Try("postgres", database, statements...)
	s.must(err)
	return rows
}

// Number is SQL for a query that returns one integer.
func (s *Server) Number(database, query string) int64 {
	s.t.Helper()
	n, err := strconv.ParseInt(s.SQL(database, query), 10, 64)
	s.must(err)
	return n
}

// Major is the server's major version.
func (s *Server) Major() int {
	s.t.Helper()
	return int(s.Number("postgres", "SHOW server_version_num") / 10000)
}

// Table creates a table with one row, numbered from 1 in column id, in each of
// its blocks. The clause, such as a tablespace, may be empty.
func (s *Server) Table(database, name string, blocks int, clause string) {
	s.t.Helper()
	s.SQL(database,
		"CREATE TABLE "+name+" (id int, pad text) WITH (fillfactor = 10) "+clause,
		"INSERT INTO "+name+" SELECT n, repeat('x', 800) FROM generate_series(1, "+strconv.Itoa(blocks)+") n")
}

// Touch reads blocks first, first+step and so on up to last of a table, times
// times over, as a workload of index lookups would.
func (s *Server) Touch(database, table string, first, last, step, times int) {
	s.t.Helper()
	statements := []string{"SET enable_seqscan = off"}
	for range times {
		statements = append(statements, "SELECT count(*) FROM "+table+" WHERE ctid = ANY (ARRAY(SELECT format('(%s,1)', n)::tid FROM generate_series("+
			strconv.Itoa(first)+", "+strconv.Itoa(last)+", "+strconv.Itoa(step)+") n))")
	}
	s.SQL(database, statements...)
}
