"""What `backup` and `export jsonl` print."""

from typing import Any

from piper_ledger.cli.terminal import say, warn


def show_copy(result: dict[str, Any]) -> None:
    say(f"Wrote and verified {result['size']:,} records: {result['path']}", fg="green")
    if not result["recorded"]:
        warn(
            "The copy is not on record, so `redact` will not list it. That needs a running writer "
            "and the role operator or resolver."
        )
    if result["left_out"]:
        warn(f"It leaves out the last {result['left_out']:,} records, which are not signed yet.")
