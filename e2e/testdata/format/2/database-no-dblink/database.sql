--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: seqwire; Type: SCHEMA; Schema: -; Owner: postgres
--

CREATE SCHEMA seqwire;


ALTER SCHEMA seqwire OWNER TO postgres;

--
-- Name: SCHEMA seqwire; Type: COMMENT; Schema: -; Owner: postgres
--

COMMENT ON SCHEMA seqwire IS 'Managed by seqwire install.';


--
-- Name: require_writer(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.require_writer(seq regclass) RETURNS boolean
    LANGUAGE plpgsql STABLE STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


ALTER FUNCTION seqwire.require_writer(seq regclass) OWNER TO postgres;

--
-- Name: fillable; Type: DOMAIN; Schema: seqwire; Owner: postgres
--

CREATE DOMAIN seqwire.fillable AS bigint[]
	CONSTRAINT fillable_check CHECK ((((VALUE)[2] = ((date_part('epoch'::text, now()) * ('1000000'::numeric)::double precision))::bigint) AND seqwire.require_writer(((VALUE)[1])::regclass)));


ALTER DOMAIN seqwire.fillable OWNER TO postgres;

--
-- Name: accept(text[]); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.accept(deposit text[]) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    list text;
BEGIN
    IF sha256(textsend(deposit[1])) IS DISTINCT FROM decode('f83944ba5fd2d97ef7bec585ba4205e82c3d1c8eb964b53f983312d03ad219d1', 'hex') OR current_setting('transaction_read_only') = 'on' THEN
        RETURN true;
    END IF;
    IF current_setting('seqwire.called_back', true) = 'on' THEN
        -- The callback has given later IDs than these.
        IF deposit[2] = 't' THEN
            RETURN true;
        END IF;
        PERFORM set_config('seqwire.called_back', '', true);
    END IF;
    IF setval('seqwire.held_since', (date_part('epoch', clock_timestamp()) * 1e6)::bigint) IS NOT NULL AND deposit[5] IS NULL THEN
        RETURN setval('seqwire.held_seal', deposit[4]::bigint, set_config('seqwire.ticket', deposit[3], true) IS NOT NULL) IS NOT NULL;
    END IF;
    list := ''::text || deposit[3:];
    RETURN setval('seqwire.held_seal', hashtextextended(encode(sha256(textsend(list) || timestamptz_send(now())), 'hex'), 0), set_config('seqwire.held', list, true) IS NOT NULL) IS NOT NULL;
END
$$;


ALTER FUNCTION seqwire.accept(deposit text[]) OWNER TO postgres;

--
-- Name: seqwire_deposit; Type: DOMAIN; Schema: seqwire; Owner: postgres
--

CREATE DOMAIN seqwire.seqwire_deposit AS text[]
	CONSTRAINT seqwire_deposit_check CHECK (seqwire.accept(VALUE));


ALTER DOMAIN seqwire.seqwire_deposit OWNER TO postgres;

--
-- Name: require(regclass, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.require(seq regclass, privileges text) RETURNS boolean
    LANGUAGE plpgsql STABLE STRICT
    AS $$
BEGIN
    IF NOT pg_catalog.has_sequence_privilege(seq, privileges) THEN
        RAISE insufficient_privilege USING MESSAGE = pg_catalog.format('permission denied for sequence %s',
            (pg_catalog.pg_identify_object_as_address('pg_catalog.pg_class'::pg_catalog.regclass, seq, 0)).object_names[2]);
    END IF;
    RETURN true;
END
$$;


ALTER FUNCTION seqwire.require(seq regclass, privileges text) OWNER TO postgres;

--
-- Name: settable; Type: DOMAIN; Schema: seqwire; Owner: postgres
--

CREATE DOMAIN seqwire.settable AS bigint[]
	CONSTRAINT settable_check CHECK ((((VALUE)[2] = ((date_part('epoch'::text, now()) * ('1000000'::numeric)::double precision))::bigint) AND seqwire.require(((VALUE)[1])::regclass, 'UPDATE'::text)));


ALTER DOMAIN seqwire.settable OWNER TO postgres;

--
-- Name: usable; Type: DOMAIN; Schema: seqwire; Owner: postgres
--

CREATE DOMAIN seqwire.usable AS bigint[]
	CONSTRAINT usable_check CHECK ((((VALUE)[2] = ((date_part('epoch'::text, now()) * ('1000000'::numeric)::double precision))::bigint) AND seqwire.require(((VALUE)[1])::regclass, 'USAGE, UPDATE'::text)));


ALTER DOMAIN seqwire.usable OWNER TO postgres;

--
-- Name: nextlabel(text, text); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.nextlabel(text, text) RETURNS text
    LANGUAGE sql STRICT
    AS $_$SELECT seqwire.nextlabel($1, $2)$_$;


ALTER FUNCTION public.nextlabel(text, text) OWNER TO postgres;

--
-- Name: FUNCTION nextlabel(text, text); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.nextlabel(text, text) IS 'Managed by seqwire install.';


--
-- Name: nextlabel(text, text, text); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.nextlabel(text, text, text) RETURNS text
    LANGUAGE sql STRICT
    AS $_$SELECT seqwire.nextlabel($1, $2, $3)$_$;


ALTER FUNCTION public.nextlabel(text, text, text) OWNER TO postgres;

--
-- Name: FUNCTION nextlabel(text, text, text); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.nextlabel(text, text, text) IS 'Managed by seqwire install.';


--
-- Name: nextval(text, text); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.nextval(text, text) RETURNS bigint
    LANGUAGE sql STRICT
    AS $_$SELECT seqwire.nextval($1, $2)$_$;


ALTER FUNCTION public.nextval(text, text) OWNER TO postgres;

--
-- Name: FUNCTION nextval(text, text); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.nextval(text, text) IS 'Managed by seqwire install.';


--
-- Name: nextval(text, text, text); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.nextval(text, text, text) RETURNS bigint
    LANGUAGE sql STRICT
    AS $_$SELECT seqwire.nextval($1, $2, $3)$_$;


ALTER FUNCTION public.nextval(text, text, text) OWNER TO postgres;

--
-- Name: FUNCTION nextval(text, text, text); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.nextval(text, text, text) IS 'Managed by seqwire install.';


--
-- Name: snowflake_datacenter(bigint); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.snowflake_datacenter(id bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT (((CASE WHEN $1 BETWEEN 0 AND 9223372036854775807 THEN $1 ELSE seqwire.not_a_snowflake($1) END) >> 12 >> 5) & 31)::integer
$_$;


ALTER FUNCTION public.snowflake_datacenter(id bigint) OWNER TO postgres;

--
-- Name: FUNCTION snowflake_datacenter(id bigint); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.snowflake_datacenter(id bigint) IS 'Managed by seqwire install.';


--
-- Name: snowflake_floor(timestamp with time zone); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.snowflake_floor(at timestamp with time zone) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT CASE WHEN $1 < timestamptz '2010-11-04 01:42:54.657+00' THEN 0
                WHEN $1 >= timestamptz '2080-07-10 17:30:30.209+00' THEN 9223372036854775807
                ELSE (pg_catalog.round(pg_catalog.date_part('epoch', pg_catalog.date_trunc('milliseconds', $1 - timestamptz '2010-11-04 01:42:54.657+00')) * 1000)::bigint
                      / 1) << 22 END
$_$;


ALTER FUNCTION public.snowflake_floor(at timestamp with time zone) OWNER TO postgres;

--
-- Name: FUNCTION snowflake_floor(at timestamp with time zone); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.snowflake_floor(at timestamp with time zone) IS 'Managed by seqwire install.';


--
-- Name: snowflake_id(); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.snowflake_id() RETURNS bigint
    LANGUAGE plpgsql COST 1
    AS $$
BEGIN
    IF pg_catalog.textne(pg_catalog.current_setting('seqwire.run', true), '') THEN
        IF (pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text)
       OR pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.concat(pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text, '/', pg_catalog.pg_trigger_depth()))
       OR pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.concat(pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text, '/', pg_catalog.txid_current_snapshot()))) IS TRUE
           AND pg_catalog.int8eq(pg_catalog.currval('seqwire.run_source'), 0)
           AND pg_catalog.int8ge(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_first'))
             AND pg_catalog.int8lt(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_last'))
        THEN
            RETURN pg_catalog.setval('seqwire.run_at', pg_catalog.int8inc(pg_catalog.currval('seqwire.run_at')));
        END IF;
    END IF;
    RETURN coalesce(CASE WHEN pg_catalog.textne(pg_catalog.current_setting('seqwire.ticket', true), '') THEN seqwire.take_ticket(0) END, seqwire.supply_snowflake());
END
$$;


ALTER FUNCTION public.snowflake_id() OWNER TO postgres;

--
-- Name: FUNCTION snowflake_id(); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.snowflake_id() IS 'Managed by seqwire install.';


--
-- Name: snowflake_sequence(bigint); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.snowflake_sequence(id bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT ((CASE WHEN $1 BETWEEN 0 AND 9223372036854775807 THEN $1 ELSE seqwire.not_a_snowflake($1) END) & 4095)::integer
$_$;


ALTER FUNCTION public.snowflake_sequence(id bigint) OWNER TO postgres;

--
-- Name: FUNCTION snowflake_sequence(id bigint); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.snowflake_sequence(id bigint) IS 'Managed by seqwire install.';


--
-- Name: snowflake_time(bigint); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.snowflake_time(id bigint) RETURNS timestamp with time zone
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT pg_catalog.timezone('UTC', timestamp 'epoch'
        + (((CASE WHEN $1 BETWEEN 0 AND 9223372036854775807 THEN $1 ELSE seqwire.not_a_snowflake($1) END) >> 22) * 1 + 1288834974657) / 1000 * interval '1 second'
        + (($1 >> 22) * 1 + 1288834974657) % 1000 * interval '1 millisecond')
$_$;


ALTER FUNCTION public.snowflake_time(id bigint) OWNER TO postgres;

--
-- Name: FUNCTION snowflake_time(id bigint); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.snowflake_time(id bigint) IS 'Managed by seqwire install.';


--
-- Name: snowflake_worker(bigint); Type: FUNCTION; Schema: public; Owner: postgres
--

CREATE FUNCTION public.snowflake_worker(id bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$
    SELECT (((CASE WHEN $1 BETWEEN 0 AND 9223372036854775807 THEN $1 ELSE seqwire.not_a_snowflake($1) END) >> 12) & 1023)::integer
$_$;


ALTER FUNCTION public.snowflake_worker(id bigint) OWNER TO postgres;

--
-- Name: FUNCTION snowflake_worker(id bigint); Type: COMMENT; Schema: public; Owner: postgres
--

COMMENT ON FUNCTION public.snowflake_worker(id bigint) IS 'Managed by seqwire install.';


--
-- Name: adopted_nextval(seqwire.usable); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.adopted_nextval(claim seqwire.usable) RETURNS bigint
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN seqwire.draw(seqwire.claimed(claim));
END
$$;


ALTER FUNCTION seqwire.adopted_nextval(claim seqwire.usable) OWNER TO postgres;

--
-- Name: adopted_setval(seqwire.settable, bigint, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.adopted_setval(claim seqwire.settable, value bigint, called boolean) RETURNS bigint
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    seq constant regclass := seqwire.claimed(claim);
    a constant seqwire.adopted := seqwire.hold(seq, 'setval');
    options record;
BEGIN
    IF a.shadow IS NULL THEN
        RETURN NULL;
    END IF;
    options := pg_sequence_parameters(seq);
    IF value NOT BETWEEN options.minimum_value AND options.maximum_value THEN
        RETURN setval(seq, value); -- for its error
    END IF;
    IF seqwire.is_fence(a, value) THEN
        RAISE NOTICE 'sequence % is adopted by seqwire and was not moved', seq
            USING DETAIL = format('%s is where a fence stands, and not a position.', value),
                  HINT = 'To move it there all the same, use the value before or after.';
        RETURN value;
    END IF;
    IF NOT seqwire.forward(a, value, called) THEN
        RAISE NOTICE 'sequence % is adopted by seqwire and only moves forward', seq
            USING DETAIL = format('It was not set to %s, because other databases may share it.', value);
    END IF;
    IF called THEN
        PERFORM seqwire.keep(a.shadow::regclass, value, false);
    END IF;
    RETURN value;
END
$$;


ALTER FUNCTION seqwire.adopted_setval(claim seqwire.settable, value bigint, called boolean) OWNER TO postgres;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: adopted; Type: TABLE; Schema: seqwire; Owner: postgres
--

CREATE TABLE seqwire.adopted (
    native regclass NOT NULL,
    store_schema text NOT NULL,
    store_name text NOT NULL,
    state text NOT NULL,
    kind text NOT NULL,
    identity text NOT NULL,
    cycles boolean NOT NULL,
    increment bigint NOT NULL,
    fence bigint NOT NULL,
    shadow text,
    CONSTRAINT adopted_state_check CHECK ((state = ANY (ARRAY['adopting'::text, 'adopted'::text, 'releasing'::text])))
);


ALTER TABLE seqwire.adopted OWNER TO postgres;

--
-- Name: adoption(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.adoption(seq regclass) RETURNS seqwire.adopted
    LANGUAGE plpgsql STRICT
    AS $$
DECLARE
    a seqwire.adopted;
    names text[];
BEGIN
    SELECT * INTO a FROM seqwire.adopted r WHERE native::oid = seq::oid AND NOT seqwire.is_misplaced(r);
    IF to_regclass(a.shadow) IS NOT NULL THEN
        RETURN a;
    END IF;
    a.shadow := to_regclass(seqwire.shadow_name(seq));
    IF a.shadow IS NOT NULL AND a.native IS NULL THEN
        -- Adopted after the snapshot was taken, or the table was emptied. The
        -- shadow's name has just shown that the sequence was not renamed.
        names := (pg_identify_object_as_address('pg_class'::regclass, seq, 0)).object_names;
        a.native := seq;
        a.store_schema := names[1];
        a.store_name := names[2];
    END IF;
    RETURN a;
END
$$;


ALTER FUNCTION seqwire.adoption(seq regclass) OWNER TO postgres;

--
-- Name: after_alter(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.after_alter() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    lowered constant oid[] := nullif(current_setting('seqwire.lowered', true), '');
    a seqwire.adopted;
    options record;
    name text;
    parked bigint;
    here bigint;
BEGIN
    IF current_setting('seqwire.moving', true) = 'on' THEN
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
        IF EXISTS (SELECT FROM pg_publication WHERE puballtables) THEN
            RAISE NOTICE 'inserts that use % are slower until "seqwire adopt" is run again', a.native;
        ELSE
            UPDATE seqwire.adopted SET fence = parked, increment = options.increment WHERE native::oid = a.native::oid;
        END IF;
    END LOOP;
END
$$;


ALTER FUNCTION seqwire.after_alter() OWNER TO postgres;

--
-- Name: after_drop(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.after_drop() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    dropped constant oid[] := ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects() WHERE object_type = 'sequence');
    name text;
    gone regclass;
BEGIN
    IF current_setting('seqwire.moving', true) = 'on' OR dropped = '{}' OR to_regclass('seqwire.adopted') IS NULL THEN
        RETURN;
    END IF;
    -- A migration that rebuilds a table would otherwise leave the adoption unawares.
    FOR name IN SELECT object_identity FROM pg_event_trigger_dropped_objects() JOIN seqwire.adopted ON native::oid = objid
                WHERE object_type = 'sequence' LOOP
        RAISE WARNING 'sequence % was adopted by seqwire, and one that replaces it is not', name
            USING HINT = 'If other databases share its IDs, run "seqwire adopt" on the new one before it is used.';
    END LOOP;
    FOR gone IN SELECT helper FROM seqwire.adopted, unnest(ARRAY[to_regclass(shadow), to_regclass(replace(shadow, '.last_', '.mark_'))]) helper
                WHERE native::oid = ANY (dropped) AND helper IS NOT NULL LOOP
        EXECUTE format('DROP SEQUENCE %s', gone);
    END LOOP;
    IF NOT EXISTS (SELECT FROM pg_publication WHERE puballtables) THEN
        DELETE FROM seqwire.adopted WHERE native::oid = ANY (dropped);
    END IF;
END
$$;


ALTER FUNCTION seqwire.after_drop() OWNER TO postgres;

--
-- Name: after_table(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.after_table() RETURNS event_trigger
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    SET standard_conforming_strings TO 'on'
    AS $_$
DECLARE
    tables oid[];
    c record;
BEGIN
    IF current_setting('seqwire.moving', true) = 'on' OR NOT EXISTS (SELECT FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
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
$_$;


ALTER FUNCTION seqwire.after_table() OWNER TO postgres;

--
-- Name: ask(text, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.ask(query text, as_admin boolean) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (seqwire.ask_all(query, as_admin))[1];
END
$$;


ALTER FUNCTION seqwire.ask(query text, as_admin boolean) OWNER TO postgres;

--
-- Name: ask_all(text, boolean, text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.ask_all(query text, as_admin boolean, guard text DEFAULT ''::text, topic text DEFAULT ''::text) RETURNS bigint[]
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET client_min_messages TO 'warning'
    AS $$
BEGIN
    RAISE EXCEPTION 'this statement must fetch an ID from seqwire, and the database cannot use dblink'
        USING ERRCODE = 'feature_not_supported', DETAIL = 'it was turned off with --no-dblink',
              HINT = 'INSERT ... VALUES through the seqwire proxy needs no dblink, unless the database has been renamed or copied, or the proxy is on another store. Run "seqwire install" again after those, or once dblink is available.';
END
$$;


ALTER FUNCTION seqwire.ask_all(query text, as_admin boolean, guard text, topic text) OWNER TO postgres;

--
-- Name: ask_texts(text, boolean, text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.ask_texts(query text, as_admin boolean, guard text DEFAULT ''::text, topic text DEFAULT ''::text) RETURNS text[]
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET client_min_messages TO 'warning'
    AS $$
BEGIN
    RAISE EXCEPTION 'this statement must fetch an ID from seqwire, and the database cannot use dblink'
        USING ERRCODE = 'feature_not_supported', DETAIL = 'it was turned off with --no-dblink',
              HINT = 'INSERT ... VALUES through the seqwire proxy needs no dblink, unless the database has been renamed or copied, or the proxy is on another store. Run "seqwire install" again after those, or once dblink is available.';
END
$$;


ALTER FUNCTION seqwire.ask_texts(query text, as_admin boolean, guard text, topic text) OWNER TO postgres;

--
-- Name: before_alter(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.before_alter() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET standard_conforming_strings TO 'on'
    AS $$
DECLARE
    retyping constant text := current_setting('seqwire.retyping', true);
    statements text;
    words text[];
    s record;
    here bigint;
    lowered oid[] := '{}';
BEGIN
    IF current_setting('seqwire.moving', true) = 'on' THEN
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


ALTER FUNCTION seqwire.before_alter() OWNER TO postgres;

--
-- Name: callback_problems(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.callback_problems() RETURNS SETOF text
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
END
$$;


ALTER FUNCTION seqwire.callback_problems() OWNER TO postgres;

--
-- Name: claimable(text[], boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.claimable(held text[], stamp_holds boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF held[2] IS DISTINCT FROM encode(sha256(convert_to(current_query(), pg_client_encoding())), 'hex') THEN
        RETURN false;
    END IF;
    RETURN stamp_holds;
END
$$;


ALTER FUNCTION seqwire.claimable(held text[], stamp_holds boolean) OWNER TO postgres;

--
-- Name: claimed(bigint[]); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.claimed(claim bigint[]) RETURNS regclass
    LANGUAGE plpgsql STABLE STRICT
    AS $$
BEGIN
    IF claim[2] IS DISTINCT FROM (date_part('epoch', now()) * 1e6)::bigint THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for sequence %s', claim[1]::regclass);
    END IF;
    RETURN claim[1]::regclass;
END
$$;


ALTER FUNCTION seqwire.claimed(claim bigint[]) OWNER TO postgres;

--
-- Name: confirm(text, text, text, text, bigint, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.confirm(space text, name text, key text, stamp text, value bigint, token text) RETURNS boolean
    LANGUAGE plpgsql STRICT
    AS $$
BEGIN
    RETURN seqwire.confirm_resolved(seqwire.resolve(space, name), space, name, key, stamp, value, token);
END
$$;


ALTER FUNCTION seqwire.confirm(space text, name text, key text, stamp text, value bigint, token text) OWNER TO postgres;

--
-- Name: confirm_adopted(seqwire.usable, text, text, bigint, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.confirm_adopted(claim seqwire.usable, key text, stamp text, value bigint, token text) RETURNS boolean
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    a constant seqwire.adopted := seqwire.hold(seqwire.claimed(claim), 'nextval');
    name constant text := CASE WHEN a.shadow IS NOT NULL THEN format('%I.%I', a.store_schema, a.store_name) END;
    mark constant regclass := CASE WHEN a.kind IN ('plain', 'ordered') THEN to_regclass(replace(a.shadow, '.last_', '.mark_')) END;
BEGIN
    IF name IS NULL OR key <> '#' || encode(convert_to(name, 'UTF8'), 'hex') OR stamp <> concat(a.shadow::regclass::oid, '.', coalesce(pg_catalog.pg_sequence_last_value('seqwire.last_change'), 0))
       OR sign(value::numeric - a.fence) = sign(a.increment) OR sha256(textsend(token)) IS DISTINCT FROM decode('f83944ba5fd2d97ef7bec585ba4205e82c3d1c8eb964b53f983312d03ad219d1', 'hex') THEN
        RETURN false;
    END IF;
    -- Setting the mark makes the commit wait for the disk, so like a native
    -- sequence this does it once in 32 values.
    IF mark IS NOT NULL AND ((value::numeric - pg_sequence_last_value(mark)) * sign(a.increment::numeric) >= 32) IS NOT FALSE THEN
        PERFORM setval(mark, value);
    END IF;
    RETURN seqwire.keep(a.shadow::regclass, value, true) + setval('seqwire.held_seal', 0, false) IS NOT NULL;
END
$$;


ALTER FUNCTION seqwire.confirm_adopted(claim seqwire.usable, key text, stamp text, value bigint, token text) OWNER TO postgres;

--
-- Name: confirm_resolved(regclass, text, text, text, text, bigint, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.confirm_resolved(seq regclass, space text, name text, key text, stamp text, value bigint, token text) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RETURN false;
    ELSIF seq IS NOT NULL THEN
        RETURN seqwire.confirm_adopted(ARRAY[seq::bigint, (date_part('epoch', now()) * 1e6)::bigint], key, stamp, value, token);
    ELSIF sha256(textsend(token)) IS DISTINCT FROM decode('f83944ba5fd2d97ef7bec585ba4205e82c3d1c8eb964b53f983312d03ad219d1', 'hex') THEN
        RETURN false;
    END IF;
    name := seqwire.store_name(format('%I.%I', coalesce(nullif(space, ''), 'public'), name));
    -- With a stamp, the value is from an adopted sequence that has since been dropped.
    RETURN stamp = '' AND key = '#' || encode(convert_to(name, 'UTF8'), 'hex') AND seqwire.remember(name, value);
EXCEPTION WHEN insufficient_privilege OR wrong_object_type OR undefined_table OR internal_error THEN
    RETURN false; -- the statement itself will meet the error, if there is one
END
$$;


ALTER FUNCTION seqwire.confirm_resolved(seq regclass, space text, name text, key text, stamp text, value bigint, token text) OWNER TO postgres;

--
-- Name: currval(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.currval(seq regclass) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    a constant seqwire.adopted := seqwire.adoption(seq);
BEGIN
    IF a.shadow IS NULL THEN
        RETURN currval(seq);
    END IF;
    PERFORM seqwire.require(seq, 'USAGE, SELECT');
    RETURN currval(a.shadow::regclass);
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    -- The session last drew before the adoption, if at all.
    IF currval(seq) IS DISTINCT FROM a.fence THEN
        RETURN currval(seq);
    END IF;
    RAISE object_not_in_prerequisite_state USING MESSAGE = format('currval of sequence "%s" is not yet defined in this session',
        (pg_identify_object_as_address('pg_class'::regclass, seq, 0)).object_names[2]);
END
$$;


ALTER FUNCTION seqwire.currval(seq regclass) OWNER TO postgres;

--
-- Name: currval(text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.currval(name text) RETURNS bigint
    LANGUAGE sql
    AS $_$
    SELECT coalesce(seqwire.currval(pg_catalog.to_regclass($1)), seqwire.store_currval($1))
$_$;


ALTER FUNCTION seqwire.currval(name text) OWNER TO postgres;

--
-- Name: describe(regclass, text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.describe(rel regclass, space text, name text) RETURNS jsonb
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
DECLARE
    guess jsonb := jsonb_build_object('relation', rel::bigint, 'store', 'NHYD2UAQOPGSTWZHX2BPFWRYAV', 'verifier', 'f83944ba5fd2d97ef7bec585ba4205e82c3d1c8eb964b53f983312d03ad219d1',
        'acceptsAny', false, 'callback', false);
    class record;
BEGIN
    IF rel IS NULL THEN
        name := seqwire.store_name(format('%I.%I', coalesce(nullif(space, ''), 'public'), name));
        RETURN guess || jsonb_build_object('sequence', jsonb_build_object('key', '#' || encode(convert_to(name, 'UTF8'), 'hex')));
    END IF;
    SELECT relkind, relhasrules INTO class FROM pg_class WHERE oid = rel;
    IF class.relkind = 'S' THEN
        RETURN guess || jsonb_build_object('sequence', CASE WHEN has_sequence_privilege(rel, 'USAGE, UPDATE') THEN seqwire.source(rel) END);
    END IF;
    guess := guess || jsonb_build_object('waits',
        class.relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = rel AND tgtype & 7 = 6));
    RETURN guess || jsonb_build_object('columns', (
        SELECT jsonb_agg(source || jsonb_build_object('name', encode(convert_to(attname, 'UTF8'), 'hex'), 'position',
            (SELECT count(*) FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND attnum < d.adnum AND NOT attisdropped)))
        FROM pg_attrdef d
        JOIN pg_attribute ON attrelid = d.adrelid AND attnum = d.adnum
        JOIN pg_depend calls ON calls.classid = 'pg_attrdef'::regclass AND calls.objid = d.oid AND calls.refclassid = 'pg_proc'::regclass,
        LATERAL (
            SELECT '{"key": "#", "ticket": "0"}'::jsonb WHERE calls.refobjid = (SELECT f.oid FROM pg_proc f JOIN pg_namespace n ON n.oid = f.pronamespace
    WHERE f.proname = 'snowflake_id' AND f.pronargs = 0 AND n.nspname = 'public')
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


ALTER FUNCTION seqwire.describe(rel regclass, space text, name text) OWNER TO postgres;

--
-- Name: dial(text, integer); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.dial(server text, failed integer, OUT host integer, OUT link text, OUT problem text) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
END
$$;


ALTER FUNCTION seqwire.dial(server text, failed integer, OUT host integer, OUT link text, OUT problem text) OWNER TO postgres;

--
-- Name: draw(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.draw(seq regclass) RETURNS bigint
    LANGUAGE plpgsql STRICT
    AS $$
DECLARE
    a constant seqwire.adopted := seqwire.hold(seq, 'nextval');
    id bigint;
BEGIN
    IF a.shadow IS NULL THEN
        RETURN NULL;
    END IF;
    id := seqwire.supply(format('%I.%I', a.store_schema, a.store_name), a);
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


ALTER FUNCTION seqwire.draw(seq regclass) OWNER TO postgres;

--
-- Name: fenced(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.fenced(seq regclass) RETURNS boolean
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET lock_timeout TO '1ms'
    AS $_$
DECLARE
    parked boolean := false;
    fence bigint := (SELECT a.fence FROM seqwire.adopted a WHERE a.native::oid = seq::oid);
BEGIN
    IF fence IS NOT NULL THEN
        EXECUTE format('SELECT is_called AND last_value = $1 FROM %s', seq) INTO parked USING fence;
    END IF;
    RAISE EXCEPTION 'unlock';
EXCEPTION WHEN OTHERS THEN
    RETURN parked;
END
$_$;


ALTER FUNCTION seqwire.fenced(seq regclass) OWNER TO postgres;

--
-- Name: filled_nextval(seqwire.fillable); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.filled_nextval(claim seqwire.fillable) RETURNS bigint
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN coalesce(seqwire.draw(seqwire.claimed(claim)), nextval(claim[1]::regclass));
END
$$;


ALTER FUNCTION seqwire.filled_nextval(claim seqwire.fillable) OWNER TO postgres;

--
-- Name: forward(seqwire.adopted, bigint, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.forward(a seqwire.adopted, value bigint, called boolean) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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
    PERFORM setval('seqwire.last_change', (date_part('epoch', clock_timestamp()) * 1e6)::bigint);
    IF moved THEN
        PERFORM seqwire.raise_mark(a, target::bigint);
    END IF;
    RETURN moved;
END
$$;


ALTER FUNCTION seqwire.forward(a seqwire.adopted, value bigint, called boolean) OWNER TO postgres;

--
-- Name: guess(text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.guess(space text, name text) RETURNS jsonb
    LANGUAGE plpgsql STRICT
    AS $$
BEGIN
    RETURN seqwire.describe(seqwire.resolve(space, name), space, name);
END
$$;


ALTER FUNCTION seqwire.guess(space text, name text) OWNER TO postgres;

--
-- Name: hold(regclass, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.hold(seq regclass, action text) RETURNS seqwire.adopted
    LANGUAGE plpgsql STRICT
    AS $$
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


ALTER FUNCTION seqwire.hold(seq regclass, action text) OWNER TO postgres;

--
-- Name: identity_nextval(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.identity_nextval(seq regclass) RETURNS bigint
    LANGUAGE plpgsql STRICT COST 1
    AS $$
BEGIN
    IF pg_catalog.textne(pg_catalog.current_setting('seqwire.run', true), '') THEN
        IF (pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text)
       OR pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.concat(pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text, '/', pg_catalog.pg_trigger_depth()))
       OR pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.concat(pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text, '/', pg_catalog.txid_current_snapshot()))) IS TRUE
           AND pg_catalog.int8eq(pg_catalog.currval('seqwire.run_source'), seq::bigint)
           AND pg_catalog.int8ge(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_first'))
             AND pg_catalog.int8lt(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_last'))
           -- Nobody has set the sequence, by seqwire.setval or by lifting its fence.
           AND pg_catalog.int8eq(pg_catalog.currval('seqwire.run_stamp'), pg_catalog.int8xor(coalesce(pg_catalog.pg_sequence_last_value('seqwire.last_change'), 0),
               CASE WHEN pg_catalog.has_sequence_privilege(seq, 'USAGE') THEN pg_catalog.pg_sequence_last_value(seq) ELSE seqwire.loaded_position() END))
        THEN
            RETURN pg_catalog.setval(pg_catalog.currval('seqwire.run_shadow')::pg_catalog.regclass, pg_catalog.setval('seqwire.run_at', pg_catalog.int8inc(pg_catalog.currval('seqwire.run_at'))),
                                     pg_catalog.nextval(pg_catalog.currval('seqwire.run_shadow')::pg_catalog.regclass) IS NOT NULL);
        END IF;
    END IF;
    RETURN coalesce(CASE WHEN pg_catalog.textne(pg_catalog.current_setting('seqwire.ticket', true), '') IS TRUE
                         THEN seqwire.take_ticket(seq::bigint) END, seqwire.supply_identity(seq));
END
$$;


ALTER FUNCTION seqwire.identity_nextval(seq regclass) OWNER TO postgres;

--
-- Name: installed_table(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.installed_table() RETURNS oid
    LANGUAGE sql IMMUTABLE
    AS $$SELECT 16699::pg_catalog.oid$$;


ALTER FUNCTION seqwire.installed_table() OWNER TO postgres;

--
-- Name: is_copy(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.is_copy() RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    installed constant bigint[] := string_to_array('7725494603694346611/16671', '/');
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


ALTER FUNCTION seqwire.is_copy() OWNER TO postgres;

--
-- Name: is_fence(seqwire.adopted, bigint); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.is_fence(a seqwire.adopted, value bigint) RETURNS boolean
    LANGUAGE sql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    SELECT value IN (a.fence, 2147483647, -2147483648, CASE WHEN increment > 0 THEN maximum_value ELSE minimum_value END) IS TRUE
    FROM pg_sequence_parameters(a.native)
$$;


ALTER FUNCTION seqwire.is_fence(a seqwire.adopted, value bigint) OWNER TO postgres;

--
-- Name: is_misplaced(seqwire.adopted); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.is_misplaced(a seqwire.adopted) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT 'seqwire.adopted'::regclass::oid <> seqwire.installed_table()
       AND (split_part(a.shadow, '_', 2) = a.native::oid::text AND a.shadow <> seqwire.shadow_name(a.native)) IS TRUE
$$;


ALTER FUNCTION seqwire.is_misplaced(a seqwire.adopted) OWNER TO postgres;

--
-- Name: keep(regclass, bigint, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.keep(shadow regclass, value bigint, drawn boolean) RETURNS bigint
    LANGUAGE plpgsql STRICT
    AS $$
BEGIN
    RETURN setval(shadow, value, NOT drawn OR nextval(shadow) IS NOT NULL) + setval(shadow, 0, false);
END
$$;


ALTER FUNCTION seqwire.keep(shadow regclass, value bigint, drawn boolean) OWNER TO postgres;

--
-- Name: keyed_query(text, text, text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.keyed_query(function text, name text, key text, token text) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = format('cannot execute %s() in a read-only transaction', function);
    END IF;
    IF seqwire.is_copy() THEN
        RAISE insufficient_privilege USING MESSAGE = 'a copy of a database cannot draw from a keyed sequence',
            DETAIL = 'Each number that it took would be a gap in the original.',
            HINT = 'Run "seqwire install" with a seqwire of the copy''s own or, as after pg_upgrade, with the same one.';
    END IF;
    RETURN format('SELECT %s(%L, %L, %L)', function, name, key,
                  coalesce(token, concat_ws(' ', 'callback', pg_backend_pid(), date_part('epoch', clock_timestamp()), random())));
END
$$;


ALTER FUNCTION seqwire.keyed_query(function text, name text, key text, token text) OWNER TO postgres;

--
-- Name: loaded_position(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.loaded_position() RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN pg_sequence_last_value(currval('seqwire.run_source')::regclass);
END
$$;


ALTER FUNCTION seqwire.loaded_position() OWNER TO postgres;

--
-- Name: make_mark(text, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.make_mark(shadow text, afresh boolean) RETURNS void
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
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
$_$;


ALTER FUNCTION seqwire.make_mark(shadow text, afresh boolean) OWNER TO postgres;

--
-- Name: nextlabel(text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.nextlabel(name text, key text) RETURNS text
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (seqwire.ask_texts(seqwire.keyed_query('nextlabel', name, key, NULL), false))[1];
END
$$;


ALTER FUNCTION seqwire.nextlabel(name text, key text) OWNER TO postgres;

--
-- Name: nextlabel(text, text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.nextlabel(name text, key text, token text) RETURNS text
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (seqwire.ask_texts(seqwire.keyed_query('nextlabel', name, key, token), false))[1];
END
$$;


ALTER FUNCTION seqwire.nextlabel(name text, key text, token text) OWNER TO postgres;

--
-- Name: nextval(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.nextval(seq regclass) RETURNS bigint
    LANGUAGE plpgsql STRICT COST 1
    AS $$
BEGIN
    IF pg_catalog.textne(pg_catalog.current_setting('seqwire.run', true), '') THEN
        IF (pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text)
       OR pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.concat(pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text, '/', pg_catalog.pg_trigger_depth()))
       OR pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.concat(pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text, '/', pg_catalog.txid_current_snapshot()))) IS TRUE
           AND pg_catalog.int8eq(pg_catalog.currval('seqwire.run_source'), seq::bigint)
           AND pg_catalog.int8ge(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_first'))
             AND pg_catalog.int8lt(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_last'))
           -- Nobody has set the sequence, by seqwire.setval or by lifting its fence.
           AND pg_catalog.int8eq(pg_catalog.currval('seqwire.run_stamp'), pg_catalog.int8xor(coalesce(pg_catalog.pg_sequence_last_value('seqwire.last_change'), 0),
               CASE WHEN pg_catalog.has_sequence_privilege(seq, 'USAGE') THEN pg_catalog.pg_sequence_last_value(seq) END))
        THEN
            RETURN pg_catalog.setval(pg_catalog.currval('seqwire.run_shadow')::pg_catalog.regclass, pg_catalog.setval('seqwire.run_at', pg_catalog.int8inc(pg_catalog.currval('seqwire.run_at'))),
                                     pg_catalog.nextval(pg_catalog.currval('seqwire.run_shadow')::pg_catalog.regclass) IS NOT NULL);
        END IF;
    END IF;
    RETURN coalesce(CASE WHEN pg_catalog.textne(pg_catalog.current_setting('seqwire.ticket', true), '') IS TRUE AND pg_catalog.has_sequence_privilege(seq, 'USAGE, UPDATE')
                         THEN seqwire.take_ticket(seq::bigint) END, seqwire.supply_nextval(seq));
END
$$;


ALTER FUNCTION seqwire.nextval(seq regclass) OWNER TO postgres;

--
-- Name: nextval(text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.nextval(name text) RETURNS bigint
    LANGUAGE sql
    AS $_$
    SELECT coalesce(seqwire.nextval(pg_catalog.to_regclass($1)), seqwire.store_nextval($1))
$_$;


ALTER FUNCTION seqwire.nextval(name text) OWNER TO postgres;

--
-- Name: nextval(text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.nextval(name text, key text) RETURNS bigint
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (seqwire.ask_all(seqwire.keyed_query('nextval', name, key, NULL), false))[1];
END
$$;


ALTER FUNCTION seqwire.nextval(name text, key text) OWNER TO postgres;

--
-- Name: nextval(text, text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.nextval(name text, key text, token text) RETURNS bigint
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (seqwire.ask_all(seqwire.keyed_query('nextval', name, key, token), false))[1];
END
$$;


ALTER FUNCTION seqwire.nextval(name text, key text, token text) OWNER TO postgres;

--
-- Name: not_a_snowflake(bigint); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.not_a_snowflake(id bigint) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RAISE numeric_value_out_of_range USING MESSAGE = format('%s is not a snowflake', id);
END
$$;


ALTER FUNCTION seqwire.not_a_snowflake(id bigint) OWNER TO postgres;

--
-- Name: place(regclass, bigint, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.place(seq regclass, value bigint, called boolean) RETURNS bigint
    LANGUAGE sql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    SELECT setval('seqwire.last_change', (date_part('epoch', clock_timestamp()) * 1e6)::bigint) FROM seqwire.adopted a
    WHERE a.native = seq AND a.shadow IS NOT NULL AND pg_sequence_last_value(seq) IS DISTINCT FROM value;
    SELECT setval(seq, value, called)
$$;


ALTER FUNCTION seqwire.place(seq regclass, value bigint, called boolean) OWNER TO postgres;

--
-- Name: raise_mark(seqwire.adopted, bigint); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.raise_mark(a seqwire.adopted, value bigint) RETURNS bigint
    LANGUAGE sql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    SELECT setval(mark, value) FROM to_regclass(replace(a.shadow, '.last_', '.mark_')) mark
    WHERE a.kind IN ('plain', 'ordered') AND ((value > pg_sequence_last_value(mark)) = (a.increment > 0)) IS NOT FALSE
$$;


ALTER FUNCTION seqwire.raise_mark(a seqwire.adopted, value bigint) OWNER TO postgres;

--
-- Name: refence(seqwire.adopted); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.refence(a seqwire.adopted) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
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
$_$;


ALTER FUNCTION seqwire.refence(a seqwire.adopted) OWNER TO postgres;

--
-- Name: remember(regclass, bigint); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.remember(seq regclass, value bigint) RETURNS boolean
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RETURN false;
    END IF;
    PERFORM seqwire.keep(to_regclass((seqwire.adoption(seq)).shadow), value, true);
    RETURN true;
EXCEPTION WHEN internal_error OR undefined_table THEN
    RETURN true; -- released or dropped meanwhile
END
$$;


ALTER FUNCTION seqwire.remember(seq regclass, value bigint) OWNER TO postgres;

--
-- Name: remember(text, bigint); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.remember(name text, value bigint) RETURNS boolean
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    PERFORM set_config(seqwire.store_setting(seqwire.store_name(name)), value::text, false);
    IF current_setting('transaction_read_only')::boolean THEN
        RETURN false;
    END IF;
    PERFORM seqwire.keep('seqwire.last_other', value, true), setval('seqwire.held_seal', 0, false);
    RETURN true;
EXCEPTION WHEN undefined_table THEN
    RETURN true;
END
$$;


ALTER FUNCTION seqwire.remember(name text, value bigint) OWNER TO postgres;

--
-- Name: resolve(text, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.resolve(space text, name text) RETURNS regclass
    LANGUAGE plpgsql STRICT
    AS $$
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


ALTER FUNCTION seqwire.resolve(space text, name text) OWNER TO postgres;

--
-- Name: runs(bigint[], boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.runs(ids bigint[], ascending boolean) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $$
DECLARE
    runs text[];
    first integer := 1;
    last integer;
    step integer;
BEGIN
    WHILE first <= cardinality(ids) LOOP
        last := first;
        step := CASE WHEN ascending THEN 4096 ELSE 0 END;
        WHILE step > 0 LOOP
            IF ids[last + step]::numeric - ids[last] = step THEN
                last := last + step;
            END IF;
            step := step / 2;
        END LOOP;
        runs := runs || concat(ids[first], ':', ids[last]);
        first := last + 1;
    END LOOP;
    RETURN array_to_string(runs, ' ');
END
$$;


ALTER FUNCTION seqwire.runs(ids bigint[], ascending boolean) OWNER TO postgres;

--
-- Name: setval(regclass, bigint, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.setval(seq regclass, value bigint, called boolean DEFAULT true) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN coalesce(seqwire.adopted_setval(ARRAY[seq::bigint, (date_part('epoch', now()) * 1e6)::bigint], value, called), setval(seq, value, called));
END
$$;


ALTER FUNCTION seqwire.setval(seq regclass, value bigint, called boolean) OWNER TO postgres;

--
-- Name: setval(text, bigint, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.setval(name text, value bigint, called boolean DEFAULT true) RETURNS bigint
    LANGUAGE sql STRICT
    AS $_$
    SELECT coalesce(seqwire.setval(pg_catalog.to_regclass($1), $2, $3), seqwire.store_setval($1))
$_$;


ALTER FUNCTION seqwire.setval(name text, value bigint, called boolean) OWNER TO postgres;

--
-- Name: shadow_name(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.shadow_name(native regclass) RETURNS text
    LANGUAGE sql STABLE STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    SELECT format('seqwire.last_%s_%s', native::oid, to_hex(hashtext(native::text)))
$$;


ALTER FUNCTION seqwire.shadow_name(native regclass) OWNER TO postgres;

--
-- Name: source(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.source(seq regclass) RETURNS jsonb
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    a constant seqwire.adopted := seqwire.adoption(seq);
    name constant text := CASE WHEN a.shadow IS NOT NULL THEN format('%I.%I', a.store_schema, a.store_name) END;
BEGIN
    RETURN CASE WHEN name IS NOT NULL THEN jsonb_build_object('key', '#' || encode(convert_to(name, 'UTF8'), 'hex'), 'stamp', concat(a.shadow::regclass::oid, '.', coalesce(pg_catalog.pg_sequence_last_value('seqwire.last_change'), 0)),
        'drawn', pg_sequence_last_value(to_regclass(replace(a.shadow, '.last_', '.mark_'))),
        'ticket', CASE WHEN a.fence IS NOT NULL THEN concat_ws(',', seq::oid, a.shadow::regclass::oid,
            coalesce(CASE WHEN a.kind IN ('plain', 'ordered') THEN to_regclass(replace(a.shadow, '.last_', '.mark_'))::oid END, 0),
            a.fence, coalesce(pg_catalog.pg_sequence_last_value('seqwire.last_change'), 0), (a.increment > 0)::integer) END) END;
END
$$;


ALTER FUNCTION seqwire.source(seq regclass) OWNER TO postgres;

--
-- Name: store_currval(text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.store_currval(name text) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    value constant text := current_setting(seqwire.store_setting(seqwire.store_name(name)), true);
BEGIN
    IF coalesce(value, '') = '' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('currval of sequence "%s" is not yet defined in this session', name);
    END IF;
    RETURN value;
END
$$;


ALTER FUNCTION seqwire.store_currval(name text) OWNER TO postgres;

--
-- Name: store_id(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.store_id() RETURNS text
    LANGUAGE sql STABLE
    AS $$ SELECT 'NHYD2UAQOPGSTWZHX2BPFWRYAV'::pg_catalog.text $$;


ALTER FUNCTION seqwire.store_id() OWNER TO postgres;

--
-- Name: store_name(text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.store_name(name text) RETURNS text
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


ALTER FUNCTION seqwire.store_name(name text) OWNER TO postgres;

--
-- Name: store_nextval(text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.store_nextval(name text) RETURNS bigint
    LANGUAGE plpgsql STRICT SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


ALTER FUNCTION seqwire.store_nextval(name text) OWNER TO postgres;

--
-- Name: store_setting(text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.store_setting(name text) RETURNS text
    LANGUAGE sql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    SELECT 'seqwire.currval_' || encode(convert_to(name, 'UTF8'), 'hex')
$$;


ALTER FUNCTION seqwire.store_setting(name text) OWNER TO postgres;

--
-- Name: store_setval(text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.store_setval(name text) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RAISE undefined_table USING MESSAGE = format('relation "%s" does not exist', name),
        HINT = 'Set a sequence that only seqwire has in database seqwire.';
END
$$;


ALTER FUNCTION seqwire.store_setval(name text) OWNER TO postgres;

--
-- Name: supplied(text, bigint); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.supplied(name text, value bigint) RETURNS bigint
    LANGUAGE sql STRICT
    AS $_$
    SELECT $2 WHERE seqwire.remember($1, $2) IS NOT NULL
$_$;


ALTER FUNCTION seqwire.supplied(name text, value bigint) OWNER TO postgres;

--
-- Name: supply(text, seqwire.adopted); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.supply(name text, a seqwire.adopted) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    key constant text := '#' || encode(convert_to(name, 'UTF8'), 'hex');
    stamp constant text := CASE WHEN a.shadow IS NULL THEN '' ELSE concat(a.shadow::regclass::oid, '.', coalesce(pg_catalog.pg_sequence_last_value('seqwire.last_change'), 0)) END;
    statement constant text := CASE name WHEN '' THEN pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text
                                 ELSE pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), 0)::pg_catalog.text END;
    mark constant regclass := CASE WHEN a.kind IN ('plain', 'ordered') THEN to_regclass(replace(a.shadow, '.last_', '.mark_')) END;
    drawn constant bigint := pg_sequence_last_value(mark);
    list text := current_setting('seqwire.held', true);
    held text[] := '{"","",0}';
    entry integer;
    size integer;
    ids bigint[];
    run text;
    id bigint;
    last bigint;
    ignored text;
BEGIN
    IF list <> '' THEN
        BEGIN
            IF currval('seqwire.held_seal') = hashtextextended(encode(sha256(textsend(list) || timestamptz_send(now())), 'hex'), 0) THEN
                held := list;
            END IF;
        EXCEPTION WHEN object_not_in_prerequisite_state THEN
            NULL; -- DISCARD SEQUENCES has taken the seal
        END;
    END IF;
    IF current_setting('seqwire.run', true) <> '' THEN
        ignored := setval('seqwire.run_source', -1);
        entry := nullif(held[1], '');
        IF entry IS NOT NULL AND pg_catalog.int8ge(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_first'))
             AND pg_catalog.int8lt(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_last')) THEN
            held[entry + 4] := rtrim(concat(currval('seqwire.run_at') + 1, ':', currval('seqwire.run_last'), ' ', held[entry + 4]));
        END IF;
    END IF;
    held[1] := '';

    entry := array_position(held, key);
    IF held[2] <> '' AND coalesce(held[entry + 2], '') = '' AND seqwire.claimable(held, held[entry + 1] = stamp) IS NOT TRUE THEN
        -- The rest of the deposit goes too, since the new seal will hide that others have drawn.
        held[2] := '';
    END IF;
    IF held[2] <> '' AND held[entry + 2] = '' THEN
        held[entry + 2] := concat(statement, '/', pg_trigger_depth());
    ELSIF entry IS NULL THEN
        held := CASE WHEN cardinality(held) < 500 THEN held ELSE '{"","",0}' END || ARRAY[key, stamp, statement, '1', ''];
        entry := cardinality(held) - 4;
    ELSIF held[entry + 1] <> stamp OR split_part(held[entry + 2], '/', 1) <> statement THEN
        -- PL/pgSQL cannot assign to a slice before PostgreSQL 14.
        held := held[:entry] || ARRAY[stamp, statement, '1', ''] || held[entry + 5:];
    ELSIF held[entry + 2] NOT IN (statement, concat(statement, '/', pg_trigger_depth()), concat(statement, '/', txid_current_snapshot())) THEN
        held := held[:entry + 2] || ARRAY['1', ''] || held[entry + 5:];
    END IF;

    IF held[entry + 4] = '' THEN
        size := held[entry + 3];
        IF strpos(held[entry + 2], ':') > 0 -- it has a snapshot already
           OR size > 1 AND (left(current_query(), 1000) !~* '^([[:space:]]|/[*][^*]*[*]/)*(insert|copy|merge|update|with)'
                            OR strpos(rtrim(current_query(), E'; \t\r\n'), ';') > 0) THEN
            held[entry + 2] := concat(statement, '/', txid_current_snapshot());
        ELSE
            held[entry + 2] := statement;
        END IF;
        ids := seqwire.ask_all(CASE name WHEN '' THEN 'SELECT snowflake_id()' ELSE format('SELECT nextval(%L)', name) END
                               || CASE size WHEN 1 THEN '' ELSE format(' FROM generate_series(1, %s)', size) END, false,
            CASE WHEN name <> '' AND a.shadow IS NULL THEN format('seqwire.unclaimed(%L)', name)
                 WHEN drawn IS NOT NULL THEN format('seqwire.check_drawn(%L, %L)', name, drawn) ELSE '' END,
            coalesce('m' || mark::oid, ''));
        ignored := set_config('seqwire.called_back', 'on', true);
        -- IDs that form no runs make a long list, and a batch that reached past
        -- the sequence's end would fail a statement that does not.
        held[entry + 3] := least(2 * size, CASE
            WHEN name = '' THEN 4096
            WHEN a.fence IS NULL THEN 1
            WHEN a.kind = 'scrambled' THEN 64
            ELSE greatest(1, least(div(a.fence::numeric - ids[size], a.increment * 8.0), CASE a.increment WHEN 1 THEN 4096 ELSE 64 END)) END);
        held[entry + 4] := CASE size WHEN 1 THEN concat(ids[1], ':', ids[1]) ELSE seqwire.runs(ids, name = '' OR a.kind <> 'scrambled' AND a.increment = 1) END;
    END IF;

    run := split_part(held[entry + 4], ' ', 1);
    held[entry + 4] := substr(held[entry + 4], length(run) + 2);
    id := split_part(run, ':', 1);
    last := split_part(run, ':', 2);
    IF mark IS NOT NULL AND ((last > pg_sequence_last_value(mark)) = (a.increment > 0)) IS NOT FALSE THEN
        ignored := setval(mark, last);
    END IF;
    IF id < last AND (name = '' OR a.shadow IS NOT NULL AND last <= a.fence) THEN
        held[1] := entry;
        ignored := concat(setval('seqwire.run_first', id), setval('seqwire.run_at', id), setval('seqwire.run_last', last),
            setval('seqwire.run_shadow', coalesce(a.shadow::regclass::bigint, 0)),
            setval('seqwire.run_stamp', coalesce(nullif(split_part(stamp, '.', 2), '')::bigint # a.fence, 0)),
            setval('seqwire.run_source', coalesce(a.native::bigint, 0)), set_config('seqwire.run', held[entry + 2], true));
    ELSIF id < last THEN
        held[entry + 4] := rtrim(concat(id + 1, ':', last, ' ', held[entry + 4]));
    END IF;
    list := held;
    ignored := setval('seqwire.held_seal', hashtextextended(encode(sha256(textsend(list) || timestamptz_send(now())), 'hex'), 0), set_config('seqwire.held', list, true) IS NOT NULL);
    RETURN id;
END
$$;


ALTER FUNCTION seqwire.supply(name text, a seqwire.adopted) OWNER TO postgres;

--
-- Name: supply_identity(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.supply_identity(seq regclass) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN seqwire.filled_nextval(ARRAY[seq::bigint, (date_part('epoch', now()) * 1e6)::bigint]);
END
$$;


ALTER FUNCTION seqwire.supply_identity(seq regclass) OWNER TO postgres;

--
-- Name: supply_nextval(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.supply_nextval(seq regclass) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    name constant text := seq::text;
BEGIN
    RETURN coalesce(seqwire.adopted_nextval(ARRAY[seq::bigint, (date_part('epoch', now()) * 1e6)::bigint]), nextval(seq));
EXCEPTION WHEN internal_error OR undefined_table THEN
    -- An identity's sequence is replaced when it is adopted or released, and
    -- this call may have been waiting for the old one.
    IF to_regclass(name) <> seq THEN
        RETURN seqwire.supply_nextval(to_regclass(name));
    END IF;
    RAISE;
END
$$;


ALTER FUNCTION seqwire.supply_nextval(seq regclass) OWNER TO postgres;

--
-- Name: supply_snowflake(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.supply_snowflake() RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    -- A read-only transaction cannot set a seal, so it holds no IDs.
    IF current_setting('transaction_read_only') = 'on' THEN
        RETURN seqwire.ask('SELECT snowflake_id()', false);
    END IF;
    RETURN seqwire.supply('', NULL);
END
$$;


ALTER FUNCTION seqwire.supply_snowflake() OWNER TO postgres;

--
-- Name: survey(text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.survey(question text) RETURNS text
    LANGUAGE plpgsql STRICT
    AS $$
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


ALTER FUNCTION seqwire.survey(question text) OWNER TO postgres;

--
-- Name: survey_names(json, name[], oid); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.survey_names(asked json, path name[], snowflake oid) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
                          AND obj_description(oid, 'pg_proc') IS DISTINCT FROM 'Managed by seqwire install.'
                          AND (SELECT nspname <> ALL ('{pg_catalog,seqwire}') AND nspname = ANY (path)
                               FROM pg_namespace WHERE oid = pronamespace)),
        'snowflake', has_function_privilege(installed, 'EXECUTE'),
        'snowflakeVisible', snowflake = installed);
END
$$;


ALTER FUNCTION seqwire.survey_names(asked json, path name[], snowflake oid) OWNER TO postgres;

--
-- Name: survey_sequence(oid, boolean, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.survey_sequence(seq oid, identity boolean, present boolean) RETURNS json
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    s record;
BEGIN
    SELECT * INTO s FROM seqwire.sequences WHERE native = seq;
    RETURN json_build_object('oid', seq::bigint, 'listed', FOUND OR NOT present,
        'fast', s.fast AND (s.may_use OR identity) AND s.shadow IS NOT NULL,
        'shadow', s.shadow::bigint, 'schema', s.store_schema, 'name', s.store_name);
END
$$;


ALTER FUNCTION seqwire.survey_sequence(seq oid, identity boolean, present boolean) OWNER TO postgres;

--
-- Name: survey_table(oid, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.survey_table(rel oid, present boolean) RETURNS json
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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


ALTER FUNCTION seqwire.survey_table(rel oid, present boolean) OWNER TO postgres;

--
-- Name: take_ticket(bigint); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.take_ticket(seq bigint) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    ticket constant text := current_setting('seqwire.ticket');
    t constant bigint[] := ticket;
    holds boolean := t[4] = seq AND currval('seqwire.held_seal')
        = ('x' || encode(sha256(convert_to(ticket || current_query(), pg_client_encoding())), 'hex'))::bit(64)::bigint;
BEGIN
    IF holds AND seq <> 0 THEN
        -- The first takes the sequence's lock, and release renames the shadow under it.
        holds := pg_sequence_last_value(seq) = t[7] AND coalesce(pg_catalog.pg_sequence_last_value('seqwire.last_change'), 0) = t[8] AND t[5]::regclass::text ^@ 'seqwire.last_'
                 AND (t[2] = t[7] OR (t[2] < t[7]) = (t[9] = 1));
    END IF;
    PERFORM FROM pg_trigger WHERE tgrelid = t[3]::oid AND tgtype & 7 = 6;
    IF FOUND OR holds IS NOT TRUE THEN
        RAISE INFO 'seqwire cannot use the deposit' USING ERRCODE = 'SW001';
        holds := false;
    ELSIF (pg_sequence_last_value('seqwire.held_seal') IS DISTINCT FROM currval('seqwire.held_seal')) THEN
        holds := (date_part('epoch', clock_timestamp()) * 1e6)::bigint < currval('seqwire.held_since') + 2000;
    END IF;
    holds := setval('seqwire.held_seal', 0, set_config('seqwire.ticket', '', true) IS NOT NULL) IS NOT NULL AND holds;
    IF NOT holds OR seq = 0 THEN
        RETURN CASE WHEN holds THEN t[2] END;
    END IF;
    RETURN setval(t[5], CASE WHEN t[6] <> 0 AND ((t[2] > pg_sequence_last_value(t[6])) = (t[9] = 1)) IS NOT FALSE THEN setval(t[6], t[2]) ELSE t[2] END,
                  nextval(t[5]) IS NOT NULL);
END
$$;


ALTER FUNCTION seqwire.take_ticket(seq bigint) OWNER TO postgres;

--
-- Name: widen(text, regtype, bigint, bigint); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.widen(name text, type regtype, increment bigint, wanted bigint) RETURNS void
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


ALTER FUNCTION seqwire.widen(name text, type regtype, increment bigint, wanted bigint) OWNER TO postgres;

--
-- Name: events; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.events (
    id bigint DEFAULT public.snowflake_id() NOT NULL,
    note text
);


ALTER TABLE public.events OWNER TO postgres;

--
-- Name: orders; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.orders (
    id bigint NOT NULL,
    note text
);


ALTER TABLE public.orders OWNER TO postgres;

--
-- Name: orders_id_seq; Type: SEQUENCE; Schema: public; Owner: postgres
--

CREATE SEQUENCE public.orders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE public.orders_id_seq OWNER TO postgres;

--
-- Name: orders_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: postgres
--

ALTER SEQUENCE public.orders_id_seq OWNED BY public.orders.id;


--
-- Name: tickets; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.tickets (
    id integer NOT NULL,
    note text
);


ALTER TABLE public.tickets OWNER TO postgres;

--
-- Name: tickets_id_seq; Type: SEQUENCE; Schema: public; Owner: postgres
--

CREATE SEQUENCE public.tickets_id_seq
    AS integer
    START WITH 100
    INCREMENT BY 10
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE public.tickets_id_seq OWNER TO postgres;

--
-- Name: tickets_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: postgres
--

ALTER SEQUENCE public.tickets_id_seq OWNED BY public.tickets.id;


--
-- Name: defaults; Type: VIEW; Schema: seqwire; Owner: postgres
--

CREATE VIEW seqwire.defaults AS
 SELECT d.adrelid AS relation,
    d.adnum AS attnum,
    COALESCE(s.seqrelid, (0)::oid) AS native,
    (p.proname = 'identity_nextval'::name) AS identity
   FROM (((pg_proc p
     JOIN pg_depend calls ON (((calls.refclassid = ('pg_proc'::regclass)::oid) AND (calls.refobjid = p.oid) AND (calls.classid = ('pg_attrdef'::regclass)::oid))))
     JOIN pg_attrdef d ON ((d.oid = calls.objid)))
     LEFT JOIN LATERAL ( SELECT pg_sequence.seqrelid
           FROM (pg_depend named
             JOIN pg_sequence ON ((pg_sequence.seqrelid = named.refobjid)))
          WHERE ((named.classid = ('pg_attrdef'::regclass)::oid) AND (named.objid = d.oid) AND (named.refclassid = ('pg_class'::regclass)::oid))
         LIMIT 1) s ON (true))
  WHERE ((p.oid = ANY (ARRAY[( SELECT f.oid
           FROM (pg_proc f
             JOIN pg_namespace n ON ((n.oid = f.pronamespace)))
          WHERE ((f.proname = 'snowflake_id'::name) AND (f.pronargs = 0) AND (n.nspname = 'public'::name))), (to_regprocedure('seqwire.nextval(regclass)'::text))::oid, (to_regprocedure('seqwire.identity_nextval(regclass)'::text))::oid])) AND ((s.seqrelid IS NOT NULL) OR (p.proname = 'snowflake_id'::name)) AND ((d.adbin)::text ~ format('^([{]FUNCEXPR :funcid (%s|%s) [^{]*)?[{]FUNCEXPR :funcid %s [^{]*([{]CONST [^{]*)?$'::text, (to_regprocedure('pg_catalog.int4(bigint)'::text))::oid, (to_regprocedure('pg_catalog.int2(bigint)'::text))::oid, p.oid)));


ALTER TABLE seqwire.defaults OWNER TO postgres;

--
-- Name: held_seal; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.held_seal
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.held_seal OWNER TO postgres;

--
-- Name: held_since; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.held_since
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.held_since OWNER TO postgres;

--
-- Name: last_16672_4d72db10; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.last_16672_4d72db10
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1
    CYCLE;


ALTER TABLE seqwire.last_16672_4d72db10 OWNER TO postgres;

--
-- Name: SEQUENCE last_16672_4d72db10; Type: COMMENT; Schema: seqwire; Owner: postgres
--

COMMENT ON SEQUENCE seqwire.last_16672_4d72db10 IS '{"schema":"public","name":"orders_id_seq","identity":"","cycles":false,"default":true}';


--
-- Name: last_16826_7d43807d; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.last_16826_7d43807d
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1
    CYCLE;


ALTER TABLE seqwire.last_16826_7d43807d OWNER TO postgres;

--
-- Name: SEQUENCE last_16826_7d43807d; Type: COMMENT; Schema: seqwire; Owner: postgres
--

COMMENT ON SEQUENCE seqwire.last_16826_7d43807d IS '{"schema":"public","name":"tickets_id_seq","identity":"a","cycles":false,"default":true}';


--
-- Name: last_change; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE SEQUENCE seqwire.last_change
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.last_change OWNER TO postgres;

--
-- Name: last_host; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.last_host
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.last_host OWNER TO postgres;

--
-- Name: last_other; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.last_other
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1
    CYCLE;


ALTER TABLE seqwire.last_other OWNER TO postgres;

--
-- Name: mark_16672_4d72db10; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE SEQUENCE seqwire.mark_16672_4d72db10
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.mark_16672_4d72db10 OWNER TO postgres;

--
-- Name: mark_16826_7d43807d; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE SEQUENCE seqwire.mark_16826_7d43807d
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.mark_16826_7d43807d OWNER TO postgres;

--
-- Name: run_at; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.run_at
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.run_at OWNER TO postgres;

--
-- Name: run_first; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.run_first
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.run_first OWNER TO postgres;

--
-- Name: run_last; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.run_last
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.run_last OWNER TO postgres;

--
-- Name: run_shadow; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.run_shadow
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.run_shadow OWNER TO postgres;

--
-- Name: run_source; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.run_source
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.run_source OWNER TO postgres;

--
-- Name: run_stamp; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.run_stamp
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE seqwire.run_stamp OWNER TO postgres;

--
-- Name: sequences; Type: VIEW; Schema: seqwire; Owner: postgres
--

CREATE VIEW seqwire.sequences AS
 SELECT (a.native)::oid AS native,
    a.store_schema,
    a.store_name,
    a.state,
    ((a.state = 'adopted'::text) AND (NOT pg_is_in_recovery()) AND ((current_setting('transaction_isolation'::text) = 'read committed'::text) OR (now() = statement_timestamp())) AND seqwire.fenced(a.native)) AS fast,
    COALESCE(has_sequence_privilege(s.seqrelid, 'USAGE, UPDATE'::text), false) AS may_use,
    (to_regclass(a.shadow))::oid AS shadow
   FROM (seqwire.adopted a
     JOIN pg_sequence s ON ((s.seqrelid = (a.native)::oid)));


ALTER TABLE seqwire.sequences OWNER TO postgres;

--
-- Name: orders id; Type: DEFAULT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.orders ALTER COLUMN id SET DEFAULT seqwire.nextval('public.orders_id_seq'::regclass);


--
-- Name: tickets id; Type: DEFAULT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.tickets ALTER COLUMN id SET DEFAULT seqwire.identity_nextval('public.tickets_id_seq'::regclass);


--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.events (id, note) FROM stdin;
2138662665457763118	adopted
2138662665457763119	adopted
\.


--
-- Data for Name: orders; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.orders (id, note) FROM stdin;
1	native
2	native
3	adopted
4	adopted
\.


--
-- Data for Name: tickets; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.tickets (id, note) FROM stdin;
100	native
110	adopted
120	adopted
\.


--
-- Data for Name: adopted; Type: TABLE DATA; Schema: seqwire; Owner: postgres
--

COPY seqwire.adopted (native, store_schema, store_name, state, kind, identity, cycles, increment, fence, shadow) FROM stdin;
public.orders_id_seq	public	orders_id_seq	adopted	plain		f	1	9223372036854775807	seqwire.last_16672_4d72db10
public.tickets_id_seq	public	tickets_id_seq	adopted	plain	a	f	10	2147483647	seqwire.last_16826_7d43807d
\.


--
-- Name: orders_id_seq; Type: SEQUENCE SET; Schema: public; Owner: postgres
--

SELECT pg_catalog.setval('public.orders_id_seq', 9223372036854775807, true);


--
-- Name: tickets_id_seq; Type: SEQUENCE SET; Schema: public; Owner: postgres
--

SELECT pg_catalog.setval('public.tickets_id_seq', 2147483647, true);


--
-- Name: held_seal; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.held_seal', 2801072677483388025, true);


--
-- Name: held_since; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.held_since', 1798731888533546, true);


--
-- Name: last_16672_4d72db10; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.last_16672_4d72db10', 4, true);


--
-- Name: last_16826_7d43807d; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.last_16826_7d43807d', 0, false);


--
-- Name: last_change; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.last_change', 1, false);


--
-- Name: last_host; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.last_host', 1, true);


--
-- Name: last_other; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.last_other', -9223372036854775808, false);


--
-- Name: mark_16672_4d72db10; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.mark_16672_4d72db10', 4, true);


--
-- Name: mark_16826_7d43807d; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.mark_16826_7d43807d', 120, true);


--
-- Name: run_at; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.run_at', 2138662665457763119, true);


--
-- Name: run_first; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.run_first', 2138662665457763118, true);


--
-- Name: run_last; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.run_last', 2138662665457763119, true);


--
-- Name: run_shadow; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.run_shadow', 0, true);


--
-- Name: run_source; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.run_source', 0, true);


--
-- Name: run_stamp; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.run_stamp', 0, true);


--
-- Name: events events_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);


--
-- Name: orders orders_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);


--
-- Name: tickets tickets_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.tickets
    ADD CONSTRAINT tickets_pkey PRIMARY KEY (id);


--
-- Name: adopted adopted_pkey; Type: CONSTRAINT; Schema: seqwire; Owner: postgres
--

ALTER TABLE ONLY seqwire.adopted
    ADD CONSTRAINT adopted_pkey PRIMARY KEY (native);


--
-- Name: SCHEMA seqwire; Type: ACL; Schema: -; Owner: postgres
--

GRANT USAGE ON SCHEMA seqwire TO PUBLIC;


--
-- Name: TABLE adopted; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON TABLE seqwire.adopted TO PUBLIC;


--
-- Name: FUNCTION after_alter(); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.after_alter() FROM PUBLIC;


--
-- Name: FUNCTION after_drop(); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.after_drop() FROM PUBLIC;


--
-- Name: FUNCTION after_table(); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.after_table() FROM PUBLIC;


--
-- Name: FUNCTION ask(query text, as_admin boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.ask(query text, as_admin boolean) FROM PUBLIC;


--
-- Name: FUNCTION ask_all(query text, as_admin boolean, guard text, topic text); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.ask_all(query text, as_admin boolean, guard text, topic text) FROM PUBLIC;


--
-- Name: FUNCTION ask_texts(query text, as_admin boolean, guard text, topic text); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.ask_texts(query text, as_admin boolean, guard text, topic text) FROM PUBLIC;


--
-- Name: FUNCTION before_alter(); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.before_alter() FROM PUBLIC;


--
-- Name: FUNCTION claimable(held text[], stamp_holds boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.claimable(held text[], stamp_holds boolean) FROM PUBLIC;


--
-- Name: FUNCTION dial(server text, failed integer, OUT host integer, OUT link text, OUT problem text); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.dial(server text, failed integer, OUT host integer, OUT link text, OUT problem text) FROM PUBLIC;


--
-- Name: FUNCTION draw(seq regclass); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.draw(seq regclass) FROM PUBLIC;


--
-- Name: FUNCTION forward(a seqwire.adopted, value bigint, called boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.forward(a seqwire.adopted, value bigint, called boolean) FROM PUBLIC;


--
-- Name: FUNCTION hold(seq regclass, action text); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.hold(seq regclass, action text) FROM PUBLIC;


--
-- Name: FUNCTION is_fence(a seqwire.adopted, value bigint); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.is_fence(a seqwire.adopted, value bigint) FROM PUBLIC;


--
-- Name: FUNCTION keep(shadow regclass, value bigint, drawn boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.keep(shadow regclass, value bigint, drawn boolean) FROM PUBLIC;


--
-- Name: FUNCTION make_mark(shadow text, afresh boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.make_mark(shadow text, afresh boolean) FROM PUBLIC;


--
-- Name: FUNCTION place(seq regclass, value bigint, called boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.place(seq regclass, value bigint, called boolean) FROM PUBLIC;


--
-- Name: FUNCTION raise_mark(a seqwire.adopted, value bigint); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.raise_mark(a seqwire.adopted, value bigint) FROM PUBLIC;


--
-- Name: FUNCTION refence(a seqwire.adopted); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.refence(a seqwire.adopted) FROM PUBLIC;


--
-- Name: FUNCTION runs(ids bigint[], ascending boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.runs(ids bigint[], ascending boolean) FROM PUBLIC;


--
-- Name: FUNCTION supply(name text, a seqwire.adopted); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.supply(name text, a seqwire.adopted) FROM PUBLIC;


--
-- Name: FUNCTION widen(name text, type regtype, increment bigint, wanted bigint); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.widen(name text, type regtype, increment bigint, wanted bigint) FROM PUBLIC;


--
-- Name: TABLE defaults; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON TABLE seqwire.defaults TO PUBLIC;


--
-- Name: SEQUENCE held_seal; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.held_seal TO PUBLIC;


--
-- Name: SEQUENCE held_since; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.held_since TO PUBLIC;


--
-- Name: SEQUENCE last_16672_4d72db10; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT ALL ON SEQUENCE seqwire.last_16672_4d72db10 TO PUBLIC;


--
-- Name: SEQUENCE last_16826_7d43807d; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT ALL ON SEQUENCE seqwire.last_16826_7d43807d TO PUBLIC;


--
-- Name: SEQUENCE last_change; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.last_change TO PUBLIC;


--
-- Name: SEQUENCE last_host; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.last_host TO PUBLIC;


--
-- Name: SEQUENCE last_other; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT ALL ON SEQUENCE seqwire.last_other TO PUBLIC;


--
-- Name: SEQUENCE mark_16672_4d72db10; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.mark_16672_4d72db10 TO PUBLIC;


--
-- Name: SEQUENCE mark_16826_7d43807d; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.mark_16826_7d43807d TO PUBLIC;


--
-- Name: SEQUENCE run_at; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT ALL ON SEQUENCE seqwire.run_at TO PUBLIC;


--
-- Name: SEQUENCE run_first; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.run_first TO PUBLIC;


--
-- Name: SEQUENCE run_last; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.run_last TO PUBLIC;


--
-- Name: SEQUENCE run_shadow; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.run_shadow TO PUBLIC;


--
-- Name: SEQUENCE run_source; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.run_source TO PUBLIC;


--
-- Name: SEQUENCE run_stamp; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON SEQUENCE seqwire.run_stamp TO PUBLIC;


--
-- Name: TABLE sequences; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON TABLE seqwire.sequences TO PUBLIC;


--
-- Name: seqwire_after_alter; Type: EVENT TRIGGER; Schema: -; Owner: postgres
--

CREATE EVENT TRIGGER seqwire_after_alter ON ddl_command_end
         WHEN TAG IN ('ALTER SEQUENCE')
   EXECUTE FUNCTION seqwire.after_alter();


ALTER EVENT TRIGGER seqwire_after_alter OWNER TO postgres;

--
-- Name: seqwire_after_drop; Type: EVENT TRIGGER; Schema: -; Owner: postgres
--

CREATE EVENT TRIGGER seqwire_after_drop ON sql_drop
   EXECUTE FUNCTION seqwire.after_drop();


ALTER EVENT TRIGGER seqwire_after_drop OWNER TO postgres;

--
-- Name: seqwire_after_table; Type: EVENT TRIGGER; Schema: -; Owner: postgres
--

CREATE EVENT TRIGGER seqwire_after_table ON ddl_command_end
         WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE')
   EXECUTE FUNCTION seqwire.after_table();


ALTER EVENT TRIGGER seqwire_after_table OWNER TO postgres;

--
-- Name: seqwire_before_alter; Type: EVENT TRIGGER; Schema: -; Owner: postgres
--

CREATE EVENT TRIGGER seqwire_before_alter ON ddl_command_start
         WHEN TAG IN ('ALTER SEQUENCE')
   EXECUTE FUNCTION seqwire.before_alter();


ALTER EVENT TRIGGER seqwire_before_alter OWNER TO postgres;

--
-- PostgreSQL database dump complete
--


