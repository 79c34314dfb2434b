import click

from ledger.errors import InputError
from piper_ledger.cli.call import Call, ledger_command


@ledger_command
@click.option("--source", default="mcp", show_default=True, help="The source to record.")
@click.option("--stream", help="The run or incident to record under.  [default: a new one]")
def command(call: Call, source: str, stream: str | None) -> None:
    """Serve MCP tools on standard input and output.

    Give this command to an MCP host. It has the agent's role only, whatever its account holds,
    and spools while the writer is away.

    \b
    piper-ledger mcp --source support-bot
    """
    from importlib.util import find_spec

    if find_spec("mcp") is None:
        raise InputError("this needs the MCP SDK. Install it with: pip install 'piper-ledger[mcp]'")
    from piper_ledger.mcp.server import create_server

    create_server(call.home, source, stream).run("stdio")
