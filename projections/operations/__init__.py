"""What needs the operator's attention."""

PROJECTIONS = ("streams", "sources", "upkeep", "alerts", "inbox.reviews")
QUERIES = {
    "inbox": "inbox.worklist",
    "alerts": "alerts",
    "streams": "streams",
    "sources": "sources",
    "upkeep": "upkeep",
    "redactions": "redactions",
}
