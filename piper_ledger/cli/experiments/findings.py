from piper_ledger.cli.query_command import Answer, query_command
from piper_ledger.cli.terminal import listing


def _show(answer: Answer) -> None:
    rows = ((f["severity"], f["status"], f["run"], _described(f)) for f in answer["items"])
    columns = ("severity", "status", "run", "finding")
    listing(answer, columns, rows, empty="No sweep has found anything this severe.")


def _described(finding: Answer) -> str:
    doubt = ", from too few reps" if finding["too_few_reps"] else ""
    repair = f" Repaired by {finding['repair']}." if finding["repair"] else ""
    return f"{finding['title']}{doubt}.{repair}"


command = query_command("findings", _show, "findings --run incident-42 --severity info")
