"""The agent's model of itself."""

PROJECTIONS: tuple[str, ...] = ()
QUERIES: dict[str, str] = {}
