-- Only proxies of the first release use what is in this file, under these names.
-- It lets them go on serving a database that has been installed again.

-- Columns whose default is one call of ours, at most narrowed to integer or
-- smallint. The stored tree is matched because pg_get_expr locks the table.
CREATE OR REPLACE VIEW seqwire.defaults AS
SELECT d.adrelid AS relation, d.adnum AS attnum, coalesce(s.seqrelid, 0) AS native,
       p.proname = 'identity_nextval' AS identity
FROM pg_proc p
JOIN pg_depend calls ON calls.refclassid = 'pg_proc'::regclass AND calls.refobjid = p.oid
                    AND calls.classid = 'pg_attrdef'::regclass
JOIN pg_attrdef d ON d.oid = calls.objid
LEFT JOIN LATERAL (
    SELECT seqrelid FROM pg_depend named JOIN pg_sequence ON seqrelid = named.refobjid
    WHERE named.classid = 'pg_attrdef'::regclass AND named.objid = d.oid
      AND named.refclassid = 'pg_class'::regclass
    LIMIT 1) s ON true
WHERE p.oid = ANY (ARRAY[{{template "snowflake_id"}},
                         to_regprocedure('seqwire.nextval(regclass)'),
                         to_regprocedure('seqwire.identity_nextval(regclass)')]::oid[])
  AND (s.seqrelid IS NOT NULL OR p.proname = 'snowflake_id')
  AND d.adbin::text ~ format('^([{]FUNCEXPR :funcid (%s|%s) [^{]*)?[{]FUNCEXPR :funcid %s [^{]*([{]CONST [^{]*)?$',
                             to_regprocedure('pg_catalog.int4(bigint)')::oid,
                             to_regprocedure('pg_catalog.int2(bigint)')::oid, p.oid);

-- survey tells the proxy what names mean to a client's session. The proxy runs
-- it on that session, inside whatever transaction is open, so it sets no
-- search_path, locks no table and raises no error.
--
-- Question and answer are JSON in hex, which no client encoding can alter.
CREATE OR REPLACE FUNCTION seqwire.survey(question text) RETURNS text
LANGUAGE plpgsql STRICT AS $$
DECLARE
    encoding constant pg_catalog.name := CASE WHEN pg_catalog.getdatabaseencoding() OPERATOR(pg_catalog.=) 'SQL_ASCII'
                                              THEN 'SQL_ASCII' ELSE 'UTF8' END;
    asked constant pg_catalog.json := pg_catalog.convert_from(pg_catalog.decode(question, 'hex'), encoding);
BEGIN
    RETURN pg_catalog.encode(pg_catalog.convert_to(
        seqwire.survey_names(asked, pg_catalog.current_schemas(true), pg_catalog.to_regprocedure('snowflake_id()')),
        encoding), 'hex');
END
$$;

-- survey_sequence describes a native sequence. An old snapshot may have missed
-- an adoption, so then every sequence counts as listed.
CREATE OR REPLACE FUNCTION seqwire.survey_sequence(seq oid, identity boolean, present boolean) RETURNS json
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    s record;
BEGIN
    SELECT * INTO s FROM seqwire.sequences WHERE native = seq;
    RETURN json_build_object('oid', seq::bigint, 'listed', FOUND OR NOT present,
        'fast', s.fast AND (s.may_use OR identity) AND s.shadow IS NOT NULL,
        'shadow', s.shadow::bigint, 'schema', s.store_schema, 'name', s.store_name);
END
$$;

-- survey_table describes a table that the fast path may write to, or is NULL.
CREATE OR REPLACE FUNCTION seqwire.survey_table(rel oid, present boolean) RETURNS json
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    ours jsonb;
BEGIN
    SELECT jsonb_object_agg(d.attnum, jsonb_build_object(
               'sequence', CASE WHEN d.native <> 0 THEN seqwire.survey_sequence(d.native, d.identity, present) END,
               'insertable', has_column_privilege(rel, d.attnum, 'INSERT')))
    INTO ours FROM seqwire.defaults d WHERE d.relation = rel;
    RETURN json_build_object(
        'triggers', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = rel AND NOT tgisinternal),
        'columns', (SELECT json_agg(json_build_object('name', attname, 'default', ours -> attnum::text) ORDER BY attnum)
                    FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped));
END
$$;

CREATE OR REPLACE FUNCTION seqwire.survey_names(asked json, path name[], snowflake oid) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    present constant boolean := current_setting('transaction_isolation') = 'read committed' OR now() = statement_timestamp();
    installed constant oid := CASE WHEN has_schema_privilege(to_regnamespace('public'), 'USAGE')
                                   THEN to_regprocedure('public.snowflake_id()') END;
    relations json[] := '{}';
    wanted json;
    space text;
    rel oid;
    class record;
    stored boolean;
BEGIN
    FOR wanted IN SELECT json_array_elements(asked -> 'relations') LOOP
        rel := NULL;
        stored := false;
        FOREACH space IN ARRAY CASE WHEN wanted ->> 'Schema' = '' THEN path ELSE ARRAY[wanted ->> 'Schema']::name[] END LOOP
            IF space = 'pg_temp' OR has_schema_privilege(to_regnamespace(quote_ident(space)), 'USAGE') THEN
                rel := to_regclass(format('%I.%I', space, wanted ->> 'Name'));
                EXIT WHEN rel IS NOT NULL;
            END IF;
        END LOOP;
        IF rel IS NULL AND (wanted ->> 'Schema' <> '' OR 'public' = ANY (path)) THEN
            BEGIN
                stored := seqwire.store_name(format('%I.%I', coalesce(nullif(wanted ->> 'Schema', ''), 'public'), wanted ->> 'Name')) IS NOT NULL;
            EXCEPTION WHEN undefined_table OR insufficient_privilege THEN
                stored := false;
            END;
        END IF;
        SELECT relkind, relhasrules INTO class FROM pg_class WHERE oid = rel;
        relations := relations || json_build_object(
            'unclaimed', stored,
            'sequence', CASE WHEN class.relkind = 'S' THEN seqwire.survey_sequence(rel, false, present) END,
            'table', CASE WHEN class.relkind IN ('r', 'p') AND NOT class.relhasrules AND present
                          THEN seqwire.survey_table(rel, present) END);
    END LOOP;
    RETURN json_build_object(
        'relations', relations,
        'setFunctions', ARRAY(SELECT EXISTS (SELECT FROM pg_proc WHERE proname = f::name AND proretset)
                              FROM json_array_elements_text(asked -> 'functions') f),
        'setOperators', EXISTS (SELECT FROM pg_operator o WHERE o.oid >= 16384
                                AND (SELECT proretset FROM pg_proc WHERE oid = o.oprcode)),
        'rivals', EXISTS (SELECT FROM pg_proc WHERE proname IN ('nextval', 'currval', 'setval')
                          AND obj_description(oid, 'pg_proc') IS DISTINCT FROM {{literal .Marker}}
                          AND (SELECT nspname <> ALL ('{pg_catalog,seqwire}') AND nspname = ANY (path)
                               FROM pg_namespace WHERE oid = pronamespace)),
        'snowflake', has_function_privilege(installed, 'EXECUTE'),
        'snowflakeVisible', snowflake = installed);
END
$$;

-- supplied passes on a value that the proxy put in an INSERT, from a sequence
-- that only seqwire has, and makes it the session's currval.
CREATE OR REPLACE FUNCTION seqwire.supplied(name text, value bigint) RETURNS bigint
LANGUAGE sql STRICT AS $$
    SELECT $2 WHERE seqwire.remember($1, $2) IS NOT NULL
$$;
