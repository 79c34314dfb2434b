import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from ledger.errors import InputError
from piper_ledger.cli.call import Call, ledger_command
from piper_ledger.cli.terminal import say


def _show(result: dict[str, Any]) -> None:
    for problem in result["problems"]:
        say(f"FAILED: {problem['message']}", fg="red")
    if result["ok"]:
        say(f"OK: {result['size']:,} records, {result['signed_size']:,} signed.", fg="green")


@ledger_command
@click.option("--checkpoint", type=Path, metavar="FILE", help="A checkpoint kept elsewhere.")
@click.option("--key", type=Path, metavar="FILE", help="A copy of verifier.key kept elsewhere.")
def command(call: Call, checkpoint: Path | None, key: Path | None) -> None:
    """Recompute every digest, link and root, and check the signatures."""
    from ledger.storage.reader import connect
    from ledger.tree.signed_note import BadNote, Verifier
    from ledger.verify import verify
    from resolvers.files.text import read_text

    key = key or call.home.path("verifier_key")
    try:
        verifier = Verifier.parse(read_text(key))
    except BadNote as error:
        raise InputError(f"{key}: {error}") from None
    own = call.home.path("checkpoint")
    notes = read_text(own) if own.exists() else None, read_text(checkpoint) if checkpoint else None
    with closing(connect(call.home.path("ledger"))) as connection:
        result = verify(connection, verifier, *notes).as_json()
    call.show(result, _show)
    sys.exit(0 if result["ok"] else 1)
