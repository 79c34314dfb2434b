from typing import Any

import click

from piper_ledger.cli.call import Call, ledger_command
from piper_ledger.cli.terminal import local_time, say, table, warn

_PENDING = {
    "writer": "ledger.db and its log: the writer is down, or a reader holds it up",
    "serve": "views.db: serve is down or behind, or a reader holds it up",
}


def _show(result: dict[str, Any]) -> None:
    before = result["already_redacted"]
    say(f"Redacted {result['redacted']:,}" + (f"; {before:,} had been before." if before else "."))
    for process in result["pending"]:
        warn(f"Still pending in {_PENDING[process]}. It retries; run this again to see.")
    if not result["pending"]:
        say("The bytes are gone from the ledger's and the views' files.", fg="green")
    if result["copies"]:
        say("These copies were made since, and no redaction reaches them:")
        rows = [
            (local_time(c["time"]), c["format"], c["host"], c["path"]) for c in result["copies"]
        ]
        table(("time", "format", "host", "path"), rows)


@ledger_command
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--reason", required=True, help="Why. It is recorded for good: quote no secret.")
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the files to be scrubbed.",
)
def command(call: Call, ids: tuple[str, ...], reason: str, wait: float) -> None:
    """Erase the bodies of events for good. For operators.

    Headers and digests stay, so `verify` still passes, and an erased prediction is still scored.
    The writer and `serve` each scrub their own files; `pending` says which has not finished.

    \b
    Example:
      piper-ledger redact t-3 --reason "The result held an API token"
    """
    from piper_ledger.upkeep.redacting import redact

    call.show(redact(call.home, ids, reason, wait), _show)
