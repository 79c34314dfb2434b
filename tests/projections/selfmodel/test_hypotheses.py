import pytest

from harness.accounts import OPERATOR
from harness.selfmodel import SimulatedAgent


@pytest.fixture
def agent(history):
    agent = SimulatedAgent(history)
    agent.held = agent.propose("beliefs", "index", {"text": "It is missing"}, confidence=0.9)
    agent.gate()
    return agent


def recorded(agent):
    agent.gate()
    return agent.model["hypotheses"][agent.held]


def test_support_adds_a_tenth_of_the_rest_and_contradiction_takes_15_percent(agent):
    for evidence, bearing in zip(agent.evidence(2), ("supports", "contradicts"), strict=True):
        agent.observe(agent.held, evidence, bearing)
    hypothesis = agent.proposal(agent.held)["hypothesis"]
    assert [step["confidence"] for step in hypothesis["steps"]] == pytest.approx([0.55, 0.4675])
    assert hypothesis["original"] == recorded(agent)["original"] == 0.9


@pytest.mark.parametrize(
    ("bearing", "needed", "state"), [("supports", 12, "accepted"), ("contradicts", 8, "rejected")]
)
def test_it_closes_past_a_threshold_and_reopens_if_evidence_is_retracted(
    agent, bearing, needed, state
):
    first, *rest = agent.evidence(needed)
    for evidence in rest:
        agent.observe(agent.held, evidence, bearing)
    before = recorded(agent)
    agent.observe(agent.held, first, bearing)
    assert (before["state"], recorded(agent)["state"]) == ("open", state)
    agent.history.add("retraction", {"reason": "Wrong host"}, about=first)
    assert recorded(agent) == before


def test_same_evidence_counts_once(agent):
    add = agent.history.add
    copies = [add("evidence", {"origin": origin, "content": {"rows": 0}}) for origin in "ab"]
    (action,) = agent.act(["success"])
    result = agent.ask("self_actions")["items"][0]["result_id"]
    for evidence in (*copies, *copies, action, result):
        agent.observe(agent.held, evidence)
    assert recorded(agent)["supporting"] == 2


def test_bare_claim_is_no_evidence(agent):
    agent.observe(agent.held, agent.history.add("claim", {"text": "Trust me"}))
    assert recorded(agent)["confidence"] == 0.5


def test_operators_reading_of_evidence_outweighs_the_agents(agent):
    (evidence,) = agent.evidence()
    agent.observe(agent.held, evidence)
    agent.observe(agent.held, evidence, "contradicts", by=OPERATOR)
    agent.observe(agent.held, evidence)
    assert recorded(agent)["confidence"] == 0.425
