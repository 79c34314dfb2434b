from piper_ledger.cli.predictions._figures import between
from piper_ledger.cli.query_command import Answer, query_command
from piper_ledger.cli.terminal import say


def _show(answer: Answer) -> None:
    near = f"near {answer['stated']:.0%}"
    if answer["earned"] is None:
        say(f"No {answer['cohort']} prediction {near} has been resolved.")
    else:
        say(
            f"{answer['earned']:.0%} of {answer['resolved']:,} {answer['cohort']} predictions "
            f"{near} came true (95% interval {between(answer['interval'], '.0%')})."
        )
    if answer["unresolved"]:
        say(f"Open or not observed: {answer['unresolved']:,}.")


command = query_command("earned", _show, "earned 0.9")
