"""Giving admitted events their place in the chain, a request at a time."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ledger import encoding, timestamps
from ledger.errors import Refusal
from ledger.event import check_header_size
from ledger.kinds.kind import Event
from ledger.record import FIRST_PREV, SALT_BYTES, Record, seal
from ledger.roles import Role
from ledger.storage.reader import Reader, damaged
from writer.admit import admit, check_duplicate, references
from writer.allowance import Allowances
from writer.settings import Limits

Receipt = dict[str, Any]

_LONG_HEADER_BYTES = 1024


@dataclass
class _Draft:
    """One request's records, which join the group only if all of them are admitted.

    This is also the `Situation` that the rules of each kind see. It parses a record when
    asked and keeps none: a small request can name thousands of large ones.
    """

    seq: int
    prev: str
    now: int
    horizon_s: int
    probes: frozenset[str]
    ledger: Reader
    group: Mapping[str, Record]
    records: dict[str, Record] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)  # bytes, by role

    def __post_init__(self) -> None:
        self.time = timestamps.format_time(self.now)

    def record(self, id: str) -> Record:
        if waiting := self.records.get(id) or self.group.get(id):
            return Record(waiting.raw_header, waiting.salt, waiting.raw_body)
        if (record := self.ledger.get(id)) is None:
            raise damaged(f"the record {id!r} cannot be found")
        return record

    def has_probe(self, name: str) -> bool:
        return name in self.probes

    def submit(self, event: Event, uid: int, roles: tuple[Role, ...], stored: bool) -> Receipt:
        id = event.fields["id"]
        if stored or id in self.records or id in self.group:
            first = self.record(id)
            check_duplicate(event, uid, first)
            return {"id": id, "seq": first.seq, "hash": first.hash, "duplicate": True}
        if named := references(event):
            self._require(named)
        role = admit(event, uid, roles, self)
        body = event.encoded_body
        if event.kind.name == "redaction":
            body = _with_kept_terms(event.body, self.record(event.fields["about"]))
        record = self.add(event.fields, body, uid, role)
        if event.kind.name == "probe":
            self.probes |= {event.body["name"]}
        return {"id": id, "seq": record.seq, "hash": self.prev, "duplicate": False}

    def _require(self, named: dict[str, str]) -> None:
        earlier = [id for id in named if id not in self.records and id not in self.group]
        found = self.ledger.existing(earlier) if earlier else ()
        for id in earlier:
            if id not in found:
                raise Refusal(
                    "unknown_reference", f"{named[id]}: no event has the id {id!r}. Append it first"
                )

    def add(self, fields: dict[str, Any], body: bytes, uid: int, role: str) -> Record:
        record = seal(
            fields,
            body,
            salt=os.urandom(SALT_BYTES),
            seq=self.seq,
            prev=self.prev,
            time=self.time,
            uid=uid,
            role=role,
        )
        if len(record.raw_header) > _LONG_HEADER_BYTES:
            check_header_size(len(record.raw_header))
            # Parsed, its ids take ten times their bytes, and a commit needs none of them.
            record.header.pop("parents", None)
            record.header.pop("support", None)
        self.seq, self.prev = self.seq + 1, record.hash
        self.records[record.id] = record
        self.sizes[role] = self.sizes.get(role, 0) + len(record.raw_header) + len(body)
        return record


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
        self._ledger = ledger
        self._horizon_s = horizon_s
        self._clock = clock
        self.allowances = allowances or Allowances(Limits())
        self.rewind()

    def rewind(self) -> None:
        """Drop the waiting group, and go on from what is stored."""
        self._group: dict[str, Record] = {}
        self.allowances.refund()
        self.seq = self._ledger.size()
        last = self._ledger.at(self.seq - 1) if self.seq else None
        self.prev = last.hash if last else FIRST_PREV
        self._time = timestamps.parse_time(last.time) if last else 0
        probes = self._ledger.of_kind("probe")
        self._probes = frozenset(probe.body["name"] for probe in probes if probe.body)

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
            stored = self._ledger.existing([event.fields["id"] for event in events])
            try:
                receipts.extend(
                    draft.submit(event, uid, roles, event.fields["id"] in stored)
                    for event in events
                )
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

    def take_group(self) -> list[Record]:
        """Hand over the waiting records. If they fail to commit, call `rewind`."""
        group, self._group = self._group, {}
        return list(group.values())

    def today(self) -> str:
        return self._draft().time[:10]

    def _draft(self) -> _Draft:
        # A clock that steps back holds record times still until it has caught up.
        now = max(self._time, self._clock())
        return _Draft(
            self.seq, self.prev, now, self._horizon_s, self._probes, self._ledger, self._group
        )

    def _accept(self, draft: _Draft) -> None:
        self.seq, self.prev, self._time = draft.seq, draft.prev, draft.now
        self._probes = draft.probes
        self._group |= draft.records
