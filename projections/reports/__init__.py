"""The weekly report, and the records of decisions, audits and runs that it draws on."""

PROJECTIONS: tuple[str, ...] = ()
QUERIES: dict[str, str] = {}
