-- Keyed sequences. The callback may run a query twice, so a call without a token is given one.

CREATE OR REPLACE FUNCTION seqwire.draw_keyed(function text, seq regclass, name text, key text, token text, caller seqwire.caller) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d constant jsonb := seqwire.definition(seq, caller);
    parts constant text[] := 'public'::text || parse_ident(name);
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = format('cannot execute %s() in a read-only transaction', function);
    ELSIF seqwire.is_copy() THEN
        RAISE insufficient_privilege USING MESSAGE = 'a copy of a database cannot draw from a keyed sequence',
            DETAIL = 'Each number that it took would be a gap in the original.', HINT = 'Run "seqwire install" or "seqwire detach" on the copy.';
    ELSIF d IS NULL AND has_schema_privilege(caller, coalesce(to_regnamespace(quote_ident(parts[cardinality(parts) - 1])), 'public'), 'CREATE') IS NOT TRUE THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for sequence %s', name),
            HINT = format('Give it a handle with seqwire.create_sequence(%L), and grant USAGE on that.', name);
    END IF;
    RETURN seqwire.ask(format('SELECT %I(%s, %L, %L)', CASE function WHEN 'nextval' THEN function ELSE 'nextlabel' END,
        coalesce(quote_literal(d ->> 'store'), format('seqwire.unclaimed(%L)', name)), key,
        coalesce(token, concat_ws(' ', 'callback', pg_backend_pid(), date_part('epoch', clock_timestamp()), random()))));
END $$;
{{range $function := list "nextval" "nextlabel"}}{{range $token := list "NULL" "token"}}
{{- $result := "text"}}{{if eq $function "nextval"}}{{$result = "bigint"}}{{end}}
CREATE OR REPLACE FUNCTION seqwire.{{$function}}(name text, key text{{if eq $token "token"}}, token text{{end}}) RETURNS {{$result}} LANGUAGE sql STRICT AS $$
    SELECT seqwire.draw_keyed('{{$function}}', pg_catalog.to_regclass(name), name, key, {{$token}}, current_user::seqwire.caller)::{{$result}}
$$;
{{end}}{{end}}
