"""RFC 6962 Merkle trees, over any way of reading the hash of a complete subtree."""

from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import NamedTuple

# (level, index) -> the hash over leaves [index * 2**level, (index + 1) * 2**level)
ReadNode = Callable[[int, int], bytes]

EMPTY_ROOT = sha256().digest()


class Node(NamedTuple):
    level: int
    number: int
    hash: bytes


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\x00" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def complete_subtrees(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The (level, index) of each complete subtree that a node over [start, stop) is made of."""
    while start < stop:
        level = (stop - start).bit_length() - 1
        yield level, start >> level
        start += 1 << level


def fold(hashes: list[bytes]) -> bytes:
    """The root over complete subtrees, given largest first."""
    if not hashes:
        return EMPTY_ROOT
    root = hashes[-1]
    for left in reversed(hashes[:-1]):
        root = node_hash(left, root)
    return root


class Frontier:
    """The right edge of a tree: all that it takes to add a leaf and to compute the root."""

    def __init__(self, size: int = 0, hashes: list[bytes] | None = None) -> None:
        self.size = size
        self._hashes = hashes or []

    @classmethod
    def read(cls, size: int, read_node: ReadNode) -> "Frontier":
        return cls(size, [read_node(*subtree) for subtree in complete_subtrees(0, size)])

    def push(self, leaf: bytes, report_from: int = 64) -> list[Node]:
        """Add a leaf, and return the nodes that it completes at level `report_from` and above."""
        completed = []
        level, index, top = 0, self.size, leaf
        while index & 1:
            level, index, top = level + 1, index >> 1, node_hash(self._hashes.pop(), top)
            if level >= report_from:
                completed.append(Node(level, index, top))
        self._hashes.append(top)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return fold(self._hashes)
