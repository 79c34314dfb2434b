"""What an agent should know about itself before its next turn."""

PROJECTIONS: tuple[str, ...] = ()
QUERIES: dict[str, str] = {}
