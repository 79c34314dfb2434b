-- What is checked as records arrive. A host may lie, so nothing here takes its word.

-- Locks the caller's row, so that two mirrors of one ledger take turns.
CREATE FUNCTION piper_fleet.held() RETURNS piper_fleet.hosts
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM piper_fleet.hosts WHERE host = (SELECT piper_fleet.own_host()) FOR UPDATE
$$;

-- Whether whoever reads this header will find in it only what a header may hold.
CREATE FUNCTION piper_fleet.is_header(header jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN coalesce(
    header ->> 'v' = '1'
    AND header ->> 'time' LIKE '____-__-__T__:__:__.______Z'
    AND (header ->> 'uid')::bigint >= 0
    AND header ? 'role'
    AND header @@ 'strict $.seq.type() == "number" && $.uid.type() == "number"'
    AND NOT (header - '{v,seq,uid,parents,support}'::text[]) @? 'strict $.* ? (@.type() != "string")'
    AND (NOT header ? 'parents' OR NOT header @? 'strict $.parents[*] ? (@.type() != "string")')
    AND (NOT header ? 'support' OR NOT header @? 'strict $.support[*][*] ? (@.type() != "string")'),
    false);

CREATE FUNCTION piper_fleet.admit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held piper_fleet.hosts := piper_fleet.held();
    next_seq bigint := held.size;
    link text := held.last_hash;
    latest timestamptz := held.last_time;
    edge bytea[] := held.frontier;
    depth integer := cardinality(edge);
    arrival record;
    top bytea;
    number bigint;
BEGIN
    FOR arrival IN
        WITH parsed AS MATERIALIZED (
            SELECT host, seq, time, id, kind, source, stream, about, supersedes,
                header::jsonb AS h,
                sha256('\x00'::bytea || convert_to(header, 'UTF8')) AS leaf,
                salt IS NULL AND body IS NULL AS erased,
                CASE length(salt) WHEN 16 THEN sha256(salt || convert_to(body, 'UTF8')) END AS digest
            FROM arrived
        ), linked AS (
            INSERT INTO piper_fleet.parents
            SELECT seq, host, jsonb_array_elements_text(h -> 'parents') FROM parsed
            WHERE jsonb_typeof(h -> 'parents') = 'array'
        )
        SELECT seq, time, leaf, h ->> 'prev' AS prev, CASE
            WHEN host <> held.host THEN 'it is of another origin'
            WHEN NOT piper_fleet.is_header(h) THEN 'its header is malformed'
            WHEN (seq, time, id, kind, source, stream, about, supersedes) IS DISTINCT FROM (
                (h ->> 'seq')::bigint, (h ->> 'time')::timestamptz, h ->> 'id', h ->> 'kind',
                h ->> 'source', h ->> 'stream', h ->> 'about', h ->> 'supersedes'
            ) THEN 'its columns are not those of its header'
            WHEN NOT erased AND (encode(digest, 'hex') = h ->> 'digest') IS NOT TRUE
                THEN 'its body does not match its digest'
        END AS flaw
        FROM parsed ORDER BY seq
    LOOP
        IF arrival.flaw IS NOT NULL OR arrival.seq <> next_seq OR arrival.time < latest
            OR arrival.prev IS DISTINCT FROM link
        THEN
            RAISE SQLSTATE 'PL001' USING MESSAGE = format('record %s: %s', arrival.seq, coalesce(
                arrival.flaw, format('it does not follow the %s records that are held', next_seq)));
        END IF;
        top := arrival.leaf;
        number := next_seq;
        WHILE number & 1 = 1 LOOP
            top := sha256('\x01'::bytea || edge[depth] || top);
            depth := depth - 1;
            number := number >> 1;
        END LOOP;
        depth := depth + 1;
        edge[depth] := top;
        next_seq := next_seq + 1;
        link := encode(arrival.leaf, 'hex');
        latest := arrival.time;
    END LOOP;
    UPDATE piper_fleet.hosts
    SET (size, last_hash, last_time, frontier, heard_at) = (next_seq, link, latest, edge[:depth], now())
    WHERE host = held.host;
    RETURN NULL;
END $$;

CREATE TRIGGER admit AFTER INSERT ON piper_fleet.records
REFERENCING NEW TABLE AS arrived FOR EACH STATEMENT EXECUTE FUNCTION piper_fleet.admit();

-- The caller's retractions and successors, from which its mirror works out what is retracted.
CREATE FUNCTION piper_fleet.corrections(size bigint)
RETURNS TABLE (seq bigint, id text, target bigint, withdraws boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    own integer := piper_fleet.own_host();
BEGIN
    RETURN QUERY
    SELECT c.seq, c.id::text, t.seq, c.kind = 'retraction'
    FROM piper_fleet.records AS c
    JOIN piper_fleet.records AS t ON t.host = own AND t.id = coalesce(c.supersedes, c.about)
    WHERE c.host = own AND c.seq < size AND (c.kind = 'retraction' OR c.supersedes IS NOT NULL);
END $$;

-- Returns whether the standing has changed, in which case the caller copies its rows in anew.
CREATE FUNCTION piper_fleet.restate(at_size bigint, digest bytea) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    held piper_fleet.hosts := piper_fleet.held();
BEGIN
    IF at_size IS DISTINCT FROM held.signed_size THEN
        RETURN false;
    END IF;
    UPDATE piper_fleet.hosts SET standing_size = at_size, standing_digest = digest
    WHERE host = held.host;
    IF digest = held.standing_digest THEN
        RETURN false;
    END IF;
    DELETE FROM piper_fleet.standing WHERE host = held.host;
    RETURN true;
END $$;
