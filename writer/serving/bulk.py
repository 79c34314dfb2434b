"""Telling, before it is parsed, whether a request would take too much memory once it is.

The limit on a request's bytes is not enough: three bytes, `[],`, become over sixty.
"""

_MAX_PARSED_BYTES = 72 * 1024 * 1024
# About what CPython spends on what each of these marks stands for. A string has two quotes.
_COSTS = {b"{": 100, b"[": 80, b":": 100, b",": 32, b'"': 16}
_PIECE_BYTES = 256 * 1024


def is_too_bulky(line: bytes) -> bool:
    if len(line) * max(_COSTS.values()) <= _MAX_PARSED_BYTES or _cost(line) <= _MAX_PARSED_BYTES:
        return False
    # Marks inside strings are only text, so count again without them.
    line = line.replace(b"\\\\", b"").replace(b'\\"', b"")
    cost, inside = line.count(b'"') * _COSTS[b'"'], 0
    for start in range(0, len(line), _PIECE_BYTES):
        parts = line[start : start + _PIECE_BYTES].split(b'"')
        cost += _cost(b"".join(parts[inside::2]))
        inside = (inside + len(parts) - 1) % 2
    return cost > _MAX_PARSED_BYTES


def _cost(text: bytes) -> int:
    return sum(text.count(mark) * cost for mark, cost in _COSTS.items())
