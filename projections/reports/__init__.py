"""The weekly report, and the records of decisions, audits and runs that it draws on."""

PROJECTIONS = ("live.calls",)
QUERIES = {
    "report": "queries",
    "weekly_report": "queries",
    "costs": "live.costs",
    "audit": "live.audits",
    "audit_sample": "live.audits",
    "canaries": "live.canaries",
}
