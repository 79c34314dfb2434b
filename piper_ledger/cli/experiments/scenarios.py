from piper_ledger.cli.query_command import Answer, query_command
from piper_ledger.cli.terminal import listing


def _show(answer: Answer) -> None:
    rows = (
        (each["id"], each["last_rerun"] or "never", each["invariant"]["description"])
        for each in answer["items"]
    )
    columns = ("id", "last rerun", "invariant")
    listing(answer, columns, rows, empty="No scenarios. Each repair that holds pins one.")


command = query_command("scenarios", _show, "scenarios --since 30d")
