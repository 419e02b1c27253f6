-- The functions for keyed sequences in public, unless the database has its own there.
-- This file comes last, since an upgrade runs it in a transaction of its own.
{{range $function := list "nextval" "nextlabel"}}{{range $token := list "NULL" "token"}}
{{- $result := "text"}}{{if eq $function "nextval"}}{{$result = "bigint"}}{{end}}
{{- $types := "text, text"}}{{$values := "$1, $2"}}
{{- if eq $token "token"}}{{$types = "text, text, text"}}{{$values = "$1, $2, $3"}}{{end}}
DO $do$
BEGIN
    IF to_regprocedure('public.{{$function}}({{$types}})') IS NULL THEN
        CREATE FUNCTION public.{{$function}}({{$types}}) RETURNS {{$result}} LANGUAGE sql STRICT AS 'SELECT seqwire.{{$function}}({{$values}})';
        COMMENT ON FUNCTION public.{{$function}}({{$types}}) IS {{literal $.Marker}};
        GRANT EXECUTE ON FUNCTION public.{{$function}}({{$types}}) TO PUBLIC;
    END IF;
END
$do$;
{{end}}{{end}}
