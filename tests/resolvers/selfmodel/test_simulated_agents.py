from statistics import fmean

import pytest

from harness.histories import History
from harness.selfmodel import SimulatedAgent


def propose_strategy(agent):
    worked = [a["id"] for a in agent.ask("self_actions")["items"] if a["result"] == "success"]
    return agent.propose("strategies", "explain", {"text": "Read the plan first"}, worked[:5])


@pytest.mark.parametrize("seed", range(5))
def test_agent_that_falls_from_90_to_40_percent_is_followed_and_held(history, seed):
    agent = SimulatedAgent(history, seed)
    agent.work(160, 0.9, gate_every=40)
    assert agent.model["capabilities"]["sql"]["confidence"] == pytest.approx(0.9, abs=0.12)
    assert agent.signal("forgetting")["state"] == "nominal"

    agent.work(60, 0.4)

    assert agent.model["capabilities"]["sql"]["confidence"] == pytest.approx(0.4, abs=0.17)
    assert agent.signal("forgetting")["state"] == "elevated"
    assert agent.decided(propose_strategy(agent)) == "defer"
    assert agent.model["strategies"] == {}


def test_fall_at_one_capability_is_seen_behind_a_busier_one(history):
    agent = SimulatedAgent(history)
    agent.act((["success"] * 9 + ["failure"]) * 8 + ["success", "failure", "failure"] * 14)
    agent.act(["success"] * 300, capability="search")
    agent.gate()
    assert agent.signal("forgetting")["note"] == "sql, reported"
    assert agent.status["level"] == "medium"
    assert agent.model["capabilities"]["search"]["confidence"] > 0.95


def test_steady_agent_is_held_in_under_5_percent_of_seeds(scratch):
    held = []
    for seed in range(100):
        with History(scratch / str(seed)) as history:
            agent = SimulatedAgent(history, seed)
            agent.work(120, 0.9, gate_every=40)
            held.append(agent.decided(propose_strategy(agent)) != "apply")
    assert fmean(held) < 0.05


@pytest.mark.parametrize("rate", [0.6, 0.9])
def test_predicted_success_is_calibrated(history, rate):
    agent = SimulatedAgent(history)
    agent.work(400, rate, gate_every=40)
    later = agent.ask("self_actions", limit=360)["items"]
    predicted = fmean(action["predicted_success"] for action in later)
    assert predicted == pytest.approx(fmean(a["result"] == "success" for a in later), abs=0.04)


def test_collapse_halts_all_learning_until_an_operator_resumes(history):
    agent = SimulatedAgent(history)
    agent.settle()
    stable = agent.status["version"]
    held = agent.propose("strategies", "guess", {"text": "Guess"})
    assert agent.decided(held) == "defer"
    stable += 1  # the hypothesis

    agent.act(["failure"] * 40)
    proposal = agent.propose("beliefs", "fine", {"text": "All is well"})
    for evidence in agent.evidence(15):
        agent.observe(held, evidence)
    assert agent.decided(proposal) == "block"
    status = history.ask("self_status")
    assert status["halted"]
    assert status["items"][0]["last_stable_version"] == stable
    assert "forgetting" in status["items"][0]["halt"]["reason"]

    agent.act(["success"] * 300)
    assert agent.gate()["level"] == "high"
    assert (agent.status["halted"], agent.status["version"]) == (True, stable)

    agent.govern("self.resume")
    assert agent.gate()["level"] == "unknown"
    assert not agent.status["halted"]
    assert agent.model["capabilities"]["sql"]["confidence"] > 0.95
