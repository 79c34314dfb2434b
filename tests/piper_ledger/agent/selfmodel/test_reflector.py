import json
import os

import pytest

from harness.services import wait_for
from piper_ledger import Reflector, SelfModel

REPLIES = {
    "attribution": {"primary": "internal", "internal": ["It guessed the schema"]},
    "counterfactual": {"text": "Reading it would have worked", "basis": "tested"},
    "proposal": {
        "section": "strategies",
        "name": "schema",
        "value": {"text": "Read the schema first"},
        "reason": "Guessing fails",
    },
    "evaluation": {"verdict": "apply", "reason": "It is cheap"},
}


class ScriptedModel:
    def __init__(self, tokens=100, **replies):
        self.replies = {k: f"Here:\n```json\n{json.dumps(v)}\n```" for k, v in REPLIES.items()}
        self.replies |= replies
        self.tokens = tokens
        self.stages = []

    def __call__(self, prompt):
        self.stages.append(prompt.split()[1])
        return self.replies[self.stages[-1]], self.tokens


@pytest.fixture
def site(site):
    site.start("serve")
    with site.client() as client:
        model = SelfModel(client)
        model.report(model.act("sql", text="count orders")["id"], "failure", error="No column")
    return site


def reflect(site, llm_call, daily_tokens=100_000):
    return Reflector(llm_call, daily_tokens=daily_tokens, home=site.directory).reflect()


def records(site, kind):
    return site.json("log", "--kind", f"self.{kind}")["items"]


def test_worker_records_four_stages_as_the_agent_and_changes_nothing(site):
    async def llm_call(prompt):
        return ScriptedModel()(prompt)[0]

    with Reflector(llm_call, daily_tokens=100_000, home=site.directory):
        wait_for(lambda: records(site, "evaluation"))
    stages = [records(site, stage)[0] for stage in REPLIES]
    assert [stage["about"] for stage in stages[1:]] == [stage["id"] for stage in stages[:-1]]
    assert {(stage["role"], stage["uid"]) for stage in stages} == {("agent", os.geteuid())}
    assert stages[1]["body"]["basis"] == "inferred"
    assert site.json("self", "show")["version"] == 0


def test_budget_survives_a_restart_and_the_reflection_resumes(site):
    llm = ScriptedModel(tokens=2000)
    assert reflect(site, llm, 4200) == 1
    assert reflect(site, llm, 4200) == 1
    assert llm.stages == ["attribution", "counterfactual"]
    assert reflect(site, llm, 10_000) == 0
    assert llm.stages == list(REPLIES)


def test_budget_is_by_the_day(history):
    history.add("self.usage", {"tokens": 70}, about=history.add("self.usage", {"tokens": 900}))
    assert history.ask("self_reflections")["tokens"] == 70
    history.wait(86_400)
    history.add("self.usage", {"tokens": 500})  # never settled, as after a crash
    assert history.ask("self_reflections", since=history.time(-60))["tokens"] == 500


def test_malformed_reply_is_a_recorded_failure_and_is_not_paid_for_twice(site):
    replies = [
        "I cannot say",
        '{"primary": ',
        '{"primary": "fate"}',
        '{"meta": {"x": 1e999}}',
        None,
    ]
    model = SelfModel(site.client())
    for reply in replies:
        llm = ScriptedModel(attribution=reply)
        assert (reflect(site, llm), reflect(site, llm), llm.stages) == (0, 0, ["attribution"])
        assert records(site, "reflection_failure")[0]["body"].get("reply") == reply
        model.report(model.act("sql")["id"], "failure")
    assert len(records(site, "reflection_failure")) == len(replies)
    assert records(site, "attribution") == []


def test_llm_that_raises_is_a_recorded_failure(site):
    def down(prompt):
        raise ConnectionError("refused")

    reflect(site, down)
    assert "ConnectionError" in records(site, "reflection_failure")[0]["body"]["reason"]


def test_external_cause_ends_the_reflection(site):
    llm = ScriptedModel(attribution='{"primary": "external", "external": ["An outage"]}')
    assert (reflect(site, llm), reflect(site, llm), llm.stages) == (0, 0, ["attribution"])


def test_halted_agent_spends_no_tokens(site):
    site.json("self", "halt")
    llm = ScriptedModel()
    assert (reflect(site, llm), llm.stages) == (1, [])


def test_budget_holds_against_the_worst_tokenizer_and_the_longest_reply(site):
    taken = []

    def llm_call(prompt, max_tokens):
        taken.append(len(prompt.encode()) + max_tokens)
        return ScriptedModel()(prompt)[0], taken[-1]

    assert (reflect(site, llm_call, 900), taken) == (1, [])
    assert reflect(site, llm_call, 3000) == 1
    assert 0 < sum(taken) <= 3000


def test_calls_that_cost_more_than_their_prompts_show_do_not_overshoot(site):
    llm = ScriptedModel(tokens=5000)
    assert (reflect(site, llm, 9000), llm.stages) == (1, ["attribution"])
