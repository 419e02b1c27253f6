-- The guard of a delegated database. Inside a migration's own transaction, it gives a new
-- sequence a range, and puts back bounds that were lifted. SET seqwire.guard = off turns it off.

-- range_for asks seqwire for a sequence's MINVALUE, MAXVALUE, START and next value.
-- The answer is empty if it may stay as it is.
CREATE OR REPLACE FUNCTION seqwire.range_for(sequence regclass, created boolean, last bigint, called boolean, caller seqwire.caller) RETURNS bigint[]
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    cluster bigint := 0;
    question jsonb;
    detail text;
BEGIN
    IF has_function_privilege('pg_control_system()', 'EXECUTE') THEN
        cluster := (pg_control_system()).system_identifier;
    END IF;
    SELECT to_jsonb(q) INTO question FROM (
        SELECT jsonb_build_object('id', cluster || '/' || db.oid, 'started', (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint) AS database,
               created, last, called, c.oid::bigint, nspname AS schema, c.relname AS name, format_type(seqtypid, NULL) AS type,
               seqstart AS start, seqincrement AS increment, seqmin AS min, seqmax AS max, deptype = 'i' AS identity, t.relname AS table,
               CASE WHEN deptype = 'i' OR atthasdef THEN format('%s.%I', attrelid::regclass, attname) END AS feeds,
               CASE WHEN attname IS NOT NULL THEN jsonb_build_array(jsonb_build_object(
                   'table', attrelid::regclass, 'name', quote_ident(attname), 'type', format_type(atttypid, atttypmod),
                   'hazard', CASE WHEN EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = attrelid AND partstrat <> 'h'
                                                   AND (attnum = ANY (partattrs) OR partexprs::text ~ (':varattno ' || attnum || ' ')))
                                    OR EXISTS (SELECT FROM pg_constraint k WHERE conrelid = attrelid AND conkey = ARRAY[attnum] AND pg_get_constraintdef(k.oid) ~ ' <=? ')
                                  THEN 'has a limit' END)) END AS columns
        FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_database db ON datname = current_database()
        LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = c.oid AND refclassid = classid AND deptype IN ('a', 'i')
        LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid LEFT JOIN pg_class t ON t.oid = attrelid
        WHERE seqrelid = sequence AND pg_has_role(caller, c.relowner, 'USAGE') AND NOT seqcycle AND c.relpersistence <> 't'
          AND nspname <> 'seqwire' AND NOT seqwire.is_handle(sequence)) q;
    RETURN CASE WHEN question IS NOT NULL THEN seqwire.ask(format('SELECT seqwire.range_for(%L)', question), fresh => true) END;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = format('cannot give sequence %s a range: %s', sequence, SQLERRM), DETAIL = detail,
        HINT = 'Without one it repeats other databases'' keys. Check that seqwire is running, or SET seqwire.guard = off, and run "seqwire delegate" before any insert.';
END $$;

-- guard runs with the migration's own rights and search_path, which other event triggers may rely on.
CREATE OR REPLACE FUNCTION seqwire.guard() RETURNS event_trigger
LANGUAGE plpgsql AS $$
DECLARE
    changed record;
    s record;
    bounds bigint[];
BEGIN
    IF seqwire.mode() <> 'tied' OR NOT coalesce(nullif(current_setting('seqwire.guard', true), '')::boolean, true) THEN
        RETURN;
    END IF;
    FOR changed IN SELECT objid::regclass AS sequence, bool_or(command_tag = 'CREATE SEQUENCE') AS created FROM pg_event_trigger_ddl_commands()
                   WHERE command_tag IN ('CREATE SEQUENCE', 'ALTER SEQUENCE') AND object_type = 'sequence' AND NOT in_extension
                     AND has_sequence_privilege(objid, 'SELECT') GROUP BY objid ORDER BY objid LOOP
        EXECUTE format('SELECT * FROM %s, pg_catalog.pg_sequence WHERE seqrelid = %s', changed.sequence, changed.sequence::oid) INTO s;
        bounds := seqwire.range_for(changed.sequence, changed.created, s.last_value, s.is_called, current_user::seqwire.caller);
        IF cardinality(bounds) > 0 THEN
            -- drizzle-kit sets an identity's MINVALUE, MAXVALUE and START one by one, and the last would
            -- fail inside the range. So the bound that the sequence has passed is put back only with START.
            IF tg_tag = 'ALTER TABLE' AND NOT changed.created AND bounds[3] = s.seqstart THEN
                bounds := CASE WHEN s.seqincrement > 0 THEN ARRAY[s.seqmin, bounds[2]] ELSE ARRAY[bounds[1], s.seqmax] END || bounds[3:4];
            END IF;
            SET LOCAL seqwire.guard = off;
            EXECUTE format('ALTER SEQUENCE %s MINVALUE %s MAXVALUE %s START WITH %s RESTART WITH %s', changed.sequence, bounds[1], bounds[2], bounds[3], bounds[4]);
            SET LOCAL seqwire.guard = on;
        END IF;
    END LOOP;
END $$;

-- ADD COLUMN fills a serial column before its command ends, and just after table_rewrite.
BEGIN
    DROP EVENT TRIGGER IF EXISTS seqwire_guard;
    DROP EVENT TRIGGER IF EXISTS seqwire_guard_rewrite;
    CREATE EVENT TRIGGER seqwire_guard ON ddl_command_end
        WHEN TAG IN ('CREATE SEQUENCE', 'ALTER SEQUENCE', 'CREATE TABLE', 'ALTER TABLE', 'CREATE SCHEMA') EXECUTE FUNCTION seqwire.guard();
    CREATE EVENT TRIGGER seqwire_guard_rewrite ON table_rewrite EXECUTE FUNCTION seqwire.guard();
EXCEPTION WHEN insufficient_privilege THEN
    NULL; -- install says so
END;
