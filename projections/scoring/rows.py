"""From the views to the plain rows that are scored."""

from collections.abc import Collection

from projections.beliefs import standing
from projections.scoring.circumstances import Version, versions
from projections.scoring.forecast import Forecast
from projections.scoring.settlement import Settlements, among
from projections.views import Views

_UNKNOWN = Version(0, None, None, None)


def read_forecasts(views: Views, seqs: Collection[int] | None = None) -> list[Forecast]:
    """The first forecasts with these seqs, or all of both cohorts, in the order of receipt."""
    settlements = Settlements(views, seqs)
    withdrawn = standing.withdrawn(views, "prediction")
    runs = versions(views)
    # A revision that was withdrawn still counts: it could have been withdrawn for losing.
    revised = dict(views.db.execute("SELECT prediction, probability FROM revisions ORDER BY seq"))
    # Most labels repeat, and a million rows should not each hold a copy.
    shared: dict[tuple[str | None, ...], tuple[str | None, ...]] = {}
    forecasts = []
    for row in views.db.execute(
        f"""SELECT seq, decision, option, end, start, id, probability,
            cohort, target, question, source, stream, category,
            coalesce(predictions.query_type, query_types.query_type)
        FROM predictions LEFT JOIN query_types ON claim = about
        WHERE {among("seq", seqs)} ORDER BY seq"""
    ):
        seq, decision, option, end, start, id, probability = row[:7]
        cohort, target, question, source, stream, category, query_type = shared.setdefault(
            row[7:], row[7:]
        )
        state, result, disputed, not_executed, by = settlements.of(seq, decision, option)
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
