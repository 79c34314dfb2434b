"""Reads contracts from a file that holds one JSON value, an array of them, or JSON Lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from ledger.errors import InputError
from resolvers.bench.contracts.strict import Contract, require_distinct
from resolvers.files.text import read_text

C = TypeVar("C", bound=Contract)
_BLANK = re.compile(r"\s*")


def read_all(contract: type[C], path: Path) -> list[C]:
    found = [contract.read(value, f"{path}, line {line}") for line, value in read_values(path)]
    if not found:
        raise InputError(f"{path} holds no {contract.__name__.lower()}.")
    return found


def read_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value, with the line on which it or its array begins."""
    for line, value in _values(read_text(path), path):
        yield from ((line, item) for item in (value if isinstance(value, list) else [value]))


def _values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    end, line = 0, 1
    while True:
        blank = _BLANK.match(text, end)
        start = blank.end() if blank else end
        if start == len(text):
            return
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = f"{path}, line {error.lineno}, column {error.colno}"
            raise InputError(f"{where}: not JSON: {error.msg}.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: {error}.") from None
        yield line, value
        line += text.count("\n", start, end)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require_distinct([name for name, _ in pairs], "the key")
    return dict(pairs)
