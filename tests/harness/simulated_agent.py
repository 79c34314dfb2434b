"""A noisy agent with one planted fault. It needs the standard library alone, to run as a child."""

import json
import random

ADVICE = "Check the disk first"


def recorded_run(name, fault, length=12):
    """A request, then model turns and tool results in turn. The step at `fault` is wrong."""
    events = [{"kind": "message", "body": {"role": "user", "text": "Why did the backup fail?"}}]
    for index in range(1, length):
        said = "WRONG" if index == fault else "fine"
        if index % 2:
            events.append({"kind": "message", "body": {"role": "assistant", "text": said}})
        else:
            body = {"tool": f"tool{index}", "status": "ok", "result": said}
            events.append({"kind": "tool", "body": body})
    return [event | {"id": f"{name}-{i}", "stream": name} for i, event in enumerate(events)]


def _is_wrong(step):
    return "WRONG" in (step["body"].get("text"), step["body"].get("result"))


def noisy(request):
    """Run afresh, the faulty step goes wrong again 3 times in 10. No two arms share their noise."""
    luck = random.Random(json.dumps([request["seed"], request["change"]]))
    fault = next(step["index"] for step in request["steps"] if _is_wrong(step))
    given = [step for step in request["prefix"] if step["id"]]
    wrong = _is_wrong(given[fault]) if fault < len(given) else luck.random() < 0.3
    return {"score": min(1, max(0, luck.gauss(0.2 if wrong else 0.8, 0.15)))}


def steady(request):
    """Fails whenever it goes on from the wrong step, unless it was given the advice."""
    advised = any(step["body"].get("text") == ADVICE for step in request["prefix"])
    return {"score": 0.1 if any(map(_is_wrong, request["prefix"])) and not advised else 0.9}


def mended(request):
    return {"score": 0.9}


def propose(request):
    texts = ("Try harder", ADVICE, "Give up")
    return [{"kind": "inject_system_message", "step": request["step"], "text": t} for t in texts]


if __name__ == "__main__":
    print(json.dumps(steady(json.loads(input()))))
