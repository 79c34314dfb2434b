"""The upkeep of the ledger itself."""

from typing import Literal

from pydantic import Field

from ledger.kinds.fields import Body, Count, Name, Text
from ledger.kinds.kind import Kind


class Redaction(Body):
    """Erases the body of `about`. The writer adds `prediction`, the terms of an erased one."""

    reason: Text


class Copy(Body):
    """Says that bodies are about to be copied to a place that no redaction reaches."""

    format: Name = Field(description="What the copy is, such as backup or jsonl.")
    host: Text
    path: Text


class Upkeep(Body):
    """The result of looking after the ledger: sending a checkpoint, verifying, backing up."""

    task: Name = Field(description="What was done, such as checkpoint, verify or backup.")
    result: Literal["ok", "refused", "failed"] = Field(
        description="`refused` is a verdict against the ledger; `failed` is no verdict."
    )
    target: Text | None = Field(None, description="The directory or URL that it was done to.")
    size: Count | None = Field(None, description="How many records it covered.")
    message: Text | None = None
    checkpoint: Text | None = Field(None, description="The checkpoint as a witness cosigned it.")


KINDS = (
    Kind("copy", Copy, roles=("resolver", "operator"), unconditional=True, retractable=False),
    Kind("upkeep", Upkeep, roles=("resolver", "operator"), unconditional=True, retractable=False),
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
