from piper_ledger.cli.query_command import Answer, query_command
from piper_ledger.cli.terminal import listing, local_time


def _show(answer: Answer) -> None:
    rows = ((local_time(i["time"]), i["kind"], i["id"], i["excerpt"]) for i in answer["items"])
    listing(answer, ("time", "kind", "id", "match"), rows, empty="No record matches.")


command = query_command(
    "search",
    _show,
    "search timeout --kind tool --since 8h",
    "search '\"disk full\"' --stream incident-42",
)
