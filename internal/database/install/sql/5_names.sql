-- The functions that take a name as text. If the database has a relation of
-- that name they mean it, and otherwise a sequence that only seqwire has.

CREATE {{.Unlogged}} SEQUENCE IF NOT EXISTS seqwire.last_other MINVALUE -9223372036854775808 CYCLE;

-- store_name returns the qualified name of a sequence that only seqwire has.
CREATE OR REPLACE FUNCTION seqwire.store_name(name text) RETURNS text
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts text[] := parse_ident(name)::pg_catalog.name[];
    qualified text;
BEGIN
    IF cardinality(parts) = 1 THEN
        parts := 'public'::text || parts;
    END IF;
    qualified := format('%I.%I', parts[1], parts[2]);
    -- Otherwise this would be a way around a native sequence's privileges.
    IF cardinality(parts) > 2 OR to_regclass(qualified) IS NOT NULL
       OR EXISTS (SELECT FROM seqwire.adopted WHERE store_schema = parts[1] AND store_name = parts[2]) THEN
        RAISE undefined_table USING MESSAGE = format('relation "%s" does not exist', name);
    END IF;
    RETURN qualified;
END
$$;

-- Such a sequence has no shadow of its own, so a setting holds its currval.
CREATE OR REPLACE FUNCTION seqwire.store_setting(name text) RETURNS text
LANGUAGE sql STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'seqwire.currval_' || encode(convert_to(name, 'UTF8'), 'hex')
$$;

CREATE OR REPLACE FUNCTION seqwire.remember(name text, value bigint) RETURNS boolean
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config(seqwire.store_setting(seqwire.store_name(name)), value::text, false);
    IF current_setting('transaction_read_only')::boolean THEN
        RETURN false;
    END IF;
    PERFORM seqwire.keep('seqwire.last_other', value, true), {{template "overtake"}};
    RETURN true;
EXCEPTION WHEN undefined_table THEN
    RETURN true;
END
$$;

CREATE OR REPLACE FUNCTION seqwire.store_nextval(name text) RETURNS bigint
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    qualified constant text := seqwire.store_name(name);
    value bigint;
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'cannot execute nextval() in a read-only transaction';
    END IF;
    value := seqwire.supply(qualified, NULL);
    PERFORM set_config(seqwire.store_setting(qualified), value::text, false);
    RETURN seqwire.keep('seqwire.last_other', value, true);
END
$$;

CREATE OR REPLACE FUNCTION seqwire.store_currval(name text) RETURNS bigint
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value constant text := current_setting(seqwire.store_setting(seqwire.store_name(name)), true);
BEGIN
    IF coalesce(value, '') = '' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('currval of sequence "%s" is not yet defined in this session', name);
    END IF;
    RETURN value;
END
$$;

CREATE OR REPLACE FUNCTION seqwire.store_setval(name text) RETURNS bigint
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE undefined_table USING MESSAGE = format('relation "%s" does not exist', name),
        HINT = 'Set a sequence that only seqwire has in database seqwire.';
END
$$;

-- These resolve the name by the caller's search_path, so they do not set one.
-- They run with the caller's rights and qualify all that they use.

CREATE OR REPLACE FUNCTION seqwire.nextval(name text) RETURNS bigint
LANGUAGE sql AS $$
    SELECT coalesce(seqwire.nextval(pg_catalog.to_regclass($1)), seqwire.store_nextval($1))
$$;

CREATE OR REPLACE FUNCTION seqwire.currval(name text) RETURNS bigint
LANGUAGE sql AS $$
    SELECT coalesce(seqwire.currval(pg_catalog.to_regclass($1)), seqwire.store_currval($1))
$$;

CREATE OR REPLACE FUNCTION seqwire.setval(name text, value bigint, called boolean DEFAULT true) RETURNS bigint
LANGUAGE sql STRICT AS $$
    SELECT coalesce(seqwire.setval(pg_catalog.to_regclass($1), $2, $3), seqwire.store_setval($1))
$$;
