from datetime import timedelta

from piper_ledger.cli.query_command import Answer, query_command
from piper_ledger.cli.terminal import listing, local_time


def _show(answer: Answer) -> None:
    rows = (
        (
            *(item["source"], local_time(item["last"]), item["active_hours"]),
            timedelta(seconds=round(item["longest_gap_s"])),
        )
        for item in answer["items"]
    )
    columns = ("source", "last wrote", "active hours", "longest gap")
    listing(answer, columns, rows, empty="No source matches.")


command = query_command("sources", _show, "sources --since 7d")
