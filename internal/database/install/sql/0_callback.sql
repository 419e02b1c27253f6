-- The callback: how the database puts a question to seqwire. Each host has a
-- foreign server, and the password is in its user mapping, so no text here or
-- in any error holds it. Only the owner may dial or ask.
{{- $hosts := len .Hosts}}

-- last_host tells new sessions which host to try first. Its value is the host's
-- number, plus 256 times the millisecond at which a session began to connect to
-- it, unless that session has got through. It is a sequence so that all
-- sessions see a change at once, and no rollback undoes it.
CREATE {{.Unlogged}} SEQUENCE IF NOT EXISTS seqwire.last_host;
GRANT SELECT ON SEQUENCE seqwire.last_host TO PUBLIC;
SELECT setval('seqwire.last_host', 1);

-- dial opens a link to the host after the one that failed, or with NULL to the
-- one that last worked. From PostgreSQL 16 nothing can time out a connection
-- to a frozen process, so an attempt is noted before it begins, and other
-- sessions pass over a host that is keeping one waiting. A link's name holds its
-- host, and is never used again.
CREATE OR REPLACE FUNCTION seqwire.dial(server text, failed integer, OUT host integer, OUT link text, OUT problem text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $dial$
{{- if .Unavailable}}
BEGIN
END
{{- else}}
DECLARE
    shared constant boolean := {{$hosts}} > 1 AND NOT current_setting('transaction_read_only')::boolean;
    millis constant bigint := date_part('epoch', clock_timestamp()) * 1000;
    noted bigint := 1;
    detail text;
BEGIN
    IF {{$hosts}} > 1 AND NOT pg_is_in_recovery() THEN
        noted := coalesce(pg_sequence_last_value('seqwire.last_host'), 1);
    END IF;
    IF failed IS NULL AND noted / 256 BETWEEN 1 AND millis - {{.TurnMillis}} THEN
        failed := noted % 256;
    END IF;
    host := coalesce(failed, (noted + 255) % 256) % {{$hosts}} + 1;
    IF shared AND (failed IS NOT NULL OR noted < 256) THEN
        PERFORM setval('seqwire.last_host', millis * 256 + host);
    END IF;
    link := concat_ws('_', server, '{{.Stamp}}', host, (date_part('epoch', clock_timestamp()) * 1e6)::bigint);
    PERFORM {{.Dblink}}.dblink_connect(link, server || CASE host WHEN 1 THEN '' ELSE '_' || host END);
    IF shared THEN
        PERFORM setval('seqwire.last_host', host);
    END IF;
EXCEPTION WHEN connection_exception THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    problem := concat_ws(': ', SQLERRM, nullif(detail, ''));
END
{{- end}}
$dial$;

-- ask_all runs a query on seqwire that returns at least one row of one bigint,
-- and returns the rows in order. The query may be run more than once. Each host
-- gets a turn, which is its share of the timeout. ask_texts is the same for text.
--
-- guard is a call that seqwire makes first, and that fails if the query must not
-- run. With a topic, it is made only once on each link.
{{- range $type := list "bigint" "text"}}{{with $}}
CREATE OR REPLACE FUNCTION seqwire.ask_{{if eq $type "text"}}texts{{else}}all{{end}}(query text, as_admin boolean, guard text DEFAULT '', topic text DEFAULT '')
RETURNS {{$type}}[]
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $ask$
{{- if .Unavailable}}
BEGIN
    RAISE EXCEPTION 'this statement must fetch an ID from seqwire, and the database cannot use dblink'
        USING ERRCODE = 'feature_not_supported', DETAIL = {{literal .Unavailable}},
              HINT = 'INSERT ... VALUES through the seqwire proxy needs no dblink, unless the database has been renamed or copied, or the proxy is on another store. Run "seqwire install" again after those, or once dblink is available.';
END
{{- else}}
DECLARE
    -- Any role that may run dblink can use a named link, so the one that stays
    -- open cannot administer, and the one that can is closed at once.
    server constant text := CASE WHEN as_admin THEN 'seqwire_admin' ELSE 'seqwire_draw' END;
    link text := substring({{.Dblink}}.dblink_get_connections()::text, server || '_{{.Stamp}}_[0-9_]+');
    host integer;
    guarded boolean;
    old_hosts integer[]; -- of the first release, which knows no guard
    deadline constant timestamptz := clock_timestamp() + interval '{{.TimeoutMillis}} ms';
    began timestamptz;
    answers {{$type}}[];
    tries integer := 0;
    problem text;
    problems text[];
BEGIN
    IF as_admin THEN
        IF seqwire.is_copy() THEN
            RAISE insufficient_privilege USING MESSAGE = 'a copy of a database cannot move or alter a sequence that it shares with its original',
                HINT = 'To make the copy independent, run "seqwire detach". To let it move shared sequences, as after pg_upgrade, run "seqwire install".';
        END IF;
    END IF;
    LOOP
        tries := tries + 1;
        began := clock_timestamp();
        IF link IS NULL OR tries > 1 THEN
            SELECT * INTO host, link, problem FROM seqwire.dial(server, host);
        END IF;
        guarded := guard <> '' AND (host = ANY (old_hosts)) IS NOT TRUE
                   AND (topic = '' OR current_setting('seqwire.checked_' || topic, true) IS DISTINCT FROM link);
        IF problem IS NULL THEN
            BEGIN
                IF {{.Dblink}}.dblink_send_query(link, CASE WHEN guarded THEN format('%s WHERE %s IS NOT NULL', query, guard) ELSE query END) <> 1 THEN
                    RAISE connection_failure;
                END IF;
                -- dblink has no timed wait. Most answers come sooner than the
                -- shortest sleep, so look a few times before sleeping.
                WHILE {{.Dblink}}.dblink_is_busy(link) = 1 LOOP
                    CONTINUE WHEN clock_timestamp() < began + interval '200 microseconds';
                    -- An admin's change waits for the other nodes, which may
                    -- take longer than a turn.
                    IF clock_timestamp() > began + interval '{{.TurnMillis}} ms' AND NOT as_admin
                       OR clock_timestamp() > deadline AND (as_admin OR tries > {{$hosts}}) THEN
                        RAISE connection_failure USING MESSAGE = 'timed out';
                    END IF;
                    PERFORM pg_sleep(0.001);
                    -- Each look reads only one buffer of a long answer.
                    FOR look IN 1 .. 16 LOOP
                        EXIT WHEN {{.Dblink}}.dblink_is_busy(link) = 0;
                    END LOOP;
                END LOOP;
                SELECT array_agg(v) INTO answers FROM {{.Dblink}}.dblink_get_result(link) AS r (v {{$type}});
                PERFORM FROM {{.Dblink}}.dblink_get_result(link) AS r (v text);
                IF answers[1] IS NULL THEN
                    RAISE connection_failure USING MESSAGE = 'the answer was empty';
                END IF;
                IF as_admin THEN
                    PERFORM {{.Dblink}}.dblink_disconnect(link);
                ELSIF guarded AND topic <> '' THEN
                    PERFORM set_config('seqwire.checked_' || topic, link, false);
                END IF;
                RETURN answers;
            EXCEPTION WHEN OTHERS OR query_canceled THEN
                -- A late answer must never be taken for the next question's.
                IF link = ANY ({{.Dblink}}.dblink_get_connections()) THEN
                    PERFORM {{.Dblink}}.dblink_disconnect(link);
                END IF;
                IF guarded AND SQLSTATE = '42883' THEN
                    old_hosts := old_hosts || split_part(link, '_', 4)::integer;
                ELSIF SQLSTATE NOT LIKE '08%' AND SQLSTATE NOT LIKE '57P%' AND SQLSTATE <> '28000' THEN
                    RAISE;
                END IF;
                host := split_part(link, '_', 4);
                problem := SQLERRM;
            END;
        END IF;
        problems[host] := {{if gt $hosts 1}}format('Host %s: ', host) || {{end}}problem;
        IF (SELECT count(*) FROM unnest(problems) p WHERE strpos(p, {{literal .Refusal}}) > 0) = {{$hosts}} THEN
            RAISE object_not_in_prerequisite_state USING MESSAGE = split_part(substr(problem, strpos(problem, {{literal .Refusal}})), chr(10), 1);
        END IF;
        IF tries >= {{$hosts}} AND clock_timestamp() > deadline THEN
            RAISE EXCEPTION 'seqwire did not answer within {{.TimeoutMillis}} ms'
                USING ERRCODE = 'connection_failure', DETAIL = array_to_string(problems, chr(10)),
                      HINT = 'Check that seqwire is running and that the database can reach it. "seqwire install --callback" sets the address.';
        END IF;
        IF tries > {{$hosts}} THEN
            PERFORM pg_sleep(0.05);
        END IF;
    END LOOP;
END
{{- end}}
$ask$;
{{- end}}{{end}}

-- ask is ask_all for a query that returns one row.
CREATE OR REPLACE FUNCTION seqwire.ask(query text, as_admin boolean) RETURNS bigint
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (seqwire.ask_all(query, as_admin))[1];
END
$$;

-- callback_problems logs in at each host, and returns why it could not. It tells
-- no more than a failed draw would, so any role may call it.
CREATE OR REPLACE FUNCTION seqwire.callback_problems() RETURNS SETOF text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $problems$
{{- if .Unavailable}}
BEGIN
END
{{- else}}
DECLARE
    detail text;
BEGIN
    FOR host IN 1 .. {{$hosts}} LOOP
        BEGIN
            PERFORM {{.Dblink}}.dblink_connect('seqwire_trial', 'seqwire_draw' || CASE host WHEN 1 THEN '' ELSE '_' || host END);
            PERFORM {{.Dblink}}.dblink_disconnect('seqwire_trial');
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
            RETURN NEXT format('the callback fails at host %s: %s', host, split_part(coalesce(nullif(detail, ''), SQLERRM), chr(10), 1));
        END;
    END LOOP;
END
{{- end}}
$problems$;
