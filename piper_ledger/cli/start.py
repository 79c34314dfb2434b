"""The entry point of the piper-ledger command."""


def main() -> None:
    from piper_ledger.cli.tree import root

    root(prog_name="piper-ledger")
