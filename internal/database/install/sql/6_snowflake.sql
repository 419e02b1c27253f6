-- The fields of a snowflake. The layout is built in, so these are immutable.
-- They set no search_path, which would stop the planner from inlining them, and
-- run with the caller's rights.

CREATE OR REPLACE FUNCTION seqwire.not_a_snowflake(id bigint) RETURNS bigint
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE numeric_value_out_of_range USING MESSAGE = format('%s is not a snowflake', id);
END
$$;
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
