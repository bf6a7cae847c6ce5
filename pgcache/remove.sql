DO $remove$
DECLARE
    agent CONSTANT text := current_setting('headroom.agent');
    mark  CONSTANT text := 'Created by headroom pg setup';
    name  text;
BEGIN
    -- Nothing cascades: an object of yours that depends on ours stops the removal.
    IF EXISTS (SELECT FROM pg_namespace n JOIN pg_roles r ON r.oid = nspowner
               WHERE nspname = 'headroom' AND rolsuper) THEN
        DROP FUNCTION IF EXISTS headroom.server, headroom.dumps, headroom.usage, headroom.buffers, headroom.prewarm;
        FOR name IN
            SELECT extname FROM pg_extension
            WHERE extnamespace = 'headroom'::regnamespace AND extname IN ('pg_prewarm', 'pg_buffercache')
        LOOP
            EXECUTE format('DROP EXTENSION %I', name);
        END LOOP;
        DROP SCHEMA headroom;
    END IF;

    -- Only roles that set-up created go, each with the last database that uses it.
    FOR name IN
        SELECT rolname FROM pg_roles
        WHERE rolname IN (agent, 'headroom_owner') AND shobj_description(oid, 'pg_authid') = mark
    LOOP
        EXECUTE format('REVOKE CONNECT ON DATABASE %I FROM %I', current_database(), name);
        IF EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_prewarm') THEN
            EXECUTE format('REVOKE ALL ON FUNCTION %s.pg_prewarm(regclass, text, text, int8, int8) FROM %I',
                (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_prewarm'), name);
        END IF;
        BEGIN
            EXECUTE format('DROP ROLE %I', name);
        EXCEPTION WHEN dependent_objects_still_exist THEN
            NULL;
        END;
    END LOOP;
END
$remove$;
