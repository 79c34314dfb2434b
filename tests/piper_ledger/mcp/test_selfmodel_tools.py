import asyncio

from mcp import Client

from piper_ledger.mcp.server import create_server

ANSWERS = {
    "attribution": {"primary": "internal", "internal": ["It guessed the schema"]},
    "counterfactual": {"text": "Reading it would have worked", "basis": "tested"},
    "proposal": {"section": "beliefs", "name": "b", "value": {"text": "I guess"}, "reason": "Seen"},
    "evaluation": {"verdict": "apply", "reason": "It is cheap"},
}


def test_replies_carry_the_self_context_and_the_host_submits_the_stages(site):
    site.start("serve")

    async def converse():
        async with Client(create_server(site.home, "mcp", None)) as host:

            async def call(tool, **arguments):
                result = await host.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            assert "self" not in await call("record_evidence", origin="df", content=1)
            site.json("self", "set", "capabilities", "sql", '{"confidence": 0.3}')
            reply = await call("record_evidence", origin="df", content=2)
            assert reply["self"]["capabilities"] == {"sql": 0.3}

            action = await call("self_act", capability="sql", text="count orders")
            assert action["predicted_success"] == 0.3
            reply = await call("self_result", action=action["id"], result="failure")
            wrong = await call("self_reflect", stage="attribution", about=action["id"], body={})
            assert "body.primary: required" in wrong
            for stage, body in ANSWERS.items():
                assert reply["next"]["stage"] == stage
                about = reply["next"]["about"]
                reply = await call("self_reflect", stage=stage, about=about, body=body)
            assert ("next" in reply, reply["self"]["version"]) == (False, 1)

    asyncio.run(converse())
    (imagined,) = site.json("log", "--kind", "self.counterfactual")["items"]
    assert (imagined["role"], imagined["body"]["basis"]) == ("agent", "inferred")
    assert site.json("self", "gate")["items"][0]["decisions"][0]["decision"] == "defer"
