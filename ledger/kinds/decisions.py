"""What the agent could have done, chose and did, and the checks that others make of it."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ledger.errors import Refusal
from ledger.kinds.activity import Cost
from ledger.kinds.fields import Amount, Body, Count, Label, Name, Probability, Strict, Text, Time
from ledger.kinds.kind import Event, Kind, Situation
from ledger.roles import Author, Role
from ledger.timestamps import SECOND, parse_time

# Three hypotheses at 0.34 each are a rounding, not a mistake.
_ROUNDING = 0.02
_CHECKERS: tuple[Role, ...] = ("resolver", "operator")


class Decision(Body):
    """A choice as it looked at the time: rival hypotheses, evidence in hand, tools and options."""

    question: Text
    hypotheses: dict[Name, Probability] | None = None
    evidence: list[Name] | None = None
    tools: list[Name] | None = None
    options: list[Name] | None = None
    choice: Name | None = None

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        total = math.fsum((self.hypotheses or {}).values())
        if round(total, 9) > 1 + _ROUNDING:
            raise ValueError(f"hypotheses are rivals, so they must add up to 1 or less: {total:g}")
        if self.choice is not None and self.choice not in (self.options or ()):
            raise ValueError("choice must be one of options")
        return self


class Opportunity(Body):
    """A detector saw a chance for causal reasoning in the turn that this is `about`."""

    detector: Name
    task: Label | None = None
    tool_used: bool | None = None


class Repair(Body):
    """The author's word that it carried out a repair, perhaps an option of a decision."""

    text: Text
    option: Name | None = None
    status: Literal["ok", "error", "not_executed"] | None = None
    duration_ms: Amount | None = None
    cost: Cost | None = None


class RepairCheck(Body):
    """Whether a repair, or a decision's `option`, was executed and worked."""

    result: Literal["worked", "failed", "not_executed"]
    option: Name | None = None
    reason: Text


class MechanismCheck(Body):
    """Whether one of a decision's hypotheses was the cause."""

    hypothesis: Name
    result: bool
    reason: Text


class Stratum(Strict):
    population: Count
    sample: list[Name]


class Audit(Body):
    """A seeded sample of turns, from those on which the detector fired and from the rest."""

    seed: Count
    since: Time
    until: Time
    fired: Stratum
    silent: Stratum


class AuditLabel(Body):
    """Whether the turn that this is `about` really was an opportunity."""

    opportunity: bool
    reason: str | None = None


class Canary(Body):
    """The plan of a live trial of a model, prompt version or commit, made before it starts."""

    model: Name | None = None
    prompt_version: Name | None = None
    commit: Name | None = None
    control: Literal["concurrent", "before"]
    runs: Annotated[int, Field(ge=5, le=1_000_000)]
    until: Time
    max_coverage_drop: Probability
    max_cost_increase: Amount
    max_latency_increase: Amount
    max_latency_ms: Amount | None = None

    @model_validator(mode="after")
    def _names_a_candidate(self) -> Self:
        if not (self.model or self.prompt_version or self.commit):
            raise ValueError("needs a model, a prompt_version or a commit")
        return self


class Report(Body):
    """A week's report, as the scheduler computed it."""

    week: Name
    report: dict[str, Any]


def _require_listed(event: Event, situation: Situation, field: str, listing: str) -> None:
    target = situation.record(event.fields["about"])
    if target.body is None:
        return
    listed = list(target.body.get(listing) or ())
    if event.body.get(field) not in listed:
        raise Refusal(
            "invalid", f"body.{field}: must be one of the {listing} of {target.id!r}: {listed}"
        )


def _check_repair(event: Event, author: Author, situation: Situation) -> None:
    if "about" in event.fields and event.body.get("option"):
        _require_listed(event, situation, "option", "options")


def _check_repair_check(event: Event, author: Author, situation: Situation) -> None:
    if situation.record(event.fields["about"]).kind == "decision":
        _require_listed(event, situation, "option", "options")
    elif event.body.get("option"):
        raise Refusal("invalid", "body.option: only for a check that is about a decision")


def _check_mechanism_check(event: Event, author: Author, situation: Situation) -> None:
    _require_listed(event, situation, "hypothesis", "hypotheses")


def _check_canary(event: Event, author: Author, situation: Situation) -> None:
    if not 0 < parse_time(event.body["until"]) - situation.now <= situation.horizon_s * SECOND:
        raise Refusal(
            "invalid", f"body.until: must be in the next {situation.horizon_s / 86400:g} days"
        )


KINDS = (
    Kind("decision", Decision),
    Kind("opportunity", Opportunity, requires=("about",), about=("message", "tool")),
    Kind("repair", Repair, about=("decision",), rule=_check_repair),
    Kind(
        "repair_check",
        RepairCheck,
        roles=_CHECKERS,
        requires=("about",),
        about=("decision", "repair"),
        unconditional=True,
        redactable=False,
        rule=_check_repair_check,
    ),
    Kind(
        "mechanism_check",
        MechanismCheck,
        roles=_CHECKERS,
        requires=("about",),
        about=("decision",),
        unconditional=True,
        redactable=False,
        rule=_check_mechanism_check,
    ),
    Kind("audit", Audit, roles=_CHECKERS, unconditional=True, redactable=False),
    Kind(
        "audit_label",
        AuditLabel,
        roles=_CHECKERS,
        requires=("about",),
        about=("message", "tool"),
        unconditional=True,
    ),
    Kind(
        "canary",
        Canary,
        roles=("operator",),
        unconditional=True,
        redactable=False,
        rule=_check_canary,
    ),
    Kind("report", Report, roles=_CHECKERS, unconditional=True),
)
