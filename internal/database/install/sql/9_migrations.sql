-- The event triggers, which keep an adoption whole through a migration.
{{- define "moving"}}current_setting('seqwire.moving', true) = 'on'{{end}}
{{- /* A change to seqwire.adopted would reach its subscribers, so there it is left to adopt. */}}
{{- define "published"}}EXISTS (SELECT FROM pg_publication WHERE puballtables){{end}}

-- widen takes the limit of the store's sequence out to a native one's, as when a
-- key becomes bigint. It never brings it in, since other databases may share it.
CREATE OR REPLACE FUNCTION seqwire.widen(name text, type regtype, increment bigint, wanted bigint) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    bound constant text := CASE WHEN increment > 0 THEN 'MAX' ELSE 'MIN' END;
    present constant bigint := seqwire.ask(format('SELECT seq%s FROM pg_sequence WHERE seqrelid = %L::regclass', bound, name), false);
    statement constant text := format('ALTER SEQUENCE %s AS %s %sVALUE %s', name, type, bound, wanted);
BEGIN
    IF sign(wanted::numeric - present) = sign(increment) THEN
        PERFORM seqwire.ask('SELECT 1; ' || statement, true);
    END IF;
EXCEPTION WHEN insufficient_privilege OR data_exception THEN
    -- A copy is where a migration is rehearsed.
    IF seqwire.is_copy() THEN
        RAISE WARNING 'sequence % keeps its limit of % in seqwire: %', name, present, SQLERRM;
    ELSE
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('cannot widen sequence %s in seqwire: %s', name, SQLERRM),
            HINT = format('In database seqwire, run %s. Then run this again.', statement);
    END IF;
END
$$;

-- before_alter lets a sequence be narrowed, which its fence would prevent. It
-- puts the sequence at its true position, for PostgreSQL to judge the new limits
-- by. No other session sees that, and after_alter or a rollback undoes it.
--
-- PostgreSQL does not say which sequence is about to be altered, so this takes
-- each that the query names and that the session may alter.
CREATE OR REPLACE FUNCTION seqwire.before_alter() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    retyping constant text := current_setting('seqwire.retyping', true);
    statements text;
    words text[];
    s record;
    here bigint;
    lowered oid[] := '{}';
BEGIN
    IF {{template "moving"}} THEN
        RETURN;
    END IF;
    SELECT string_agg(part, ' ') INTO statements FROM unnest(string_to_array(current_query(), ';')) part
    WHERE part ~* '\msequence\M' AND part ~* '\m(as\s+(?!\s*(bigint|int8)\M)|(max|min)value\M)';
    words := regexp_split_to_array(lower(statements), '[^[:alnum:]_]+');
    FOR s IN SELECT a.*, q.* FROM seqwire.adopted a JOIN pg_class c ON c.oid = a.native JOIN pg_sequence q ON q.seqrelid = c.oid
             WHERE CASE WHEN retyping <> '' THEN c.oid::text = retyping
                        ELSE regexp_split_to_array(lower(c.relname), '[^[:alnum:]_]+') <@ (words || ''::text) AND words IS NOT NULL END
               AND to_regclass(a.shadow) IS NOT NULL AND pg_has_role(session_user, c.relowner, 'MEMBER') ORDER BY c.oid LOOP
        -- This takes the lock, and makes a rollback undo the setval.
        PERFORM set_config('seqwire.moving', 'on', true);
        EXECUTE format('ALTER SEQUENCE %s CACHE %s', s.native, s.seqcache);
        PERFORM set_config('seqwire.moving', '', true), seqwire.refence(seqwire.adoption(s.native));
        here := CASE WHEN s.kind IN ('plain', 'ordered')
                     THEN seqwire.ask(format('SELECT last_value FROM %I.%I', s.store_schema, s.store_name), false) ELSE s.seqstart END;
        PERFORM setval(s.native, least(greatest(here, s.seqmin), s.seqmax));
        lowered := lowered || s.seqrelid;
    END LOOP;
    PERFORM set_config('seqwire.lowered', lowered::text, true);
