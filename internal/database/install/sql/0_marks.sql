-- What the database knows of its store, of itself and of what it has drawn.

-- store_id names the one store whose IDs the database takes, or is '' if the
-- node that it was installed with could not say.
CREATE OR REPLACE FUNCTION seqwire.store_id() RETURNS text
LANGUAGE sql STABLE AS $$ SELECT {{literal .Store}}::pg_catalog.text $$;

-- is_copy reports whether this is another database than the one that was
-- installed: a restored dump, a copy by TEMPLATE, or the result of pg_upgrade.
-- The two numbers are the cluster's identifier, or 0, and the database's OID.
CREATE OR REPLACE FUNCTION seqwire.is_copy() RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    installed constant bigint[] := string_to_array({{literal .Database}}, '/');
BEGIN
    IF installed[1] <> 0 AND has_function_privilege('pg_control_system()', 'EXECUTE') THEN
        IF installed[1] <> (pg_control_system()).system_identifier THEN
            RETURN true;
        END IF;
    END IF;
    -- Both numbers can be equal in two clusters that were made from one image.
    RETURN installed[2] <> (SELECT oid::bigint FROM pg_database WHERE datname = current_database())
        OR (to_regclass('seqwire.adopted')::oid <> seqwire.installed_table()) IS TRUE;
END
$$;

-- An adopted sequence's mark holds the furthest value that the database has
-- drawn from it or set it to. A store that has yet to issue that value has lost writes. The
-- mark is a logged sequence, so that it outlasts a rollback, a crash and a
-- failover, and is named after the shadow.
{{- define "mark"}}to_regclass(replace({{.}}, '.last_', '.mark_')){{end}}

CREATE OR REPLACE FUNCTION seqwire.make_mark(shadow text, afresh boolean) RETURNS void
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mark constant text := replace(shadow, '.last_', '.mark_');
BEGIN
    IF to_regclass(mark) IS NULL THEN
        -- Whoever dumps the database must be able to read it.
        EXECUTE format('CREATE SEQUENCE %s MINVALUE -9223372036854775808; GRANT SELECT ON SEQUENCE %1$s TO PUBLIC', mark);
    ELSIF afresh THEN
        PERFORM setval(mark::regclass, 0, false);
    END IF;
END
$$;
