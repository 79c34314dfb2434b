"""Recompute everything in a ledger from its stored bytes, and name the first bad record."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from ledger.record import FIRST_PREV, FORMAT_VERSION, SALT_BYTES, body_digest
from ledger.storage.reader import LOWEST_STORED_LEVEL
from ledger.tree.checkpoint import Checkpoint
from ledger.tree.merkle import Frontier, Node, leaf_hash
from ledger.tree.signed_note import BadNote, Note, Verifier

_MAX_PROBLEMS = 100

Row = tuple[int, Any, Any, Any, Any, Any]  # seq, id, kind, header, salt, body


class Problem(NamedTuple):
    message: str
    seq: int | None = None


@dataclass
class Verdict:
    size: int = 0
    signed_size: int = 0
    anchored: bool = False
    problems: list[Problem] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": not self.problems,
            "size": self.size,
            "signed_size": self.signed_size,
            "anchored": self.anchored,
            "problems": [
                {"message": message} | ({} if seq is None else {"seq": seq})
                for message, seq in self.problems
            ],
        }


class _Walk:
    """One pass over the records in order, keeping only what later records are checked against."""

    def __init__(self, root_sizes: Iterable[int]) -> None:
        self.problems: list[Problem] = []
        self.tree = Frontier()
        self.nodes: set[Node] = set()
        self.roots: dict[int, bytes | None] = dict.fromkeys(root_sizes)
        self.genesis: bytes | None = None
        self._next_seq = 0
        self._prev = FIRST_PREV
        self._time = ""
        self._erased: dict[str, int] = {}

    def add(self, row: Row) -> None:
        seq, _, _, raw_header, _, body = row
        if seq != self._next_seq:
            self.problems.append(Problem(f"record {self._next_seq} is missing", self._next_seq))
        elif problem := self._check(row):
            self.problems.append(problem)
        if seq == 0:
            self.genesis = body
        leaf = leaf_hash(raw_header or b"")
        self._next_seq, self._prev = seq + 1, leaf.hex()
        self.nodes.update(self.tree.push(leaf, LOWEST_STORED_LEVEL))
        if self.tree.size in self.roots:
            self.roots[self.tree.size] = self.tree.root()

    def finish(self) -> None:
        for seq in self._erased.values():
            self.problems.append(Problem(f"record {seq}: body erased without a redaction", seq))

    def _check(self, row: Row) -> Problem | None:
        seq, id, kind, raw_header, salt, body = row
        try:
            header = orjson.loads(raw_header)
            stated = header["v"], header["seq"], header["id"].encode(), header["kind"].encode()
            prev, digest, went_back = header["prev"], header["digest"], header["time"] < self._time
        except (ValueError, KeyError, TypeError, AttributeError):
            return Problem(f"record {seq}: its header cannot be read", seq)
        self._time = header["time"]
        if header["kind"] == "redaction":
            self._erased.pop(str(header.get("about")), None)
        if stated != (FORMAT_VERSION, seq, id, kind):
            return Problem(f"record {seq}: its header does not match its row", seq)
        if prev != self._prev:
            suspect = max(seq - 1, 0)
            return Problem(f"record {suspect}: the next record does not link to it", suspect)
        if went_back:
            return Problem(f"record {seq}: its time is before the previous record's", seq)
        if salt is None and body is None:
            self._erased[header["id"]] = seq
        elif len(salt or b"") != SALT_BYTES or body_digest(salt, body or b"") != digest:
            return Problem(f"record {seq}: its body does not match its digest", seq)
        return None


def verify(
    connection: sqlite3.Connection, key: Verifier, own: str | None, outside: str | None = None
) -> Verdict:
    """Check a ledger against its writer's latest checkpoint, and one held elsewhere if given.

    Read the checkpoints before calling: a running writer signs newer ones all the time.
    """
    verdict = Verdict()
    latest = _open("the ledger's checkpoint", own, key, verdict)
    anchor = _open("the outside checkpoint", outside, key, verdict) if outside else None
    walk = _Walk(checkpoint.size for checkpoint in (latest, anchor) if checkpoint)
    try:
        _walk_database(connection, walk)
    except sqlite3.DatabaseError as error:
        walk.problems.append(Problem(f"the database cannot be read: {error}"))
    verdict.size = walk.tree.size
    verdict.problems[:0] = sorted(walk.problems, key=lambda p: (p.seq is None, p.seq or 0))
    if not walk.genesis or orjson.dumps(str(key)) not in walk.genesis:
        verdict.problems.append(Problem("the key is not the one that record 0 names"))
    if latest and _matches("the ledger's checkpoint", latest, walk, verdict):
        verdict.signed_size = latest.size
    verdict.anchored = bool(anchor and _matches("the outside checkpoint", anchor, walk, verdict))
    return verdict


def _walk_database(connection: sqlite3.Connection, walk: _Walk) -> None:
    connection.execute("BEGIN")
    try:
        for row in connection.execute(
            "SELECT seq, CAST(id AS BLOB), CAST(kind AS BLOB), CAST(header AS BLOB), "
            "CAST(salt AS BLOB), CAST(body AS BLOB) FROM records ORDER BY seq"
        ):
            walk.add(row)
            del walk.problems[_MAX_PROBLEMS:]
        walk.finish()
        stored = set(connection.execute("SELECT level, number, CAST(hash AS BLOB) FROM tree"))
        if stored != walk.nodes:
            walk.problems.append(Problem("the stored tree does not match the records"))
    finally:
        connection.rollback()


def _open(name: str, text: str | None, key: Verifier, verdict: Verdict) -> Checkpoint | None:
    try:
        if text is None:
            raise BadNote("missing")
        note = Note.parse(text)
        key.check(note)
        return Checkpoint.parse(note.text)
    except BadNote as error:
        verdict.problems.append(Problem(f"{name}: {error}"))
        return None


def _matches(name: str, checkpoint: Checkpoint, walk: _Walk, verdict: Verdict) -> bool:
    if checkpoint.size > walk.tree.size:
        message = f"{name} covers {checkpoint.size} records, but only {walk.tree.size} are here"
        verdict.problems.append(Problem(message, walk.tree.size))
    elif walk.roots[checkpoint.size] != checkpoint.root:
        message = f"the first {checkpoint.size} records are not the ones that {name} signs"
        verdict.problems.append(Problem(message))
    else:
        return True
    return False
