"""Finding commands by file name, so that running one imports no other.

`history/log.py` holds the command `log`, as `command`. A folder inside a section, such as
`record/import_/`, is a group of commands. A name that starts with an underscore is neither.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

import click

SECTIONS = (
    "setup",
    "attention",
    "record",
    "history",
    "beliefs",
    "predictions",
    "causes",
    "experiments",
    "selfmodel",
    "integrity",
    "services",
)


def _modules(folder: str) -> dict[str, str]:
    """The commands in a folder below this one, each with its dotted path from here."""
    names = os.listdir(Path(__file__).parent.joinpath(*folder.split(".")))  # noqa: PTH208
    stems = sorted(name.removesuffix(".py") for name in names if not name.startswith(("_", ".")))
    return {stem.rstrip("_").replace("_", "-"): f"{folder}.{stem}" for stem in stems}


def _title(folder: str) -> str:
    return import_module(f"{__package__}.{folder}").__doc__ or ""


class _Folders(click.Group):
    def __init__(self, name: str, help: str, folders: tuple[str, ...]) -> None:
        super().__init__(name, help=help)
        self._folders = folders
        self._modules = {k: v for folder in folders for k, v in _modules(folder).items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        path = self._modules[cmd_name]
        module = import_module(f"{__package__}.{path}")
        if hasattr(module, "__path__"):
            return _Folders(cmd_name, _title(path), (path,))
        command: click.Command = module.command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._modules), default=0)
        for folder in self._folders:
            rows = [
                (name.ljust(width), command.get_short_help_str(limit=sys.maxsize))
                for name in _modules(folder)
                if (command := self.get_command(ctx, name))
            ]
            title = _title(folder).rstrip(".") if len(self._folders) > 1 else "Commands"
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


_HELP = """A tamper-evident ledger of an agent's actions, beliefs and predictions.

\b
See it work:    piper-ledger demo
Start your own: piper-ledger init && piper-ledger up

Every command takes --home DIR and --json. Exit codes: 0 done; 1 refused, not found or a failed
check; 2 a wrong call or unreadable input; 3 a service is not reachable.
"""

root = _Folders("piper-ledger", _HELP, SECTIONS)
root.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
root.params += [
    click.Option(["--home"], metavar="DIR", help="As on each command."),
    click.Option(["--json", "as_json"], is_flag=True, help="As on each command."),
]
click.version_option(package_name="piper-ledger")(root)
