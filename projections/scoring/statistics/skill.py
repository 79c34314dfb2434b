"""Skill: how much better than the base rate, counting each thing that happened once."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ledger.timestamps import SECOND
from projections.scoring.figures import Skill, Verdict
from projections.scoring.forecast import Forecast
from projections.scoring.statistics.sequence import confidence_sequence

_TOGETHER = 5 * SECOND


class _Trial(NamedTuple):
    """What one weight's worth of forecasts lost, and what the base rate lost on them."""

    end: int
    start: int
    stream: str | None
    weight: float
    loss: float
    baseline_loss: float


_Windowed = TypeVar("_Windowed", Forecast, _Trial)


class BaseRates:
    """Each question's record of results, from windows that do not overlap."""

    def __init__(self, by_deadline: Iterable[Forecast]) -> None:
        self._records: dict[Hashable, tuple[list[int], list[int]]] = {}
        for forecast in by_deadline:
            if forecast.result is None or forecast.question is None or forecast.short_notice:
                continue
            ends, trues = self._records.setdefault(_comparable(forecast), ([], [0]))
            # Repeating a prediction about one odd window must not drag the base rate.
            if not ends or forecast.target is None or forecast.start >= ends[-1]:
                ends.append(forecast.end)
                trues.append(trues[-1] + forecast.result)

    def loss(self, forecast: Forecast) -> float | None:
        """The Brier score of the rate among results from before this window, if there are two.

        The rate's own sampling error is taken out. Left in, a forecaster that knew only the
        long-run rate could show skill for ever, by moving on to a new threshold every few days.
        """
        ends, trues = self._records.get(_comparable(forecast), ((), (0,)))
        earlier = bisect_right(ends, forecast.start)
        if earlier < 2:
            return None
        contrary = earlier - trues[earlier] if forecast.result else trues[earlier]
        return contrary * (contrary - 1) / (earlier * (earlier - 1))


def skill(by_deadline: Sequence[Forecast], base_rates: BaseRates) -> Skill:
    """Compare forecasts, given in order of deadline, with their base rates."""
    # Over a moment a series stays where it is. To know that is to read a gauge, not to foresee.
    by_deadline = [forecast for forecast in by_deadline if not forecast.short_notice]
    trials = [
        trial
        for overlapping in _overlaps(by_deadline, lambda forecast: forecast.target)
        if (trial := _trial(overlapping, base_rates))
    ]
    trials.sort(key=lambda trial: trial.end)
    weight = math.fsum(trial.weight for trial in trials)
    loss = math.fsum(trial.loss for trial in trials)
    baseline_loss = math.fsum(trial.baseline_loss for trial in trials)
    # One incident moves many probes at once, so a stream's concurrent trials are one round.
    rounds = np.array(
        [
            sum(trial.baseline_loss - trial.loss for trial in concurrent) / len(concurrent)
            for concurrent in _overlaps(trials, lambda trial: trial.stream)
        ]
    )
    sequence = confidence_sequence(rounds) if trials else None
    return {
        "score": 1 - loss / baseline_loss if baseline_loss else None,
        "weight": weight,
        "without_baseline": sum(
            forecast.result is not None and base_rates.loss(forecast) is None
            for forecast in by_deadline
        ),
        "brier": loss / weight if trials else None,
        "baseline_brier": baseline_loss / weight if trials else None,
        "rounds": len(rounds),
        "advantage": float(rounds.mean()) if trials else None,
        "advantage_sequence": sequence,
        "verdict": _verdict(sequence),
    }


def _comparable(forecast: Forecast) -> Hashable:
    # "Stays under 90 for a minute" and "for a day" do not have one base rate.
    length = round(math.log2(max(forecast.end - forecast.start, SECOND) / SECOND))
    return forecast.question, length if forecast.target else None


def _overlaps(
    by_deadline: Iterable[_Windowed], key: Callable[[_Windowed], str | None]
) -> Iterator[list[_Windowed]]:
    """Split each key's windows into the fewest sets that each have a moment in common.

    Joining every pair that overlaps would chain a rolling forecast into a single set.
    """
    sets: dict[str, list[list[_Windowed]]] = defaultdict(list)
    moments: dict[str, list[int]] = defaultdict(list)
    for item in by_deadline:
        name = key(item)
        if name is None:
            yield [item]
        elif (first := bisect_right(moments[name], item.start)) < len(moments[name]):
            sets[name][first].append(item)
        else:
            moments[name].append(item.end)
            sets[name].append([item])
    for of_one_key in sets.values():
        yield from of_one_key


def _trial(overlapping: list[Forecast], base_rates: BaseRates) -> _Trial | None:
    """Share one weight among the forecasts that were made first.

    A later one gets no share, even if its window opens sooner: an agent that saw itself losing
    could otherwise thin the loser's weight with a crowd of new predictions.
    """
    first = min(overlapping, key=lambda forecast: forecast.made)
    cutoff = first.made + min(_TOGETHER, (first.end - first.made) // 100)
    sharing = [forecast for forecast in overlapping if forecast.made <= cutoff]
    weight = loss = baseline_loss = 0.0
    for forecast in sharing:
        if forecast.result is not None and (baseline := base_rates.loss(forecast)) is not None:
            weight += 1 / len(sharing)
            loss += (forecast.probability - forecast.result) ** 2 / len(sharing)
            baseline_loss += baseline / len(sharing)
    if not weight:
        return None
    return _Trial(first.end, first.start, first.stream, weight, loss, baseline_loss)


def _verdict(sequence: list[float] | None) -> Verdict:
    if sequence and sequence[0] > 0:
        return "better"
    if sequence and sequence[1] < 0:
        return "worse"
    return "inconclusive"
