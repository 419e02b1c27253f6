IF EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('public') AND proname ~ '^snowflake_(id|time|worker|datacenter|sequence|floor)$') THEN
    RAISE duplicate_function USING MESSAGE = 'the database has its own snowflake_id(), or a function that decodes one, in schema public; rename it first';
END IF;
CREATE SCHEMA seqwire;
GRANT USAGE ON SCHEMA seqwire TO PUBLIC;
