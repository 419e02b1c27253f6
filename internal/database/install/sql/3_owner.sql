-- The work behind the public functions. Only the owner may call these.

-- place is the native setval, under a name that the proxy does not rewrite. When
-- it puts a lifted fence back, IDs that are still held become void.
CREATE OR REPLACE FUNCTION seqwire.place(seq regclass, value bigint, called boolean) RETURNS bigint
LANGUAGE sql STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT nextval('seqwire.last_change') FROM seqwire.adopted a
    WHERE a.native = seq AND a.shadow IS NOT NULL AND pg_sequence_last_value(seq) IS DISTINCT FROM value;
    SELECT setval(seq, value, called)
$$;

-- keep makes value the session's currval, and its lastval too if it was drawn.
-- The second setval leaves the session's value alone and hides it from others.
CREATE OR REPLACE FUNCTION seqwire.keep(shadow regclass, value bigint, drawn boolean) RETURNS bigint
LANGUAGE plpgsql STRICT AS $$
BEGIN
    RETURN setval(shadow, value, NOT drawn OR nextval(shadow) IS NOT NULL) + setval(shadow, 0, false);
END
$$;

-- forward moves the store's sequence as setval(value, called) would, unless it
-- is past that already, and reports whether it is there now. IDs that were drawn
-- before and are still held become void.
CREATE OR REPLACE FUNCTION seqwire.forward(a seqwire.adopted, value bigint, called boolean) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name constant text := format('%I.%I', a.store_schema, a.store_name);
    options constant record := pg_sequence_parameters(a.native);
    target constant numeric := CASE WHEN called THEN value ELSE value::numeric - options.increment END;
    moved boolean;
BEGIN
    IF a.kind IS NULL THEN
        RAISE serialization_failure USING MESSAGE = format('sequence %s was adopted during this transaction', a.native);
    ELSIF a.kind IN ('snowflake', 'scrambled') THEN
        RETURN false;
    ELSIF target NOT BETWEEN options.minimum_value AND options.maximum_value THEN
        RETURN seqwire.ask(format('SELECT CASE WHEN is_called THEN 0 ELSE 1 END FROM %s', name), false) = 1;
    ELSIF a.kind = 'daily' THEN
        -- A number from before its day need not be a date at all.
        IF target < seqwire.ask(format('SELECT seqmin FROM pg_sequence WHERE seqrelid = %L::regclass', name), false) THEN
            RETURN false;
        END IF;
    END IF;
    -- A copy is refused only a move that would have an effect.
    IF seqwire.is_copy() THEN
        IF sign(target - seqwire.ask(format('SELECT last_value FROM %s', name), false)) <> sign(options.increment) THEN
            RETURN false;
        END IF;
    END IF;
    moved := seqwire.ask(format('SELECT seqwire.advance(%L, %L)', name, target), true) = target;
    PERFORM nextval('seqwire.last_change');
    RETURN moved;
END
$$;

-- refence parks a native sequence again after setval, ALTER SEQUENCE or
-- TRUNCATE moved it, and takes the store's sequence forward to where it was put.
-- The caller holds a lock on it.
CREATE OR REPLACE FUNCTION seqwire.refence(a seqwire.adopted) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    options constant record := pg_sequence_parameters(a.native);
    fence constant bigint := CASE WHEN options.increment > 0 THEN options.maximum_value ELSE options.minimum_value END;
    value bigint;
    called boolean;
BEGIN
    EXECUTE format('SELECT last_value, is_called FROM %s', a.native) INTO value, called;
    IF value = fence AND called THEN
        RETURN fence;
    END IF;
    IF value IS DISTINCT FROM a.fence THEN
        BEGIN
            IF NOT seqwire.forward(a, value, called) THEN
                RAISE NOTICE 'sequence % is adopted by seqwire and only moves forward', a.native;
            END IF;
        EXCEPTION WHEN insufficient_privilege OR data_exception THEN
            RAISE WARNING 'sequence % was set to %, but seqwire did not follow: %', a.native, value, SQLERRM;
        END;
    END IF;
    RETURN setval(a.native, fence, true);
