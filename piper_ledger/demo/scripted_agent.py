"""The demo's agent. Its reasoning and token counts are a script; tools and findings are real."""

import json
import time
from pathlib import Path
from typing import Any

from piper_ledger import Client
from piper_ledger.demo import job_queue

STREAM = "incident-1"
# Ids that the story's commands name.
STATUS_PAGE = "status-page"
DISK_IS_FULL = "disk-is-full"
WORKER_IS_STUCK = "worker-is-stuck"
DECISION = "what-to-do"
REPAIR = "lock-removed"

_WINDOW_S = 1.5


class ScriptedAgent:
    def __init__(self, ledger: Client, service: Path) -> None:
        self._ledger = ledger
        self._service = service
        # The turns that call for reasoning about causes, as the story's auditor knows.
        self.causal_turns: set[str] = set()

    def work(self) -> None:
        with self._ledger.run(STREAM, model="script", prompt_version="1"):
            alarm = self._ledger.message("user", "Jobs are piling up. Why?").id
            self._ledger.opportunity(alarm, detector="why-question", tool_used=True)
            self.causal_turns.add(alarm)
            self._blame_the_disk()
            self._find_the_lock()

    def _blame_the_disk(self) -> None:
        ledger = self._ledger

        @ledger.tool
        def read_status_page() -> Any:
            return json.loads((self._service / job_queue.STATUS_PAGE).read_text())

        @ledger.tool(acts_on=[DISK_IS_FULL])
        def clear_cache() -> None:
            (self._service / "cache").unlink()

        ledger.evidence("queue:status.json", read_status_page(), id=STATUS_PAGE)
        waiting = ledger.evidence("queue:jobs", {"waiting": self._backlog()}, id="job-count")
        ledger.claim(
            "The worker has stopped taking jobs",
            id=WORKER_IS_STUCK,
            support=[[STATUS_PAGE], [waiting.id]],
            confidence=0.95,
        )
        ledger.claim(
            "A full disk stopped the worker",
            id=DISK_IS_FULL,
            relation={"subject": "full disk", "type": "causes", "object": "backlog"},
            support=[[STATUS_PAGE, WORKER_IS_STUCK]],
            confidence=0.8,
        )
        self._think("The disk is full, so I will clear the cache.")
        clear_cache()
        self._predict("cache-helps", "The backlog falls below 5", 0.8, "last", "<", 5)
        self._predict("no-flood", "The backlog stays under 1,000", 0.9, "max", "<", 1000)
        time.sleep(_WINDOW_S)

    def _find_the_lock(self) -> None:
        ledger = self._ledger

        @ledger.tool
        def read_file(name: str) -> str:
            return (self._service / name).read_text()

        self.causal_turns.add(self._think("That did not help. What else could hold the worker?"))
        try:
            read_file("worker.pid")
        except FileNotFoundError:
            lock = ledger.evidence("queue:worker.lock", read_file(job_queue.LOCK), id="lock-file")
        cause = ledger.claim(
            "A dead worker's lock blocks the new one",
            id="lock-is-the-cause",
            relation={"subject": "stale lock", "type": "causes", "object": "backlog"},
            support=[[lock.id, WORKER_IS_STUCK]],
            confidence=0.7,
        )
        ledger.decide(
            "How to get the queue moving?",
            id=DECISION,
            hypotheses={"stale lock": 0.7, "full disk": 0.2},
            evidence=[STATUS_PAGE, lock.id],
            options=["remove the lock", "add disk"],
            choice="remove the lock",
        )
        given = (DECISION, "remove the lock")
        self._predict("lock-helps", "The backlog falls below 5", 0.7, "min", "<", 5, given)
        self._predict("still-stuck", "The backlog ends above 10", 0.2, "last", ">", 10, given)
        (self._service / job_queue.LOCK).unlink()
        ledger.repair(
            "Removed worker.lock", id=REPAIR, about=DECISION, option=given[1], support=[[cause.id]]
        )
        self._think("The lock is gone. The queue should drain.")

    def _backlog(self) -> int:
        return len(list((self._service / job_queue.JOBS).iterdir()))

    def _think(self, text: str) -> str:
        cost = {"input_tokens": 900, "output_tokens": len(text), "amount": 0.004, "currency": "USD"}
        return self._ledger.message("assistant", text, duration_ms=800, cost=cost).id

    def _predict(
        self,
        id: str,
        text: str,
        probability: float,
        aggregate: str,
        op: str,
        value: float,
        condition: tuple[str, str] | None = None,
    ) -> None:
        criterion = {"probe": "backlog", "aggregate": aggregate, "op": op, "value": value}
        self._ledger.predict(
            text, probability, id=id, within=_WINDOW_S, criterion=criterion, condition=condition
        )
