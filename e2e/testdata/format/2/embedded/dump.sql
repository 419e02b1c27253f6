-- Sequences dumped from seqwire at 2026-12-31T15:44:42Z.
-- Restore them into seqwire or PostgreSQL with: psql -v ON_ERROR_STOP=1 -f FILE URL
-- A sequence that the target already has is never lowered.
--
-- Snowflakes were made with: --layout time=41,datacenter=5,machine=5,sequence=12,unit=1ms --epoch 1288834974657

SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET client_min_messages = warning;
-- In seqwire, setval now only moves forward.
SET seqwire.forward_only = on;

CREATE SCHEMA IF NOT EXISTS billing;
CREATE SCHEMA IF NOT EXISTS empty;

-- Each sequence is listed twice: here for seqwire, and after \else for PostgreSQL.
SELECT pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL AS seqwire \gset
\if :seqwire
\set ON_ERROR_STOP on
\set QUIET on
\set SHOW_ALL_RESULTS off

BEGIN\;
CREATE SEQUENCE IF NOT EXISTS billing."Down by 3" AS smallint INCREMENT BY -3 MINVALUE -30000 MAXVALUE 50 START WITH 20 CACHE 5 CYCLE\;
CREATE SEQUENCE IF NOT EXISTS billing.renamed AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1\;
CREATE SEQUENCE IF NOT EXISTS public.accounts_id_seq AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1\;
CREATE SEQUENCE IF NOT EXISTS public.events USING snowflake\;
CREATE SEQUENCE IF NOT EXISTS public.ledger AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 USING ordered\;
CREATE SEQUENCE IF NOT EXISTS public.order_no USING scrambled WITH (bits = '53', key = 'f839859e27b9a2ea4b864e25acf93660')\;
CREATE SEQUENCE IF NOT EXISTS public.orders AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1\;
COMMENT ON SEQUENCE public.orders IS 'Customers'' orders, 注文'\;
CREATE SEQUENCE IF NOT EXISTS public.ticket USING daily WITH (digits = '4', timezone = 'Asia/Shanghai')\;
CREATE SEQUENCE IF NOT EXISTS public.unused AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 100\;
SELECT seqwire.advance(s::regclass, n::bigint) FROM (VALUES
  ('billing."Down by 3"', '14'),
  ('billing.renamed', '9007199254740996'),
  ('public.accounts_id_seq', '2000000000'),
  ('public.ledger', '3'),
  ('public.order_no', '3'),
  ('public.orders', '3'),
  ('public.ticket', '219901010044'),
  ('public.unused', '99')
) AS v (s, n)\;
COMMIT;

BEGIN;
CREATE SEQUENCE IF NOT EXISTS public.invoice USING keyed WITH (reset = 'year', timezone = 'UTC', format = 'INV-{year}-{number:4}', tokens = '1000', max_keys = '10000000');
SELECT seqwire.advance_key('public.invoice', k, n, d::date, t) FROM (VALUES
  ('acme', 2, '2026-12-31', 'C6/iIVbSaYwUOwLepakTPV4xBs1yugP+3gIA')
) AS v (k, n, d, t);
COMMIT;

BEGIN;
CREATE SEQUENCE IF NOT EXISTS public.member USING keyed WITH (reset = 'never', timezone = 'UTC', format = '{key}/{number:3}', tokens = '1000', max_keys = '10000000');
SELECT seqwire.advance_key('public.member', k, n, d::date, t) FROM (VALUES
  ('東京', 1, '2026-12-31', ''),
  ('acme', 2, '2026-12-31', 'SZFeDX1LQC4wFwTepakT')
) AS v (k, n, d, t);
COMMIT;
\echo restored 11 of 11 sequences

