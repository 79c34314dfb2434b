"""The kinds of event, a file for each subject. Kinds are only ever added."""

from ledger.kinds import (
    activity,
    attention,
    beliefs,
    bench,
    decisions,
    experiments,
    operations,
    predictions,
    probes,
    relations,
    selfmodel,
)
from ledger.kinds.kind import Kind

_SUBJECTS = (
    activity.KINDS,
    beliefs.KINDS,
    relations.KINDS,
    predictions.KINDS,
    probes.KINDS,
    decisions.KINDS,
    operations.KINDS,
    attention.KINDS,
    bench.KINDS,
    experiments.KINDS,
    selfmodel.KINDS,
)

KINDS: dict[str, Kind] = {kind.name: kind for subject in _SUBJECTS for kind in subject}
