import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import click

from piper_ledger.cli.call import Call, ledger_command


@ledger_command
@click.option("--keep", is_flag=True, help="Leave the demo's home behind, to explore.")
def command(call: Call, keep: bool) -> None:
    """Watch an agent's incident be recorded, scored and verified.

    It runs the real processes in a temporary home, needs no root and no network, and prints each
    command as you would type it. It never touches your own ledger.
    """
    import shutil
    import tempfile

    from piper_ledger.demo import story
    from piper_ledger.demo.stage import Stage

    stage = Stage(Path(tempfile.mkdtemp(prefix="piper-demo-")))
    with ExitStack() as stack:
        if not keep:
            stack.callback(shutil.rmtree, stage.directory)
        if call.as_json:
            stack.enter_context(redirect_stdout(sys.stderr))
        with story.running(stage):
            story.incident(stage)
        story.tampering(stage)
        result = {"home": str(stage.home.directory) if keep else None, **story.summary(stage)}
    next_step = f"Explore it: {stage.home.command('log')}" if keep else "Add --keep to explore it."
    call.show(result, lambda _: click.echo(f"\nThat is the whole loop. {next_step}"))
