-- Handles. A sequence that seqwire serves has a native one of the same name, which
-- is used up and whose two values are no ID. PostgreSQL keeps its name, privileges
-- and dependents. Its bounds are a hash of its first name, the tag, which names
--
--   seqwire.handle_TAG()   its first name and its options
--   seqwire.mark_TAG       the last value fetched; if detached, the counter
--   seqwire.value_TAG      each session's currval

CREATE OR REPLACE FUNCTION seqwire.tag_of(name text) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT 9100000000000000000 + ('x' || pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to(name, 'UTF8')), 'hex'))::bit(56)::bigint | 1
$$;

-- A handle's bounds are -TAG - 1 and -TAG. tag_at gives the tag for either.
CREATE OR REPLACE FUNCTION seqwire.tag_at(value bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$ SELECT (~value) | 1 $$;
CREATE OR REPLACE FUNCTION seqwire.is_tag(tag bigint) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$ SELECT tag / 100000000000000000 = 91 $$;

-- A handle's CACHE has no effect, and ends in its tag's digits. So one that ALTER SEQUENCE
-- has given other bounds is still known, under another name and in a restored dump.
CREATE OR REPLACE FUNCTION seqwire.cache_of(tag bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$ SELECT 7000000 + tag % 1000000 | 1 $$;

CREATE OR REPLACE FUNCTION seqwire.is_handle(seq regclass) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM pg_catalog.pg_sequence WHERE seqrelid = seq AND seqwire.is_tag(seqwire.tag_at(seqmin)))
$$;

-- tag locks a sequence as nextval does, so that it cannot be adopted or released
-- until the transaction ends. If it is a handle, the result is its tag.
CREATE OR REPLACE FUNCTION seqwire.tag(seq regclass) RETURNS bigint LANGUAGE sql AS $$
    SELECT seqwire.tag_at(coalesce(CASE WHEN pg_catalog.has_sequence_privilege(seq, 'USAGE, SELECT') THEN pg_catalog.pg_sequence_last_value(seq) END,
                                   (pg_catalog.pg_sequence_parameters(seq)).start_value))
$$;

-- shared_name is what seqwire calls a sequence of this application.
CREATE OR REPLACE FUNCTION seqwire.shared_name(name text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN seqwire.tie() ->> 'app' <> '' AND name IS NOT NULL THEN pg_catalog.format('%I.%I',
        pg_catalog.concat_ws('_', seqwire.tie() ->> 'app', nullif((pg_catalog.parse_ident(name))[1], 'public')), (pg_catalog.parse_ident(name))[2]) ELSE name END
$$;

-- option reads one value from the WITH list in a sequence's options.
CREATE OR REPLACE FUNCTION seqwire.option(options text, key text) RETURNS text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(replace(m[2], '''''', ''''), m[3])
    FROM regexp_matches(options, '"?(\w+)"?\s*=\s*(?:''((?:[^'']|'''')*)''|([^\s,)]+))', 'g') m WHERE lower(m[1]) = key
$$;

CREATE OR REPLACE FUNCTION seqwire.described(tag bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    d jsonb;
BEGIN
    IF to_regproc('seqwire.handle_' || tag) IS NOT NULL THEN
        EXECUTE format('SELECT seqwire.handle_%s()', tag) INTO d;
    END IF;
    RETURN d || jsonb_build_object('store', seqwire.shared_name(d ->> 'name'), 'mark', 'seqwire.mark_' || tag);
END $$;

CREATE OR REPLACE FUNCTION seqwire.describe(d jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('CREATE OR REPLACE FUNCTION seqwire.handle_%s() RETURNS jsonb LANGUAGE sql IMMUTABLE AS %L; GRANT EXECUTE ON FUNCTION seqwire.handle_%1$s TO PUBLIC',
        seqwire.tag_of(d ->> 'name'), format('SELECT %L::pg_catalog.jsonb', d - 'store' - 'mark'));
END $$;

-- drawn is the value in a handle's mark, or NULL if the database has drawn none.
CREATE OR REPLACE FUNCTION seqwire.drawn(tag bigint) RETURNS bigint
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mark constant regclass := to_regclass('seqwire.mark_' || tag);
    value bigint;
BEGIN
    IF mark IS NOT NULL THEN
        EXECUTE format('SELECT last_value FROM %s WHERE (is_called OR last_value <> $1) AND NOT seqwire.is_tag(seqwire.tag_at(last_value))', mark)
            INTO value USING (pg_sequence_parameters(mark)).start_value;
    END IF;
    RETURN value;
END $$;

CREATE OR REPLACE VIEW seqwire.sequences AS
SELECT seqrelid::regclass AS handle, (parse_ident(d ->> 'store'))[1] AS store_schema, (parse_ident(d ->> 'store'))[2] AS store_name,
       d ->> 'kind' AS kind, d ->> 'options' AS options, seqwire.drawn(seqwire.tag_at(seqmin)) AS drawn, seqrelid AS native
FROM pg_sequence, seqwire.described(seqwire.tag_at(seqmin)) d
WHERE seqwire.is_tag(seqwire.tag_at(seqmin)) AND d IS NOT NULL;
PERFORM seqwire.protect('seqwire.sequences');

-- first_name returns the name that a handle was made under, if the caller has one of
-- the privileges. Any role can give a sequence of its own a handle's bounds, so one
-- that bears another name counts only if its owner could have made it under that name.
CREATE OR REPLACE FUNCTION seqwire.first_name(seq regclass, tag bigint, caller name, privileges text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    name text := seq;
    allowed boolean := has_sequence_privilege(caller, seq, privileges);
BEGIN
    IF allowed AND seqwire.tag_of(name) <> tag THEN
        name := seqwire.described(tag) ->> 'name';
        SELECT seqwire.tag_at(s.seqmin) = tag AND h.relpersistence <> 't'
               AND coalesce(pg_has_role(h.relowner, namesake.relowner, 'MEMBER'), has_schema_privilege(h.relowner, n.oid, 'CREATE'), name IS NOT NULL)
        INTO allowed FROM pg_class h JOIN pg_sequence s ON s.seqrelid = h.oid
        LEFT JOIN pg_namespace n ON n.nspname = (parse_ident(name))[1]
        LEFT JOIN pg_class namesake ON namesake.relnamespace = n.oid AND namesake.relname = (parse_ident(name))[2]
        WHERE h.oid = seq;
    END IF;
    IF allowed IS NOT TRUE THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for sequence %s', (parse_ident(seq::text))[2]);
    ELSIF (CASE WHEN has_sequence_privilege(seq, 'USAGE, SELECT') THEN (pg_sequence_parameters(seq)).increment END)
          = (pg_sequence_parameters(('seqwire.mark_' || tag)::regclass)).increment THEN
        NULL; -- the usual case, found without a query
    ELSIF (SELECT seqincrement FROM pg_sequence WHERE seqrelid = seq) <> (pg_sequence_parameters(('seqwire.mark_' || tag)::regclass)).increment THEN
        PERFORM seqwire.check_increment(seq, tag);
    END IF;
    RETURN name;
END $$;

-- definition describes a handle that the caller may draw from. It is NULL for any other relation.
CREATE OR REPLACE FUNCTION seqwire.definition(seq regclass, caller seqwire.caller) RETURNS jsonb
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT seqwire.described(seqwire.tag_of(seqwire.first_name(seq, seqwire.tag_at(seqmin), caller, 'USAGE, UPDATE')))
    FROM pg_sequence WHERE seqrelid = seq AND seqwire.is_tag(seqwire.tag_at(seqmin))
$$;

-- check_increment fails if a handle was given an increment that its sequence in seqwire
-- lacks, since an ORM may take each value for a block of that many.
CREATE OR REPLACE FUNCTION seqwire.check_increment(seq regclass, tag bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    wanted constant bigint := seqincrement FROM pg_sequence WHERE seqrelid = seq;
    d constant jsonb := seqwire.described(tag);
BEGIN
    IF seqwire.mode() = 'detached' THEN
        EXECUTE format('ALTER SEQUENCE %s INCREMENT %s', d ->> 'mark', wanted);
    ELSIF wanted <> seqwire.ask(format('SELECT seqincrement FROM pg_sequence WHERE seqrelid = %L::regclass', d ->> 'store'))::bigint THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('the handle %s has another increment than its sequence in seqwire', seq),
            HINT = format('In database seqwire, run ALTER SEQUENCE %s INCREMENT %s. Then run "seqwire adopt" on it.', d ->> 'store', wanted);
    END IF;
END $$;

-- define makes the objects of a native sequence that is about to become a handle.
-- Those that a dropped handle left are replaced, and those of a renamed one are shared.
CREATE OR REPLACE FUNCTION seqwire.define(seq regclass, name text, options text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    tag constant bigint := seqwire.tag_of(name);
    kind constant text := coalesce(lower(substring(options FROM '(?i)\musing\s+"?(\w+)')), 'plain');
    s constant pg_sequence := q FROM pg_sequence q WHERE seqrelid = seq;
BEGIN
    IF kind NOT IN ('plain', 'ordered', 'snowflake', 'scrambled', 'daily', 'keyed') THEN
        RAISE undefined_object USING MESSAGE = format('sequence kind "%s" does not exist', kind);
    END IF;
    IF seqwire.described(tag) IS NULL OR NOT EXISTS (SELECT FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid WHERE seqmin = -tag - 1 AND relpersistence <> 't') THEN
        EXECUTE format('DROP SEQUENCE IF EXISTS seqwire.mark_%s, seqwire.value_%1$s', tag);
        PERFORM seqwire.make_sequence('mark_' || tag, false, format('INCREMENT %s START %s', s.seqincrement, s.seqstart)),
                seqwire.make_sequence('value_' || tag, true, 'CYCLE'),
                seqwire.describe(jsonb_build_object('name', name, 'kind', kind, 'options', options, 'oid', CASE seqwire.mode() WHEN 'tied' THEN seq::bigint END,
                    'type', s.seqtypid::regtype, 'start', s.seqstart, 'min', s.seqmin, 'max', s.seqmax, 'cache', s.seqcache, 'cycle', s.seqcycle));
    END IF;
END $$;

-- attach has seqwire create a sequence, or let the database share the one that it
-- has. It returns the options as seqwire has them, less any secret.
CREATE OR REPLACE FUNCTION seqwire.attach(seq regclass, name text, options text) RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT seqwire.ask(format('SELECT seqwire.attach(%L, %L, %s, %L)', part[1], part[2], seq::oid, options)) FROM parse_ident(name) part
$$;

CREATE OR REPLACE FUNCTION seqwire.register(seq regclass, options text, caller seqwire.caller) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = seq AND relkind = 'S' AND relpersistence <> 't' AND pg_has_role(caller, relowner, 'USAGE')) THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s must be a lasting sequence of your own', seq);
    END IF;
    IF seqwire.mode() = 'tied' OR options IS NULL THEN
        options := seqwire.attach(seq, seq::text, options);
    END IF;
    PERFORM seqwire.define(seq, seq::text, options);
    RETURN options;
END $$;

-- use_up makes a sequence a handle. It keeps its increment, which ORMs read.
CREATE OR REPLACE FUNCTION seqwire.use_up(seq regclass, name text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tag constant bigint := seqwire.tag_of(coalesce(name, seq::text));
    last constant bigint := -tag - (seqincrement < 0)::integer FROM pg_sequence WHERE seqrelid = seq;
BEGIN
    EXECUTE format('ALTER SEQUENCE %s AS bigint MINVALUE %s MAXVALUE %s START %s RESTART CACHE %s NO CYCLE', seq, -tag - 1, -tag, last, seqwire.cache_of(tag));
    PERFORM setval(seq, last);
END $$;

-- create_sequence takes what follows the name in CREATE SEQUENCE. Without that, it
-- makes a handle for the sequence that seqwire has. It follows the caller's search_path.
CREATE OR REPLACE FUNCTION seqwire.create_sequence(name text, options text DEFAULT NULL) RETURNS regclass
LANGUAGE plpgsql AS $$
DECLARE
    guard constant text := current_setting('seqwire.guard', true);
    parts constant text[] := parse_ident(name);
    qualified constant text := format('%I.%I', coalesce(parts[cardinality(parts) - 1], current_schema, 'public'), parts[cardinality(parts)]);
    kind_clause constant text := '(?i)\musing\M.*';
BEGIN
    PERFORM set_config('seqwire.guard', 'off', true);
    EXECUTE format('CREATE SEQUENCE %s %s', qualified, regexp_replace(options, kind_clause, ''));
    IF options IS NULL THEN
        options := seqwire.register(qualified, NULL, current_user::seqwire.caller);
        EXECUTE format('ALTER SEQUENCE %s %s RESTART', qualified, regexp_replace(options, kind_clause, ''));
    END IF;
    PERFORM seqwire.register(qualified, options, current_user::seqwire.caller);
    PERFORM seqwire.use_up(qualified), set_config('seqwire.guard', coalesce(guard, ''), true);
    RETURN qualified;
END $$;
