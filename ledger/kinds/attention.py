"""Telling the operator of a problem, and the operator's word that it has been seen."""

from typing import Literal

from pydantic import Field

from ledger.kinds.fields import Body, Name, Text
from ledger.kinds.kind import Kind


class Alert(Body):
    """A problem that the operator is to be told of. The scheduler delivers every one."""

    type: Name = Field(description="What sort of problem it is, such as probe or quota.")
    text: Text = Field(max_length=4000, description="It leaves the host, so quote no body in it.")
    urgency: Literal["critical", "high", "normal", "low"] | None = None


class AlertDelivery(Body):
    """How delivering the alert `about` stands. It is tried again while any channel has `failed`."""

    delivered: list[Name] = Field(description="The channels that have taken it so far.")
    failed: dict[Name, Text] = Field(description="The others, each with the reason.")


class Leak(Body):
    """These records hold something that looks like a secret. It does not say what."""

    records: list[Text] = Field(min_length=1, description="Their ids.")


class Review(Body):
    """An operator has seen these inbox items. It changes no standing."""

    items: dict[Text, Name] = Field(
        min_length=1, description="Each item's id and version. It lapses when the version changes."
    )
    note: Text | None = None


KINDS = (
    Kind("alert", Alert, roles=("resolver", "operator"), unconditional=True, retractable=False),
    Kind(
        "alert_delivery",
        AlertDelivery,
        roles=("resolver",),
        requires=("about",),
        about=("alert",),
        unconditional=True,
        retractable=False,
        redactable=False,
    ),
    Kind(
        "leak", Leak, roles=("resolver",), unconditional=True, retractable=False, redactable=False
    ),
    Kind("review", Review, roles=("operator",), unconditional=True),
)
