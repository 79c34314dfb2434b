CREATE SCHEMA piper_fleet;

CREATE TABLE piper_fleet.schema_version (version integer NOT NULL);
INSERT INTO piper_fleet.schema_version VALUES (0);

-- The kinds whose bodies no redaction may erase. The writer's own, `ledger.*`, need no row.
CREATE TABLE piper_fleet.permanent_kinds (kind text PRIMARY KEY);

-- `host` stands for the origin in the other tables, where a long name would swell every index.
CREATE TABLE piper_fleet.hosts (
    host integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    origin text COLLATE "C" NOT NULL,
    role regrole NOT NULL,
    verifier_key text NOT NULL,
    set_aside_at timestamptz,
    heard_at timestamptz,
    -- The end of the chain and the right edge of the Merkle tree, as the database computed them.
    size bigint NOT NULL DEFAULT 0,
    last_hash text NOT NULL DEFAULT repeat('0', 64),
    last_time timestamptz NOT NULL DEFAULT '-infinity',
    frontier bytea[] NOT NULL DEFAULT '{}',
    -- Records past the checkpoint belong to a copy that is under way. No question sees them.
    signed_size bigint NOT NULL DEFAULT 0,
    checkpoint text,
    standing_size bigint NOT NULL DEFAULT 0,
    standing_digest bytea,
    -- The first history that was turned away, and its signed checkpoint as the evidence.
    refused_at timestamptz,
    refusal text,
    refused_checkpoint text
);
CREATE UNIQUE INDEX hosts_by_origin ON piper_fleet.hosts (origin) WHERE set_aside_at IS NULL;

-- The session names an origin, and its login must hold the role that was enrolled for it.
CREATE FUNCTION piper_fleet.own_host() RETURNS integer
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named text := current_setting('piper_fleet.origin', true);
    own integer;
BEGIN
    SELECT host INTO own FROM piper_fleet.hosts
    WHERE origin = named AND set_aside_at IS NULL AND pg_has_role(session_user, role, 'MEMBER');
    IF own IS NULL THEN
        RAISE insufficient_privilege USING MESSAGE =
            format('the role %s is not enrolled for the origin %s', session_user, named);
    END IF;
    RETURN own;
END $$;

-- PostgreSQL's JSON cannot hold U+0000, which a recorded string can. It reads as U+FFFD.
CREATE FUNCTION piper_fleet.readable(body text) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN strpos(body, E'\\u0000') = 0 THEN body
    ELSE replace(replace(body, E'\\\\', E'\\u005c'), E'\\u0000', E'\\ufffd')
END::jsonb;

-- No host may write the column `host`, here or in `standing`: it can only take the default.
CREATE TABLE piper_fleet.records (
    seq bigint NOT NULL,
    time timestamptz NOT NULL,
    host integer NOT NULL DEFAULT piper_fleet.own_host(),
    id text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    source text COLLATE "C",
    stream text COLLATE "C",
    about text COLLATE "C",
    supersedes text COLLATE "C",
    -- Generated, so that erasing a body erases them too.
    tool text GENERATED ALWAYS AS
        (CASE kind WHEN 'tool' THEN piper_fleet.readable(body) ->> 'tool' END) STORED,
    status text GENERATED ALWAYS AS
        (CASE kind WHEN 'tool' THEN piper_fleet.readable(body) ->> 'status' END) STORED,
    header text NOT NULL,
    salt bytea,
    body text,
    PRIMARY KEY (host, seq),
    CONSTRAINT records_by_id UNIQUE (host, id)
) PARTITION BY HASH (host);
CREATE INDEX records_by_kind ON piper_fleet.records (host, kind, seq);
CREATE INDEX records_by_source ON piper_fleet.records (host, source, seq) WHERE source IS NOT NULL;
CREATE INDEX records_by_stream ON piper_fleet.records (host, stream, seq) WHERE stream IS NOT NULL;
CREATE INDEX records_by_target ON piper_fleet.records (host, about)
    WHERE about IS NOT NULL AND kind IN ('marker', 'redaction');
CREATE INDEX records_superseding ON piper_fleet.records (host, seq) WHERE supersedes IS NOT NULL;
CREATE INDEX records_erased ON piper_fleet.records (host, seq) WHERE body IS NULL;

-- Split by the parent as it was named, so that its children on all hosts lie in one partition.
CREATE TABLE piper_fleet.parents (
    seq bigint NOT NULL,
    host integer NOT NULL,
    parent text COLLATE "C" NOT NULL
) PARTITION BY HASH (parent);
CREATE INDEX parents_by_parent ON piper_fleet.parents (parent, host);

DO $$ BEGIN
    FOR remainder IN 0..31 LOOP
        EXECUTE format(
            'CREATE TABLE piper_fleet.records_%1$s PARTITION OF piper_fleet.records '
            'FOR VALUES WITH (MODULUS 32, REMAINDER %1$s); '
            'CREATE TABLE piper_fleet.parents_%1$s PARTITION OF piper_fleet.parents '
            'FOR VALUES WITH (MODULUS 32, REMAINDER %1$s)', remainder);
    END LOOP;
END $$;

-- The events that are not simply current. It holds no recorded text, so it needs no erasing.
CREATE TABLE piper_fleet.standing (
    host integer NOT NULL DEFAULT piper_fleet.own_host(),
    seq bigint NOT NULL,
    status text NOT NULL CHECK (status IN ('stale', 'retracted', 'reasserted')),
    felled_by text COLLATE "C",
    cause text COLLATE "C" NOT NULL,
    action text COLLATE "C",
    how text CHECK (how IN ('restated', 'bare_claims', 'copied_source')),
    PRIMARY KEY (host, status, seq),
    CHECK ((how IS NOT NULL) = (status = 'reasserted'))
);

-- For people who write their own SQL.
CREATE VIEW piper_fleet.events AS
SELECT origin, r.seq, r.time, r.id, r.kind, r.source, r.stream, r.about, r.supersedes,
    coalesce(s.status, 'current') AS standing,
    r.header::jsonb AS header, piper_fleet.readable(r.body) AS body
FROM piper_fleet.hosts AS h
JOIN piper_fleet.records AS r ON r.host = h.host AND r.seq < h.signed_size
LEFT JOIN piper_fleet.standing AS s
    ON s.host = r.host AND s.status IN ('stale', 'retracted') AND s.seq = r.seq
WHERE h.set_aside_at IS NULL;
