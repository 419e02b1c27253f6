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
-- Name: seqwire_dblink; Type: SCHEMA; Schema: -; Owner: postgres
--

CREATE SCHEMA seqwire_dblink;


ALTER SCHEMA seqwire_dblink OWNER TO postgres;

--
-- Name: dblink; Type: EXTENSION; Schema: -; Owner: -
--

CREATE EXTENSION IF NOT EXISTS dblink WITH SCHEMA seqwire_dblink;


--
-- Name: EXTENSION dblink; Type: COMMENT; Schema: -; Owner: 
--

COMMENT ON EXTENSION dblink IS 'connect to other PostgreSQL databases from within a database';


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
      AND (d.deptype = 'i' OR EXISTS (SELECT FROM seqwire.adopted a WHERE a.native::oid = c.oid AND a.identity <> ''));
    IF has_any_column_privilege(owner, 'INSERT, UPDATE') THEN
        RETURN true;
    END IF;
    RETURN EXISTS (
        WITH RECURSIVE ways (relation) AS (
            SELECT owner
            UNION SELECT relid FROM pg_partition_tree(owner)
            UNION SELECT relid FROM pg_partition_ancestors(owner)
            UNION
            SELECT r.ev_class FROM ways
            JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = ways.relation
                            AND d.classid = 'pg_rewrite'::regclass
            JOIN pg_rewrite r ON r.oid = d.objid
            JOIN pg_class c ON c.oid = r.ev_class
            -- Anyone can define a view of a table. It writes with its owner's rights.
            WHERE has_any_column_privilege(c.relowner, ways.relation, 'INSERT, UPDATE'))
        SELECT FROM ways WHERE has_any_column_privilege(relation, 'INSERT, UPDATE'))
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
-- Name: require(regclass, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.require(seq regclass, privileges text) RETURNS boolean
    LANGUAGE plpgsql STABLE STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    IF NOT has_sequence_privilege(seq, privileges) THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for sequence %s',
            (pg_identify_object_as_address('pg_class'::regclass, seq, 0)).object_names[2]);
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
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN seqwire.ask('SELECT snowflake_id()', false);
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
    -- This is what pg_dump and last_value show. Following it would use up the
    -- sequence for every database that shares it.
    IF value = a.fence AND called THEN
        RAISE NOTICE 'sequence % is adopted by seqwire and was not moved', seq
            USING DETAIL = format('%s is its fence, not a position.', value);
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
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    a seqwire.adopted;
    names text[];
BEGIN
    SELECT * INTO a FROM seqwire.adopted WHERE native::oid = seq::oid;
    IF to_regclass(a.shadow) IS NOT NULL THEN
        RETURN a;
    END IF;
    a.shadow := NULL;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        a.shadow := to_regclass(seqwire.shadow_name(seq));
    END IF;
    IF a.shadow IS NOT NULL AND a.native IS NULL THEN
        -- Adopted after the snapshot was taken. The shadow's name has just
        -- shown that the sequence is still called what it was called then.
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


ALTER FUNCTION seqwire.after_alter() OWNER TO postgres;

--
-- Name: after_drop(); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.after_drop() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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
    END LOOP;
END
$$;


ALTER FUNCTION seqwire.after_drop() OWNER TO postgres;

