-- Checkpoints and erasure. PostgreSQL has no Ed25519, so signatures are left to `verify --fleet`.

-- Raises unless a record's body may be gone. `target.body` is null if it arrived without one.
CREATE FUNCTION piper_fleet.demand_redaction(target piper_fleet.records, size bigint) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    redaction piper_fleet.records;
    kept jsonb;
BEGIN
    IF target.kind LIKE 'ledger.%' OR target.kind IN (TABLE piper_fleet.permanent_kinds) THEN
        RAISE SQLSTATE 'PL001' USING MESSAGE =
            format('record %s: the body of a %s is never erased', target.seq, target.kind);
    END IF;
    SELECT * INTO redaction FROM piper_fleet.records
    WHERE host = target.host AND kind = 'redaction' AND about = target.id AND seq < size
    ORDER BY seq + 0 LIMIT 1;
    IF (redaction.seq > target.seq AND redaction.header::jsonb ->> 'role' = 'operator') IS NOT TRUE
    THEN
        RAISE SQLSTATE 'PL002' USING MESSAGE =
            format('record %s: the checkpoint covers no operator''s redaction of it', target.seq);
    END IF;
    -- Otherwise a redaction would be the way to drop a prediction that lost, or change its odds.
    IF target.kind = 'prediction' THEN
        kept := piper_fleet.readable(redaction.body) -> 'prediction';
        IF kept IS NULL OR kept <> piper_fleet.readable(target.body) - '{text,meta}'::text[] THEN
            RAISE SQLSTATE 'PL001' USING MESSAGE =
                format('record %s: its redaction does not keep the prediction''s terms', target.seq);
        END IF;
    END IF;
END $$;

-- The only way in which a stored record ever changes. Returns whether it still had its body.
CREATE FUNCTION piper_fleet.erase(event_id text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held piper_fleet.hosts := piper_fleet.held();
    target piper_fleet.records;
BEGIN
    SELECT * INTO target FROM piper_fleet.records WHERE host = held.host AND id = event_id;
    IF NOT FOUND THEN
        RAISE SQLSTATE 'PL001' USING MESSAGE = format('no record has the id %L', event_id);
    END IF;
    PERFORM piper_fleet.demand_redaction(target, held.signed_size);
    UPDATE piper_fleet.records SET salt = NULL, body = NULL
    WHERE host = held.host AND seq = target.seq AND body IS NOT NULL;
    RETURN FOUND;
END $$;

-- Accepts a checkpoint of exactly the records that are held, and carries out the redactions among
-- them, so that no host can leave that step out. Returns how many bodies it erased.
CREATE FUNCTION piper_fleet.witness(note text) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held piper_fleet.hosts := piper_fleet.held();
    root bytea := held.frontier[cardinality(held.frontier)];
    erased bigint := 0;
    target text;
BEGIN
    FOR place IN REVERSE cardinality(held.frontier) - 1 .. 1 LOOP
        root := sha256('\x01'::bytea || held.frontier[place] || root);
    END LOOP;
    IF starts_with(note, held.origin || E'\n' || held.size || E'\n' || encode(root, 'base64') || E'\n')
        IS NOT TRUE
    THEN
        RAISE SQLSTATE 'PL001' USING MESSAGE =
            format('the checkpoint is not that of the %s records that are held', held.size);
    END IF;
    -- The note that came first stays, so that a signature cannot be taken back.
    UPDATE piper_fleet.hosts SET heard_at = now(), signed_size = size,
        checkpoint = CASE WHEN size > signed_size THEN note ELSE checkpoint END
    WHERE host = held.host;
    PERFORM piper_fleet.demand_redaction(r, held.size) FROM piper_fleet.records AS r
    WHERE host = held.host AND seq >= held.signed_size AND body IS NULL;
    FOR target IN
        SELECT about FROM piper_fleet.records
        WHERE host = held.host AND kind = 'redaction' AND seq >= held.signed_size
    LOOP
        erased := erased + piper_fleet.erase(target)::integer;
    END LOOP;
    RETURN erased;
END $$;

-- Only the owner clears a refusal, by enrolling the host again.
CREATE FUNCTION piper_fleet.report_refusal(reason text, note text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE piper_fleet.hosts
    SET refused_at = now(), refusal = coalesce(left(reason, 1000), ''), refused_checkpoint = note
    WHERE host = (SELECT piper_fleet.own_host()) AND refused_at IS NULL
$$;

-- How many of a host's first `size` records were made before a time. Times never go backwards.
CREATE FUNCTION piper_fleet.count_before(of_host integer, size bigint, moment timestamptz)
RETURNS bigint LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    low bigint := 0;
    middle bigint;
BEGIN
    WHILE low < size LOOP
        middle := (low + size) / 2;
        IF (SELECT time FROM piper_fleet.records WHERE host = of_host AND seq = middle) < moment THEN
            low := middle + 1;
        ELSE
            size := middle;
        END IF;
    END LOOP;
    RETURN low;
END $$;
