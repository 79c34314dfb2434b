from pathlib import Path

import click

from ledger.errors import InputError
from piper_ledger.cli.call import Call, ledger_command
from piper_ledger.cli.causes.bench._bench import FILE
from piper_ledger.cli.causes.bench._showing import show_scores


@ledger_command
@click.argument("case", type=FILE)
@click.argument("response", type=FILE)
@click.option("--key", type=FILE, help="Private keys to mark against, in place of the oracle's.")
def command(call: Call, case: Path, response: Path, key: Path | None) -> None:
    """Mark saved responses to cases. Nothing is recorded.

    Each file holds one JSON value or JSON Lines, matched by case_id. A case with no response
    counts as a protocol failure.

    \b
    piper-ledger bench score cases.jsonl responses.jsonl
    """
    from resolvers.bench.contracts.cases import Case
    from resolvers.bench.contracts.files import read_all, read_values
    from resolvers.bench.contracts.keys import Key
    from resolvers.bench.running.arms import parse_arm
    from resolvers.bench.running.episode import play
    from resolvers.bench.scoring.summary import mark_episode, summarise
    from resolvers.bench.worlds.generator import world_from_case

    replies = {str(v.get("case_id")): v for _, v in read_values(response) if isinstance(v, dict)}
    keys = {each.case_id: each for each in read_all(Key, key)} if key else {}
    episodes = []
    for each in read_all(Case, case):
        world = world_from_case(each)
        if key:
            given = keys.get(each.case_id)
            if not given or given.reference.keys() != world.key.reference.keys():
                raise InputError(f"{key}: no key answers exactly the queries of {each.case_id}.")
            world = world.model_copy(update={"key": given})
        transcript = play(
            lambda opening, _: replies.get(opening["case"]["case_id"]),
            each,
            world.key.hidden,
            parse_arm("saved"),
        )
        episodes.append(mark_episode(world, "saved", transcript))
    call.show(summarise(episodes), lambda summary: show_scores({response.name: summary}))
