"""Scores as people read them."""

from collections.abc import Sequence


def figure(value: float | None, form: str = ".4f") -> str:
    return "-" if value is None else format(value, form)


def between(interval: Sequence[float] | None, form: str = ".4f") -> str:
    return "-" if interval is None else f"{interval[0]:{form}} to {interval[1]:{form}}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.1f} s"
