from typing import Any

from piper_ledger.cli.call import Call, ledger_command
from piper_ledger.cli.terminal import say, warn


@ledger_command
def command(call: Call) -> None:
    """Close the predictions that are due, in one pass.

    It reads each probe, appends the samples as evidence, and an outcome that rests on them. The
    scheduler does the same continually. A prediction that is waiting for late data, or for a
    source that cannot be read, is left for a later pass. Needs the resolver role.

    \b
    Example:
      piper-ledger resolve
    """
    from dataclasses import asdict

    from resolvers.resolution.passes import resolve

    call.show(asdict(resolve(call.access("resolver"))), _for_people)


def _for_people(tally: dict[str, Any]) -> None:
    say(
        f"{tally['resolved']:,} resolved, {tally['not_observed']:,} not observed, "
        f"{tally['waiting']:,} waiting for data."
    )
    for name, reason in tally["failing"].items():
        warn(f"The probe {name} is failing: {reason}")