END
$$;

-- after_alter keeps the fence up, and the store in step, through ALTER SEQUENCE.
CREATE OR REPLACE FUNCTION seqwire.after_alter() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lowered constant oid[] := nullif(current_setting('seqwire.lowered', true), '');
    a seqwire.adopted;
    options record;
    name text;
    parked bigint;
    here bigint;
BEGIN
    IF {{template "moving"}} THEN
        RETURN;
    END IF;
    -- One that RESTART has moved since has no last value, and is left to refence.
    PERFORM setval(seqrelid, CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END) FROM pg_sequence
    WHERE seqrelid = ANY (lowered) AND CASE WHEN (seqwire.adoption(seqrelid)).shadow IS NOT NULL THEN pg_sequence_last_value(seqrelid) IS NOT NULL END;
    PERFORM set_config('seqwire.lowered', '', true);

    FOR a IN SELECT DISTINCT x.* FROM pg_event_trigger_ddl_commands() c, seqwire.adoption(c.objid) x
             WHERE c.object_type = 'sequence' AND x.shadow IS NOT NULL LOOP
        options := pg_sequence_parameters(a.native);
        name := format('%I.%I', a.store_schema, a.store_name);
        parked := CASE WHEN options.increment > 0 THEN options.maximum_value ELSE options.minimum_value END;
        IF options.cycle_option THEN
            RAISE feature_not_supported USING MESSAGE = format('cannot set CYCLE on %s, which seqwire has adopted', a.native),
                HINT = 'Run "seqwire release" first.';
        END IF;
        -- Hibernate takes a value as a block of this many.
        IF options.increment <> a.increment THEN
            IF options.increment <> seqwire.ask(format('SELECT seqincrement FROM pg_sequence WHERE seqrelid = %L::regclass', name), false) THEN
                RAISE feature_not_supported USING MESSAGE = format('cannot change the increment of %s here, because seqwire has adopted it', a.native),
                    HINT = format('In database seqwire, run ALTER SEQUENCE %s INCREMENT BY %s. Then run this again.', name, options.increment);
            END IF;
        END IF;
        IF sign(parked::numeric - a.fence) = sign(options.increment) THEN
            IF a.kind IN ('plain', 'ordered') THEN
                PERFORM seqwire.widen(name, options.data_type, options.increment, parked);
            END IF;
        ELSIF parked <> a.fence THEN
            IF a.cycles OR a.kind NOT IN ('plain', 'ordered') THEN
                RAISE feature_not_supported USING MESSAGE = format('cannot narrow %s, which seqwire has adopted as a %s sequence',
                    a.native, CASE WHEN a.cycles THEN 'cycling' ELSE a.kind END), HINT = 'Run "seqwire release" first.';
            END IF;
            here := seqwire.ask(format('SELECT last_value FROM %s', name), false);
            IF sign(here::numeric - parked) = sign(options.increment) THEN
                RAISE invalid_parameter_value USING MESSAGE = format('cannot limit %s to %s, because it has reached %s in seqwire', a.native, parked, here),
                    HINT = 'An adopted sequence only moves forward. To restart it, run "seqwire release" first.';
            END IF;
        END IF;
        PERFORM seqwire.refence(a);
        CONTINUE WHEN ((a.fence, a.increment) <> (parked, options.increment)) IS NOT TRUE;
        IF {{template "published"}} THEN
            RAISE NOTICE 'inserts that use % are slower until "seqwire adopt" is run again', a.native;
        ELSE
            UPDATE seqwire.adopted SET fence = parked, increment = options.increment WHERE native::oid = a.native::oid;
        END IF;
    END LOOP;
END
$$;

-- after_table gives an adopted identity's sequence the type of its column, as
-- PostgreSQL would, and points a new default at seqwire. It runs as the caller,
-- and alters only what that role could.
CREATE OR REPLACE FUNCTION seqwire.after_table() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off SET standard_conforming_strings = on AS $$
DECLARE
    tables oid[];
    c record;
