-- Where a row's ID comes from. A statement holds IDs that the proxy deposited
-- ahead of it, or that the callback fetched in batches of 1, 2, 4 and so on.
--
-- The setting seqwire.held lists them. Any role can change a setting, and a
-- rollback restores it, so the list counts only while it matches its seal: the
-- session's currval of a sequence that only the owner may set. That is why an ID
-- is taken once, and no role can choose one.
--
-- The list is an array. Its first three elements are
--
--   1  the index of the entry whose first run is loaded, or ''
--   2  the SHA-256 of the query that the deposit is for, or ''
--   3  the table that it is for
--
-- and each source of IDs then has an entry of five:
--
--   +0  its key: # and its name in seqwire, in hex; # alone for snowflakes
--   +1  its stamp when the IDs were drawn
--   +2  the statement that holds them, or '' for a deposit not yet claimed
--   +3  the size of the next batch
--   +4  the IDs, as runs: 5:8 11:11
--
-- So that a row costs little, one run is loaded into the currvals of the
-- sequences run_*, which the defaults read. Any role may move run_at, which at
-- worst repeats an ID of its own statement within that statement.
{{range $name := list "held_seal" "held_since" "run_source" "run_shadow" "run_stamp" "run_first" "run_last" "run_at"}}
CREATE {{$.Unlogged}} SEQUENCE IF NOT EXISTS seqwire.{{$name}} MINVALUE -9223372036854775808;
{{- end}}
{{- define "changes"}}coalesce(pg_catalog.pg_sequence_last_value('seqwire.last_change'), 0){{end}}

-- A stamp changes when its sequence is set, released or replaced.
{{- define "stamp"}}concat(a.shadow::regclass::oid, '.', {{template "changes"}}){{end}}
{{- define "store name"}}format('%I.%I', a.store_schema, a.store_name){{end}}
{{- define "key"}}'#' || encode(convert_to({{.}}, 'UTF8'), 'hex'){{end}}
{{- define "seal"}}hashtextextended(encode(sha256(textsend(list) || timestamptz_send(now())), 'hex'), 0){{end}}

-- accept keeps a deposit. That is the proxy's token, whether it follows another
-- that may not have been taken yet, and then either a ticket and its seal, or the
-- query's hash, the table and entries.
CREATE OR REPLACE FUNCTION seqwire.accept(deposit text[]) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    list text;
BEGIN
    IF {{.IsNoToken "deposit[1]"}} OR current_setting('transaction_read_only') = 'on' THEN
        RETURN true;
    END IF;
    IF current_setting('seqwire.called_back', true) = 'on' THEN
        -- The callback has given later IDs than these.
        IF deposit[2] = 't' THEN
            RETURN true;
        END IF;
        PERFORM set_config('seqwire.called_back', '', true);
    END IF;
    IF setval('seqwire.held_since', {{template "micros"}}) IS NOT NULL AND deposit[5] IS NULL THEN
        RETURN setval('seqwire.held_seal', deposit[4]::bigint, set_config('seqwire.ticket', deposit[3], true) IS NOT NULL) IS NOT NULL;
    END IF;
    list := ''::text || deposit[3:];
    RETURN setval('seqwire.held_seal', {{template "seal"}}, set_config('seqwire.held', list, true) IS NOT NULL) IS NOT NULL;
END
$$;

-- The proxy deposits by making a value of this domain. Unlike a function, a
-- domain can be named by its OID, in a statement that still runs once it is gone.
DO $$
BEGIN
    IF to_regtype('seqwire.seqwire_deposit') IS NULL THEN
        CREATE DOMAIN seqwire.seqwire_deposit AS text[] CHECK (seqwire.accept(VALUE));
    END IF;
END
$$;

