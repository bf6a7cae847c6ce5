//go:build integration

package pgcache

import (
	"errors"
	"testing"

	"headroom/internal/pgtest"
)

var wrapperCalls = []string{
	"SELECT headroom.server()", "SELECT headroom.dumps()", "SELECT headroom.usage()", "SELECT headroom.buffers()",
	"SELECT headroom.prewarm(0, 1259, 'main', '{{0,0}}', true)",
}

func (r *rig) wantDenied(user, database string, statements ...string) {
	r.t.Helper()
	for _, statement := range statements {
		if _, err := r.Try(user, database, statement); sqlState(err) != codeNoPrivilege {
			r.t.Errorf("%s, as %s: %v", statement, user, err)
		}
	}
}

func TestOnlyTheAgentCallsTheWrappersAndItReadsNothing(t *testing.T) {
	r := bareRig(t)
	r.SQL("postgres", "CREATE ROLE other LOGIN", "CREATE DATABASE app OWNER other", "REVOKE CONNECT ON DATABASE app FROM PUBLIC")
	r.SQL("app", "CREATE TABLE secret AS SELECT 1",
		"ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO other", "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO other",
		"ALTER DATABASE app SET default_transaction_read_only = on")
	r.setUp(Setup{})
	r.wantDenied("other", "app", wrapperCalls...)

	// A second run takes back a stray grant, so the schema is not the only barrier.
	r.SQL("postgres", "ALTER DATABASE app RESET ALL")
	r.SQL("app", "GRANT USAGE ON SCHEMA headroom TO other", "GRANT EXECUTE ON FUNCTION headroom.prewarm TO other")
	r.setUp(Setup{})
	r.wantDenied("other", "app", append(wrapperCalls, "SELECT headroom.autoprewarm_start_worker()")...)

	if _, err := r.Try(DefaultRole, "app", wrapperCalls...); err != nil {
		t.Error(err)
	}
	r.wantDenied(DefaultRole, "app", "TABLE secret", "TABLE pg_authid", "SET ROLE headroom_owner", "CREATE TABLE headroom.t ()")
	if got, _ := r.Try(DefaultRole, "app", "SELECT DISTINCT query FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND usename = 'postgres'"); got != "<insufficient privilege>" {
		t.Errorf("the agent sees others' queries: %q", got)
	}
	if got := r.SQL("app", "SELECT rolsuper FROM pg_roles WHERE rolname = 'headroom_owner'"); (got == "t") != (r.Major() == 13) {
		t.Errorf("the owner is a superuser: %s", got)
	}
}

func TestUntrustedSchemasAreRefused(t *testing.T) {
	r := bareRig(t)
	r.SQL("postgres", "CREATE ROLE other LOGIN", "CREATE DATABASE owned OWNER other", "CREATE DATABASE writable", "CREATE DATABASE fine")
	_, err := r.Try("other", "owned", "CREATE SCHEMA headroom", "CREATE TABLE headroom.calls ()",
		`CREATE FUNCTION headroom.prewarm(oid, oid, text, int8[], bool) RETURNS bool LANGUAGE sql
		 AS 'INSERT INTO headroom.calls DEFAULT VALUES RETURNING true'`)
	must(t, err)
	r.SQL("writable", "CREATE EXTENSION pg_prewarm", "GRANT CREATE ON SCHEMA public TO PUBLIC")
	r.SQL("fine", `CREATE EXTENSION pg_prewarm SCHEMA pg_catalog`, `CREATE SCHEMA "Their's $body$"`,
		`CREATE EXTENSION pg_buffercache SCHEMA "Their's $body$" VERSION '1.3'`)

	failures := r.trySetUp(Setup{})
	wantText(t, failures["owned"], "writable by other")
	wantText(t, failures["writable"], "writable by PUBLIC", "ALTER EXTENSION pg_prewarm SET SCHEMA")
	if len(failures) != 2 || r.Number("writable", "SELECT count(*) FROM pg_namespace WHERE nspname = 'headroom'") != 0 {
		t.Errorf("a refusal was not confined to its transaction: %v", failures)
	}
	// The extensions are elsewhere, and one lacks the summaries that the server could offer.
	if _, err := r.Try(DefaultRole, "fine", wrapperCalls...); err != nil {
		t.Error(err)
	}

	snapshot := r.capture()
	r.Restart()
	_, err = r.as("postgres").Prewarm(t.Context(), snapshot, nil)
	must(t, err)
	if r.Number("owned", "SELECT count(*) FROM headroom.calls") != 0 {
		t.Error("a superuser called the database owner's function")
	}

	r.SQL("postgres", "GRANT headroom_owner TO other")
	wantText(t, r.trySetUp(Setup{})["postgres"], "has members")
}

func TestRemoveUndoesSetUp(t *testing.T) {
	r := bareRig(t)
	r.SQL("postgres", "CREATE DATABASE app")
	r.SQL("app", "CREATE SCHEMA tools", "CREATE EXTENSION pg_prewarm SCHEMA tools")
	state := func() string {
		const query = `SELECT ARRAY(SELECT rolname FROM pg_roles ORDER BY 1), ARRAY(SELECT nspname FROM pg_namespace ORDER BY 1),
			ARRAY(SELECT extname FROM pg_extension ORDER BY 1), (SELECT count(*) FROM pg_proc)`
		return r.SQL("postgres", query) + r.SQL("app", query)
	}
	before := state()
	const role = `o'Brien "ü" \ $setup$`
	r.setUp(Setup{Role: role, Databases: []string{"app"}})
	r.setUp(Setup{Role: role, Databases: []string{"app"}, Remove: true})
	if _, err := r.Try(role, "postgres", wrapperCalls...); err != nil {
		t.Errorf("removing one database broke another: %v", err)
	}
	for range 2 {
		r.setUp(Setup{Role: role, Remove: true})
		if after := state(); after != before {
			t.Errorf("before: %s\nafter:  %s", before, after)
		}
	}
	_, err := r.as("postgres").Read(t.Context())
	if _, ok := errors.AsType[*SetupError](err); !ok {
		t.Error(err)
	}
}

// The steps are those of docs/postgres.md.
func TestDumpsRestoreIntoAFreshCluster(t *testing.T) {
	r := newRig(t)
	r.Table("app", "t", 10, "")
	one, all := r.Dir+"/app.dump", r.Dir+"/all.sql"
	r.Run("pg_dump", "--format=custom", "--file", one, "app")
	r.Run("pg_dumpall", "--file", all)

	for name, restore := range map[string]func(*rig){
		"pg_dump": func(fresh *rig) {
			fresh.setUp(Setup{})
			fresh.Run("pg_restore", "--exit-on-error", "--create", "--dbname=postgres", one)
		},
		"pg_dumpall": func(fresh *rig) { fresh.Run("psql", "--no-psqlrc", "--file", all) },
	} {
		fresh := rigOf(t, pgtest.Start(t))
		restore(fresh)
		if _, err := fresh.Try(DefaultRole, "app", wrapperCalls...); err != nil || fresh.Number("app", "SELECT count(*) FROM t") != 10 {
			t.Errorf("%s: %v", name, err)
		}
		fresh.SQL("postgres", "CREATE ROLE other LOGIN")
		fresh.wantDenied("other", "app", wrapperCalls...)
		fresh.setUp(Setup{})
		if _, err := fresh.cluster.Prewarm(t.Context(), r.capture(), nil); err == nil {
			t.Errorf("%s: loaded another cluster's snapshot", name)
		}
	}
}
