"""What the causal bench has recorded."""

PROJECTIONS: tuple[str, ...] = ()
QUERIES: dict[str, str] = {}
