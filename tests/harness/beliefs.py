"""Short ways to write beliefs, random histories of them, and their standing by brute force."""

import functools

from harness.accounts import AGENT, OPERATOR, RESOLVER


def evidence(history, id, origin=None, content=None, **fields):
    body = {"origin": origin or f"origin:{id}", "content": content or f"content of {id}"}
    return history.add("evidence", body, id=id, **fields)


def claim(history, id, *support, text=None, **fields):
    """Each alternative is a string of ids."""
    alternatives = [premises.split() for premises in support]
    return history.add(
        "claim", {"text": text or f"about {id}"}, id=id, support=alternatives, **fields
    )


def support(history, about, *alternatives, **fields):
    sets = [premises.split() for premises in alternatives]
    return history.add("support", {}, about=about, support=sets, **fields)


def retract(history, about, by=OPERATOR, **fields):
    return history.add("retraction", {"reason": "it was wrong"}, by=by, about=about, **fields)


def relate(history, statement, *, confidence=None, basis=None, fields=None, **qualifiers):
    """`statement` is as "disk causes outage"."""
    subject, type, object = statement.split()
    relation = {"subject": subject, "type": type, "object": object, **qualifiers}
    body = {"relation": relation, "confidence": confidence, "basis": basis}
    return history.add("claim", body, **(fields or {}))


def ids(page):
    return [item["id"] for item in (page["items"] if isinstance(page, dict) else page)]


_BODIES = {
    "evidence": {"origin": "sensor", "content": 1},
    "tool": {"tool": "restart", "status": "ok"},
    "claim": {"text": "something"},
    "support": {},
    "retraction": {"reason": "wrong"},
}


def random_event(rng, earlier, id):
    """An event that the writer will admit after these, and its author."""

    def pick():
        # Recent events, mostly, so that chains and circles form.
        return rng.choice(earlier[-6:] if rng.random() < 0.5 else earlier)

    def premises():
        return [[pick()["id"] for _ in range(rng.randint(1, 2))] for _ in range(rng.randint(1, 2))]

    kinds = rng.choices(list(_BODIES), (2, 1, 6, 3, 3))
    kind = kinds[0] if earlier else "evidence"
    event = {"id": id, "kind": kind, "body": _BODIES[kind]}
    if kind == "retraction":
        undoable = [e for e in earlier if e["kind"] == "retraction"]
        target = rng.choice(undoable) if undoable and rng.random() < 0.3 else pick()
        return event | {"about": target["id"]}, OPERATOR
    if kind == "support":
        event["about"] = pick()["id"]
    if earlier and rng.random() < {"support": 1, "claim": 0.85}.get(kind, 0.2):
        event["support"] = premises()
    alike = [e for e in earlier if e["kind"] == kind]
    if alike and rng.random() < 0.15:
        return event | {"supersedes": rng.choice(alike)["id"]}, OPERATOR
    return event, OPERATOR if kind == "support" else rng.choice([AGENT, AGENT, RESOLVER])


class BruteForce:
    """The rules of standing, word for word and with no thought for speed. Events carry a `uid`."""

    def __init__(self, events):
        self.events = events

        @functools.cache
        def withdrawn(id):
            named = [e for e in events if e["kind"] == "retraction" and e["about"] == id]
            return any(not withdrawn(e["id"]) for e in named)

        def successors(id):
            direct = [e["id"] for e in events if e.get("supersedes") == id]
            return direct + [further for each in direct for further in successors(each)]

        self.withdrawn = {e["id"] for e in events if withdrawn(e["id"])}
        replaced = {e["id"] for e in events if set(successors(e["id"])) - self.withdrawn}
        self.retracted = self.withdrawn | replaced
        self.current = self.fixed_point(lambda end: True)

    def fixed_point(self, may_end):
        live = [e for e in self.events if e["id"] not in self.retracted]
        held, size = set(), None
        while size != len(held):
            size = len(held)
            for event in live:
                more = [e for e in live if e["kind"] == "support" and e["about"] == event["id"]]
                sets = [premises for e in (event, *more) for premises in e.get("support", ())]
                if ("support" not in event and may_end(event)) or any(map(held.issuperset, sets)):
                    held.add(event["id"])
        return held

    def status(self, id):
        return "retracted" if id in self.retracted else "current" if id in self.current else "stale"

    def statuses(self):
        return {event["id"]: self.status(event["id"]) for event in self.events}

    def grounds(self, event):
        def observed(end):
            return end["kind"] in ("evidence", "tool")

        def independent(end):
            return observed(end) and end["uid"] not in (AGENT, event["uid"])

        return tuple(event["id"] in self.fixed_point(rule) for rule in (observed, independent))
