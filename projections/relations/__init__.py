"""Typed relations between entities, and where they contradict each other."""

PROJECTIONS: tuple[str, ...] = ()
QUERIES: dict[str, str] = {}
