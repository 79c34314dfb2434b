import sys

import pytest
from click import unstyle
from rich.cells import cell_len

from piper_ledger.cli.terminal import table


@pytest.fixture
def printed(capsys, monkeypatch):
    def lines(columns, rows, *, screen=None, **options):
        if screen:
            monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
            monkeypatch.setenv("COLUMNS", str(screen))
        table(columns, rows, **options)
        return capsys.readouterr().out.splitlines()

    return lines


def test_columns_line_up_whatever_the_width_of_their_characters(printed):
    rows = [("数据库", 1), ("e\u0301", None), ("a…", "x\x1b[2J\ny")]
    assert printed(("id", "what"), rows) == [
        "id      what",
        "数据库  1",
        "e\u0301",
        "a…      x\\x1b[2J\\ny",
    ]


def test_in_a_pipe_a_row_stays_one_line(printed):
    assert len(printed(("id", "what"), [("a", "word " * 5000)])) == 2


@pytest.mark.parametrize("text", ["the disk is full " * 9, "x" * 150, "磁盘已满" * 30])
def test_on_a_screen_only_the_last_column_wraps_and_nothing_is_lost(printed, text):
    _, *lines = printed(("id", "what"), [("an-id-to-be-copied", text)], screen=50)
    assert [line[:20].strip() for line in lines] == ["an-id-to-be-copied"] + [""] * len(lines[1:])
    assert max(map(cell_len, lines)) <= 50
    assert "".join(line[20:] for line in lines).replace(" ", "") == text.replace(" ", "")


def test_a_screen_too_narrow_for_the_ids_cuts_nothing(printed):
    assert printed(("id", "what"), [("i" * 40, "ok")], screen=30)[1] == f"{'i' * 40}  ok"


def test_the_header_and_the_chosen_rows_are_dimmed(printed):
    lines = printed(("id",), [("a",), ("b",)], screen=80, dim={1})
    assert [line != unstyle(line) for line in lines] == [True, False, True]
