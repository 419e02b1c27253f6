-- A detached database issues each kind by itself. Its IDs look like seqwire's, and
-- are unique only here.

-- in_use reports whether a value is in a column whose default names a handle.
CREATE OR REPLACE FUNCTION seqwire.in_use(name text, id bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    query text;
    used boolean := false;
BEGIN
    FOR query IN SELECT format('SELECT EXISTS (SELECT FROM %s WHERE %I = $1)', attrelid::regclass, attname)
                 FROM pg_sequence JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = seqrelid AND classid = 'pg_attrdef'::regclass
                 JOIN pg_attrdef f ON f.oid = objid JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
                 JOIN pg_index ON indrelid = attrelid AND indisunique AND attnum = ANY (indkey)
                 WHERE seqmin = -seqwire.tag_of(name) - 1 AND atttypid = ANY ('{int2,int4,int8}'::regtype[]) AND has_table_privilege(attrelid, 'SELECT') LOOP
        EXECUTE query INTO used USING id;
        EXIT WHEN used;
    END LOOP;
    RETURN used;
END $$;

CREATE OR REPLACE FUNCTION seqwire.issue(d jsonb) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    mark constant regclass := d ->> 'mark';
    id numeric := nextval(mark);
    low numeric := d ->> 'min';
    high numeric := d ->> 'max';
BEGIN
    CASE d ->> 'kind'
    WHEN 'snowflake' THEN
        RETURN seqwire.next_snowflake();
    WHEN 'keyed' THEN
        RAISE wrong_object_type USING MESSAGE = format('sequence %s is keyed, and needs a key', d ->> 'name');
    WHEN 'scrambled' THEN
        high := 2::numeric ^ coalesce(seqwire.option(d ->> 'options', 'bits')::integer, 63) - 1;
        IF id <= high THEN
            id := id * 11400714819323198485 % (high + 1); -- an odd factor maps one to one
            -- Rows from before "seqwire detach" were scrambled another way.
            RETURN CASE WHEN seqwire.tie() ? 'detached' AND seqwire.in_use(d ->> 'name', id::bigint) THEN seqwire.issue(d) ELSE id END;
        END IF;
    WHEN 'daily' THEN
        high := 10::numeric ^ coalesce(seqwire.option(d ->> 'options', 'digits')::integer, 5);
        low := to_char(clock_timestamp() AT TIME ZONE coalesce(seqwire.option(d ->> 'options', 'timezone'), 'UTC'), 'YYYYMMDD')::numeric * high + 1;
        high := low + high - 2;
        IF id < low THEN
            PERFORM pg_advisory_xact_lock(mark::bigint);
            id := nextval(mark);
            id := CASE WHEN id < low THEN setval(mark, low::bigint) ELSE id END;
        END IF;
    ELSE
        IF (d -> 'cycle')::boolean THEN
            id := low + ((id - low) % (high - low + 1) + high - low + 1) % (high - low + 1);
        END IF;
    END CASE;
    IF id NOT BETWEEN low AND high THEN
        RAISE sequence_generator_limit_exceeded USING MESSAGE = format('nextval: reached the limit of sequence %s', d ->> 'name');
    END IF;
    RETURN id;
END $$;
