-- ask runs a query that returns one bigint on seqwire. The address and the
-- password are in a foreign server and its user mapping, so no text here or in
-- any error holds them. Only the owner may call it.
CREATE OR REPLACE FUNCTION seqwire.ask(query text, as_admin boolean) RETURNS bigint
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $ask$
{{- if .Unavailable}}
BEGIN
    RAISE EXCEPTION 'this statement must fetch an ID from seqwire, and the database cannot use dblink'
        USING ERRCODE = 'feature_not_supported', DETAIL = {{literal .Unavailable}},
              HINT = 'INSERT ... VALUES through the seqwire proxy needs no dblink. For other statements, make dblink available and run "seqwire install" again.';
END
{{- else}}
DECLARE
    -- Any role that may run dblink can use a named connection, so the one that
    -- stays open cannot administer, and the one that can is closed at once.
    server constant text := CASE WHEN as_admin THEN 'seqwire_admin' ELSE 'seqwire_draw' END;
    link constant text := server || '_{{.Stamp}}';
    started constant timestamptz := clock_timestamp();
    deadline constant timestamptz := started + interval '{{.TimeoutMillis}} ms';
    answer bigint;
    tries integer := 0;
    detail text;
BEGIN
    LOOP
        tries := tries + 1;
        BEGIN
            IF NOT coalesce(link = ANY ({{.Dblink}}.dblink_get_connections()), false) THEN
                PERFORM {{.Dblink}}.dblink_connect(link, server);
            END IF;
            IF {{.Dblink}}.dblink_send_query(link, query) <> 1 THEN
                RAISE connection_failure;
            END IF;
            -- dblink has no timed wait. Most answers come sooner than the
            -- shortest sleep, so look a few times before sleeping.
            WHILE {{.Dblink}}.dblink_is_busy(link) = 1 LOOP
                IF clock_timestamp() > deadline THEN
                    RAISE connection_failure USING MESSAGE = 'timed out';
                ELSIF clock_timestamp() > started + interval '400 microseconds' THEN
                    PERFORM pg_sleep(0.001);
                END IF;
            END LOOP;
            SELECT v INTO answer FROM {{.Dblink}}.dblink_get_result(link) AS r (v bigint);
            PERFORM FROM {{.Dblink}}.dblink_get_result(link) AS r (v text);
            IF answer IS NULL THEN
                RAISE connection_failure USING MESSAGE = 'the answer was empty';
            END IF;
            IF as_admin THEN
                PERFORM {{.Dblink}}.dblink_disconnect(link);
            END IF;
            RETURN answer;
        EXCEPTION WHEN OTHERS OR query_canceled THEN
            -- A late answer must never be taken for the next question's.
            IF link = ANY ({{.Dblink}}.dblink_get_connections()) THEN
                PERFORM {{.Dblink}}.dblink_disconnect(link);
            END IF;
            IF SQLSTATE NOT LIKE '08%' AND SQLSTATE NOT LIKE '57P%' THEN
                RAISE;
            END IF;
            IF clock_timestamp() > deadline THEN
                GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
                RAISE EXCEPTION 'seqwire did not answer within {{.TimeoutMillis}} ms'
                    USING ERRCODE = 'connection_failure', DETAIL = concat_ws(': ', SQLERRM, nullif(detail, '')),
                          HINT = 'Check that seqwire is running and that the database can reach it. "seqwire install --callback" sets the address.';
            END IF;
        END;
        IF tries > 1 THEN
            PERFORM pg_sleep(0.05);
        END IF;
    END LOOP;
END
{{- end}}
$ask$;
