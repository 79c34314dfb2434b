from piper_ledger.cli.call import Call, ledger_command


@ledger_command
def command(call: Call) -> None:
    """Keep the views current and answer queries."""
    from piper_ledger.processes.logs import start_logging
    from piper_ledger.web.server import serve

    start_logging("serve")
    serve(call.home)
