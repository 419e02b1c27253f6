-- The work behind the public functions. Only the owner may call these.

-- place is the native setval, under a name that the proxy does not rewrite. When
-- it puts a lifted fence back, IDs that are still held become void.
CREATE OR REPLACE FUNCTION seqwire.place(seq regclass, value bigint, called boolean) RETURNS bigint
LANGUAGE sql STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT setval('seqwire.last_change', {{template "micros"}}) FROM seqwire.adopted a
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

-- raise_mark notes that the database may hold every value up to this one.
CREATE OR REPLACE FUNCTION seqwire.raise_mark(a seqwire.adopted, value bigint) RETURNS bigint
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT setval(mark, value) FROM {{template "mark" "a.shadow"}} mark
    WHERE a.kind IN ('plain', 'ordered') AND ((value > pg_sequence_last_value(mark)) = (a.increment > 0)) IS NOT FALSE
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
        RAISE serialization_failure USING MESSAGE = format('sequence %s was adopted during this transaction', a.native),
            HINT = 'If it was not, seqwire.adopted has been emptied. Run "seqwire adopt" to repair it.';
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
    PERFORM setval('seqwire.last_change', {{template "micros"}});
    IF moved THEN
        PERFORM seqwire.raise_mark(a, target::bigint);
    END IF;
    RETURN moved;
END
$$;

-- is_fence reports whether a value may have been read from a fence, as pg_dump
-- and last_value show it. To follow it could use up the sequence for every
-- database that shares it. An integer's fence lives on in dumps and scripts
-- after the key has become a bigint.
CREATE OR REPLACE FUNCTION seqwire.is_fence(a seqwire.adopted, value bigint) RETURNS boolean
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT value IN (a.fence, 2147483647, -2147483648, CASE WHEN increment > 0 THEN maximum_value ELSE minimum_value END) IS TRUE
    FROM pg_sequence_parameters(a.native)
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
    moved boolean;
BEGIN
    EXECUTE format('SELECT last_value, is_called FROM %s', a.native) INTO value, called;
    IF value = fence AND called THEN
        RETURN fence;
    END IF;
    IF NOT seqwire.is_fence(a, value) THEN
        BEGIN
            IF NOT seqwire.forward(a, value, called) THEN
                RAISE NOTICE 'sequence % is adopted by seqwire and only moves forward', a.native;
            END IF;
        EXCEPTION WHEN insufficient_privilege OR data_exception THEN
            RAISE WARNING 'sequence % was set to %, but seqwire did not follow: %', a.native, value, SQLERRM;
        END;
        -- No lock keeps out a setval, and the fence would undo one that came meanwhile.
        EXECUTE format('SELECT (last_value, is_called) <> ($1, $2) FROM %s', a.native) INTO moved USING value, called;
        IF moved THEN
            RETURN seqwire.refence(a);
        END IF;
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
    -- adopt grants this before it does anything else, but a migration may revoke it.
    IF has_sequence_privilege(seq, 'SELECT') IS NOT TRUE THEN
        IF (seqwire.adoption(seq)).shadow IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING MESSAGE = format('role %s, which installed seqwire, has lost its privileges on %s', current_user, seq),
                HINT = 'Run "seqwire adopt" to repair it.';
        END IF;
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
        a.fence := seqwire.refence(a);
    END IF;
    RETURN a;
END
$$;

-- draw returns the store's next value, or NULL if the database owns the sequence.
CREATE OR REPLACE FUNCTION seqwire.draw(seq regclass) RETURNS bigint
LANGUAGE plpgsql STRICT AS $$
DECLARE
    a constant seqwire.adopted := seqwire.hold(seq, 'nextval');
    id bigint;
BEGIN
    IF a.shadow IS NULL THEN
        RETURN NULL;
    END IF;
    id := seqwire.supply({{template "store name"}}, a);
    -- The store's limit may be wider, for other databases. The fence may be out of
    -- date, and an identity's limit is its column's.
    IF sign(id::numeric - a.fence) = sign(a.increment) AND (a.identity = '' OR a.fence NOT IN (32767, 2147483647)) THEN
        IF (SELECT id NOT BETWEEN minimum_value AND maximum_value FROM pg_sequence_parameters(seq)) THEN
            RAISE sequence_generator_limit_exceeded USING MESSAGE = format('nextval: reached %s value of sequence "%s" (%s)',
                CASE WHEN a.increment > 0 THEN 'maximum' ELSE 'minimum' END,
                (pg_identify_object_as_address('pg_class'::regclass, seq, 0)).object_names[2], a.fence);
        END IF;
    END IF;
    RETURN seqwire.keep(a.shadow::regclass, id, true);
END
$$;
