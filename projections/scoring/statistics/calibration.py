"""The whole of `calibration`, as a function of plain rows in any order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, get_args

import numpy as np
from scipy.special import bdtr

from ledger.timestamps import SECOND
from projections.scoring.figures import (
    Bin,
    Calibration,
    Dimension,
    Earned,
    Group,
    Lag,
    Revisions,
    Score,
)
from projections.scoring.forecast import Cohort, Forecast
from projections.scoring.statistics import scores
from projections.scoring.statistics.intervals import Clusters, mean_interval, rate_interval
from projections.scoring.statistics.scores import Floats
from projections.scoring.statistics.skill import BaseRates, skill

Selection = Callable[[Forecast], bool]

_BINS = 10
_NEAR = 0.05
_MOST_GROUPS = 200


class _Resolved(NamedTuple):
    stated: Floats
    happened: Floats
    clusters: Clusters


def calibrate(
    forecasts: Iterable[Forecast],
    cohort: Cohort | None = None,
    selected: Selection = lambda _: True,
) -> Calibration:
    """Score one cohort's selected forecasts. The rest of that cohort still informs base rates."""
    cohort, history = _one_cohort(forecasts, cohort, selected)
    rows = [forecast for forecast in history if selected(forecast)]
    resolved = _resolved(rows)
    stated, happened, _ = resolved
    scored = len(stated) > 0
    log_loss, clipped = scores.log_loss(stated, happened) if scored else (None, 0)
    mcb, dsc, unc = scores.decompose(stated, happened) if scored else (None, None, None)
    headline = score(rows)
    return {
        "cohort": cohort,
        **headline,
        "withdrawn": sum(row.withdrawn for row in rows),
        "not_executed": sum(row.not_executed for row in rows),
        "not_independent": sum(not row.independent for row in rows),
        "short_notice": sum(row.short_notice for row in rows),
        "needs_ruling": sum(row.needs_ruling for row in rows),
        "log_loss": log_loss,
        "log_loss_clipped": clipped,
        "mcb": mcb,
        "dsc": dsc,
        "unc": unc,
        "mcb_by_chance": scores.miscalibration_by_chance(stated) if scored else None,
        "overconfidence": scores.overconfidence(stated, happened) if scored else None,
        "skill": skill(rows, BaseRates(history)),
        "revisions": _revisions(rows),
        "lag_s": _lag(rows),
        "reliability": _reliability(resolved),
        "by": {name: _groups(rows, name, headline) for name in get_args(Dimension)},
    }


def earned_rate(
    forecasts: Iterable[Forecast],
    stated: float,
    cohort: Cohort | None = None,
    selected: Selection = lambda _: True,
) -> Earned:
    """How often the forecasts within five points of `stated` came true."""
    cohort, history = _one_cohort(forecasts, cohort, selected)
    near = [
        row for row in history if selected(row) and round(abs(row.probability - stated), 9) <= _NEAR
    ]
    _, happened, clusters = _resolved(near)
    return {
        "cohort": cohort,
        "stated": stated,
        "earned": float(happened.mean()) if len(happened) else None,
        "interval": rate_interval(happened, clusters) if len(happened) else None,
        "resolved": len(happened),
        "unresolved": sum(row.state in ("open", "not_observed") for row in near),
    }


def score(rows: Sequence[Forecast]) -> Score:
    """Counts, Brier score and its bounds. Only an operator's annulment leaves the bounds."""
    states = Counter(row.state for row in rows)
    stated, happened, clusters = _resolved(rows)
    losses = (stated - happened) ** 2
    standing = [row for row in rows if row.state != "annulled"]
    bounds = None
    if standing:
        bounds = scores.brier_bounds(
            np.array([row.probability for row in standing], dtype=float),
            np.array([None if row.disputed else row.result for row in standing], dtype=float),
        )
    return {
        "total": len(rows),
        "resolved": states["resolved"],
        "open": states["open"],
        "not_observed": states["not_observed"],
        "annulled": states["annulled"],
        "disputed": sum(row.disputed for row in rows),
        "coverage": states["resolved"] / len(rows) if rows else None,
        "brier": float(losses.mean()) if len(losses) else None,
        "brier_interval": mean_interval(losses, clusters) if len(losses) else None,
        "brier_bounds": bounds,
    }


def _one_cohort(
    forecasts: Iterable[Forecast], cohort: Cohort | None, selected: Selection
) -> tuple[Cohort, list[Forecast]]:
    # Sums of floats depend on their order, and every database must give the same figures.
    ordered = sorted(forecasts, key=attrgetter("end", "start", "id"))
    if cohort is None:
        present = {forecast.cohort for forecast in ordered if selected(forecast)}
        cohort = "retrospective" if present == {"retrospective"} else "live"
    return cohort, [forecast for forecast in ordered if forecast.cohort == cohort]


def _resolved(rows: Sequence[Forecast]) -> _Resolved:
    resolved = [row for row in rows if row.result is not None]
    numbers: dict[Hashable, int] = {}
    return _Resolved(
        np.array([row.probability for row in resolved], dtype=float),
        np.array([row.result for row in resolved], dtype=float),
        np.array([numbers.setdefault(row.cluster, len(numbers)) for row in resolved], np.intp),
    )


def _groups(rows: Sequence[Forecast], dimension: Dimension, whole: Score) -> list[Group]:
    members: dict[str | None, list[Forecast]] = defaultdict(list)
    for value, row in zip(map(attrgetter(dimension), rows), rows, strict=True):
        members[value].append(row)
    if dimension != "week":
        # The agent chooses these labels, and must not be able to make a report too large to store.
        by_size = sorted(members, key=lambda value: (-len(members[value]), value or ""))
        if rest := [row for value in by_size[_MOST_GROUPS:] for row in members.pop(value)]:
            members["(other)"] += rest
    return [
        {"value": value, **(score(members[value]) if len(members) > 1 else whole)}
        for value in sorted(members, key=lambda value: (value is None, value))
    ]


def _revisions(rows: Sequence[Forecast]) -> Revisions:
    losses = [
        ((row.probability - row.result) ** 2, (row.revised_probability - row.result) ** 2)
        for row in rows
        if row.revised_probability is not None and row.result is not None
    ]
    first, last = np.mean(losses, axis=0).tolist() if losses else (None, None)
    return {
        "total": sum(row.revised_probability is not None for row in rows),
        "resolved": len(losses),
        "first_brier": first,
        "last_brier": last,
    }


def _lag(rows: Sequence[Forecast]) -> Lag | None:
    lags = [
        max(0, row.settled_at - max(row.end, row.received or row.end))
        for row in rows
        if row.settled_at is not None
    ]
    if not lags:
        return None
    median, p95, longest = (np.quantile(lags, [0.5, 0.95, 1]) / SECOND).tolist()
    return {"median": median, "p95": p95, "max": longest}


def _reliability(resolved: _Resolved) -> list[Bin]:
    places = np.minimum((resolved.stated * _BINS).astype(int), _BINS - 1)
    table: list[Bin] = []
    for place in np.unique(places).tolist():
        inside = places == place
        count, stated = int(inside.sum()), float(resolved.stated[inside].mean())
        at_most = bdtr(np.arange(count + 1), count, stated)
        table.append(
            {
                "low": place / _BINS,
                "high": (place + 1) / _BINS,
                "count": count,
                "stated": stated,
                "observed": float(resolved.happened[inside].mean()),
                "interval": rate_interval(resolved.happened[inside], resolved.clusters[inside]),
                "band": (np.searchsorted(at_most, [0.025, 0.975]) / count).tolist(),
            }
        )
    return table
