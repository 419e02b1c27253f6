-- What applications call. nextval, currval and setval stand in for PostgreSQL's
-- own on any sequence, adopted or not.

CREATE OR REPLACE FUNCTION seqwire.supply_snowflake() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A read-only transaction cannot set a seal, so it holds no IDs.
    IF current_setting('transaction_read_only') = 'on' THEN
        RETURN seqwire.ask('SELECT snowflake_id()', false);
    END IF;
    RETURN seqwire.supply('', NULL);
END
$$;

-- The three that defaults call have nextval's COST, so that they change no plan
-- and bring on no JIT.
CREATE OR REPLACE FUNCTION public.snowflake_id() RETURNS bigint
LANGUAGE plpgsql COST 1 AS $$
{{template "take snowflake" .}}
$$;

CREATE OR REPLACE FUNCTION seqwire.adopted_nextval(claim seqwire.usable) RETURNS bigint
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN seqwire.draw(seqwire.claimed(claim));
END
$$;

CREATE OR REPLACE FUNCTION seqwire.supply_nextval(seq regclass) RETURNS bigint
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name constant text := seq::text;
BEGIN
    RETURN coalesce(seqwire.adopted_nextval({{template "claim"}}), nextval(seq));
EXCEPTION WHEN internal_error OR undefined_table THEN
    -- An identity's sequence is replaced when it is adopted or released, and
    -- this call may have been waiting for the old one.
    IF to_regclass(name) <> seq THEN
        RETURN seqwire.supply_nextval(to_regclass(name));
    END IF;
    RAISE;
END
$$;

CREATE OR REPLACE FUNCTION seqwire.nextval(seq regclass) RETURNS bigint
LANGUAGE plpgsql STRICT COST 1 AS $$
{{template "take" "nextval"}}
$$;

CREATE OR REPLACE FUNCTION seqwire.filled_nextval(claim seqwire.fillable) RETURNS bigint
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN coalesce(seqwire.draw(seqwire.claimed(claim)), nextval(claim[1]::regclass));
END
$$;

CREATE OR REPLACE FUNCTION seqwire.supply_identity(seq regclass) RETURNS bigint
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN seqwire.filled_nextval({{template "claim"}});
END
$$;

CREATE OR REPLACE FUNCTION seqwire.identity_nextval(seq regclass) RETURNS bigint
LANGUAGE plpgsql STRICT COST 1 AS $$
{{template "take" "identity"}}
$$;

CREATE OR REPLACE FUNCTION seqwire.currval(seq regclass) RETURNS bigint
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    a constant seqwire.adopted := seqwire.adoption(seq);
BEGIN
    IF a.shadow IS NULL THEN
        RETURN currval(seq);
    END IF;
    PERFORM seqwire.require(seq, 'USAGE, SELECT');
    RETURN currval(a.shadow::regclass);
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    -- The session last drew before the adoption, if at all.
    IF currval(seq) IS DISTINCT FROM a.fence THEN
        RETURN currval(seq);
    END IF;
    RAISE object_not_in_prerequisite_state USING MESSAGE = format('currval of sequence "%s" is not yet defined in this session',
        (pg_identify_object_as_address('pg_class'::regclass, seq, 0)).object_names[2]);
END
$$;

CREATE OR REPLACE FUNCTION seqwire.adopted_setval(claim seqwire.settable, value bigint, called boolean) RETURNS bigint
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    seq constant regclass := seqwire.claimed(claim);
    a constant seqwire.adopted := seqwire.hold(seq, 'setval');
    options record;
BEGIN
    IF a.shadow IS NULL THEN
        RETURN NULL;
    END IF;
    options := pg_sequence_parameters(seq);
    IF value NOT BETWEEN options.minimum_value AND options.maximum_value THEN
        RETURN setval(seq, value); -- for its error
    END IF;
    IF seqwire.is_fence(a, value) THEN
        RAISE NOTICE 'sequence % is adopted by seqwire and was not moved', seq
            USING DETAIL = format('%s is where a fence stands, and not a position.', value),
                  HINT = 'To move it there all the same, use the value before or after.';
        RETURN value;
    END IF;
    IF NOT seqwire.forward(a, value, called) THEN
        RAISE NOTICE 'sequence % is adopted by seqwire and only moves forward', seq
            USING DETAIL = format('It was not set to %s, because other databases may share it.', value);
    END IF;
    IF called THEN
        PERFORM seqwire.keep(a.shadow::regclass, value, false);
    END IF;
    RETURN value;
END
$$;

CREATE OR REPLACE FUNCTION seqwire.setval(seq regclass, value bigint, called boolean DEFAULT true) RETURNS bigint
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN coalesce(seqwire.adopted_setval({{template "claim"}}, value, called), setval(seq, value, called));
END
$$;

-- remember makes a value that the proxy supplied the session's currval and
-- lastval. It changes nothing outside the session, so any role may call it. It
-- returns false in a read-only transaction, where it cannot.
CREATE OR REPLACE FUNCTION seqwire.remember(seq regclass, value bigint) RETURNS boolean
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RETURN false;
    END IF;
    PERFORM seqwire.keep(to_regclass((seqwire.adoption(seq)).shadow), value, true);
    RETURN true;
EXCEPTION WHEN internal_error OR undefined_table THEN
    RETURN true; -- released or dropped meanwhile
END
$$;
