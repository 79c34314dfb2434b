"""Predictions and their results, written to a `History` by the accounts that would write them."""

from harness.accounts import OPERATOR, RESOLVER

CRITERION = {"probe": "cpu", "aggregate": "max", "op": "<", "value": 90}


def add_probe(history, name="cpu"):
    return history.add("probe", {"name": name, "type": "csv", "max_gap_s": 60}, by=OPERATOR)


def predict(history, probability, within=60, *, body=None, **fields):
    terms = {
        "text": "CPU stays under 90%",
        "probability": probability,
        "window": {"end": history.time(within)},
        "criterion": CRITERION,
    }
    return history.add("prediction", terms | (body or {}), **fields)


def close(history, prediction, result, by=RESOLVER, **body):
    """Append an outcome with its evidence, and return the evidence's id."""
    evidence = history.add("evidence", {"origin": "probe:cpu", "content": []}, by=by)
    history.add(
        "outcome", {"result": result, **body}, by=by, about=prediction, support=[[evidence]]
    )
    return evidence


def settled(history, probability, result, **fields):
    """A prediction whose window has passed, with its outcome."""
    prediction = predict(history, probability, **fields)
    history.wait(60)
    close(history, prediction, result)
    return prediction


def rule(history, prediction, result):
    return history.add("ruling", {"result": result, "reason": "seen"}, OPERATOR, about=prediction)


def retract(history, id, **fields):
    return history.add("retraction", {"reason": "no"}, about=id, **fields)
