"""The upkeep of the ledger itself."""

from ledger.kinds.fields import Body, Text
from ledger.kinds.kind import Kind


class Redaction(Body):
    """Erases the body of `about`. The writer adds `prediction`, the terms of an erased one."""

    reason: Text


KINDS = (
    Kind(
        "redaction",
        Redaction,
        roles=("operator",),
        requires=("about",),
        unconditional=True,
        retractable=False,
        redactable=False,
    ),
)
