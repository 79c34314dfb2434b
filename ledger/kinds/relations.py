"""Typed relations between entities, as claims state them."""

from typing import Any, Literal, Self

from pydantic import model_validator

from ledger.kinds.fields import Strict, Text, Time
from ledger.kinds.kind import Kind
from ledger.timestamps import parse_time


class Relation(Strict):
    subject: Text
    type: Literal[
        "causes",
        "prevents",
        "causes_to_fail",
        "contributes_to",
        "counterfactually_required",
        "depends_on",
        "calls",
        "precedes",
        "correlates_with",
        "symptom_of",
        "repairs",
    ]
    object: Text
    sign: Any = None
    conditions: Any = None
    scope: Any = None
    valid_from: Time | None = None
    valid_to: Time | None = None

    @model_validator(mode="after")
    def _ends_after_it_begins(self) -> Self:
        begins, ends = self.valid_from, self.valid_to
        if begins and ends and parse_time(ends) < parse_time(begins):
            raise ValueError("valid_to must not be before valid_from")
        return self


KINDS: tuple[Kind, ...] = ()
