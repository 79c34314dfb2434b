"""What experiments have recorded."""

PROJECTIONS: tuple[str, ...] = ()
QUERIES: dict[str, str] = {}
