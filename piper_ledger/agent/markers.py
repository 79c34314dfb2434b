"""Causal markers: hidden comments that carry lineage through text on other systems.

<!-- caretaker:causal id=run-42-pr-agent:escalation source=pr-agent:escalation parent=run-41 -->
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

_MARKER = re.compile(r"<!--\s*caretaker:causal\s([^<>]{0,2000}?)-->")
_FIELD = re.compile(r"(?<!\S)(id|source|parent)=(\S+)")
_UNFIT = re.compile(r"[\s<>\x00-\x1f\x7f-\x9f]")
_LONGEST = {"id": 200, "source": 200, "parent": 401}

_LIST_ITEM = r"[ \t]*(?:(?:[-*+]|\d{1,9}[.)])[ \t]+)?"
_QUOTE = re.compile(_LIST_ITEM + ">")
_FENCE = re.compile(_LIST_ITEM + r"(`{3,}(?=[^`]*$)|~{3,})(.*)")
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).{1,2500}?(?<!`)\1(?!`)")
_BLOCKQUOTE = re.compile(r"(<blockquote\b|</blockquote\s*>)", re.IGNORECASE)


class Marker(NamedTuple):
    """The action that wrote a text, who took it, and what led to it. `str` gives the comment."""

    id: str
    source: str
    parent: str | None = None

    def __str__(self) -> str:
        parent = f" parent={self.parent}" if self.parent else ""
        return f"<!-- caretaker:causal id={self.id} source={self.source}{parent} -->"


def _fits(name: str, value: str) -> bool:
    return 0 < len(value.encode(errors="replace")) <= _LONGEST[name] and not _UNFIT.search(value)


def make_marker_id(source: str) -> str:
    """`run-<GITHUB_RUN_ID>-<source>` inside a GitHub Actions run, and a random id elsewhere."""
    run = os.environ.get("GITHUB_RUN_ID", "").strip()
    return f"run-{run}-{source}" if run else os.urandom(8).hex()


def make_marker(source: str, *, id: str | None = None, parent: str | None = None) -> Marker:
    """A marker for a write by `source`. Raises ValueError if a value could not be read back."""
    marker = Marker(make_marker_id(source) if id is None else id, source, parent)
    for name in ("source", "id", "parent"):
        value = getattr(marker, name)
        if value is not None and not _fits(name, value):
            raise ValueError(
                f"{name}: must be 1 to {_LONGEST[name]} bytes with no spaces, control characters, "
                f"< or >, got {value[:60]!r}"
            )
    return marker


def parse_markers(text: str) -> list[Marker]:
    """The markers that a text's own author wrote, in order.

    One in a quotation or in code is somebody else's, or an example, and is left out.
    """
    found = []
    for match in _MARKER.finditer(_own_words(text)) if "caretaker:causal" in text else ():
        fields = dict(_FIELD.findall(match[1]))
        if {"id", "source"} <= fields.keys() and all(_fits(*field) for field in fields.items()):
            found.append(Marker(**fields))
    return list(dict.fromkeys(found))


def stamp(
    text: str,
    source: str,
    *,
    trigger: str | None = None,
    parent: str | None = None,
    id: str | None = None,
) -> str:
    """The text with a marker at its end, and all else as it was, other markers included.

    Unless it is given, the parent is the last marker in `trigger`, the text that prompted this
    one. A text that has this marker already comes back unchanged.
    """
    id = make_marker_id(source) if id is None else id
    if parent is None and (prompts := parse_markers(trigger or "")):
        # One run can answer its own text, and is then no parent of itself.
        parent = prompts[-1].parent if prompts[-1].id == id else prompts[-1].id
    marker = make_marker(source, id=id, parent=parent)
    if marker in parse_markers(text):
        return text
    stamped = f"{text}\n\n{marker}" if text else str(marker)
    # After a code fence that was left open, it would show, and count as an example.
    return stamped if marker in parse_markers(stamped) else f"{marker}\n\n{text}"


def _own_words(text: str) -> str:
    depth, kept = 0, []
    for number, part in enumerate(_BLOCKQUOTE.split("\n".join(_unquoted_lines(text)))):
        if number % 2:
            depth = max(0, depth + (-1 if part[1] == "/" else 1))
        elif not depth:
            kept.append(part)
    return "\n".join(kept)


def _unquoted_lines(text: str) -> Iterator[str]:
    open_fence = None
    for line in text.splitlines():
        fence = _FENCE.match(line)
        if open_fence:
            if fence and fence[1].startswith(open_fence) and not fence[2].strip():
                open_fence = None
        elif fence:
            open_fence = fence[1]
        elif not _QUOTE.match(line):
            yield _CODE_SPAN.sub(" ", line)
