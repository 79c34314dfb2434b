"""What needs the operator's attention."""

PROJECTIONS: tuple[str, ...] = ()
QUERIES = {"redactions": "redactions"}
