-- snowflake_id draws under the open prefix if that is recent. It has nextval's
-- COST, so that it changes no plan. To set a search_path would double its time, so
-- every name is qualified. The mask keeps another server's prefix in to_timestamp's range.
CREATE OR REPLACE FUNCTION public.snowflake_id() RETURNS bigint
LANGUAGE plpgsql COST 1 AS $$
DECLARE
    prefix bigint := CASE WHEN pg_catalog.current_setting('transaction_read_only') OPERATOR(pg_catalog.=) 'off'
        THEN pg_catalog.pg_sequence_last_value('seqwire.snowflake_open')
            OPERATOR(pg_catalog.#) seqwire.running_server('seqwire.snowflake_open', seqwire.tie()) END;
    id bigint := CASE WHEN pg_catalog.clock_timestamp() OPERATOR(pg_catalog.<) pg_catalog.to_timestamp(
            (((prefix OPERATOR(pg_catalog.>>) {{.Layout.WorkerBits}}) OPERATOR(pg_catalog.&) {{.TickMask}})
             OPERATOR(pg_catalog.*) double precision '{{.UnitSeconds}}') OPERATOR(pg_catalog.+) double precision '{{.FreshUntilSeconds}}')
        THEN pg_catalog.nextval('seqwire.snowflake_last') END;
BEGIN
    IF (id OPERATOR(pg_catalog.>>) {{.Layout.SequenceBits}}) OPERATOR(pg_catalog.=) prefix THEN
        RETURN id;
    END IF;
    RETURN seqwire.next_snowflake();
END
$$;

-- The fields of a snowflake. The layout is built in, so these are immutable.
-- They set no search_path, which would stop the planner from inlining them, and
-- run with the caller's rights.

{{define "id"}}(CASE WHEN $1 BETWEEN 0 AND {{.Highest}} THEN $1 ELSE seqwire.not_a_snowflake($1) END){{end}}
-- Whole seconds and milliseconds are added apart, so that no float is rounded.
CREATE OR REPLACE FUNCTION public.snowflake_time(id bigint) RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT pg_catalog.timezone('UTC', timestamp 'epoch'
        + (({{template "id" .}} >> {{.TimeShift}}) * {{.UnitMillis}} + {{.Layout.EpochMillis}}) / 1000 * interval '1 second'
        + (($1 >> {{.TimeShift}}) * {{.UnitMillis}} + {{.Layout.EpochMillis}}) % 1000 * interval '1 millisecond')
$$;

CREATE OR REPLACE FUNCTION public.snowflake_worker(id bigint) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (({{template "id" .}} >> {{.Layout.SequenceBits}}) & {{mask .Layout.WorkerBits}})::integer
$$;

CREATE OR REPLACE FUNCTION public.snowflake_datacenter(id bigint) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (({{template "id" .}} >> {{.Layout.SequenceBits}} >> {{.Layout.MachineBits}}) & {{mask .Layout.DatacenterBits}})::integer
$$;

CREATE OR REPLACE FUNCTION public.snowflake_sequence(id bigint) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ({{template "id" .}} & {{mask .Layout.SequenceBits}})::integer
$$;

CREATE OR REPLACE FUNCTION public.snowflake_floor(at timestamptz) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN $1 < {{instant .Epoch}} THEN 0
                WHEN $1 >= {{instant .Layout.End}} THEN {{.Highest}}
                ELSE (pg_catalog.round(pg_catalog.date_part('epoch', pg_catalog.date_trunc('milliseconds', $1 - {{instant .Epoch}})) * 1000)::bigint
                      / {{.UnitMillis}}) << {{.TimeShift}} END
$$;

GRANT EXECUTE ON FUNCTION public.snowflake_id(), public.snowflake_time(bigint), public.snowflake_worker(bigint),
    public.snowflake_datacenter(bigint), public.snowflake_sequence(bigint), public.snowflake_floor(timestamptz) TO PUBLIC;

-- The functions for keyed sequences, unless the database has its own of these names.
{{- range $function := list "nextval" "nextlabel"}}{{range $types := list "text, text" "text, text, text" "text, text, text, date"}}
IF to_regprocedure('public.{{$function}}({{$types}})') IS NULL THEN
    CREATE FUNCTION public.{{$function}}({{$types}}) RETURNS {{if eq $function "nextval"}}bigint{{else}}text{{end}}
    LANGUAGE sql AS 'SELECT seqwire.{{$function}}($1, $2{{if ne $types "text, text"}}, $3{{end}}{{if eq $types "text, text, text, date"}}, $4{{end}})';
    GRANT EXECUTE ON FUNCTION public.{{$function}}({{$types}}) TO PUBLIC;
END IF;
{{- end}}{{end}}
