-- Keyed sequences. A draw gives the number, a colon and the label.

-- fill_in puts a key, a day and a number into a format.
CREATE OR REPLACE FUNCTION seqwire.fill_in(format text, options text, key text, day date, number bigint) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(string_agg(CASE m[1]
        WHEN 'key' THEN key
        WHEN 'number' THEN lpad(number::text, greatest(length(number::text), m[2]::integer), '0')
        WHEN 'year' THEN right(year::text, coalesce(m[2]::integer, 4))
        WHEN 'year_end' THEN right((year + (starts <> '01-01')::integer)::text, coalesce(m[2]::integer, 4))
        WHEN 'quarter' THEN ((to_char(day, 'MM')::integer - left(starts, 2)::integer - (to_char(day, 'DD') < right(starts, 2))::integer + 12) % 12 / 3 + 1)::text
        WHEN 'month' THEN to_char(day, 'MM')
        WHEN 'week' THEN to_char(day, 'IW')
        WHEN 'day' THEN to_char(day, 'DD')
        ELSE coalesce(m[3], m[4], m[5]) END, '' ORDER BY place), '')
    FROM regexp_matches(format, '\{(\w+)(?::(\d+))?\}|(\{)\{|(\})\}|([^{}]+)', 'g') WITH ORDINALITY piece (m, place),
         coalesce(seqwire.option(options, 'year_starts'), '01-01') starts,
         LATERAL (SELECT CASE WHEN lower(seqwire.option(options, 'reset')) = 'week' THEN to_char(day, 'IYYY')::integer
                              ELSE to_char(day, 'YYYY')::integer - (to_char(day, 'MM-DD') < starts)::integer END) fiscal (year)
$$;

-- issue_keyed draws in a detached database. Its table has a row for each number, and is
-- made on first use, so that a database in production has none. A period starts above
-- every number that the database drew before it was detached.
CREATE OR REPLACE FUNCTION seqwire.issue_keyed(seq regclass, d jsonb, key text, token text, day date) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    options constant text := d ->> 'options';
    today constant date := clock_timestamp() AT TIME ZONE coalesce(seqwire.option(options, 'timezone'), 'UTC');
    prefix constant text := CASE lower(seqwire.option(options, 'reset'))
        WHEN 'year' THEN '{year}-' WHEN 'quarter' THEN '{year}-Q{quarter}-' WHEN 'month' THEN '{year}-{month}-'
        WHEN 'week' THEN '{year}-W{week}-' WHEN 'day' THEN '{year}-{month}-{day}-' ELSE '' END;
    this_period text;
    number bigint;
    dated date;
BEGIN
    IF d ->> 'kind' <> 'keyed' THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a keyed sequence', d ->> 'name');
    ELSIF '' IN (key, token) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a key or a token cannot be empty';
    ELSIF day NOT BETWEEN today - interval '50 years' AND today + interval '1 year' THEN
        RAISE datetime_field_overflow USING MESSAGE = 'the date of a draw is too far from today';
    ELSIF to_regclass('seqwire.detached_keys') IS NULL THEN
        PERFORM pg_advisory_xact_lock(hashtext('seqwire.detached_keys'));
        CREATE TABLE IF NOT EXISTS seqwire.detached_keys (handle regclass, key text, period text, number bigint, day date, token text,
            PRIMARY KEY (handle, key, period, number), UNIQUE (handle, key, token));
        PERFORM seqwire.protect('seqwire.detached_keys');
    END IF;
    PERFORM pg_advisory_xact_lock(seq::integer, hashtext(key));
    SELECT k.number, k.day INTO number, dated FROM seqwire.detached_keys k WHERE handle = seq AND k.key = issue_keyed.key AND k.token = issue_keyed.token;
    IF NOT FOUND THEN
        dated := coalesce(day, today);
        this_period := seqwire.fill_in(prefix, options, key, dated, 0);
        number := 1 + coalesce((SELECT max(k.number) FROM seqwire.detached_keys k WHERE handle = seq AND k.key = issue_keyed.key AND k.period = this_period),
                               seqwire.drawn(seqwire.tag_of(d ->> 'name')), 0);
        INSERT INTO seqwire.detached_keys VALUES (seq, key, this_period, number, dated, token);
    END IF;
    RETURN number || ':' || seqwire.fill_in(coalesce(seqwire.option(options, 'format'), prefix || '{number}'), options, key, dated, number);
