"""An index of the records by kind, source and stream."""

from collections.abc import Sequence
from typing import Annotated, Any

from ledger.record import Record
from projections.query import DEFAULT_LIMIT, EventId, Help, Limit, Offset, Page, Since, Until
from projections.views import Projection, Views, headers_only

RecordItem = dict[str, Any]


def _apply(views: Views, records: Sequence[Record]) -> None:
    views.db.executemany(
        "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [(r.seq, r.id, r.kind, r.source, r.stream, r.time, r.uid, r.role) for r in records],
    )


PROJECTION = Projection(
    name="events",
    version=1,
    schema=(
        """CREATE TABLE events (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, source TEXT,
            stream TEXT, time TEXT NOT NULL, uid INTEGER NOT NULL, role TEXT NOT NULL)""",
        "CREATE INDEX events_by_kind ON events (kind)",
        "CREATE INDEX events_by_source ON events (source) WHERE source IS NOT NULL",
        "CREATE INDEX events_by_stream ON events (stream) WHERE stream IS NOT NULL",
    ),
    kinds=None,
    apply=_apply,
    forget=headers_only,
)


def log(
    views: Views,
    *,
    kind: Annotated[str | None, Help("Only events of this kind.")] = None,
    source: Annotated[str | None, Help("Only events from this source.")] = None,
    stream: Annotated[str | None, Help("Only events of this run or incident.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = DEFAULT_LIMIT,
    offset: Offset = 0,
) -> Page[RecordItem]:
    """List records, newest first."""
    span = views.seq_range(since, until)
    filters = {"kind": kind, "source": source, "stream": stream}
    filters = {column: value for column, value in filters.items() if value is not None}
    if not filters:
        seqs: Sequence[int] = span[::-1][offset : offset + limit]
        total = len(span)
    else:
        where = " AND ".join(["seq >= ? AND seq < ?", *(f"{column} = ?" for column in filters)])
        values = (span.start, span.stop, *filters.values())
        total = views.value(f"SELECT count(*) FROM events WHERE {where}", *values)
        seqs = views.column(
            f"SELECT seq FROM events WHERE {where} ORDER BY seq DESC LIMIT ? OFFSET ?",
            *(*values, limit, offset),
        )
    return {"items": [record.as_item() for record in views.ledger.at_each(seqs)], "total": total}


def show(views: Views, id: EventId) -> RecordItem:
    """Show one record: its header, hash and body."""
    return views.record(id).as_item()
