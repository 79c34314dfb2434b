"""Where a ledger's files and sockets are, and what config.toml says."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from piper_ledger.errors import ConfigError

# The keys of [paths], and where in the home each file lies by default.
FILES = {
    "ledger": "ledger.db",
    "views": "views.db",
    "checkpoint": "checkpoint",
    "signing_key": "signing.key",
    "verifier_key": "verifier.key",
    "append_socket": "append.sock",
    "query_socket": "query.sock",
}


class Home:
    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        chosen = directory or os.environ.get("PIPER_LEDGER_HOME")
        self._is_default = not chosen
        if not chosen:
            chosen = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "piper-ledger")
        self.directory = Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111 (never raises)
        self.config_file = self.directory / "config.toml"

    def path(self, name: str) -> Path:
        """One of FILES. A relative path in [paths] starts at the home."""
        moved = self.section("paths")
        for key, value in moved.items():
            if key not in FILES or not isinstance(value, str):
                raise self.error(f"paths.{key}: expected a path for one of {', '.join(FILES)}")
        return self.directory / str(moved.get(name, FILES[name]))

    def section(self, name: str) -> dict[str, Any]:
        section = self.config.get(name, {})
        if not isinstance(section, dict):
            raise self.error(f"{name}: expected a section, [{name}]")
        return section

    def error(self, problem: str) -> ConfigError:
        return ConfigError(f"{self.config_file}: {problem}")

    def command(self, words: str) -> str:
        """A command for this home, to show in a message."""
        import shlex

        option = "" if self._is_default else f" --home {shlex.quote(str(self.directory))}"
        return f"piper-ledger {words}{option}"

    @cached_property
    def config(self) -> dict[str, Any]:
        import tomllib

        try:
            data = self.config_file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            raise self.error(f"{error.strerror}. Every account that uses it must read it") from None
        try:
            encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
            return tomllib.loads(data.decode(encoding))
        except ValueError as error:
            raise self.error(f"not UTF-8 TOML: {error}") from None
