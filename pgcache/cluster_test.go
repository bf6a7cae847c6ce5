package pgcache

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryFormOfConnectionStringReachesOtherDatabases(t *testing.T) {
	const name = `it's a "naïve" \ a+b&c=d?%`
	dir := t.TempDir()
	for variable, content := range map[string]string{
		"PGSERVICEFILE": "[own]\nhost=db.invalid\nuser=me\ndbname=postgres\n",
		"PGPASSFILE":    "db.invalid:*:postgres:me:first\ndb.invalid:*:*:me:second\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, variable), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv(variable, filepath.Join(dir, variable))
	}
	t.Setenv("PGDATABASE", "")
	t.Setenv("PGPASSWORD", "")
	for _, dsn := range []string{
		"host=db.invalid user=me",
		" host = db.invalid user='me' dbname=postgres\r\n",
		"host=db.invalid user=me options=",
		"postgres://me@db.invalid",
		"postgresql://me@db.invalid/postgres?sslmode=disable",
		"postgresql:///?host=db.invalid&user=me&dbname=postgres&",
		"service=own",
	} {
		for database, want := range map[string][2]string{"": {"postgres", "first"}, name: {name, "second"}} {
			config, err := parseFor(dsn, database)
			if err != nil {
				t.Errorf("%q: %v", dsn, err)
			} else if got := [2]string{config.Database, config.Password}; got != want {
				t.Errorf("%q: got %q, want %q", dsn, got, want)
			}
		}
	}
}

func TestTheCallerGetsTheAgentsServerAndNoneOfItsCredentials(t *testing.T) {
	t.Setenv("PGUSER", "admin")
	t.Setenv("HOME", t.TempDir())
	for _, dsn := range []string{
		"host=db.invalid port=5433 dbname=shop sslmode=verify-full user=agent password=hunter2 sslcert=/absent sslkey=/absent",
		"postgres://agent:hunter2@db.invalid:5433/shop?sslmode=verify-full",
	} {
		for _, password := range []string{"", "it's mine"} {
			t.Setenv("PGPASSWORD", password)
			own, err := AsCaller(dsn)
			must(t, err)
			c, err := ParseDSN(own)
			must(t, err)
			if c.Host != "db.invalid" || c.Port != 5433 || c.Database != "shop" || c.TLSConfig.ServerName != c.Host || c.User != "admin" || c.Password != password {
				t.Errorf("%q became %q", dsn, own)
			}
		}
	}
}

func TestABadConnectionStringKeepsItsSecret(t *testing.T) {
	for _, dsn := range []string{
		"password=my hunter2", "password='hunter2", "password=hunter2 port=x", "hunter2",
		"postgres://me:hunter2%@db.invalid", "postgres://me:a/hunter2@db.invalid:x/", "password=hunter2 sslmode=sure host=db.invalid",
	} {
		if err := CheckDSN(dsn); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", dsn, err)
		}
	}
}

func TestKeywordsForLibpqAloneNeverReachTheServer(t *testing.T) {
	config, err := ParseDSN("host=db.invalid keepalives=1 keepalives_idle=30 gssencmode=disable client_encoding=auto")
	if err != nil {
		t.Fatal(err)
	}
	for _, keyword := range []string{"keepalives", "keepalives_idle", "gssencmode", "client_encoding"} {
		if _, sent := config.RuntimeParams[keyword]; sent {
			t.Errorf("%s would be sent", keyword)
		}
	}
	for keyword, value := range map[string]string{"gssencmode": "require", "requirepeer": "postgres", "sslcrl": "revoked"} {
		if err := CheckDSN("host=db.invalid " + keyword + "=" + value); err == nil || !strings.Contains(err.Error(), keyword) {
			t.Errorf("%s: %v", keyword, err)
		}
	}
}