END $$;

-- The callback may run a query twice, so a call without a token is given one.
CREATE OR REPLACE FUNCTION seqwire.draw_keyed(seq regclass, name text, key text, token text, day date, caller seqwire.caller) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d constant jsonb := seqwire.definition(seq, caller);
    answer text;
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'cannot draw from a keyed sequence in a read-only transaction';
    ELSIF seqwire.mode() = 'detached' AND d IS NOT NULL THEN
        RETURN seqwire.issue_keyed(seq, d, key, token, day);
    ELSIF seqwire.is_copy() THEN
        RAISE insufficient_privilege USING MESSAGE = 'a copy of a database cannot draw from a keyed sequence',
            DETAIL = 'Each number that it took would be a gap in the original.', HINT = 'Run "seqwire install" or "seqwire detach" on the copy.';
    -- A sequence with no handle has no privileges here, so it serves the roles that could store its numbers.
    ELSIF d IS NULL AND NOT EXISTS (SELECT FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v') AND relpersistence <> 't'
                                    AND has_any_column_privilege(caller, oid, 'INSERT, UPDATE')) AND has_database_privilege(caller, current_database(), 'CREATE') IS NOT TRUE THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for sequence %s', name),
            HINT = format('Give it a handle with seqwire.create_sequence(%L), and grant USAGE on that.', name);
    END IF;
    answer := seqwire.ask(format('SELECT seqwire.draw_key(%s, %L, %L%s)', coalesce(quote_literal(d ->> 'store'), format('seqwire.unclaimed(%L)', name)), key,
        coalesce(token, concat_ws(' ', 'callback', pg_backend_pid(), date_part('epoch', clock_timestamp()), random())),
        ', ' || quote_literal(to_jsonb(day) #>> '{}')));
    IF d IS NOT NULL AND split_part(answer, ':', 1)::bigint > coalesce(pg_sequence_last_value((d ->> 'mark')::regclass), 0) THEN
        PERFORM setval(d ->> 'mark', split_part(answer, ':', 1)::bigint); -- for "seqwire detach"
    END IF;
    RETURN answer;
END $$;
{{range $function := list "nextval" "nextlabel"}}{{$result := "text"}}{{$part := ":(.*)"}}
{{- if eq $function "nextval"}}{{$result = "bigint"}}{{$part = "[0-9]+"}}{{end}}
CREATE OR REPLACE FUNCTION seqwire.{{$function}}(name text, key text) RETURNS {{$result}} LANGUAGE sql STRICT AS $$
    SELECT substring(seqwire.draw_keyed(pg_catalog.to_regclass(name), name, key, NULL, NULL, current_user::seqwire.caller) FROM '{{$part}}')::{{$result}}
$$;
CREATE OR REPLACE FUNCTION seqwire.{{$function}}(name text, key text, token text) RETURNS {{$result}} LANGUAGE sql STRICT AS $$
    SELECT substring(seqwire.draw_keyed(pg_catalog.to_regclass(name), name, key, token, NULL, current_user::seqwire.caller) FROM '{{$part}}')::{{$result}}
$$;
CREATE OR REPLACE FUNCTION seqwire.{{$function}}(name text, key text, token text, day date) RETURNS {{$result}} LANGUAGE sql AS $$
    SELECT substring(seqwire.draw_keyed(pg_catalog.to_regclass(name), name, key, token, day, current_user::seqwire.caller) FROM '{{$part}}')::{{$result}}
    WHERE (name, key, day) IS NOT NULL
$$;
{{end}}