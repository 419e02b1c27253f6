-- Where a handle's values come from. One statement fetches 1, 2, 4 and so on at a time.
--
-- A session's place in its batch is its currval of value_TAG, and the batch's end is
-- its currval of mark_TAG. No rollback restores those and no other role sets them, so
-- a value is taken once. A setting only says which statement the batch is for.
-- Values that are not consecutive wait in a second setting, and the end is their hash.

-- end_batch sets the session's currval of a mark to a hash, and what others see in it to drawn.
CREATE OR REPLACE FUNCTION seqwire.end_batch(mark regclass, list text, drawn bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT pg_catalog.setval(mark, drawn, pg_catalog.setval(mark, -seqwire.tag_of(list)) IS NULL)
$$;

-- fetch returns the first value of a new batch. seqwire answers "5", "5:8" or "5 9 2".
CREATE OR REPLACE FUNCTION seqwire.fetch(name text, tag bigint, size integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    mark constant regclass := 'seqwire.mark_' || tag;
    answer text;
    ignored text;
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'cannot execute nextval() in a read-only transaction';
    ELSIF seqwire.mode() = 'detached' THEN
        RETURN seqwire.issue(seqwire.described(tag));
    ELSIF size = 1 THEN
        RETURN setval(mark, seqwire.ask(format('SELECT nextval(%L)', seqwire.shared_name(name)), tag)::bigint);
    END IF;
    answer := seqwire.ask(format('SELECT seqwire.draw(%L, %s)', seqwire.shared_name(name), size), tag);
    IF strpos(answer, ':') > 0 THEN
        ignored := setval(mark, split_part(answer, ':', 2)::bigint);
    ELSE
        ignored := seqwire.end_batch(mark, set_config('seqwire.list_' || tag, ' ' || answer || ' ', true), substring(answer FROM '\S+$')::bigint);
    END IF;
    RETURN substring(answer FROM '^[^: ]+');
END $$;

-- refill is the rest of draw. With batched, the session's batch is for this statement.
CREATE OR REPLACE FUNCTION seqwire.refill(seq regclass, tag bigint, caller name, statement text, batched boolean) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    size integer := 1;
    id bigint;
    list text;
BEGIN
    IF NOT seqwire.is_tag(tag) THEN
        IF current_setting('seqwire.native_' || seq::oid, true) IS DISTINCT FROM statement THEN
            IF seqwire.described(seqwire.tag_of(seq::text)) ->> 'oid' = seq::oid::text OR EXISTS (
                SELECT FROM pg_sequence WHERE seqrelid = seq AND seqcache = seqwire.cache_of(seqcache) AND NOT seqwire.is_tag(seqwire.tag_at(seqmin))) THEN
                RAISE object_not_in_prerequisite_state USING MESSAGE = format('the handle %s was altered, and would repeat IDs', seq),
                    HINT = 'Run "seqwire adopt" on it. Alter a served sequence in database seqwire.';
            END IF;
            list := set_config('seqwire.native_' || seq::oid, statement, true);
        END IF;
        RETURN NULL;
    ELSIF batched THEN
        list := current_setting('seqwire.list_' || tag, true);
        id := CASE WHEN -seqwire.tag_of(list) = currval('seqwire.mark_' || tag)
                   THEN nullif(split_part(split_part(list, concat(' ', currval('seqwire.value_' || tag), ' '), 2), ' ', 1), '') END;
        size := least(2 * split_part(current_setting('seqwire.batch_' || tag), ' ', 1)::integer, 4096);
    END IF;
    IF id IS NULL THEN
        id := seqwire.fetch(seqwire.first_name(seq, tag, caller, 'USAGE, UPDATE'), tag, size);
        list := set_config('seqwire.batch_' || tag, CASE seqwire.mode() WHEN 'tied' THEN size || ' ' || statement END, true);
    END IF;
    RETURN id;
END $$;

-- draw returns a handle's next value, or NULL for a native sequence. It runs for each
-- row, and to set a search_path would add a fifth to its time, so every name is qualified.
--
-- The statements of one query string or function share their start time. The snapshot
-- tells them apart once another session has committed, so IDs follow the order of locks.
CREATE OR REPLACE FUNCTION seqwire.draw(seq regclass, tag bigint, caller seqwire.caller, snapshot txid_snapshot) RETURNS bigint
LANGUAGE plpgsql STRICT SECURITY DEFINER COST 1 AS $$
DECLARE
    suffix constant pg_catalog.text := tag;
    statement constant pg_catalog.text := pg_catalog.encode(
        pg_catalog.byteacat(pg_catalog.timestamptz_send(pg_catalog.statement_timestamp()), pg_catalog.txid_snapshot_send(snapshot)), 'hex');
    value constant pg_catalog.regclass := pg_catalog.to_regclass(pg_catalog.textcat('seqwire.value_', suffix));
    batched constant boolean := value IS NOT NULL AND pg_catalog.jsonb_exists(seqwire.tie(), 'store')
        AND pg_catalog.texteq(pg_catalog.split_part(pg_catalog.current_setting(pg_catalog.textcat('seqwire.batch_', suffix), true), ' ', 2), statement)
        AND pg_catalog.has_sequence_privilege(caller, seq, 'USAGE, UPDATE');
    id constant bigint := CASE WHEN batched IS TRUE AND pg_catalog.int8lt(pg_catalog.currval(value), pg_catalog.currval(pg_catalog.textcat('seqwire.mark_', suffix)))
        THEN pg_catalog.int8pl(pg_catalog.currval(value), 1) ELSE seqwire.refill(seq, tag, caller, statement, batched) END;
BEGIN
    -- nextval makes this sequence the one that lastval reads.
    RETURN CASE WHEN pg_catalog.int8eq(pg_catalog.nextval(value), id) THEN id ELSE pg_catalog.setval(value, id) END;
END $$;

-- skip is setval on a handle. seqwire only moves forward, and not far.
CREATE OR REPLACE FUNCTION seqwire.skip(seq regclass, tag bigint, caller seqwire.caller, value bigint, called boolean) RETURNS bigint
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d constant jsonb := seqwire.described(seqwire.tag_of(seqwire.first_name(seq, tag, caller, 'UPDATE')));
    mark constant record := pg_sequence_parameters((d ->> 'mark')::regclass);
    last constant bigint := CASE WHEN called THEN value ELSE value - mark.increment END;
    drawn bigint := coalesce(seqwire.drawn(tag), mark.start_value);
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'cannot execute setval() in a read-only transaction';
    ELSIF d ->> 'kind' NOT IN ('plain', 'ordered', 'daily') THEN
        RAISE NOTICE 'sequence % is %, and was not moved', seq, d ->> 'kind';
    ELSIF seqwire.mode() = 'detached' THEN
        PERFORM setval(d ->> 'mark', last);
    ELSE
        IF seqwire.ask(format('SELECT seqwire.advance(%L, %L)', d ->> 'store', last), tag)::bigint = last THEN
            drawn := last;
        ELSE
            RAISE NOTICE 'sequence % is served by seqwire, and only moves forward', seq;
        END IF;
    END IF;
    IF seqwire.mode() = 'tied' THEN
        PERFORM seqwire.end_batch(d ->> 'mark', '', drawn);
    END IF;
    RETURN CASE WHEN called THEN setval('seqwire.value_' || tag, value) ELSE value END;
END $$;

-- A sequence that was made in database seqwire can be drawn from by name, unless this
-- database has a handle for it. A setting holds its currval.
CREATE OR REPLACE FUNCTION seqwire.currval_setting(name text) RETURNS text LANGUAGE sql AS $$
    SELECT 'seqwire.currval_' || seqwire.tag_of(pg_catalog.array_remove(pg_catalog.parse_ident(name), 'public')::text)
$$;

CREATE OR REPLACE FUNCTION seqwire.draw_by_name(name text) RETURNS bigint
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts constant text[] := 'public'::text || parse_ident(name);
    tag constant bigint := seqwire.tag_of(format('%I.%I', parts[cardinality(parts) - 1], parts[cardinality(parts)]));
BEGIN
    IF seqwire.mode() <> 'tied' OR seqwire.tie() ->> 'callback' = 'false' OR EXISTS (SELECT FROM pg_sequence WHERE seqmin = -tag - 1) THEN
        RAISE undefined_table USING MESSAGE = format('relation "%s" does not exist', name);
    ELSIF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'cannot execute nextval() in a read-only transaction';
    END IF;
    RETURN seqwire.set_lastval(set_config(seqwire.currval_setting(name), seqwire.ask(format('SELECT nextval(seqwire.unclaimed(%L))', name)), false)::bigint);
END $$;
