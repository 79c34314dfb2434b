import pytest
from hypothesis import given
from hypothesis import strategies as st

from piper_ledger.agent.markers import Marker, make_marker, make_marker_id, parse_markers, stamp

TEXT = "<!-- caretaker:causal id=run-7-pr-agent:escalation source=pr-agent:escalation parent=p -->"
MARKER = Marker("run-7-pr-agent:escalation", "pr-agent:escalation", "p")


def test_an_id_names_the_run_when_there_is_one_and_is_random_otherwise(monkeypatch):
    monkeypatch.setenv("GITHUB_RUN_ID", "7")
    assert str(make_marker("pr-agent:escalation", parent="p")) == TEXT
    monkeypatch.delenv("GITHUB_RUN_ID")
    assert make_marker_id("devops") != make_marker_id("devops")


@pytest.mark.parametrize("source", ["", "two words", "a-->b", "x" * 201])
def test_a_source_that_could_not_be_read_back_is_refused(source):
    with pytest.raises(ValueError, match="source: must be"):
        make_marker(source)


@pytest.mark.parametrize(
    "text",
    [
        f"Done. {TEXT} <!-- caretaker:status -->",
        f"> quoted\r\n\r\n{TEXT}\r\n",
        f"```\ncode\n```\n{TEXT}",
        f"<blockquote>theirs</blockquote>`a` {TEXT} `b`",
        f"<!--caretaker:causal\n parent=p source={MARKER.source} later=1 id={MARKER.id}-->",
    ],
)
def test_a_marker_is_read_wherever_its_author_put_it(text):
    assert parse_markers(text) == [MARKER]


@pytest.mark.parametrize(
    "text",
    [
        f"> {TEXT}\n\nThanks",
        f"- > > {TEXT}",
        f"~~~html\n{TEXT}\n~~~",
        f"````\n```\n{TEXT}\n````",
        f"Use `{TEXT}` for that",
        f"<blockquote>\n<blockquote>a</blockquote>\n{TEXT}</blockquote>",
        "<!-- caretaker:causal source=no-id -->",
    ],
)
def test_a_quoted_marker_or_an_example_is_not_a_write(text):
    assert parse_markers(text) == []


def test_stamping_inherits_the_parent_and_leaves_other_markers_intact():
    text = f"<!-- caretaker:escalation -->\nHelp\n{Marker('older', 'a')}"
    trigger = f"{TEXT}\n\n> {Marker('quoted', 'a')}"
    stamped = stamp(text, "charlie:close", trigger=trigger, id="new")
    assert stamped.startswith(text)
    assert parse_markers(stamped) == [
        Marker("older", "a"),
        Marker("new", "charlie:close", MARKER.id),
    ]
    assert stamp(stamped, "charlie:close", trigger=trigger, id="new") == stamped


def test_a_run_that_answers_itself_is_not_its_own_parent():
    assert parse_markers(stamp("", MARKER.source, trigger=TEXT, id=MARKER.id)) == [MARKER]


@given(st.lists(st.sampled_from(["```", "`", ">", "\n", "<blockquote>", "<!--", "a ", "~~~"])))
def test_a_stamp_can_be_read_back_from_any_text(parts):
    text = "".join(parts)
    stamped = stamp(text, "a:b", id="x")
    assert text in stamped
    assert parse_markers(stamped) == [Marker("x", "a:b")]