BEGIN\;
SELECT seqwire.set_sharing('public.accounts_id_seq', '{"format":1,"uses":[{"database":{"id":"7725494603694346611/16384","started":1798731881725265,"address":"127.0.0.1:15447/test1"},"way":"delegated","oid":16385,"schema":"public","name":"accounts_id_seq","original":{"type":"bigint","min":1,"max":9223372036854775807,"start":1},"range":{"min":1,"max":1000000000,"start":1,"size":1000000000,"from":0,"since":1798731881}},{"database":{"id":"7725494603694346611/16412","started":1798731881725265,"address":"127.0.0.1:15447/test3"},"way":"delegated","oid":16465,"schema":"public","name":"accounts_id_seq","original":{"type":"bigint","min":1,"max":9223372036854775807,"start":1},"range":{"min":1000000001,"max":2000000000,"start":1000000001,"size":1000000000,"from":1000000000,"since":1798731882}}],"delegated":{"min":1,"max":2000000000},"original":{"type":"bigint","min":1,"max":9223372036854775807,"start":1}}', 0)\;
ALTER SCHEMA billing OWNER TO postgres\;
REVOKE ALL ON SCHEMA billing FROM PUBLIC\;
GRANT USAGE ON SCHEMA billing TO app\;
ALTER DEFAULT PRIVILEGES FOR ROLE postgres IN SCHEMA billing GRANT USAGE ON SEQUENCES TO app\;
ALTER SCHEMA empty OWNER TO postgres\;
ALTER SEQUENCE public.orders OWNER TO postgres\;
GRANT USAGE ON SEQUENCE public.orders TO app WITH GRANT OPTION\;
ALTER SEQUENCE public.unused OWNER TO postgres\;
GRANT SELECT ON SEQUENCE public.unused TO PUBLIC\;
ALTER SEQUENCE billing."Down by 3" OWNER TO postgres\;
ALTER SEQUENCE billing.renamed OWNER TO app\;
ALTER SEQUENCE public.events OWNER TO postgres\;
ALTER SEQUENCE public.order_no OWNER TO postgres\;
ALTER SEQUENCE public.ticket OWNER TO postgres\;
ALTER SEQUENCE public.ledger OWNER TO postgres\;
ALTER SEQUENCE public.member OWNER TO postgres\;
ALTER SEQUENCE public.invoice OWNER TO postgres\;
ALTER SEQUENCE public.accounts_id_seq OWNER TO postgres\;
COMMIT;

\else
-- For PostgreSQL.
DO $$ BEGIN RAISE 'this dump has sequences with USING, which PostgreSQL cannot restore; dump with --plain'; END $$;

BEGIN;
CREATE SEQUENCE IF NOT EXISTS billing."Down by 3" AS smallint INCREMENT BY -3 MINVALUE -30000 MAXVALUE 50 START WITH 20 CACHE 5 CYCLE;
ALTER SEQUENCE billing."Down by 3" CACHE 5;
SELECT pg_catalog.setval('billing."Down by 3"', '14') FROM billing."Down by 3"
  WHERE last_value >= '14' OR pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL;
COMMIT;

BEGIN;
CREATE SEQUENCE IF NOT EXISTS billing.renamed AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1;
ALTER SEQUENCE billing.renamed CACHE 1;
SELECT pg_catalog.setval('billing.renamed', '9007199254740996') FROM billing.renamed
  WHERE last_value <= '9007199254740996' OR pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL;
COMMIT;

BEGIN;
CREATE SEQUENCE IF NOT EXISTS public.accounts_id_seq AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1;
ALTER SEQUENCE public.accounts_id_seq CACHE 1;
SELECT pg_catalog.setval('public.accounts_id_seq', '2000000000') FROM public.accounts_id_seq
  WHERE last_value <= '2000000000' OR pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL;
COMMIT;

BEGIN;
CREATE SEQUENCE IF NOT EXISTS public.orders AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1;
COMMENT ON SEQUENCE public.orders IS 'Customers'' orders, 注文';
ALTER SEQUENCE public.orders CACHE 1;
SELECT pg_catalog.setval('public.orders', '3') FROM public.orders
  WHERE last_value <= '3' OR pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL;
COMMIT;

BEGIN;
CREATE SEQUENCE IF NOT EXISTS public.unused AS bigint INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 100;
ALTER SEQUENCE public.unused CACHE 1;
SELECT pg_catalog.setval('public.unused', '99') FROM public.unused
  WHERE last_value <= '99' OR pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL;
COMMIT;

ALTER SCHEMA billing OWNER TO postgres;
REVOKE ALL ON SCHEMA billing FROM PUBLIC;
GRANT USAGE ON SCHEMA billing TO app;
ALTER DEFAULT PRIVILEGES FOR ROLE postgres IN SCHEMA billing GRANT USAGE ON SEQUENCES TO app;
ALTER SCHEMA empty OWNER TO postgres;
ALTER SEQUENCE public.orders OWNER TO postgres;
GRANT USAGE ON SEQUENCE public.orders TO app WITH GRANT OPTION;
ALTER SEQUENCE public.unused OWNER TO postgres;
GRANT SELECT ON SEQUENCE public.unused TO PUBLIC;
ALTER SEQUENCE billing."Down by 3" OWNER TO postgres;
ALTER SEQUENCE billing.renamed OWNER TO app;
ALTER SEQUENCE public.events OWNER TO postgres;
ALTER SEQUENCE public.order_no OWNER TO postgres;
ALTER SEQUENCE public.ticket OWNER TO postgres;
ALTER SEQUENCE public.ledger OWNER TO postgres;
ALTER SEQUENCE public.member OWNER TO postgres;
ALTER SEQUENCE public.invoice OWNER TO postgres;
ALTER SEQUENCE public.accounts_id_seq OWNER TO postgres;
\endif
RESET seqwire.forward_only;
-- End of dump.
