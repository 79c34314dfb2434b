"""The tree and its entries as static files, laid out as c2sp.org/tlog-tiles defines them."""

from collections.abc import Iterable, Iterator

from ledger.tree import merkle

_WIDTH = 256


def tile_path(level: int | str, number: int, width: int = _WIDTH) -> str:
    *leading, last = (part.zfill(3) for part in f"{number:,}".split(","))
    path = "/".join(["tile", str(level), *(f"x{part}" for part in leading), last])
    return path if width == _WIDTH else f"{path}.p/{width}"


class Tiler:
    """Turns entries into files, holding one unfinished tile for each level."""

    def __init__(self) -> None:
        self.tree = merkle.Frontier()
        self._entries: list[bytes] = []
        self._levels: dict[int, list[bytes]] = {}

    def files(self, entries: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
        """Each tile's path and bytes: the full ones as they fill, then the partial ones."""
        for entry in entries:
            leaf = merkle.leaf_hash(entry)
            self._entries.append(len(entry).to_bytes(2) + entry)
            self._levels.setdefault(0, []).append(leaf)
            for node in self.tree.push(leaf, report_from=8):
                if node.level % 8 == 0:
                    yield from self._take(node.level // 8 - 1, node.number)
                    self._levels.setdefault(node.level // 8, []).append(node.hash)
        for level in list(self._levels):
            yield from self._take(level, self.tree.size // _WIDTH ** (level + 1))

    def _take(self, level: int, number: int) -> Iterator[tuple[str, bytes]]:
        hashes = self._levels.pop(level)
        yield tile_path(level, number, len(hashes)), b"".join(hashes)
        if level == 0:
            entries, self._entries = self._entries, []
            yield tile_path("entries", number, len(entries)), b"".join(entries)
