"""What led to an event, and what followed from it, by `parents`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from typing_extensions import TypedDict

from ledger.record import Record
from projections.history.events import RecordItem
from projections.query import EventId, Help
from projections.views import Projection, Views, headers_only

Depth = Annotated[int, Help("Follow at most this many links.", minimum=0)]


class Walk(TypedDict):
    items: list[RecordItem]
    truncated: bool
    missing: list[str]


def _apply(views: Views, records: Sequence[Record]) -> None:
    views.db.executemany(
        "INSERT OR IGNORE INTO parents VALUES (?, ?)",
        [(parent, record.id) for record in records for parent in record.parents],
    )


PROJECTION = Projection(
    name="lineage",
    version=1,
    schema=(
        "CREATE TABLE parents (parent TEXT, child TEXT, PRIMARY KEY (parent, child)) WITHOUT ROWID",
    ),
    kinds=None,
    apply=_apply,
    forget=headers_only,
)


def _walk(
    views: Views, start: Record, links: Callable[[Record], Iterable[str]], max_depth: int
) -> Walk:
    found: list[Record] = []
    missing: list[str] = []
    seen, level, truncated = {start.id}, [start], False
    for depth in range(max_depth + 1):
        linked = dict.fromkeys(id for record in level for id in links(record))
        fresh = [id for id in linked if id not in seen]
        truncated |= start.id in linked or (bool(fresh) and depth == max_depth)
        if not fresh or depth == max_depth:
            break
        seen.update(fresh)
        known = {id: r for id, r in views.ledger.find(fresh).items() if r.seq < views.position}
        missing += [id for id in fresh if id not in known]
        level = [known[id] for id in fresh if id in known]
        found += level
    return {"items": [r.as_item() for r in found], "truncated": truncated, "missing": missing}


def chain(views: Views, id: EventId, *, max_depth: Depth = 1000) -> Walk:
    """Show what led to an event, root first."""
    start = views.record(id)
    walk = _walk(views, start, lambda record: record.parents, max_depth)
    walk["items"] = [*reversed(walk["items"]), start.as_item()]
    return walk


def descendants(views: Views, id: EventId, *, max_depth: Depth = 1000) -> Walk:
    """Show what followed from an event, nearest first."""

    def children(record: Record) -> list[str]:
        return views.column("SELECT child FROM parents WHERE parent = ?", record.id)

    return _walk(views, views.record(id), children, max_depth)
