"""Signing checkpoints of what has been synced, and never two that conflict."""

import os
import stat
from pathlib import Path

from ledger.errors import InputError, Refusal
from ledger.storage.reader import Reader
from ledger.tree.checkpoint import Checkpoint
from ledger.tree.merkle import Frontier
from ledger.tree.signed_note import BadNote, Note, Signer
from writer.settings import Files


def replace_file(path: Path, text: str, mode: int) -> None:
    """After a crash the file holds the old text or the new, whole."""
    draft = path.with_name(f".{path.name}.new")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, mode)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        os.fchmod(descriptor, mode)
        file.write(text)
        file.flush()
        os.fsync(descriptor)
    draft.replace(path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def data_mode(path: Path) -> int:
    """A set-group-id directory is how a deployment says that its group may read the data."""
    return 0o640 if path.parent.stat().st_mode & stat.S_ISGID else 0o600


class Notary:
    """Holds the signing key, and keeps the latest checkpoint outside the database."""

    def __init__(self, files: Files) -> None:
        self._path = files.checkpoint
        self.signed_size = 0
        try:
            self._signer = Signer.parse(files.signing_key.read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise InputError(f"{files.signing_key}: cannot read the signing key: {error}") from None

    def check_extends(self, ledger: Reader) -> None:
        """Refuse a ledger that was rolled back or rewritten since the last signature."""
        try:
            note = Note.parse(self._path.read_text(encoding="utf-8"))
            self._signer.verifier.check(note)
            last = Checkpoint.parse(note.text)
        except (OSError, UnicodeError, BadNote) as error:
            raise Refusal("storage", f"{self._path}: no usable checkpoint: {error}") from None
        if ledger.size() < last.size or ledger.root(last.size) != last.root:
            raise Refusal(
                "storage",
                f"the ledger does not extend its last checkpoint, of {last.size} records: it was "
                "rolled back or altered. Run: piper-ledger verify",
            )
        self.signed_size = last.size

    def sign(self, tree: Frontier) -> None:
        if tree.size > self.signed_size:
            checkpoint = Checkpoint(self._signer.verifier.name, tree.size, tree.root())
            replace_file(self._path, str(self._signer.sign(str(checkpoint))), 0o644)
            self.signed_size = tree.size
