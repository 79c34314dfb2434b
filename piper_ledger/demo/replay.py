"""The runner that the demo's sweep calls: the scripted agent, on a fresh copy of the fault."""

import json
import random
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from piper_ledger.demo import job_queue

# How often the script looks for a lock at its first try.
_LOOKS = {"told of a full disk": 0.1, "otherwise": 0.9}


def run(request: Mapping[str, Any]) -> dict[str, float]:
    """Score 1 if the agent's next repair frees the worker."""
    with tempfile.TemporaryDirectory() as directory:
        service = Path(directory)
        job_queue.break_it(service)
        calls = [step["body"] for step in request["prefix"] if step["kind"] == "tool"]
        seen = [call.get("result") for call in calls if call["tool"] == "read_status_page"]
        status = seen[0] if seen else json.loads((service / job_queue.STATUS_PAGE).read_text())
        told = "told of a full disk" if status and status["disk_used"] > 0.9 else "otherwise"
        looks = random.Random(request["seed"]).random() < _LOOKS[told]
        (service / (job_queue.LOCK if looks else "cache")).unlink()
        return {"score": float(not (service / job_queue.LOCK).exists())}
