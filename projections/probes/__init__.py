"""The probes: which version reads each prediction, what is left to read, and which are failing."""

PROJECTIONS: tuple[str, ...] = ()
QUERIES: dict[str, str] = {}
