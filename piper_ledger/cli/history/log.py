from piper_ledger.cli.history._records import COLUMNS, row
from piper_ledger.cli.query_command import Answer, query_command
from piper_ledger.cli.terminal import listing


def _show(answer: Answer) -> None:
    listing(answer, COLUMNS, map(row, answer["items"]), empty="No record matches.")


command = query_command("log", _show)
