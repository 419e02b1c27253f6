package testenv

import (
	"fmt"
	"time"
)

// SteppableClock is SQL that makes an installed database's snowflake functions read
// test.now(), which [SetClock] moves. A copy of the database has the same offset.
// It also makes test.rewrite(pattern, replacement), which edits those functions
// and fails if the pattern is in none.
const SteppableClock = `
CREATE SCHEMA test;
CREATE SEQUENCE test.offset_ms MINVALUE -9223372036854775808;
GRANT USAGE ON SCHEMA test TO PUBLIC;
GRANT SELECT ON test.offset_ms TO PUBLIC;
CREATE FUNCTION test.now() RETURNS timestamptz LANGUAGE sql
    AS $$ SELECT clock_timestamp() + coalesce(pg_sequence_last_value('test.offset_ms'), 0) * interval '1 ms' $$;
CREATE FUNCTION test.rewrite(pattern text, replacement text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    definition text;
BEGIN
    FOR definition IN SELECT pg_get_functiondef(oid) FROM pg_proc
        WHERE proname IN ('snowflake_id', 'next_snowflake', 'snowflake_move', 'reserve_worker', 'running_server') AND prosrc ~ pattern
    LOOP
        EXECUTE regexp_replace(definition, pattern, replacement, 'g');
    END LOOP;
    ASSERT FOUND, 'no snowflake function has ' || pattern;
END $$;
SELECT test.rewrite('(pg_catalog\.)?clock_timestamp\(\)', 'test.now()')`

// SetClock is SQL that puts a [SteppableClock] so far ahead of the true time.
func SetClock(ahead time.Duration) string {
	return fmt.Sprintf("SELECT setval('test.offset_ms', %d)", ahead.Milliseconds())
}
