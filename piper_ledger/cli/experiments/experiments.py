from piper_ledger.cli.experiments._reports import verdict_of
from piper_ledger.cli.query_command import Answer, query_command
from piper_ledger.cli.terminal import listing, local_time


def _show(answer: Answer) -> None:
    rows = (
        (
            each["id"],
            local_time(each["time"]),
            each["replays"],
            "yes" if each["isolated"] else "no",
            verdict_of(each),
            each["subject"],
        )
        for each in answer["items"]
    )
    columns = ("id", "planned", "replays", "isolated", "verdict", "subject")
    listing(answer, columns, rows, empty="No experiments. Start one with sweep or mutate.")


command = query_command("experiments", _show, "experiments --method mutate")
