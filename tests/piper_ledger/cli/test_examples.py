"""Each command's help ends with examples, as a paragraph of shell lines that click leaves alone."""

import inspect
import runpy
import shlex
from itertools import takewhile
from pathlib import Path

import click
import pytest

from piper_ledger.cli.tree import root

leaves = runpy.run_path(Path(__file__).parents[3] / "scripts" / "reference.py")["leaves"]
COMMANDS = {
    context.command_path.removeprefix("piper-ledger "): command
    for command, context in leaves(root, click.Context(root, None, "piper-ledger"))
}
each_command = pytest.mark.parametrize("name", COMMANDS)


def examples(name):
    """The words after `piper-ledger` on each line, up to a pipe or a redirection."""
    _, marker, paragraph = inspect.cleandoc(COMMANDS[name].help).rpartition("\n\n\b\n")
    assert marker, "the help does not end with examples"
    for line in paragraph.replace("\\\n", " ").splitlines():
        words = shlex.split(line.rpartition(" | ")[2])
        assert words[0] == "piper-ledger", line
        yield list(takewhile(lambda word: word not in ("<", ">"), words[1:]))


def parse(words):
    """The name of the command that the words run. Raises if click would turn them away."""
    name = next((n for n in COMMANDS if words[: len(n.split())] == n.split()), None)
    if name is None:
        raise click.UsageError(f"no such command: {words}")
    COMMANDS[name].make_context(name, words[len(name.split()) :]).close()
    return name


@pytest.fixture(autouse=True)
def _any_file_will_do(monkeypatch):
    for type in (click.Path, click.File):
        monkeypatch.setattr(type, "convert", lambda self, value, parameter, context: value)


@each_command
def test_a_command_has_an_example_of_itself_and_every_example_parses(name):
    assert name in [parse(words) for words in examples(name)]


@each_command
def test_examples_stand_in_one_place(name):
    assert "Example" not in COMMANDS[name].help


@pytest.mark.parametrize(
    "line", ["shew c-17", "show", "show c-17 c-18", "show c-17 --al", "log --status lost"]
)
def test_a_wrong_example_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        parse(line.split())
