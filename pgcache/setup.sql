DO $setup$
DECLARE
    agent     CONSTANT text := current_setting('headroom.agent');
    mark      CONSTANT text := 'Created by headroom pg setup';
    extension text;
    home      pg_namespace;
    homes     text[];
    found_one record;
BEGIN
    IF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        RAISE 'role "%" is not a superuser', current_user
            USING HINT = 'Run set-up as one, such as postgres.';
    END IF;

    -- The agent logs in and can do nothing but call the wrappers. Their owner
    -- can read tables, as pg_prewarm demands, and nobody can become it.
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = agent) THEN
        EXECUTE format('CREATE ROLE %I LOGIN', agent);
        EXECUTE format('COMMENT ON ROLE %I IS %L', agent, mark);
    END IF;
    IF to_regrole('headroom_owner') IS NULL THEN
        CREATE ROLE headroom_owner NOLOGIN;
        EXECUTE format('COMMENT ON ROLE headroom_owner IS %L', mark);
    END IF;
    IF EXISTS (SELECT FROM pg_roles r WHERE rolname = 'headroom_owner'
               AND (rolcanlogin OR EXISTS (SELECT FROM pg_auth_members WHERE roleid = r.oid))) THEN
        RAISE 'role "headroom_owner" can log in or has members, who could then read every table'
            USING HINT = 'Rename that role, or make it NOLOGIN and revoke it from its members.';
    END IF;
    IF to_regrole('pg_read_all_data') IS NULL THEN
        ALTER ROLE headroom_owner SUPERUSER; -- version 13 has nothing narrower
    ELSE
        ALTER ROLE headroom_owner NOSUPERUSER INHERIT;
        GRANT pg_read_all_data, pg_monitor TO headroom_owner;
    END IF;
    IF NOT has_database_privilege(agent, current_database(), 'CONNECT') THEN
        EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), agent);
    END IF;

    -- A schema of our own, closed to all, whatever the default privileges say.
    IF to_regnamespace('headroom') IS NULL THEN
        CREATE SCHEMA headroom;
        FOR found_one IN
            SELECT DISTINCT grantee FROM pg_namespace, aclexplode(nspacl)
            WHERE nspname = 'headroom' AND grantee <> nspowner
        LOOP
            EXECUTE format('REVOKE ALL ON SCHEMA headroom FROM %s',
                           coalesce(nullif(found_one.grantee, 0)::regrole::text, 'PUBLIC'));
        END LOOP;
    END IF;

    -- Whoever can write to a schema that the wrappers use could take their rights.
    FOREACH extension IN ARRAY ARRAY['', 'pg_prewarm', 'pg_buffercache'] LOOP
        IF extension <> '' THEN
            EXECUTE format('CREATE EXTENSION IF NOT EXISTS %I SCHEMA headroom', extension);
        END IF;
        SELECT * INTO STRICT home FROM pg_namespace WHERE oid = coalesce(
            (SELECT extnamespace FROM pg_extension WHERE extname = extension), 'headroom'::regnamespace);
        SELECT coalesce(r.rolname, 'PUBLIC') AS name INTO found_one
        FROM (SELECT home.nspowner
              UNION SELECT grantee FROM aclexplode(home.nspacl) WHERE privilege_type = 'CREATE') AS writer(id)
        LEFT JOIN pg_roles r ON r.oid = CASE WHEN id = to_regrole('pg_database_owner')
            THEN (SELECT datdba FROM pg_database WHERE datname = current_database()) ELSE id END
        WHERE r.rolsuper IS NOT TRUE;
        IF FOUND THEN
            RAISE 'schema "%" is owned or writable by %, which is not a superuser', home.nspname, found_one.name
                USING HINT = CASE extension WHEN '' THEN 'Rename or drop that schema.' ELSE format(
                    'Move the extension: CREATE SCHEMA IF NOT EXISTS extensions; ALTER EXTENSION %I SET SCHEMA extensions',
                    extension) END;
        END IF;
        homes := homes || home.nspname::text;
    END LOOP;

    -- Made afresh each time, so that no earlier owner or grant survives.
    DROP FUNCTION IF EXISTS headroom.server, headroom.dumps, headroom.usage, headroom.buffers, headroom.prewarm;

    -- Crash recovery empties the pool under the same postmaster, but replaces the checkpointer.
    CREATE FUNCTION headroom.server(OUT started timestamptz, OUT data_directory text)
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
        SELECT min(backend_start), pg_catalog.current_setting('data_directory')
        FROM pg_catalog.pg_stat_get_activity(NULL) WHERE backend_type = 'checkpointer'
    $body$;

    -- A number that changes while any pg_dump gets on: with each statement, and
    -- each row that it copies. Version 13 counts no rows, so there a statement
    -- that waits for no lock has the benefit of the doubt for an hour.
    EXECUTE format($create$
        CREATE FUNCTION headroom.dumps() RETURNS text
        LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %L
    $create$, format($body$
        SELECT sum(hashtext(concat(state_change, %s)))::text
        FROM pg_catalog.pg_stat_get_activity(NULL) a WHERE application_name = 'pg_dump'
    $body$, CASE WHEN to_regclass('pg_stat_progress_copy') IS NULL
        THEN $$CASE WHEN state = 'active' AND wait_event_type IS DISTINCT FROM 'Lock'
                    THEN least(now(), state_change + '1 hour') END$$
        ELSE '(SELECT bytes_processed FROM pg_catalog.pg_stat_progress_copy WHERE pid = a.pid)' END));

    -- Buffers in use, by usage count. The summaries arrived in pg_buffercache 1.4,
    -- which an upgraded server may lack.
    EXECUTE format($create$
        CREATE FUNCTION headroom.usage(OUT usage int, OUT buffers int8, OUT dirty int8) RETURNS SETOF record
        LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET work_mem = '32MB' AS %L
    $create$, format($body$
        BEGIN
            IF (SELECT extversion IN ('1.0', '1.1', '1.2', '1.3') FROM pg_catalog.pg_extension
                WHERE extname = 'pg_buffercache') THEN
                RETURN QUERY SELECT usagecount::int, count(*), count(*) FILTER (WHERE isdirty)
                FROM %1$I.pg_buffercache WHERE usagecount IS NOT NULL GROUP BY 1;
            ELSE
                RETURN QUERY SELECT c.usage_count,
                    greatest(0, c.buffers - CASE c.usage_count WHEN 0 THEN s.buffers_unused ELSE 0 END)::int8,
                    c.dirty::int8
                FROM %1$I.pg_buffercache_usage_counts() c, %1$I.pg_buffercache_summary() s;
            END IF;
        END
    $body$, homes[3]));

    -- One row for each 65,536-block chunk of a fork. A block is four bytes: its
    -- place in the chunk, times eight, plus its usage count.
    EXECUTE format($create$
        CREATE FUNCTION headroom.buffers(OUT db oid, OUT space oid, OUT node oid, OUT fork int2,
                                         OUT chunk int8, OUT blocks bytea) RETURNS SETOF record
        LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET work_mem = '32MB' AS %L
    $create$, format($body$
        SELECT reldatabase, reltablespace, relfilenode, relforknumber, relblocknumber >> 16,
               pg_catalog.string_agg(pg_catalog.int4send((relblocknumber & 65535)::int * 8 + usagecount), '')
        FROM %I.pg_buffercache WHERE relfilenode IS NOT NULL
        GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5
    $body$, homes[3]));

    -- Loads {first,last} ranges of one fork, and says only whether it exists. A
    -- prefetch first keeps the disk's queue full, and leaves nothing for version
    -- 18's I/O workers to do. Each function or operator named here takes catalog
    -- blocks from the pool that is being restored, so there are few.
    EXECUTE format($create$
        CREATE FUNCTION headroom.prewarm(space oid, node oid, fork text, ranges int8[], prefetch bool) RETURNS bool
        LANGUAGE plpgsql STRICT SECURITY DEFINER
        SET search_path = pg_catalog, pg_temp SET maintenance_io_concurrency = 0 AS %L
    $create$, format($body$
        DECLARE
            relation regclass := pg_catalog.pg_filenode_relation(space, node);
            bounds int8[];
            blocks int8;
        BEGIN
            IF relation IS NULL THEN
                RETURN false;
            END IF;
            IF prefetch THEN
                FOREACH bounds SLICE 1 IN ARRAY ranges LOOP
                    blocks := %1$I.pg_prewarm(relation, 'prefetch', fork, bounds[1], bounds[2]);
                END LOOP;
            END IF;
            FOREACH bounds SLICE 1 IN ARRAY ranges LOOP
                blocks := %1$I.pg_prewarm(relation, 'buffer', fork, bounds[1], bounds[2]);
            END LOOP;
            RETURN true;
        END
    $body$, homes[2]));

    ALTER FUNCTION headroom.server OWNER TO headroom_owner;
    ALTER FUNCTION headroom.dumps OWNER TO headroom_owner;
    ALTER FUNCTION headroom.usage OWNER TO headroom_owner;
    ALTER FUNCTION headroom.buffers OWNER TO headroom_owner;
    ALTER FUNCTION headroom.prewarm OWNER TO headroom_owner;

    -- New functions are open to PUBLIC, and so are pg_prewarm's own. Those of an
    -- extension that lives elsewhere are somebody else's, and stay as they are.
    FOR found_one IN
        SELECT DISTINCT p.oid::regprocedure AS routine, grantee
        FROM pg_proc p, aclexplode(coalesce(proacl, acldefault('f', proowner)))
        WHERE pronamespace = 'headroom'::regnamespace AND grantee <> proowner
          AND (proowner = 'headroom_owner'::regrole OR grantee <> 'pg_monitor'::regrole)
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM %s', found_one.routine,
                       coalesce(nullif(found_one.grantee, 0)::regrole::text, 'PUBLIC'));
    END LOOP;
    EXECUTE format('GRANT EXECUTE ON FUNCTION %I.pg_prewarm(regclass, text, text, int8, int8) TO headroom_owner', homes[2]);
    EXECUTE format('GRANT USAGE ON SCHEMA headroom TO %I', agent);
    EXECUTE format('GRANT EXECUTE ON FUNCTION headroom.server, headroom.dumps, headroom.usage, headroom.buffers, '
                   'headroom.prewarm TO %I', agent);
END
$setup$;
