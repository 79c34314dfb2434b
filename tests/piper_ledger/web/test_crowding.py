import asyncio

from harness.accounts import AGENT
from piper_ledger.web.crowding import CONNECTIONS, RUNNING, Turns


def test_an_accounts_queries_wait_behind_its_own_and_hold_up_no_other():
    async def play():
        running, statuses, release = [], [], asyncio.Event()

        async def app(scope, receive, send):
            running.append(scope["state"]["uid"])
            if scope["state"]["uid"] == AGENT:
                await release.wait()
            await send({"status": 200})

        async def send(message):
            statuses.extend([message["status"]] if "status" in message else [])

        turns = Turns(app)

        def ask(uid):
            return asyncio.create_task(turns({"type": "http", "state": {"uid": uid}}, None, send))

        flood = [ask(AGENT) for _ in range(CONNECTIONS + 1)]
        await ask(0)
        assert (running, statuses) == ([AGENT] * RUNNING + [0], [503, 200])
        release.set()
        await asyncio.gather(*flood)
        await ask(AGENT)
        assert statuses[2:] == [200] * (CONNECTIONS + 1)

    asyncio.run(play())
