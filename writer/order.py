"""Giving admitted events their place in the chain, a request at a time."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ledger import encoding, timestamps
from ledger.errors import Refusal
from ledger.kinds.kind import Event
from ledger.record import FIRST_PREV, MAX_HEADER_BYTES, SALT_BYTES, Record, seal
from ledger.roles import Role
from ledger.storage.reader import Reader
from writer.admit import admit, check_duplicate, references

Receipt = dict[str, Any]


@dataclass
class _Draft:
    """One request's records, which join the group only if all of them are admitted.

    This is also the `Situation` that the rules of each kind see.
    """

    seq: int
    prev: str
    now: int
    horizon_s: int
    probes: frozenset[str]
    known: dict[str, Record]
    records: list[Record] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._time = timestamps.format_time(self.now)

    def record(self, id: str) -> Record:
        return self.known[id]

    def has_probe(self, name: str) -> bool:
        return name in self.probes

    def submit(self, event: Event, uid: int, roles: tuple[Role, ...]) -> Receipt:
        if stored := self.known.get(event.fields["id"]):
            check_duplicate(event, uid, stored)
            return {"id": stored.id, "seq": stored.seq, "hash": stored.hash, "duplicate": True}
        for id, name in references(event).items():
            if id not in self.known:
                raise Refusal(
                    "unknown_reference", f"{name}: no event has the id {id!r}. Append it first"
                )
        role = admit(event, uid, roles, self)
        body = event.encoded_body
        if event.kind.name == "redaction":
            body = _with_kept_terms(event.body, self.known[event.fields["about"]])
        record = self.add(event.fields, body, uid, role)
        if event.kind.name == "probe":
            self.probes |= {event.body["name"]}
        return {"id": record.id, "seq": record.seq, "hash": self.prev, "duplicate": False}

    def add(self, fields: dict[str, Any], body: bytes, uid: int, role: str) -> Record:
        record = seal(
            fields,
            body,
            salt=os.urandom(SALT_BYTES),
            seq=self.seq,
            prev=self.prev,
            time=self._time,
            uid=uid,
            role=role,
        )
        if len(record.raw_header) > MAX_HEADER_BYTES:
            raise Refusal(
                "too_large",
                f"parents, support: the header would be {len(record.raw_header):,} bytes, over the "
                f"limit of {MAX_HEADER_BYTES:,}. Group the premises under intermediate claims",
            )
        self.seq, self.prev = self.seq + 1, record.hash
        self.known[record.id] = record
        self.records.append(record)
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
        self, ledger: Reader, horizon_s: int, clock: Callable[[], int] = timestamps.now
    ) -> None:
        self._ledger = ledger
        self._horizon_s = horizon_s
        self._clock = clock
        self.rewind()

    def rewind(self) -> None:
        """Drop the waiting group, and go on from what is stored."""
        self._group: dict[str, Record] = {}
        self._seq = self._ledger.size()
        last = self._ledger.at(self._seq - 1) if self._seq else None
        self._prev = last.hash if last else FIRST_PREV
        self._time = timestamps.parse_time(last.time) if last else 0
        probes = self._ledger.of_kind("probe")
        self._probes = frozenset(probe.body["name"] for probe in probes if probe.body)

    def submit(self, events: Sequence[Event], uid: int, roles: tuple[Role, ...]) -> list[Receipt]:
        """Add all of these events to the group, or raise Refusal and add none."""
        ids = {event.fields["id"] for event in events}.union(*map(references, events))
        waiting = {id: self._group[id] for id in ids & self._group.keys()}
        draft = self._draft(self._ledger.find(ids) | waiting)
        receipts = []
        for index, event in enumerate(events):
            try:
                receipts.append(draft.submit(event, uid, roles))
            except Refusal as refusal:
                refusal.index = index
                raise
        self._accept(draft)
        return receipts

    def note(self, kind: str, body: dict[str, Any]) -> None:
        """Add one of the writer's own records to the group."""
        draft = self._draft({})
        name = kind.removeprefix("ledger.")
        id = f"ledger:{name}:{self._seq}" if self._seq else f"ledger:{name}"
        draft.add({"kind": kind, "id": id}, encoding.dumps(body), os.geteuid(), "writer")
        self._accept(draft)

    def take_group(self) -> list[Record]:
        """Hand over the waiting records. If they fail to commit, call `rewind`."""
        group, self._group = self._group, {}
        return list(group.values())

    def _draft(self, known: dict[str, Record]) -> _Draft:
        # A clock that steps back holds record times still until it has caught up.
        now = max(self._time, self._clock())
        return _Draft(self._seq, self._prev, now, self._horizon_s, self._probes, known)

    def _accept(self, draft: _Draft) -> None:
        self._seq, self._prev, self._time = draft.seq, draft.prev, draft.now
        self._probes = draft.probes
        self._group.update((record.id, record) for record in draft.records)
