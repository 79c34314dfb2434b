import sys
from pathlib import Path
from typing import Any

import click

from piper_ledger.cli.call import Call, ledger_command
from piper_ledger.cli.terminal import progress, say, warn


def _show(result: dict[str, Any]) -> None:
    for problem in result["problems"]:
        say(f"FAILED: {problem['message']}", fg="red")
    if not result["ok"]:
        return
    say(f"OK: {result['size']:,} records, {result['signed_size']:,} signed.", fg="green")
    if unsigned := result["size"] - result["signed_size"]:
        warn(f"No signature covers the last {unsigned:,}. A running writer signs within a second.")
    if result["anchored"]:
        say("They extend the outside checkpoint.")
    else:
        say("To catch a rewrite by root, add --checkpoint and --key from another host.", dim=True)


@ledger_command
@click.option("--checkpoint", type=Path, metavar="FILE", help="A checkpoint kept elsewhere.")
@click.option("--key", type=Path, metavar="FILE", help="A copy of verifier.key kept elsewhere.")
@click.option(
    "--copy", type=Path, metavar="PATH", help="Verify this backup or JSON Lines export instead."
)
@click.option("--views", is_flag=True, help="Also compare views.db with a rebuild from the ledger.")
def command(
    call: Call, checkpoint: Path | None, key: Path | None, copy: Path | None, views: bool
) -> None:
    """Recompute every digest, link and root, and check the signatures.

    On its own it catches whoever lacks the signing key. With a checkpoint and a key that were kept
    on another host it also catches a rollback, and a history rewritten and signed again. An old
    key will do: each key vouches for the next.

    \b
    Examples:
      piper-ledger verify
      piper-ledger verify --checkpoint monday.checkpoint --key web-1.key
      piper-ledger verify --copy ledger.jsonl --key web-1.key
    """
    from piper_ledger.upkeep.notes import read_key, read_note
    from piper_ledger.upkeep.verifying import verify_copy, verify_home, verify_views

    if copy and views:
        raise click.UsageError("a copy has no views: leave out --views or --copy")
    trusted = read_key(key) if key else None
    outside = read_note(checkpoint) if checkpoint else None
    with progress("Verifying") as advance:
        if copy:
            verdict = verify_copy(copy, trusted, outside, advance)
        else:
            verdict = verify_home(call.home, trusted, outside, advance)
    if views and not verdict.problems:
        with progress("Rebuilding the views to compare") as advance:
            verdict.problems += verify_views(call.home, advance)
    call.show(verdict.as_json(), _show)
    sys.exit(1 if verdict.problems else 0)
