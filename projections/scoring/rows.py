"""From the views to the plain rows that are scored."""

from collections.abc import Collection, Iterator
from typing import Any

from projections.beliefs import standing
from projections.scoring.circumstances import Version, versions
from projections.scoring.forecast import Forecast
from projections.scoring.settlement import Settlement, Settlements, among
from projections.views import Views

_UNKNOWN = Version(0, None, None, None)
_AT_ONCE = 50_000


def read_forecasts(views: Views, seqs: Collection[int] | None = None) -> list[Forecast]:
    """The first forecasts with these seqs, or all of both cohorts, in the order of receipt."""
    withdrawn = standing.withdrawn(views, "prediction")
    runs = versions(views)
    # A revision that was withdrawn still counts: it could have been withdrawn for losing.
    revised = dict(views.db.execute("SELECT prediction, probability FROM revisions ORDER BY seq"))
    # Most labels repeat, and a million rows should not each hold a copy.
    shared: dict[tuple[str | None, ...], tuple[str | None, ...]] = {}
    forecasts = []
    for row, (state, result, disputed, not_executed, by) in _settled_rows(views, seqs):
        seq, end, start, id, probability, received, short_notice = row[:7]
        cohort, target, question, source, stream, category, query_type = shared.setdefault(
            row[7:], row[7:]
        )
        run = runs.get(stream or "", _UNKNOWN)
        if run.seq > seq:  # named afterwards, perhaps in the light of the result
            run = _UNKNOWN
        forecasts.append(
            Forecast(
                end=end,
                start=start,
                id=id,
                probability=probability,
                cohort="live" if cohort == "live" else "retrospective",
                state=state,
                result=result,
                disputed=disputed,
                withdrawn=seq in withdrawn,
                not_executed=not_executed,
                independent=by is None or by.independent,
                short_notice=bool(short_notice),
                received=received,
                settled_at=by.time if by else None,
                revised_probability=revised.get(seq),
                target=target,
                question=question,
                source=source,
                stream=stream,
                category=category,
                query_type=query_type,
                model=run.model,
                prompt_version=run.prompt_version,
                commit=run.commit,
            )
        )
    return forecasts


def _settled_rows(
    views: Views, seqs: Collection[int] | None
) -> Iterator[tuple[tuple[Any, ...], Settlement]]:
    """A part at a time: all the results at once would take more memory than the forecasts."""
    found = views.db.execute(
        f"""SELECT seq, end, start, id, probability, received, short_notice,
            cohort, target, question, source, stream, category,
            coalesce(predictions.query_type, query_types.query_type), decision, option
        FROM predictions LEFT JOIN query_types ON claim = about
        WHERE {among("seq", seqs)} ORDER BY seq"""
    )
    while rows := found.fetchmany(_AT_ONCE):
        settlements = Settlements(views, [row[0] for row in rows])
        for row in rows:
            yield row[:-2], settlements.of(row[0], *row[-2:])
