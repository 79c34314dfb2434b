"""Records as rows of a table."""

import json
from typing import Any

from piper_ledger.cli.terminal import excerpt, local_time, say, table

COLUMNS = ("seq", "time", "kind", "id", "what")


def summary(item: dict[str, Any]) -> str:
    body = item["body"]
    if body is None:
        return "(redacted)"
    if item["kind"] == "tool":
        return f"{body['tool']}: {body['status']}"
    return excerpt(body.get("text") or body.get("reason") or json.dumps(body, ensure_ascii=False))


def row(item: dict[str, Any]) -> tuple[object, ...]:
    return item["seq"], local_time(item["time"]), item["kind"], item["id"], summary(item)


def show_walk(answer: dict[str, Any]) -> None:
    table(COLUMNS, map(row, answer["items"]))
    if answer["missing"]:
        say(f"Parents that never arrived: {', '.join(answer['missing'])}")
    if answer["truncated"]:
        say("Cut short by a cycle or by --max-depth.")