-- claimable reports whether this statement may have the deposit for a source. If
-- the deposit shows that the proxy guessed wrong, it tells the proxy.
CREATE OR REPLACE FUNCTION seqwire.claimable(held text[], stamp_holds boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF held[2] IS DISTINCT FROM encode(sha256(convert_to(current_query(), pg_client_encoding())), 'hex') THEN
        RETURN false;
    END IF;
{{- if .Unavailable}}
    RETURN stamp_holds;
{{- else}}
    -- A statement trigger may have waited for a lock, and IDs must follow lock order.
    PERFORM FROM pg_trigger WHERE tgrelid = held[3]::oid AND {{template "before insert"}};
    IF FOUND OR stamp_holds IS NOT TRUE THEN
        RAISE INFO 'seqwire cannot use the deposit' USING ERRCODE = '{{.MissCode}}';
        RETURN false;
    END IF;
    -- So may the statement itself, if it was slow to get here while others drew.
    RETURN {{template "is recent"}} OR NOT {{template "overtaken"}};
{{- end}}
END
$$;
{{- define "micros"}}(date_part('epoch', clock_timestamp()) * 1e6)::bigint{{end}}
{{- define "is recent"}}{{template "micros"}} < currval('seqwire.held_since') + 2000{{end}}
{{- define "overtaken"}}(pg_sequence_last_value('seqwire.held_seal') IS DISTINCT FROM currval('seqwire.held_seal')){{end}}
{{- /* This shows other sessions a draw that sets no seal, and leaves the session's own seal alone. */}}
{{- define "overtake"}}setval('seqwire.held_seal', 0, false){{end}}
{{- define "before insert"}}tgtype & 7 = 6{{end}}

-- runs writes IDs as runs. Where they ascend, it finds each run's end by bisection.
CREATE OR REPLACE FUNCTION seqwire.runs(ids bigint[], ascending boolean) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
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

-- supply returns a statement's next ID from the sequence of this name in seqwire,
-- or with '' its next snowflake. a is the adoption, if there is one.
--
-- A statement is known by when its query began. The statements of one query
-- string or function share that time, so there the snapshot is added: once another
-- session has committed, held IDs may be from before a lock that it had. A deposit
-- has the trigger depth added, because a trigger may take a lock and then draw.
CREATE OR REPLACE FUNCTION seqwire.supply(name text, a seqwire.adopted) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    key constant text := {{template "key" "name"}};
    stamp constant text := CASE WHEN a.shadow IS NULL THEN '' ELSE {{template "stamp"}} END;
    statement constant text := CASE name WHEN '' THEN {{.SnowflakeStatement}}
                                 ELSE {{statement}} END;
    mark constant regclass := CASE WHEN a.kind IN ('plain', 'ordered') THEN {{template "mark" "a.shadow"}} END;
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
            IF currval('seqwire.held_seal') = {{template "seal"}} THEN
                held := list;
            END IF;
        EXCEPTION WHEN object_not_in_prerequisite_state THEN
            NULL; -- DISCARD SEQUENCES has taken the seal
        END;
    END IF;
    IF current_setting('seqwire.run', true) <> '' THEN
        ignored := setval('seqwire.run_source', -1);
        entry := nullif(held[1], '');
        IF entry IS NOT NULL AND {{template "run has more"}} THEN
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
            WHEN name = '' THEN {{.SnowflakeBatch}}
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
    ignored := setval('seqwire.held_seal', {{template "seal"}}, set_config('seqwire.held', list, true) IS NOT NULL);
    RETURN id;
END
$$;

-- loaded_position reads a fence for a role that may only write to the sequence's table.
CREATE OR REPLACE FUNCTION seqwire.loaded_position() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN pg_sequence_last_value(currval('seqwire.run_source')::regclass);
END
$$;

{{- /*
The two takes are the bodies of the functions that defaults call. For most rows
they only return the next ID of the loaded run. Those functions
set no search_path, which would double their cost, so they qualify all that
they use.
*/}}
{{- define "run has more" -}}
pg_catalog.int8ge(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_first'))
             AND pg_catalog.int8lt(pg_catalog.currval('seqwire.run_at'), pg_catalog.currval('seqwire.run_last'))
{{- end}}
{{- define "run is for" -}}
pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), {{.}})
       OR pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.concat({{.}}, '/', pg_catalog.pg_trigger_depth()))
       OR pg_catalog.texteq(pg_catalog.current_setting('seqwire.run', true), pg_catalog.concat({{.}}, '/', pg_catalog.txid_current_snapshot()))
{{- end}}
{{- define "advance"}}pg_catalog.setval('seqwire.run_at', pg_catalog.int8inc(pg_catalog.currval('seqwire.run_at'))){{end}}

{{- define "is set"}}pg_catalog.textne(pg_catalog.current_setting('seqwire.{{.}}', true), ''){{end}}

{{- define "take snowflake" -}}
BEGIN
    IF {{template "is set" "run"}} THEN
        IF ({{template "run is for" .SnowflakeStatement}}) IS TRUE
           AND pg_catalog.int8eq(pg_catalog.currval('seqwire.run_source'), 0)
           AND {{template "run has more"}}
        THEN
            RETURN {{template "advance"}};
        END IF;
    END IF;
    RETURN coalesce(CASE WHEN {{template "is set" "ticket"}} THEN seqwire.take_ticket(0) END, seqwire.supply_snowflake());
END
{{- end}}

{{- /* It is given 'nextval' or 'identity'. */}}
{{- define "take" -}}
BEGIN
    IF {{template "is set" "run"}} THEN
        IF ({{template "run is for" statement}}) IS TRUE
           AND pg_catalog.int8eq(pg_catalog.currval('seqwire.run_source'), seq::bigint)
           AND {{template "run has more"}}
           -- Nobody has set the sequence, by seqwire.setval or by lifting its fence.
           AND pg_catalog.int8eq(pg_catalog.currval('seqwire.run_stamp'), pg_catalog.int8xor({{template "changes"}},
               CASE WHEN pg_catalog.has_sequence_privilege(seq, 'USAGE') THEN pg_catalog.pg_sequence_last_value(seq)
                    {{- if eq . "identity"}} ELSE seqwire.loaded_position(){{end}} END))
        THEN
            RETURN pg_catalog.setval(pg_catalog.currval('seqwire.run_shadow')::pg_catalog.regclass, {{template "advance"}},
                                     pg_catalog.nextval(pg_catalog.currval('seqwire.run_shadow')::pg_catalog.regclass) IS NOT NULL);
        END IF;
    END IF;
    RETURN coalesce(CASE WHEN {{template "is set" "ticket"}} IS TRUE{{if eq . "nextval"}} AND pg_catalog.has_sequence_privilege(seq, 'USAGE, UPDATE'){{end}}
                         THEN seqwire.take_ticket(seq::bigint) END, seqwire.supply_{{.}}(seq));
END
{{- end}}
