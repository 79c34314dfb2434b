"""Closing what is due on one version of a probe."""

from dataclasses import dataclass, field

from ledger.kinds.probe_settings import ProbeSettings
from ledger.timestamps import SECOND
from projections.probes.backlog import Pending, Work
from resolvers.access import Append
from resolvers.probes.catalog import is_sampled
from resolvers.probes.readings import Unreachable, Window
from resolvers.probes.watchdog import Watchdog
from resolvers.resolution import events
from resolvers.resolution.backoff import next_try
from resolvers.resolution.observing import observations, question_of, settings_of
from resolvers.resolution.outbox import Outbox, append_unless_beaten
from resolvers.resolution.verdict import Observation, closes_at, judge


@dataclass
class Tally:
    resolved: int = 0
    not_observed: int = 0
    waiting: int = 0
    failing: dict[str, str] = field(default_factory=dict)


class Closer:
    """Remembers only when to look again. Whatever decides an outcome comes from the ledger."""

    def __init__(self, append: Append) -> None:
        self._append = append
        self._watchdog = Watchdog()
        self._source_rests_until = 0
        self._look_again: dict[int, int] = {}

    def has_work(self, work: Work, now: int) -> bool:
        if now < self._source_rests_until:
            return False
        return _needs_checking(work) or bool(self._ripe(work, now))

    def close(self, work: Work, now: int) -> Tally:
        probe = settings_of(work)
        # While a source fails, all are tried together: one good window is no recovery.
        ripe = work["due"] if work["failing_since"] else self._ripe(work, now)
        recent = Window(now - round(probe.max_gap_s * SECOND), now)
        questions = [question_of(prediction) for prediction in ripe] or [(recent, {})]
        failing_since = work["failing_since"] or now
        outbox, failure, waits = Outbox(self._append), None, {}

        for index, seen in enumerate(observations(work, questions, self._watchdog)):
            if isinstance(seen, Unreachable):
                failure = str(seen) or "the source cannot be read."
            if ripe and (until := _close(work, probe, ripe[index], seen, outbox, now)):
                waits[ripe[index]["seq"]] = (ripe[index]["end"], until)
        outbox.flush()
        # Of a sampled probe, only the ledger's own records were read here.
        if not is_sampled(probe.type) and (change := events.status_change(work, failure)):
            append_unless_beaten(self._append, [change])

        self._look_again = {p["seq"]: self._look_again.get(p["seq"], 0) for p in work["due"]} | {
            seq: next_try(now, waiting_since=e, deadline=u) for seq, (e, u) in waits.items()
        }
        if failure:
            deadline = min((until for _, until in waits.values()), default=0)
            self._source_rests_until = next_try(now, waiting_since=failing_since, deadline=deadline)
        failing = {probe.name: failure} if failure else {}
        return Tally(outbox.closed["resolved"], outbox.closed["not_observed"], len(waits), failing)

    def _ripe(self, work: Work, now: int) -> list[Pending]:
        return [p for p in work["due"] if self._look_again.get(p["seq"], 0) <= now]


def _needs_checking(work: Work) -> bool:
    return work["failing_since"] is not None and not is_sampled(work["settings"]["type"])


def _close(
    work: Work,
    probe: ProbeSettings,
    prediction: Pending,
    seen: Observation | Unreachable,
    outbox: Outbox,
    now: int,
) -> int | None:
    """Queue the prediction's outcome, or return the time until which it waits for a better one."""
    end, retry_until = prediction["end"], 0
    if isinstance(seen, Unreachable):
        # Counted from the first failure, so that a scheduler that comes back from downtime ahead
        # of its sources does not write off everything that fell due meanwhile.
        retry_until = max(work["failing_since"] or now, end) + round(probe.retry_s * SECOND)
        seen = Observation([], flaw=f"the source could not be read: {seen}")
    verdict = judge(prediction["criterion"], seen)
    if now < (until := max(closes_at(verdict, seen, end, probe), retry_until)):
        return until
    outbox.add(events.closing(work, prediction, seen, verdict))
    return None
