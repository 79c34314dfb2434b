"""Putting an export where it was asked for, and on record, so that `redact` can name it."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ledger.errors import InputError
from ledger.storage.files import create_file, data_mode
from piper_ledger.access import local_views
from piper_ledger.exporters.selection import Selection, choose
from piper_ledger.home import Home
from piper_ledger.upkeep.copies import announce_copy

# The text of one file, or of a directory's files by name.
Render = Callable[[Selection], Iterable[str] | dict[str, Iterator[str]]]

_STANDARD_OUTPUT = Path("/dev/stdout")


def export(
    home: Home, format: str, render: Render, path: Path | None, filters: Mapping[str, Any]
) -> dict[str, Any]:
    """With no path, to standard output. A file takes its name only once it is whole."""
    path = path and path.absolute()
    with local_views(home) as views:
        selection = choose(views, **filters)
        text = render(selection)
        if path:
            _check_destination(path, directory=isinstance(text, dict))
        # After the snapshot, so that every body in the export is older than the record of it.
        recorded = announce_copy(home, format, path or _STANDARD_OUTPUT)
        if path is None:
            sys.stdout.buffer.writelines(piece.encode() for piece in text)
            sys.stdout.buffer.flush()
        else:
            with _draft_of(path) as draft:
                _write(draft, text, data_mode(path))
    return {
        "path": path and str(path),
        "events": len(selection.seqs),
        "hidden": selection.hidden,
        "position": views.position,
        "recorded": recorded,
    }


def _check_destination(path: Path, *, directory: bool) -> None:
    is_empty = directory and path.is_dir() and not path.is_symlink() and not any(path.iterdir())
    if os.path.lexists(path) and not is_empty:
        raise InputError(f"{path}: exists already. Name a new one, so that nothing is overwritten")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path.parent}: this account cannot write here. Choose another place")


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def _write(path: Path, text: Iterable[str] | dict[str, Iterator[str]], mode: int) -> None:
    if isinstance(text, dict):
        path.mkdir(mode=0o750)
        for name, pieces in text.items():
            _write(path / name, pieces, mode)
        return
    with os.fdopen(create_file(path, mode), "w", encoding="utf-8", newline="") as file:
        file.writelines(text)