BEGIN
    IF {{template "moving"}} OR NOT EXISTS (SELECT FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
            WHERE nspname = 'seqwire' AND relname = 'adopted' AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(t.oid, 'SELECT')) THEN
        RETURN;
    END IF;
    tables := ARRAY(
        WITH RECURSIVE altered (relation) AS (
            SELECT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass
            UNION SELECT inhrelid FROM altered JOIN pg_inherits ON inhparent = relation)
        SELECT oid FROM altered JOIN pg_class ON oid = relation WHERE relpersistence <> 't' AND pg_has_role(relowner, 'USAGE'));

    FOR c IN SELECT a.native, t.atttypid::regtype AS type FROM pg_depend d
             JOIN pg_attribute t ON t.attrelid = d.refobjid AND t.attnum = d.refobjsubid
             JOIN pg_sequence s ON s.seqrelid = d.objid JOIN seqwire.adopted a ON a.native::oid = d.objid
             WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = ANY (tables) AND d.deptype = 'a'
               AND a.identity <> '' AND t.atttypid <> s.seqtypid AND t.atttypid = ANY ('{int2,int4,int8}'::regtype[]) LOOP
        PERFORM set_config('seqwire.retyping', c.native::oid::text, true);
        EXECUTE format('ALTER SEQUENCE %s AS %s', c.native, c.type);
        PERFORM set_config('seqwire.retyping', '', true);
    END LOOP;

    FOR c IN SELECT f.adrelid::regclass AS relation, t.attname, pg_get_expr(f.adbin, f.adrelid) AS expression,
                    format('(?<![\w.$"])(next|curr|set)val\(''(%s)''::regclass',
                           string_agg(regexp_replace(replace(a.native::text, '''', ''''''), '[[:punct:]]', '\\\&', 'g'), '|')) AS calls
             FROM pg_attrdef f JOIN pg_attribute t ON t.attrelid = f.adrelid AND t.attnum = f.adnum
             JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid AND d.refclassid = 'pg_class'::regclass
             JOIN seqwire.adopted a ON a.native::oid = d.refobjid AND a.state = 'adopted'
             WHERE f.adrelid = ANY (tables) GROUP BY 1, 2, 3 LOOP
        CONTINUE WHEN c.expression !~ c.calls;
        PERFORM set_config('seqwire.moving', 'on', true);
        EXECUTE format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT %s', c.relation, c.attname, regexp_replace(c.expression, c.calls, 'seqwire.\&', 'g'));
        PERFORM set_config('seqwire.moving', '', true);
    END LOOP;
END
$$;

-- after_drop forgets adopted sequences that were dropped. The store keeps its
-- own, which other databases may share.
CREATE OR REPLACE FUNCTION seqwire.after_drop() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped constant oid[] := ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects() WHERE object_type = 'sequence');
    name text;
    gone regclass;
BEGIN
    IF {{template "moving"}} OR dropped = '{}' OR to_regclass('seqwire.adopted') IS NULL THEN
        RETURN;
    END IF;
    -- A migration that rebuilds a table would otherwise leave the adoption unawares.
    FOR name IN SELECT object_identity FROM pg_event_trigger_dropped_objects() JOIN seqwire.adopted ON native::oid = objid
                WHERE object_type = 'sequence' LOOP
        RAISE WARNING 'sequence % was adopted by seqwire, and one that replaces it is not', name
            USING HINT = 'If other databases share its IDs, run "seqwire adopt" on the new one before it is used.';
    END LOOP;
    FOR gone IN SELECT helper FROM seqwire.adopted, unnest(ARRAY[to_regclass(shadow), {{template "mark" "shadow"}}]) helper
                WHERE native::oid = ANY (dropped) AND helper IS NOT NULL LOOP
        EXECUTE format('DROP SEQUENCE %s', gone);
    END LOOP;
    IF NOT {{template "published"}} THEN
        DELETE FROM seqwire.adopted WHERE native::oid = ANY (dropped);
    END IF;
END
$$;
