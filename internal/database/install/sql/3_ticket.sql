-- A ticket is a deposit of one ID for a default, which is what most statements
-- need. PL/pgSQL prepares each expression afresh in each transaction, so this
-- path has as few as it can, and the proxy does what work it can beforehand.
--
-- The setting seqwire.ticket holds an array:
--
--   1  a random number     4  the sequence, or 0   7  its fence
--   2  the ID              5  its shadow           8  last_change
--   3  the table           6  its mark, or 0       9  1 if it ascends
--
-- Its seal is the start of the SHA-256 of that text and the query's.

-- take_ticket returns the ticket's ID, or NULL if it is not for this call or no
-- longer holds. The caller checks privileges. A role that calls it directly gains
-- only an ID that the proxy has already drawn for its statement.
CREATE OR REPLACE FUNCTION seqwire.take_ticket(seq bigint) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ticket constant text := current_setting('seqwire.ticket');
    t constant bigint[] := ticket;
    holds boolean := t[4] = seq AND currval('seqwire.held_seal')
        = ('x' || encode(sha256(convert_to(ticket || current_query(), pg_client_encoding())), 'hex'))::bit(64)::bigint;
BEGIN
    IF holds AND seq <> 0 THEN
        -- The first takes the sequence's lock, and release renames the shadow under it.
        holds := pg_sequence_last_value(seq) = t[7] AND {{template "changes"}} = t[8] AND t[5]::regclass::text ^@ 'seqwire.last_'
                 AND (t[2] = t[7] OR (t[2] < t[7]) = (t[9] = 1));
    END IF;
    PERFORM FROM pg_trigger WHERE tgrelid = t[3]::oid AND {{template "before insert"}};
    IF FOUND OR holds IS NOT TRUE THEN
        RAISE INFO 'seqwire cannot use the deposit' USING ERRCODE = '{{.MissCode}}';
        holds := false;
    ELSIF {{template "overtaken"}} THEN
        holds := {{template "is recent"}};
    END IF;
    holds := setval('seqwire.held_seal', 0, set_config('seqwire.ticket', '', true) IS NOT NULL) IS NOT NULL AND holds;
    IF NOT holds OR seq = 0 THEN
        RETURN CASE WHEN holds THEN t[2] END;
    END IF;
    RETURN setval(t[5], CASE WHEN t[6] <> 0 AND ((t[2] > pg_sequence_last_value(t[6])) = (t[9] = 1)) IS NOT FALSE THEN setval(t[6], t[2]) ELSE t[2] END,
                  nextval(t[5]) IS NOT NULL);
END
$$;
