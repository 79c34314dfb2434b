"""What one check has to say."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """A `problem` is something broken. A `warning` is protection that is missing or running out."""

    check: str
    level: Literal["ok", "warning", "problem"]
    message: str
    fix: str | None = None
