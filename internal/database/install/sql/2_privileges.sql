-- A SECURITY DEFINER function cannot tell which role called it. So those that
-- act on a sequence take it as one of the domains below, whose check runs as
-- the caller when the argument is made. This claim is dated, because a role
-- could store one and use it after a REVOKE. It is an array, because PL/pgSQL
-- would check a composite again, as the function's owner.
{{- define "now"}}(date_part('epoch', now()) * 1e6)::bigint{{end}}
{{- define "claim"}}ARRAY[seq::bigint, {{template "now"}}]{{end}}

CREATE OR REPLACE FUNCTION seqwire.require(seq regclass, privileges text) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    IF NOT pg_catalog.has_sequence_privilege(seq, privileges) THEN
        RAISE insufficient_privilege USING MESSAGE = pg_catalog.format('permission denied for sequence %s',
            (pg_catalog.pg_identify_object_as_address('pg_catalog.pg_class'::pg_catalog.regclass, seq, 0)).object_names[2]);
    END IF;
    RETURN true;
END
$$;

-- An identity column needs no privilege on its sequence: it is enough to be
-- allowed to write to the table, to a view, partition or parent of it, or to a
-- table whose rule does.
CREATE OR REPLACE FUNCTION seqwire.require_writer(seq regclass) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[];
    owner oid;
BEGIN
    IF has_sequence_privilege(seq, 'USAGE, UPDATE') THEN
        RETURN true;
    END IF;
    -- By name, because an old snapshot holds the sequence that this one replaced.
    names := (pg_identify_object_as_address('pg_class'::regclass, seq, 0)).object_names;
    SELECT d.refobjid INTO owner
    FROM pg_class c
    JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.refclassid = 'pg_class'::regclass
    WHERE c.relname = names[2]::name AND c.relnamespace = to_regnamespace(quote_ident(names[1]))
      AND (d.deptype = 'i' OR EXISTS (SELECT FROM seqwire.adopted a WHERE a.native::oid = c.oid AND a.identity <> '')
           OR EXISTS (SELECT FROM pg_attrdef f JOIN pg_depend calls ON calls.classid = 'pg_attrdef'::regclass AND calls.objid = f.oid
                      WHERE f.adrelid = d.refobjid AND f.adnum = d.refobjsubid AND calls.refclassid = 'pg_proc'::regclass
                        AND calls.refobjid = 'seqwire.identity_nextval(regclass)'::regprocedure));
    IF has_any_column_privilege(owner, 'INSERT, UPDATE') THEN
        RETURN true;
    END IF;
    RETURN EXISTS (
        WITH RECURSIVE ways (relation, on_delete) AS (
            SELECT owner, false
            UNION SELECT relid, false FROM pg_partition_tree(owner)
            UNION SELECT relid, false FROM pg_partition_ancestors(owner)
            UNION
            SELECT r.ev_class, r.ev_type = '4' FROM ways
            JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = ways.relation
                            AND d.classid = 'pg_rewrite'::regclass
            JOIN pg_rewrite r ON r.oid = d.objid
            JOIN pg_class c ON c.oid = r.ev_class
            -- Anyone can define a view of a table. It writes with its owner's rights.
            WHERE has_any_column_privilege(c.relowner, ways.relation, 'INSERT, UPDATE'))
        SELECT FROM ways WHERE has_any_column_privilege(relation, 'INSERT, UPDATE') OR on_delete AND has_table_privilege(relation, 'DELETE'))
        OR seqwire.require(seq, 'USAGE, UPDATE');
END
$$;

DO $$
BEGIN
    IF to_regtype('seqwire.usable') IS NULL THEN
        CREATE DOMAIN seqwire.usable AS bigint[] CHECK (VALUE[2] = {{template "now"}} AND seqwire.require(VALUE[1]::regclass, 'USAGE, UPDATE'));
        CREATE DOMAIN seqwire.settable AS bigint[] CHECK (VALUE[2] = {{template "now"}} AND seqwire.require(VALUE[1]::regclass, 'UPDATE'));
        CREATE DOMAIN seqwire.fillable AS bigint[] CHECK (VALUE[2] = {{template "now"}} AND seqwire.require_writer(VALUE[1]::regclass));
    END IF;
END
$$;

-- claimed returns the sequence of a claim that this transaction made.
CREATE OR REPLACE FUNCTION seqwire.claimed(claim bigint[]) RETURNS regclass
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    IF claim[2] IS DISTINCT FROM {{template "now"}} THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for sequence %s', claim[1]::regclass);
    END IF;
    RETURN claim[1]::regclass;
END
$$;
