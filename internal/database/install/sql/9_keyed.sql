-- Keyed sequences, which only seqwire has. Their names never mean a relation of
-- this database, so a table and its keyed sequence may share one.

-- keyed_query returns the query that draws for a key. The callback may run it more
-- than once, so a call without a token is given one.
CREATE OR REPLACE FUNCTION seqwire.keyed_query(function text, name text, key text, token text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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
{{range $function := list "nextval" "nextlabel"}}{{range $token := list "NULL" "token"}}
{{- $result := "text"}}{{if eq $function "nextval"}}{{$result = "bigint"}}{{end}}
CREATE OR REPLACE FUNCTION seqwire.{{$function}}(name text, key text{{if eq $token "token"}}, token text{{end}}) RETURNS {{$result}}
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (seqwire.ask_{{if eq $result "text"}}texts{{else}}all{{end}}(seqwire.keyed_query('{{$function}}', name, key, {{$token}}), false))[1];
END
$$;
{{end}}{{end}}
