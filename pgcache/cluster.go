package pgcache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// DefaultMemoryWait is how long a prewarm waits for memory unless told otherwise.
const DefaultMemoryWait = 30 * time.Second

// Config says how to reach a server and how much of the host it may take.
type Config struct {
	// DSN is a libpq connection string or URL, completed by the PG* variables
	// and the service and password files. Its database, postgres by default, is
	// the only one that a connection is ever left open to.
	DSN string
	// Room returns how many more bytes of the host's memory a prewarm may take
	// at this moment. Nil sets no limit.
	Room func() (int64, error)
	// MemoryWait bounds the time that one prewarm spends waiting for Room.
	// Zero means DefaultMemoryWait.
	MemoryWait time.Duration
}

// Cluster is one PostgreSQL server with all its databases. It holds no
// connection between calls, and is safe for concurrent use.
type Cluster struct {
	config Config
}

// Open returns the cluster that config names. It does not connect, and a bad
// connection string fails each call; [CheckDSN] finds one beforehand.
func Open(config Config) *Cluster {
	config.MemoryWait = cmp.Or(config.MemoryWait, DefaultMemoryWait)
	return &Cluster{config}
}

// CheckDSN says what is wrong with a connection string, without quoting it.
func CheckDSN(dsn string) error {
	_, err := ParseDSN(dsn)
	return err
}

// ParseDSN resolves a connection string by libpq's conventions. Its errors quote
// none of it, and its Database is empty if nothing names one.
func ParseDSN(dsn string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(strings.TrimSpace(dsn))
	if err != nil {
		return nil, withoutSecrets(err)
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "headroom"
	}
	return config, dropClientKeywords(config.RuntimeParams)
}

// parseFor resolves dsn for the named database, or for its own if that is empty.
// Parsing once for each connection lets the password file differ between
// databases, and change while we run.
func parseFor(dsn, database string) (*pgconn.Config, error) {
	if database != "" {
		return ParseDSN(withSetting(dsn, "dbname", database))
	}
	config, err := ParseDSN(dsn)
	if err == nil && config.Database == "" {
		return parseFor(dsn, "postgres")
	}
	return config, err
}

// AsCaller returns a connection string for the same server and database as dsn,
// verified in the same way. The role and its credentials are those that the
// PG* variables and the password file give whoever runs this program.
func AsCaller(dsn string) (string, error) {
	caller, err := ParseDSN("")
	if err != nil {
		return "", err
	}
	home, _ := os.UserHomeDir() // without one there is no password file
	dsn = withSetting(dsn, "user", caller.User)
	dsn = withSetting(dsn, "passfile", cmp.Or(os.Getenv("PGPASSFILE"), home+"/.pgpass"))
	for _, credential := range []string{"password", "sslcert", "sslkey", "sslpassword"} {
		dsn = withSetting(dsn, credential, os.Getenv("PG"+strings.ToUpper(credential)))
	}
	return dsn, nil
}

// dropClientKeywords deals with the keywords of libpq that pgconn lacks. It would
// send them as settings, and the server would refuse the connection.
func dropClientKeywords(params map[string]string) error {
	for _, tuning := range []string{
		"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "client_encoding",
		"fallback_application_name", "load_balance_hosts", "sslcompression", "gsslib", "gssdelegation",
	} {
		delete(params, tuning)
	}
	if params["gssencmode"] != "require" {
		delete(params, "gssencmode")
	}
	for _, demand := range []string{
		"gssencmode", "hostaddr", "requirepeer", "requiressl", "sslcrl", "sslcrldir", "ssl_min_protocol_version", "ssl_max_protocol_version",
	} {
		if _, made := params[demand]; made {
			return fmt.Errorf("connection string: %s is not supported; remove it", demand)
		}
	}
	return nil
}

// withSetting relies on the last of two settings winning, as it does in libpq.
func withSetting(dsn, key, value string) string {
	dsn = strings.TrimSpace(dsn)
	if !strings.HasPrefix(dsn, "postgres://") && !strings.HasPrefix(dsn, "postgresql://") {
		if strings.HasSuffix(dsn, "=") && strings.Count(dsn[strings.LastIndexByte(dsn, ' ')+1:], "=") == 1 {
			dsn += "''" // an empty last value would swallow the next setting
		}
		return dsn + " " + key + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
	}
	separator := "?"
	if dsn = strings.TrimRight(dsn, "?&"); strings.Contains(dsn, "?") {
		separator = "&"
	}
	return dsn + separator + key + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

// withoutSecrets keeps the cause of a parse error and drops the parts that
// quote the string, which pgconn can redact only when it is well formed.
func withoutSecrets(err error) error {
	cause := "it is malformed"
	if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parse.ConnString = ""
		cause, _, _ = strings.Cut(strings.TrimPrefix(parse.Error(), "cannot parse ``: "), " (")
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("connection string: %s: %w", cause, path)
	}
	return fmt.Errorf(`connection string: %s; write it like "host=/run/postgresql dbname=postgres"`, cause)
}
