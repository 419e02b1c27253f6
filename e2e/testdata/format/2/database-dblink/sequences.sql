-- Sequences dumped from seqwire at 2026-12-31T15:44:45Z.
-- Restore them into seqwire or PostgreSQL with: psql -v ON_ERROR_STOP=1 -f FILE URL
-- A sequence that the target already has is never lowered.
--
-- Snowflakes were made with: --layout time=41,datacenter=5,machine=5,sequence=12,unit=1ms --epoch 1288834974657

SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET client_min_messages = warning;
-- In seqwire, setval now only moves forward.
SET seqwire.forward_only = on;


-- Each sequence is listed twice: here for seqwire, and after \else for PostgreSQL.
SELECT pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL AS seqwire \gset
\if :seqwire
\set ON_ERROR_STOP on
\set QUIET on
\set SHOW_ALL_RESULTS off

BEGIN\;
CREATE SEQUENCE IF NOT EXISTS public.orders_id_seq AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1\;
CREATE SEQUENCE IF NOT EXISTS public.tickets_id_seq AS integer INCREMENT BY 10 MINVALUE 1 MAXVALUE 2147483647 START WITH 100\;
SELECT seqwire.advance(s::regclass, n::bigint) FROM (VALUES
  ('public.orders_id_seq', '4'),
  ('public.tickets_id_seq', '120')
) AS v (s, n)\;
COMMIT;
\echo restored 2 of 2 sequences

\else
-- For PostgreSQL.

BEGIN;
CREATE SEQUENCE IF NOT EXISTS public.orders_id_seq AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1;
ALTER SEQUENCE public.orders_id_seq CACHE 1;
SELECT pg_catalog.setval('public.orders_id_seq', '4') FROM public.orders_id_seq
  WHERE last_value <= '4' OR pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL;
COMMIT;

BEGIN;
CREATE SEQUENCE IF NOT EXISTS public.tickets_id_seq AS integer INCREMENT BY 10 MINVALUE 1 MAXVALUE 2147483647 START WITH 100;
ALTER SEQUENCE public.tickets_id_seq CACHE 1;
SELECT pg_catalog.setval('public.tickets_id_seq', '120') FROM public.tickets_id_seq
  WHERE last_value <= '120' OR pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL;
COMMIT;

\endif
RESET seqwire.forward_only;
-- End of dump.