--
-- Name: ask(text, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.ask(query text, as_admin boolean) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET client_min_messages TO 'warning'
    AS $$
DECLARE
    -- Any role that may run dblink can use a named connection, so the one that
    -- stays open cannot administer, and the one that can is closed at once.
    server constant text := CASE WHEN as_admin THEN 'seqwire_admin' ELSE 'seqwire_draw' END;
    link constant text := server || '_3afb4a90';
    started constant timestamptz := clock_timestamp();
    deadline constant timestamptz := started + interval '5000 ms';
    answer bigint;
    tries integer := 0;
    detail text;
BEGIN
    LOOP
        tries := tries + 1;
        BEGIN
            IF NOT coalesce(link = ANY (seqwire_dblink.dblink_get_connections()), false) THEN
                PERFORM seqwire_dblink.dblink_connect(link, server);
            END IF;
            IF seqwire_dblink.dblink_send_query(link, query) <> 1 THEN
                RAISE connection_failure;
            END IF;
            -- dblink has no timed wait. Most answers come sooner than the
            -- shortest sleep, so look a few times before sleeping.
            WHILE seqwire_dblink.dblink_is_busy(link) = 1 LOOP
                IF clock_timestamp() > deadline THEN
                    RAISE connection_failure USING MESSAGE = 'timed out';
                ELSIF clock_timestamp() > started + interval '400 microseconds' THEN
                    PERFORM pg_sleep(0.001);
                END IF;
            END LOOP;
            SELECT v INTO answer FROM seqwire_dblink.dblink_get_result(link) AS r (v bigint);
            PERFORM FROM seqwire_dblink.dblink_get_result(link) AS r (v text);
            IF answer IS NULL THEN
                RAISE connection_failure USING MESSAGE = 'the answer was empty';
            END IF;
            IF as_admin THEN
                PERFORM seqwire_dblink.dblink_disconnect(link);
            END IF;
            RETURN answer;
        EXCEPTION WHEN OTHERS OR query_canceled THEN
            -- A late answer must never be taken for the next question's.
            IF link = ANY (seqwire_dblink.dblink_get_connections()) THEN
                PERFORM seqwire_dblink.dblink_disconnect(link);
            END IF;
            IF SQLSTATE NOT LIKE '08%' AND SQLSTATE NOT LIKE '57P%' THEN
                RAISE;
            END IF;
            IF clock_timestamp() > deadline THEN
                GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
                RAISE EXCEPTION 'seqwire did not answer within 5000 ms'
                    USING ERRCODE = 'connection_failure', DETAIL = concat_ws(': ', SQLERRM, nullif(detail, '')),
                          HINT = 'Check that seqwire is running and that the database can reach it. "seqwire install --callback" sets the address.';
            END IF;
        END;
        IF tries > 1 THEN
            PERFORM pg_sleep(0.05);
        END IF;
    END LOOP;
END
$$;


ALTER FUNCTION seqwire.ask(query text, as_admin boolean) OWNER TO postgres;

--
-- Name: claimed(bigint[]); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.claimed(claim bigint[]) RETURNS regclass
    LANGUAGE plpgsql STABLE STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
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
-- Name: draw(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.draw(seq regclass) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    a constant seqwire.adopted := seqwire.hold(seq, 'nextval');
BEGIN
    IF a.shadow IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN seqwire.keep(a.shadow::regclass,
        seqwire.ask(format('SELECT nextval(%L)', format('%I.%I', a.store_schema, a.store_name)), false), true);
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
    RETURN seqwire.ask(format('SELECT seqwire.advance(%L, %L)', name, target), true) = target;
END
$$;


ALTER FUNCTION seqwire.forward(a seqwire.adopted, value bigint, called boolean) OWNER TO postgres;

--
-- Name: hold(regclass, text); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.hold(seq regclass, action text) RETURNS seqwire.adopted
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


ALTER FUNCTION seqwire.hold(seq regclass, action text) OWNER TO postgres;

--
-- Name: identity_nextval(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.identity_nextval(seq regclass) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN seqwire.filled_nextval(ARRAY[seq::bigint, (date_part('epoch', now()) * 1e6)::bigint]);
END
$$;


ALTER FUNCTION seqwire.identity_nextval(seq regclass) OWNER TO postgres;

--
-- Name: keep(regclass, bigint, boolean); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.keep(shadow regclass, value bigint, drawn boolean) RETURNS bigint
    LANGUAGE plpgsql STRICT
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    ignored bigint;
BEGIN
    IF drawn THEN
        ignored := nextval(shadow);
    END IF;
    ignored := setval(shadow, value, true);
    ignored := setval(shadow, 0, false);
    RETURN value;
END
$$;


ALTER FUNCTION seqwire.keep(shadow regclass, value bigint, drawn boolean) OWNER TO postgres;

--
-- Name: nextval(regclass); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.nextval(seq regclass) RETURNS bigint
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
        RETURN seqwire.nextval(to_regclass(name));
    END IF;
    RAISE;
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
    SELECT setval(seq, value, called)
$$;


ALTER FUNCTION seqwire.place(seq regclass, value bigint, called boolean) OWNER TO postgres;

--
-- Name: refence(seqwire.adopted); Type: FUNCTION; Schema: seqwire; Owner: postgres
--

CREATE FUNCTION seqwire.refence(a seqwire.adopted) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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
    PERFORM seqwire.keep('seqwire.last_other', value, true);
    RETURN true;
EXCEPTION WHEN undefined_table THEN
    RETURN true;
END
$$;


ALTER FUNCTION seqwire.remember(name text, value bigint) OWNER TO postgres;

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
    value := seqwire.ask(format('SELECT nextval(%L)', qualified), false);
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
    RAISE WARNING 'sequence % keeps its limit of % in seqwire: %', name, present, SQLERRM
        USING HINT = format('In database seqwire, run %s.', statement);
END
$$;


ALTER FUNCTION seqwire.widen(name text, type regtype, increment bigint, wanted bigint) OWNER TO postgres;

--
-- Name: seqwire_admin; Type: SERVER; Schema: -; Owner: postgres
--

CREATE SERVER seqwire_admin FOREIGN DATA WRAPPER dblink_fdw OPTIONS (
    application_name 'seqwire callback',
    connect_timeout '5',
    dbname 'seqwire',
    host '127.0.0.1',
    port 'CALLBACK_PORT'
);


ALTER SERVER seqwire_admin OWNER TO postgres;

--
-- Name: USER MAPPING postgres SERVER seqwire_admin; Type: USER MAPPING; Schema: -; Owner: postgres
--

CREATE USER MAPPING FOR postgres SERVER seqwire_admin OPTIONS (
    "user" 'postgres'
);


--
-- Name: seqwire_draw; Type: SERVER; Schema: -; Owner: postgres
--

CREATE SERVER seqwire_draw FOREIGN DATA WRAPPER dblink_fdw OPTIONS (
    application_name 'seqwire callback',
    connect_timeout '5',
    dbname 'seqwire',
    host '127.0.0.1',
    options '-c seqwire.draw_only=on',
    port 'CALLBACK_PORT'
);


ALTER SERVER seqwire_draw OWNER TO postgres;

--
-- Name: USER MAPPING postgres SERVER seqwire_draw; Type: USER MAPPING; Schema: -; Owner: postgres
--

CREATE USER MAPPING FOR postgres SERVER seqwire_draw OPTIONS (
    "user" 'postgres'
);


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
  WHERE ((p.oid = ANY (ARRAY[(to_regprocedure('public.snowflake_id()'::text))::oid, (to_regprocedure('seqwire.nextval(regclass)'::text))::oid, (to_regprocedure('seqwire.identity_nextval(regclass)'::text))::oid])) AND ((s.seqrelid IS NOT NULL) OR (p.proname = 'snowflake_id'::name)) AND ((d.adbin)::text ~ format('^([{]FUNCEXPR :funcid (%s|%s) [^{]*)?[{]FUNCEXPR :funcid %s [^{]*([{]CONST [^{]*)?$'::text, (to_regprocedure('pg_catalog.int4(bigint)'::text))::oid, (to_regprocedure('pg_catalog.int2(bigint)'::text))::oid, p.oid)));


ALTER TABLE seqwire.defaults OWNER TO postgres;

--
-- Name: last_16392_4d72db10; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.last_16392_4d72db10
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1
    CYCLE;


ALTER TABLE seqwire.last_16392_4d72db10 OWNER TO postgres;

--
-- Name: last_16646_7d43807d; Type: SEQUENCE; Schema: seqwire; Owner: postgres
--

CREATE UNLOGGED SEQUENCE seqwire.last_16646_7d43807d
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1
    CYCLE;


ALTER TABLE seqwire.last_16646_7d43807d OWNER TO postgres;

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
2136510674161894074	adopted
2136510674161894075	adopted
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
public.orders_id_seq	public	orders_id_seq	adopted	plain		f	1	9223372036854775807	seqwire.last_16392_4d72db10
public.tickets_id_seq	public	tickets_id_seq	adopted	plain	a	f	10	2147483647	seqwire.last_16646_7d43807d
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
-- Name: last_16392_4d72db10; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.last_16392_4d72db10', 4, true);


--
-- Name: last_16646_7d43807d; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.last_16646_7d43807d', 120, true);


--
-- Name: last_other; Type: SEQUENCE SET; Schema: seqwire; Owner: postgres
--

SELECT pg_catalog.setval('seqwire.last_other', -9223372036854775808, false);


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
-- Name: FUNCTION ask(query text, as_admin boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.ask(query text, as_admin boolean) FROM PUBLIC;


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
-- Name: FUNCTION keep(shadow regclass, value bigint, drawn boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.keep(shadow regclass, value bigint, drawn boolean) FROM PUBLIC;


--
-- Name: FUNCTION place(seq regclass, value bigint, called boolean); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.place(seq regclass, value bigint, called boolean) FROM PUBLIC;


--
-- Name: FUNCTION refence(a seqwire.adopted); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.refence(a seqwire.adopted) FROM PUBLIC;


--
-- Name: FUNCTION widen(name text, type regtype, increment bigint, wanted bigint); Type: ACL; Schema: seqwire; Owner: postgres
--

REVOKE ALL ON FUNCTION seqwire.widen(name text, type regtype, increment bigint, wanted bigint) FROM PUBLIC;


--
-- Name: TABLE defaults; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT SELECT ON TABLE seqwire.defaults TO PUBLIC;


--
-- Name: SEQUENCE last_16392_4d72db10; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT ALL ON SEQUENCE seqwire.last_16392_4d72db10 TO PUBLIC;


--
-- Name: SEQUENCE last_16646_7d43807d; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT ALL ON SEQUENCE seqwire.last_16646_7d43807d TO PUBLIC;


--
-- Name: SEQUENCE last_other; Type: ACL; Schema: seqwire; Owner: postgres
--

GRANT ALL ON SEQUENCE seqwire.last_other TO PUBLIC;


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
-- PostgreSQL database dump complete
--


