"""What needs the operator's attention."""

PROJECTIONS = ("streams", "sources", "upkeep", "alerts", "leaks", "inbox.reviews")
QUERIES = {
    "inbox": "inbox.worklist",
    "alerts": "alerts",
    "leaks": "leaks",
    "streams": "streams",
    "sources": "sources",
    "upkeep": "upkeep",
    "redactions": "redactions",
}
