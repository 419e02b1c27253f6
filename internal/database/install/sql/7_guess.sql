-- What the proxy asks, on a client's session and inside whatever transaction is
-- open. The functions that resolve a name do so by the caller's search_path, so
-- they set none and qualify all that they use.

-- resolve is to_regclass, but never an error. space is '' for none.
CREATE OR REPLACE FUNCTION seqwire.resolve(space text, name text) RETURNS regclass
LANGUAGE plpgsql STRICT AS $$
BEGIN
    IF pg_catalog.texteq(space, '') THEN
        RETURN pg_catalog.to_regclass(pg_catalog.quote_ident(name));
    ELSIF pg_catalog.texteq(space, 'pg_temp')
          OR pg_catalog.has_schema_privilege(pg_catalog.to_regnamespace(pg_catalog.quote_ident(space)), 'USAGE') THEN
        RETURN pg_catalog.to_regclass(pg_catalog.format('%I.%I', space, name));
    END IF;
    RETURN NULL;
END
$$;

-- source gives the key, stamp and mark of an adopted sequence, and the end of its
-- tickets. It is NULL for any other.
CREATE OR REPLACE FUNCTION seqwire.source(seq regclass) RETURNS jsonb
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    a constant seqwire.adopted := seqwire.adoption(seq);
    name constant text := CASE WHEN a.shadow IS NOT NULL THEN {{template "store name"}} END;
BEGIN
    RETURN CASE WHEN name IS NOT NULL THEN jsonb_build_object('key', {{template "key" "name"}}, 'stamp', {{template "stamp"}},
        'drawn', pg_sequence_last_value({{template "mark" "a.shadow"}}),
        'ticket', CASE WHEN a.fence IS NOT NULL THEN concat_ws(',', seq::oid, a.shadow::regclass::oid,
            coalesce(CASE WHEN a.kind IN ('plain', 'ordered') THEN {{template "mark" "a.shadow"}}::oid END, 0),
            a.fence, {{template "changes"}}, (a.increment > 0)::integer) END) END;
END
$$;

-- describe is guess, once the name is resolved.
CREATE OR REPLACE FUNCTION seqwire.describe(rel regclass, space text, name text) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    guess jsonb := jsonb_build_object('relation', rel::bigint, 'store', {{literal .Store}}, 'verifier', '{{.Verifier}}',
        'acceptsAny', {{.AcceptsAnyDeposit}}, 'callback', {{not .Unavailable}});
    class record;
BEGIN
    IF rel IS NULL THEN
        name := seqwire.store_name(format('%I.%I', coalesce(nullif(space, ''), 'public'), name));
        RETURN guess || jsonb_build_object('sequence', jsonb_build_object('key', {{template "key" "name"}}));
    END IF;
    SELECT relkind, relhasrules INTO class FROM pg_class WHERE oid = rel;
    IF class.relkind = 'S' THEN
        RETURN guess || jsonb_build_object('sequence', CASE WHEN has_sequence_privilege(rel, 'USAGE, UPDATE') THEN seqwire.source(rel) END);
    END IF;
    guess := guess || jsonb_build_object('waits',
        class.relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = rel AND {{template "before insert"}}));
    RETURN guess || jsonb_build_object('columns', (
        SELECT jsonb_agg(source || jsonb_build_object('name', encode(convert_to(attname, 'UTF8'), 'hex'), 'position',
            (SELECT count(*) FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND attnum < d.adnum AND NOT attisdropped)))
        FROM pg_attrdef d
        JOIN pg_attribute ON attrelid = d.adrelid AND attnum = d.adnum
        JOIN pg_depend calls ON calls.classid = 'pg_attrdef'::regclass AND calls.objid = d.oid AND calls.refclassid = 'pg_proc'::regclass,
        LATERAL (
            SELECT '{"key": "#", "ticket": "0"}'::jsonb WHERE calls.refobjid = {{template "snowflake_id"}}
            UNION ALL
            SELECT seqwire.source(named.refobjid) FROM pg_depend named
            WHERE named.classid = 'pg_attrdef'::regclass AND named.objid = d.oid AND named.refclassid = 'pg_class'::regclass
              AND named.refobjsubid = 0
              AND calls.refobjid IN ('seqwire.nextval(regclass)'::regprocedure, 'seqwire.identity_nextval(regclass)'::regprocedure)
        ) s (source)
        WHERE d.adrelid = rel AND source IS NOT NULL AND has_any_column_privilege(rel, 'INSERT')));
EXCEPTION WHEN OTHERS THEN
    RETURN guess;
END
$$;

-- guess says which IDs of ours a table's defaults or a sequence would take. The
-- proxy deposits accordingly, and no result depends on its being right. The
-- answer is ASCII, which no client encoding alters.
CREATE OR REPLACE FUNCTION seqwire.guess(space text, name text) RETURNS jsonb
LANGUAGE plpgsql STRICT AS $$
BEGIN
    RETURN seqwire.describe(seqwire.resolve(space, name), space, name);
END
$$;

CREATE OR REPLACE FUNCTION seqwire.confirm_adopted(claim seqwire.usable, key text, stamp text, value bigint, token text) RETURNS boolean
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    a constant seqwire.adopted := seqwire.hold(seqwire.claimed(claim), 'nextval');
    name constant text := CASE WHEN a.shadow IS NOT NULL THEN {{template "store name"}} END;
    mark constant regclass := CASE WHEN a.kind IN ('plain', 'ordered') THEN {{template "mark" "a.shadow"}} END;
BEGIN
    IF name IS NULL OR key <> {{template "key" "name"}} OR stamp <> {{template "stamp"}}
       OR sign(value::numeric - a.fence) = sign(a.increment) OR {{.IsNoToken "token"}} THEN
        RETURN false;
    END IF;
    -- Setting the mark makes the commit wait for the disk, so like a native
    -- sequence this does it once in 32 values.
    IF mark IS NOT NULL AND ((value::numeric - pg_sequence_last_value(mark)) * sign(a.increment::numeric) >= 32) IS NOT FALSE THEN
        PERFORM setval(mark, value);
    END IF;
    RETURN seqwire.keep(a.shadow::regclass, value, true) + {{template "overtake"}} IS NOT NULL;
END
$$;

CREATE OR REPLACE FUNCTION seqwire.confirm_resolved(seq regclass, space text, name text, key text, stamp text, value bigint, token text) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RETURN false;
    ELSIF seq IS NOT NULL THEN
        RETURN seqwire.confirm_adopted({{template "claim"}}, key, stamp, value, token);
    ELSIF {{.IsNoToken "token"}} THEN
        RETURN false;
    END IF;
    name := seqwire.store_name(format('%I.%I', coalesce(nullif(space, ''), 'public'), name));
    -- With a stamp, the value is from an adopted sequence that has since been dropped.
    RETURN stamp = '' AND key = {{template "key" "name"}} AND seqwire.remember(name, value);
EXCEPTION WHEN insufficient_privilege OR wrong_object_type OR undefined_table OR internal_error THEN
    RETURN false; -- the statement itself will meet the error, if there is one
END
$$;

-- confirm reports whether nextval of a name could now return a value that the
-- proxy drew from this source, and if so makes it the session's currval. Only a
-- proxy on the database's store has the token.
CREATE OR REPLACE FUNCTION seqwire.confirm(space text, name text, key text, stamp text, value bigint, token text) RETURNS boolean
LANGUAGE plpgsql STRICT AS $$
BEGIN
    RETURN seqwire.confirm_resolved(seqwire.resolve(space, name), space, name, key, stamp, value, token);
END
$$;