END
$$;

-- hold locks a sequence as nextval does, so that its owner cannot change until
-- the transaction ends, and returns its adoption.
CREATE OR REPLACE FUNCTION seqwire.hold(seq regclass, action text) RETURNS seqwire.adopted
LANGUAGE plpgsql STRICT AS $$
DECLARE
    a seqwire.adopted;
    parked bigint;
BEGIN
    -- adopt grants this before it does anything else.
    IF has_sequence_privilege(seq, 'SELECT') IS NOT TRUE THEN
        RETURN a;
    END IF;
    parked := pg_sequence_last_value(seq);
    a := seqwire.adoption(seq);
    IF a.shadow IS NULL THEN
        RETURN a;
    END IF;
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = format('cannot execute %s() in a read-only transaction', action);
    END IF;
    IF (parked = a.fence) IS NOT TRUE THEN
        PERFORM seqwire.refence(a);
    END IF;
    RETURN a;
END
$$;

-- draw returns the store's next value, or NULL if the database owns the sequence.
CREATE OR REPLACE FUNCTION seqwire.draw(seq regclass) RETURNS bigint
LANGUAGE plpgsql STRICT AS $$
DECLARE
    a constant seqwire.adopted := seqwire.hold(seq, 'nextval');
BEGIN
    IF a.shadow IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN seqwire.keep(a.shadow::regclass, seqwire.supply({{template "store name"}}, a), true);
END
$$;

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
    RAISE WARNING 'sequence % keeps its limit of % in seqwire: %', name, present, SQLERRM
        USING HINT = format('In database seqwire, run %s.', statement);
END
$$;

-- after_alter keeps the fence up, and the store in step, through ALTER SEQUENCE.
CREATE OR REPLACE FUNCTION seqwire.after_alter() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    a seqwire.adopted;
    options record;
    name text;
    parked bigint;
BEGIN
    IF current_setting('seqwire.moving', true) = 'on' THEN
        RETURN;
    END IF;
    FOR a IN SELECT DISTINCT x.* FROM pg_event_trigger_ddl_commands() c, seqwire.adoption(c.objid) x
             WHERE c.object_type = 'sequence' AND x.shadow IS NOT NULL LOOP
        options := pg_sequence_parameters(a.native);
        name := format('%I.%I', a.store_schema, a.store_name);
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
        parked := seqwire.refence(a);
        IF a.kind IN ('plain', 'ordered') AND sign(parked::numeric - a.fence) = sign(options.increment) THEN
            PERFORM seqwire.widen(name, options.data_type, options.increment, parked);
        END IF;
        UPDATE seqwire.adopted SET fence = parked, increment = options.increment
        WHERE native::oid = a.native::oid AND (fence, increment) <> (parked, options.increment);
    END LOOP;
END
$$;

-- after_drop forgets adopted sequences that were dropped. The store keeps its
-- own, which other databases may share.
CREATE OR REPLACE FUNCTION seqwire.after_drop() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    gone text;
BEGIN
    IF current_setting('seqwire.moving', true) = 'on' OR to_regclass('seqwire.adopted') IS NULL
       OR NOT EXISTS (SELECT FROM pg_event_trigger_dropped_objects() WHERE object_type = 'sequence') THEN
        RETURN;
    END IF;
    FOR gone IN DELETE FROM seqwire.adopted
                WHERE native::oid IN (SELECT objid FROM pg_event_trigger_dropped_objects() WHERE object_type = 'sequence')
                RETURNING shadow LOOP
        IF to_regclass(gone) IS NOT NULL THEN
            EXECUTE format('DROP SEQUENCE %s', to_regclass(gone));
        END IF;
        IF {{template "mark" "gone"}} IS NOT NULL THEN
            EXECUTE format('DROP SEQUENCE %s', {{template "mark" "gone"}});
        END IF;
    END LOOP;
END
$$;
