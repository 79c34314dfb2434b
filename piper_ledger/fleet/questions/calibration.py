"""Scoring the forecasts of all hosts as one set, with the code that scores one host's."""

from typing import NamedTuple

from piper_ledger.fleet.excerpt import MALFORMED, Needs, excerpt
from piper_ledger.fleet.hosts import Host
from piper_ledger.fleet.questions.scope import Scope
from projections.scoring import circumstances, tables
from projections.scoring.circumstances import Version, versions
from projections.scoring.figures import Calibration
from projections.scoring.forecast import Cohort, Forecast
from projections.scoring.queries import selection
from projections.scoring.rows import read_forecasts

# A redaction keeps an erased prediction's terms. A claim is read only if a prediction is about it.
_KINDS = sorted({*(tables.PROJECTION.kinds or ()), "run", "redaction"})
_NEEDS = Needs(
    f"kind IN ({', '.join(map(repr, _KINDS))})",
    (*_KINDS, "claim"),
    (tables.PROJECTION, circumstances.PROJECTION),
)


class _Run(NamedTuple):
    time: str
    host: int
    version: Version


def calibration(
    scope: Scope,
    *,
    cohort: Cohort | None,
    category: str | None,
    source: str | None,
    stream: str | None,
    query_type: str | None,
    model: str | None,
    prompt_version: str | None,
    commit: str | None,
    since: str | None,
    until: str | None,
) -> Calibration:
    from projections.scoring.statistics.calibration import calibrate

    labels = {"category": category, "source": source, "stream": stream, "query_type": query_type}
    labels |= {"model": model, "prompt_version": prompt_version, "commit": commit}
    given = {name: value for name, value in labels.items() if value is not None}
    return calibrate(_pooled(scope), cohort, selection(given, since, until))


def _pooled(scope: Scope) -> list[Forecast]:
    forecasts: list[Forecast] = []
    runs: dict[str, _Run] = {}
    guests: list[tuple[int, str]] = []
    for host in scope.hosts.values():
        try:
            own, begun = _read(scope, host)
        except MALFORMED:
            scope.unreadable.add(host.origin)
            continue
        for stream, run in begun.items():
            runs[stream] = min(run, runs.get(stream, run))
        for forecast, time in own:
            if forecast.stream and forecast.stream not in begun:
                guests.append((len(forecasts), time))
            forecasts.append(forecast)
    # A run may begin on one host and predict on another. A host's own word for it comes first.
    for place, time in guests:
        elsewhere = runs.get(forecasts[place].stream or "")
        if elsewhere and elsewhere.time <= time:
            _, model, prompt_version, commit = elsewhere.version
            forecasts[place] = forecasts[place]._replace(
                model=model, prompt_version=prompt_version, commit=commit
            )
    return forecasts


def _read(scope: Scope, host: Host) -> tuple[list[tuple[Forecast, str]], dict[str, _Run]]:
    """A host's forecasts, each with its time of receipt, and its runs by stream."""
    with excerpt(scope.connection, host, scope.sizes[host.host], _NEEDS) as views:
        times = dict(views.db.execute("SELECT id, time FROM events WHERE kind = 'prediction'"))
        forecasts = [(_checked(forecast), times[forecast.id]) for forecast in read_forecasts(views)]
        runs = {
            stream: _Run(views.ledger.at(version.seq).time, host.host, version)
            for stream, version in versions(views).items()
        }
    return forecasts, runs


def _checked(forecast: Forecast) -> Forecast:
    for probability in (forecast.probability, forecast.revised_probability or 0):
        if not 0 <= probability <= 1:
            raise ValueError("not a probability")
    return forecast
