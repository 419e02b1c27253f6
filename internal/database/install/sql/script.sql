-- seqwire's functions, from "seqwire install --print". This is one statement, and is safe
-- to run again. "seqwire install" then ties the database to a store.
DO $install$
DECLARE
    saved_search_path constant text := pg_catalog.current_setting('search_path');
BEGIN
PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
IF to_regnamespace('seqwire') IS NULL THEN

%s
END IF;
IF to_regprocedure('public.snowflake_id()') IS NULL THEN
    PERFORM seqwire.publish();
END IF;
PERFORM set_config('search_path', saved_search_path, true);
END $install$;
