-- What the other files build on.
--
-- Every role may call every function here. One that is not SECURITY DEFINER has
-- only its caller's rights, so the internal ones are of no use but to the owner.

-- protect lets every role read a relation, as pg_dump must, and none but the owner
-- change it, whatever ALTER DEFAULT PRIVILEGES gave.
CREATE OR REPLACE FUNCTION seqwire.protect(relation regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('REVOKE ALL ON %s FROM %s; GRANT SELECT ON %1$s TO PUBLIC', relation, concat_ws(', ', 'PUBLIC',
        (SELECT string_agg(grantee::regrole::text, ', ') FROM pg_class, aclexplode(relacl) WHERE oid = relation AND grantee NOT IN (0, relowner))));
END $$;

CREATE OR REPLACE FUNCTION seqwire.make_sequence(name text, unlogged boolean, options text DEFAULT '') RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF to_regclass(format('seqwire.%I', name)) IS NULL THEN
        EXECUTE format('CREATE %s SEQUENCE seqwire.%I MINVALUE -9223372036854775808 MAXVALUE 9223372036854775807 %s',
            CASE WHEN unlogged AND current_setting('server_version_num')::integer >= 150000 THEN 'UNLOGGED' END, name, options);
        PERFORM seqwire.protect(format('seqwire.%I', name));
    END IF;
END $$;

-- A SECURITY DEFINER function cannot tell who called it, so it takes an argument
-- of this type, which a role can make only from its own name.
IF to_regtype('seqwire.caller') IS NULL THEN
    CREATE DOMAIN seqwire.caller AS name CHECK (VALUE = current_user);
    GRANT USAGE ON DOMAIN seqwire.caller TO PUBLIC;
END IF;

-- "seqwire install" ties the database to a store. It makes tie() describe that, and
-- gives tie_key a value. The value is data, so a dump of the schema alone is not tied.
IF to_regprocedure('seqwire.tie()') IS NULL THEN
    CREATE FUNCTION seqwire.tie() RETURNS jsonb LANGUAGE sql IMMUTABLE AS 'SELECT NULL::pg_catalog.jsonb';
END IF;
PERFORM seqwire.make_sequence('tie_key', false);

CREATE OR REPLACE FUNCTION seqwire.mode() RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN seqwire.tie() ? 'store' AND pg_catalog.pg_sequence_last_value('seqwire.tie_key') IS NOT NULL THEN 'tied'
                WHEN seqwire.tie() ? 'detached' OR nullif(pg_catalog.current_setting('seqwire.detached', true), '')::boolean THEN 'detached'
                ELSE 'untied' END
$$;

CREATE OR REPLACE FUNCTION seqwire.store_id() RETURNS text LANGUAGE sql AS $$
    SELECT CASE seqwire.mode() WHEN 'tied' THEN seqwire.tie() ->> 'store' END
$$;

-- is_copy is true in a restored dump, in a copy by TEMPLATE and after pg_upgrade.
-- The tie has the cluster's identifier, or 0, and the OIDs of the database and of tie_key.
CREATE OR REPLACE FUNCTION seqwire.is_copy() RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tied constant bigint[] := string_to_array(seqwire.tie() ->> 'database', '/');
BEGIN
    IF tied[1] <> 0 AND has_function_privilege('pg_control_system()', 'EXECUTE') THEN
        IF tied[1] <> (pg_control_system()).system_identifier THEN
            RETURN true;
        END IF;
    END IF;
    RETURN (tied[2] <> (SELECT oid::bigint FROM pg_database WHERE datname = current_database())
            OR (seqwire.tie() ->> 'key_oid')::oid <> 'seqwire.tie_key'::regclass) IS TRUE;
END $$;

-- ask runs a query on seqwire, perhaps more than once, and returns its one value.
-- With a handle's tag, seqwire first checks that it is not behind that handle's mark.
CREATE OR REPLACE FUNCTION seqwire.ask(query text, tag bigint DEFAULT NULL, fresh boolean DEFAULT false) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    IF seqwire.mode() = 'tied' AND seqwire.tie() ->> 'callback' = 'true' THEN
        RETURN seqwire.call_back(query, tag, fresh);
    ELSIF seqwire.mode() = 'untied' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'this database is not tied to a seqwire',
            HINT = 'Run "seqwire install" on it. For tests and laptops, turn the setting seqwire.detached on, and it issues IDs by itself.';
    ELSIF seqwire.mode() = 'detached' THEN
        RAISE feature_not_supported USING MESSAGE = 'this statement needs seqwire, and the database is detached',
            HINT = 'A sequence that has a handle works here: give seqwire.create_sequence its name and its options.';
    END IF;
    RAISE feature_not_supported USING MESSAGE = 'this statement needs seqwire, and the database cannot use dblink',
        HINT = 'Make dblink available and run "seqwire install" again, or use "seqwire delegate", which needs none.';
END $$;

-- set_lastval makes a value the session's lastval.
PERFORM seqwire.make_sequence('last_drawn', true, 'CYCLE');
CREATE OR REPLACE FUNCTION seqwire.set_lastval(value bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT pg_catalog.setval('seqwire.last_drawn', value, pg_catalog.nextval('seqwire.last_drawn') IS NOT NULL)
$$;
