import sys

import click

from piper_ledger.cli.call import Call, ledger_command
from piper_ledger.cli.query_command import Answer, ask_query
from piper_ledger.cli.terminal import listing, local_time


def _show(answer: Answer) -> None:
    rows = (
        (i["task"], local_time(i["time"]), i["result"], i["size"], i["target"], i["message"])
        for i in answer["items"]
    )
    columns = ("task", "time", "result", "records", "target", "problem")
    listing(answer, columns, rows, empty="No result is on record. Is the scheduler running?")


@ledger_command
@click.option("--now", is_flag=True, help="First verify and back up, and record the results.")
def command(call: Call, now: bool) -> None:
    """Show when the ledger was last verified, backed up and witnessed, and how that went.

    The scheduler does these as [upkeep] and [checkpoints] in config.toml say. Exits with 1 if the
    latest result of any is not ok.

    \b
    piper-ledger upkeep
    piper-ledger upkeep --now
    """
    if now:
        from piper_ledger.upkeep.routine import look_after, routine

        look_after(call.home, call.access(), routine(call.home), everything=True)
    answer = ask_query(call, "upkeep", {})
    call.show(answer, _show)
    sys.exit(1 if any(item["result"] != "ok" for item in answer["items"]) else 0)
