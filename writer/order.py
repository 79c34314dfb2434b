"""Giving admitted events their place in the chain, a request at a time."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ledger import encoding, timestamps
from ledger.errors import Refusal
from ledger.event import check_header_size
from ledger.kinds.kind import Event
from ledger.record import FIRST_PREV, SALT_BYTES, Record, body_digest, seal
from ledger.roles import Role
from ledger.storage.reader import Reader, damaged
from ledger.tree.merkle import leaf_hash
from writer.admit import LINKS, admit, check_duplicate, references
from writer.allowance import Allowances
from writer.commit import Group, NewRow
from writer.settings import Limits

Receipt = dict[str, Any]


class _Draft:
    """One request's records, which join the group only if all of them are admitted.

    This is also the `Situation` that the rules of each kind see. It parses a record when
    asked and keeps none: a small request can name thousands of large ones.
    """

    def __init__(self, chain: "Sequencer", now: int) -> None:
        self.seq, self.prev, self.probes = chain.seq, chain.prev, chain.probes
        self.horizon_s, self._ledger, self._group = chain.horizon_s, chain.ledger, chain.group.rows
        self.now = now
        self.time = timestamps.format_time(now)
        self.rows: dict[str, NewRow] = {}
        self.leaves: list[bytes] = []
        self.sizes: dict[str, int] = {}  # bytes, by role

    def record(self, id: str) -> Record:
        if waiting := self.rows.get(id) or self._group.get(id):
            return Record(*waiting[3:])
        if (record := self._ledger.get(id)) is None:
            raise damaged(f"the record {id!r} cannot be found")
        return record

    def has_probe(self, name: str) -> bool:
        return name in self.probes

    def submit(self, event: Event, uid: int, roles: tuple[Role, ...], stored: set[str]) -> Receipt:
        kind, fields, _, body = event
        id = fields["id"]
        if id in stored or id in self.rows or id in self._group:
            first = self.record(id)
            check_duplicate(event, uid, first)
            return {"id": id, "seq": first.seq, "hash": first.hash, "duplicate": True}
        if not LINKS.isdisjoint(fields):
            self._require(references(event))
        role = admit(event, uid, roles, self)
        if kind.name == "redaction":
            body = _with_kept_terms(event.body, self.record(fields["about"]))
        elif kind.name == "probe":
            self.probes |= {event.body["name"]}
        self.add(fields, body, uid, role)
        return {"id": id, "seq": self.seq - 1, "hash": self.prev, "duplicate": False}

    def _require(self, named: dict[str, str]) -> None:
        earlier = [id for id in named if id not in self.rows and id not in self._group]
        found = self._ledger.existing(earlier) if earlier else ()
        for id in earlier:
            if id not in found:
                raise Refusal(
                    "unknown_reference", f"{named[id]}: no event has the id {id!r}. Append it first"
                )

    def add(self, fields: dict[str, Any], body: bytes, uid: int, role: str) -> None:
        id, seq, salt = fields["id"], self.seq, os.urandom(SALT_BYTES)
        header = seal(fields, body_digest(salt, body), seq, self.prev, self.time, uid, role)
        check_header_size(len(header))
        leaf = leaf_hash(header)
        self.seq, self.prev = seq + 1, leaf.hex()
        self.rows[id] = (seq, id, fields["kind"], header, salt, body)
        self.leaves.append(leaf)
        self.sizes[role] = self.sizes.get(role, 0) + len(header) + len(body)


def _with_kept_terms(redaction: dict[str, Any], target: Record) -> bytes:
    """Erasing a prediction must not take it out of the score."""
    if target.kind == "prediction":
        terms = target.body or target.kept or {}
        kept = {name: value for name, value in terms.items() if name not in ("text", "meta")}
        redaction = {**redaction, "prediction": kept}
    return encoding.dumps(redaction)


class Sequencer:
    """The end of the chain, and the group of records that waits there for the next commit."""

    def __init__(
        self,
        ledger: Reader,
        horizon_s: int,
        clock: Callable[[], int] = timestamps.now,
        allowances: Allowances | None = None,
    ) -> None:
        self.ledger = ledger
        self.horizon_s = horizon_s
        self._clock = clock
        self.allowances = allowances or Allowances(Limits())
        self.rewind()

    def rewind(self) -> None:
        """Drop the waiting group, and go on from what is stored."""
        self.group = Group({}, [])
        self.allowances.refund()
        self.seq = self.ledger.size()
        last = self.ledger.at(self.seq - 1) if self.seq else None
        self.prev = last.hash if last else FIRST_PREV
        self._time = timestamps.parse_time(last.time) if last else 0
        probes = self.ledger.of_kind("probe")
        self.probes = frozenset(probe.body["name"] for probe in probes if probe.body)

    def submit(self, events: Sequence[Event], uid: int, roles: tuple[Role, ...]) -> list[Receipt]:
        """Add all of these events to the group, or raise Refusal and add none."""
        return self.submit_parts([events], uid, roles)

    def submit_parts(
        self, parts: Iterable[Sequence[Event]], uid: int, roles: tuple[Role, ...]
    ) -> list[Receipt]:
        """As `submit`, for a request that is too large to hold parsed all at once."""
        draft = self._draft()
        receipts: list[Receipt] = []
        for events in parts:
            stored = self.ledger.existing([event.fields["id"] for event in events])
            try:
                for event in events:
                    receipts.append(draft.submit(event, uid, roles, stored))
            except Refusal as refusal:
                refusal.index = len(receipts)
                raise
        try:
            self.allowances.spend(uid, draft.time[:10], draft.sizes)
            self._accept(draft)
        finally:
            for notice in self.allowances.take_notices():
                self.note("ledger.quota", notice)
        return receipts

    def note(self, kind: str, body: dict[str, Any]) -> None:
        """Add one of the writer's own records to the group."""
        draft = self._draft()
        name = kind.removeprefix("ledger.")
        id = f"ledger:{name}:{self.seq}" if self.seq else f"ledger:{name}"
        draft.add({"kind": kind, "id": id}, encoding.dumps(body), os.geteuid(), "writer")
        self._accept(draft)

    def take_group(self) -> Group:
        """Hand over the waiting records. If they fail to commit, call `rewind`."""
        group, self.group = self.group, Group({}, [])
        return group

    def today(self) -> str:
        return self._draft().time[:10]

    def _draft(self) -> _Draft:
        # A clock that steps back holds record times still until it has caught up.
        return _Draft(self, max(self._time, self._clock()))

    def _accept(self, draft: _Draft) -> None:
        self.seq, self.prev, self._time = draft.seq, draft.prev, draft.now
        self.probes = draft.probes
        self.group.rows.update(draft.rows)
        self.group.leaves.extend(draft.leaves)
