"""What happened, and what led to it."""

PROJECTIONS = ("events", "lineage")
QUERIES = {
    "log": "events",
    "show": "events",
    "chain": "lineage",
    "descendants": "lineage",
    "places": "lineage",
}
