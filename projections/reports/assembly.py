"""Gathering every subject's figures and findings into a report."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

import projections
from ledger.timestamps import format_time, parse_time
from ledger.tree.signed_note import to_base64
from projections.reports.document import Report, lines_of, questions_of
from projections.reports.lines import Figure, Finding, Period
from projections.reports.live import audits, calls, canaries, costs, decisions, resolution
from projections.scoring.rows import read_forecasts
from projections.scoring.statistics.calibration import calibrate_columns
from projections.scoring.statistics.columns import one_cohort
from projections.scoring.statistics.skill import skill
from projections.views import Views

_SHARED = {
    "resolver": "The agent and the resolver share an account, so the agent could have written "
    "its own outcomes. No result here is independent of it.",
    "operator": "The agent and the operator share an account, so the agent could have written "
    "its own probes and rulings.",
    "writer": "The agent and the writer share an account, so the agent could have rewritten the "
    "ledger and signed it again.",
}


def assemble(views: Views, period: Period) -> Report:
    """The report on this period, as these views know it."""
    since, until = parse_time(period.since), parse_time(period.until)
    _, live, ended = one_cohort(read_forecasts(views), "live", lambda row: row.end < until)
    calibration = calibrate_columns("live", live, ended & (live.end >= since))
    parts = [
        *audits.figures(views, period),
        *calls.reliability(views, period),
        *decisions.figures(views, period),
        *costs.figures(views, period),
        *resolution.figures(calibration),
        *(resolution.verdict(skill(live, ended)) if calibration["total"] else ()),
        *canaries.findings(views, period),
        *_from_other_subjects(views, period),
    ]
    shared = _sharing_the_agents_account(views, period)
    return {
        "since": format_time(since),
        "until": format_time(until),
        "checkpoint": {
            "origin": (views.ledger.at(0).body or {})["origin"],
            "size": views.position,
            "root": to_base64(views.ledger.root(views.position)),
        },
        "shared_account": "resolver" in shared,
        "warnings": [warning for role, warning in _SHARED.items() if role in shared],
        "lines": lines_of([part for part in parts if isinstance(part, Figure)]),
        "questions": questions_of([part for part in parts if isinstance(part, Finding)]),
        "calibration": calibration,
    }


def _from_other_subjects(views: Views, period: Period) -> Iterator[Figure | Finding]:
    subjects = sorted(found.name for found in iter_modules(projections.__path__) if found.ispkg)
    for name in (f"projections.{subject}.report" for subject in subjects):
        if find_spec(name):
            yield from import_module(name).contribute(views, period)


def _sharing_the_agents_account(views: Views, period: Period) -> set[str]:
    """Under any grants in force from the period's start on: its results may have come later."""
    grants = [r for r in views.ledger.of_kind("ledger.roles") if r.seq < views.position]
    earlier = sum(record.time < period.since for record in grants)
    shared = set()
    for record in grants[max(0, earlier - 1) :]:
        holders = {**(record.body or {}), "writer": [record.uid]}
        agents = set(holders.get("agent", ()))
        shared |= {role for role in _SHARED if not agents.isdisjoint(holders.get(role, ()))}
    return shared
