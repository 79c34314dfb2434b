"""What there is still reason to believe."""

PROJECTIONS = ("standing",)
QUERIES: dict[str, str] = {}
