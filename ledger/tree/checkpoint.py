"""The text of a checkpoint, as c2sp.org/tlog-checkpoint defines it."""

import re
from typing import NamedTuple

from ledger.tree.signed_note import BadNote, from_base64, to_base64

_SIZE = re.compile(r"0|[1-9][0-9]{0,17}")


class Checkpoint(NamedTuple):
    """A statement that the first `size` records of the ledger `origin` have this root."""

    origin: str
    size: int
    root: bytes

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        *lines, last = text.split("\n")
        if last or len(lines) < 3 or not all(lines) or not _SIZE.fullmatch(lines[1]):
            raise BadNote("not a checkpoint: expected an origin, a size and a root, a line each")
        root = from_base64(lines[2])
        if len(root) != 32:
            raise BadNote("not a checkpoint: its root is not a SHA-256 hash")
        return cls(lines[0], int(lines[1]), root)

    def __str__(self) -> str:
        return f"{self.origin}\n{self.size}\n{to_base64(self.root)}\n"
