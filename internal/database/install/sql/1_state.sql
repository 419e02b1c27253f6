-- What is adopted.

CREATE TABLE IF NOT EXISTS seqwire.adopted (
    native       regclass PRIMARY KEY,
    store_schema text NOT NULL,
    store_name   text NOT NULL,
    state        text NOT NULL CHECK (state IN ('adopting', 'adopted', 'releasing')),
    kind         text NOT NULL,
    identity     text NOT NULL,    -- the column's former attidentity, or ''
    cycles       boolean NOT NULL, -- the fence turns CYCLE off
    increment    bigint NOT NULL,
    fence        bigint NOT NULL,  -- where the native sequence is parked
    shadow       text              -- see seqwire.adoption
);

-- last_change is the microsecond at which an adopted sequence was last set. It is
-- logged, because it must never show an earlier value again.
CREATE SEQUENCE IF NOT EXISTS seqwire.last_change;

CREATE OR REPLACE FUNCTION seqwire.shadow_name(native regclass) RETURNS text
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('seqwire.last_%s_%s', native::oid, to_hex(hashtext(native::text)))
$$;

-- installed_table is the OID that seqwire.adopted had at the last install. A restored
-- dump gives it another, as it does every relation.
DO $$
BEGIN
    EXECUTE format('CREATE OR REPLACE FUNCTION seqwire.installed_table() RETURNS oid LANGUAGE sql IMMUTABLE AS %L',
                   format('SELECT %s::pg_catalog.oid', 'seqwire.adopted'::regclass::oid));
END
$$;

-- Without the event triggers, a dropped sequence's row stays until the next command.
-- A dump has it as a bare OID, and is_misplaced reports whether the restore gave
-- that to another sequence. Where nothing was restored, the planner makes it false.
CREATE OR REPLACE FUNCTION seqwire.is_misplaced(a seqwire.adopted) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT 'seqwire.adopted'::regclass::oid <> seqwire.installed_table()
       AND (split_part(a.shadow, '_', 2) = a.native::oid::text AND a.shadow <> seqwire.shadow_name(a.native)) IS TRUE
$$;

-- adoption returns a sequence's row, with shadow NULL unless the store owns
-- the sequence now.
--
-- The shadow is a sequence that holds each session's currval and lastval. It
-- has its name exactly while the store is the owner. A REPEATABLE READ
-- transaction sees the table as it once was, but names always resolve in the
-- present, so the shadow decides and the row only describes.
--
-- Like the others that run for each statement, it relies on its caller's
-- search_path, since to set one takes as long as its work.
CREATE OR REPLACE FUNCTION seqwire.adoption(seq regclass) RETURNS seqwire.adopted
LANGUAGE plpgsql STRICT AS $$
DECLARE
    a seqwire.adopted;
    names text[];
BEGIN
    SELECT * INTO a FROM seqwire.adopted r WHERE native::oid = seq::oid AND NOT seqwire.is_misplaced(r);
    IF to_regclass(a.shadow) IS NOT NULL THEN
        RETURN a;
    END IF;
    a.shadow := to_regclass(seqwire.shadow_name(seq));
    IF a.shadow IS NOT NULL AND a.native IS NULL THEN
        -- Adopted after the snapshot was taken, or the table was emptied. The
        -- shadow's name has just shown that the sequence was not renamed.
        names := (pg_identify_object_as_address('pg_class'::regclass, seq, 0)).object_names;
        a.native := seq;
        a.store_schema := names[1];
        a.store_name := names[2];
    END IF;
    RETURN a;
END
$$;

-- fenced reports whether a native sequence is parked where adopt left it. It
-- waits for no lock and keeps none: the exception gives the lock back.
CREATE OR REPLACE FUNCTION seqwire.fenced(seq regclass) RETURNS boolean
LANGUAGE plpgsql STRICT SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '1ms' AS $$
DECLARE
    parked boolean := false;
    fence bigint := (SELECT a.fence FROM seqwire.adopted a WHERE a.native::oid = seq::oid);
BEGIN
    IF fence IS NOT NULL THEN
        EXECUTE format('SELECT is_called AND last_value = $1 FROM %s', seq) INTO parked USING fence;
    END IF;
    RAISE EXCEPTION 'unlock';
EXCEPTION WHEN OTHERS THEN
    RETURN parked;
END
$$;

CREATE OR REPLACE VIEW seqwire.sequences AS
SELECT a.native::oid AS native, a.store_schema, a.store_name, a.state,
       a.state = 'adopted'
           AND NOT pg_is_in_recovery()
           AND (current_setting('transaction_isolation') = 'read committed' OR now() = statement_timestamp())
           AND seqwire.fenced(a.native) AS fast,
       coalesce(has_sequence_privilege(s.seqrelid, 'USAGE, UPDATE'), false) AS may_use,
       to_regclass(a.shadow)::oid AS shadow
FROM seqwire.adopted a
JOIN pg_sequence s ON s.seqrelid = a.native::oid;

{{- /* Naming the function would take a privilege on schema public. */}}
{{- define "snowflake_id"}}(SELECT f.oid FROM pg_proc f JOIN pg_namespace n ON n.oid = f.pronamespace
    WHERE f.proname = 'snowflake_id' AND f.pronargs = 0 AND n.nspname = 'public'){{end}}
