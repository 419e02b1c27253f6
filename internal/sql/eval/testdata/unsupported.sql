-- PostgreSQL runs these; here each gets 0A000. One query a line.
SELECT to_char(1, '9')
SELECT ln(2.0)
SELECT 2.0 ^ 0.5
SELECT stddev(size) FROM item
SELECT avg(size::float8) FROM item
SELECT row_number() OVER ()
SELECT * FROM generate_series(now(), now(), '1 day')
SELECT * FROM unnest(ARRAY[1], ARRAY[2])
SELECT '{}'::jsonb
SELECT '{"a":1}'::json -> 'a'
SELECT '10.0.0.1'::inet
SELECT current_time
SELECT 'now'::timestamptz
SELECT B'1'
SELECT ARRAY[[1], [2]]
SELECT '{{1}}'::int[]
SELECT '[0:0]={1}'::int[]
SELECT array_agg(tags) FROM item WHERE oid = 1
SELECT (1, 2)
SELECT (1, 2) < (1, 3)
SELECT i FROM item i
SELECT count(i.*) FROM item i
SELECT tableoid FROM item
SELECT (SELECT max(size)) FROM item
SELECT 'aa' ~ '(a)\1'
SELECT 'ab' ~ 'a(?=b)'
SELECT 'a' ~ '(?m)^a'
SELECT 'NaN'::numeric + 1
SELECT extract(century FROM now())
SELECT pg_advisory_lock(1)
