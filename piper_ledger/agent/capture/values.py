"""Any Python value as JSON that the writer will take."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from piper_ledger.agent.scrubbing import Scrubber

# A call's arguments, result and error together stay within the 4 MiB of a body.
MAX_BYTES = 1024 * 1024
_MAX_NESTING = 56
_EXCERPT_CHARACTERS = 2000


class Snapshots:
    """Takes copies, so that what is changed later is recorded as it was."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._encode = json.JSONEncoder(
            ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=self._not_json
        ).encode

    def of(self, value: object) -> Any:
        """The value itself as far as that is possible, and excerpts for the rest. Never raises."""
        copy, problem = self._copy(value)
        if problem and isinstance(value, dict):  # one bad argument need not hide the others
            items = {key: self._whole_or_excerpt(item) for key, item in list(value.items())}
            copy, still = self._copy(items)
            if not still:
                return copy
        return self._excerpt(value, problem) if problem else copy

    def _whole_or_excerpt(self, value: object) -> Any:
        copy, problem = self._copy(value)
        return self._excerpt(value, problem) if problem else copy

    def _copy(self, value: object) -> tuple[Any, str | None]:
        try:
            text = self._encode(value)
            if len(text.encode()) > MAX_BYTES:
                return None, "too_large"
            copy = json.loads(text)
        except Exception:  # NaN, a cycle, a lone surrogate, or whatever a subclass raises
            return None, "not_json"
        if text.count("[") + text.count("{") > _MAX_NESTING and _is_too_deep(copy):
            return None, "too_large"
        return copy, None

    def _not_json(self, value: object) -> dict[str, Any]:
        return self._excerpt(value, "not_json")

    def _excerpt(self, value: object, reason: str) -> dict[str, Any]:
        from hashlib import sha256

        # Scrubbed before it is cut, or half a secret would pass; and before it is hashed, or a
        # weak one could be guessed from the hash.
        if isinstance(value, (bytes, bytearray)):
            whole = self._scrubber.text(value.decode("latin-1")).encode("latin-1")
        else:
            whole = self._text(value, reason).encode(errors="backslashreplace")
        start = whole[: 4 * _EXCERPT_CHARACTERS].decode(errors="backslashreplace")
        return {
            "$excerpt": start[:_EXCERPT_CHARACTERS],
            "reason": reason,
            "type": type(value).__qualname__,
            "bytes": len(whole),
            "sha256": sha256(whole).hexdigest(),
        }

    def _text(self, value: object, reason: str) -> str:
        try:
            if isinstance(value, str):
                return self._scrubber.text(value)
            if reason == "too_large":
                return self._encode(self._scrubber.value(value))
            return self._scrubber.text(repr(value))
        except Exception:
            return object.__repr__(value)


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(_MAX_NESTING):
        nested = (
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, (dict, list))
        )
        level = [item for items in nested for item in items]
    return bool(level)
