"""Whether each event is current, stale or retracted."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from ledger.record import Record
from projections.views import Projection, Views, headers_only

Status = Literal["current", "stale", "retracted"]


def _apply(views: Views, records: Sequence[Record]) -> None:
    linked = [r for r in records if r.support or r.supersedes or r.kind == "retraction"]
    views.db.executemany("INSERT INTO linked VALUES (?)", [(r.seq,) for r in linked])


PROJECTION = Projection(
    name="standing",
    version=1,
    schema=("CREATE TABLE linked (seq INTEGER PRIMARY KEY)",),
    kinds=None,
    apply=_apply,
    forget=headers_only,
)


def _evaluate(views: Views) -> tuple[set[str], dict[str, Status]]:
    records = views.ledger.at_each(views.column("SELECT seq FROM linked ORDER BY seq"))
    withdrawn: set[str] = set()
    replaced: set[str] = set()
    for r in reversed(records):
        if r.kind == "retraction" and r.about and r.id not in withdrawn:
            withdrawn.add(r.about)
        if r.supersedes and (r.id not in withdrawn or r.id in replaced):
            replaced.add(r.supersedes)
    fallen: dict[str, Status] = {r.id: "stale" for r in records if r.support}
    fallen.update(dict.fromkeys(withdrawn | replaced, "retracted"))
    reasons: dict[str, list[Sequence[str]]] = defaultdict(list)
    for r in records:
        reasons[r.id] += r.support
        if r.kind == "support" and r.about and fallen[r.id] != "retracted":
            reasons[r.about] += r.support
    while restored := [
        id
        for id, status in fallen.items()
        if status == "stale" and any(fallen.keys().isdisjoint(ids) for ids in reasons[id])
    ]:
        for id in restored:
            del fallen[id]
    return withdrawn, fallen


def not_current(views: Views, kind: str) -> dict[int, Status]:
    """The events of this kind that are stale or retracted, by seq. All others are current."""
    fallen = _evaluate(views)[1]
    return {r.seq: fallen[r.id] for r in views.ledger.find(fallen).values() if r.kind == kind}


def withdrawn(views: Views, kind: str) -> set[int]:
    """The events of this kind that a standing retraction names."""
    return {r.seq for r in views.ledger.find(_evaluate(views)[0]).values() if r.kind == kind}


def statuses(views: Views, seqs: Sequence[int]) -> dict[int, Status]:
    fallen = _evaluate(views)[1]
    return {r.seq: fallen.get(r.id, "current") for r in views.ledger.at_each(seqs)}
