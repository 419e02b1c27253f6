-- publish makes the functions in schema public, which some migration tools drop.
CREATE OR REPLACE FUNCTION seqwire.publish() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $publish$
BEGIN
{{template "public.sql" .}}
END $publish$;
