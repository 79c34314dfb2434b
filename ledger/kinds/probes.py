"""The operator's definitions of where telemetry is read."""

from pydantic import ConfigDict, Field

from ledger.kinds.fields import Body, Name
from ledger.kinds.kind import Kind


class Probe(Body):
    """A source of telemetry, with its type's settings. The same name again is a new version."""

    model_config = ConfigDict(extra="allow")

    name: Name
    type: Name
    max_gap_s: float = Field(gt=0)


KINDS = (
    Kind(
        "probe", Probe, roles=("operator",), unconditional=True, retractable=False, redactable=False
    ),
)
