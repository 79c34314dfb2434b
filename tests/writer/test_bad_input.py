import json

import pytest

from harness.services import Site

GOOD = b'{"kind":"marker","body":{}}'


def claim(body='"text":"x"', fields=""):
    return f'{{"kind":"claim",{fields}"body":{{{body}}}}}'


def nested(levels):
    return claim(f'"text":"x","meta":{{"a":{"[" * levels}{"]" * levels}}}')


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("bad") / "home") as site:
        site.start("writer")
        yield site


CASES = [
    (claim(fields='"colour":1,'), "invalid", "colour: unknown field"),
    (claim('"txet":"x"'), "invalid", "body.txet: unknown field"),
    (claim(""), "invalid", "body: a claim needs text or a relation"),
    (claim('"text":"x","text":"x"'), "invalid", "body.text: this key appears twice"),
    (claim('"text":"x","meta":{"a":[{"b":1,"b":2}]}'), "invalid", "body.meta.a[0].b: this key"),
    (claim('"text":"x","confidence":NaN'), "invalid", "body.confidence: must be a finite"),
    (claim('"text":"x","meta":{"a":1e999}'), "invalid", "body.meta.a: must be a finite"),
    (
        claim('"text":"x","confidence":true'),
        "invalid",
        "body.confidence: must be a number, got true",
    ),
    (claim('"text":"x","confidence":"0.5"'), "invalid", "body.confidence: must be a number"),
    (
        claim('"text":"x","confidence":80'),
        "invalid",
        "body.confidence: must be between 0 and 1, got 80",
    ),
    (claim(f'"text":"x","confidence":{10**400}'), "invalid", "body.confidence: "),
    (claim(r'"text":"\ud800"'), "invalid", "body.text: holds half of a surrogate pair"),
    (claim(r'"text":"x","meta":{"\udc00":1}'), "invalid", r'body.meta."\udc00": holds half'),
    (claim(fields='"at":"2026-03-01T09:30:00",'), "invalid", "at: needs a zone"),
    (claim(fields='"id":"a b",'), "invalid", "id: must not be empty or hold spaces"),
    (claim(fields=f'"id":"{"é" * 101}",'), "invalid", "id: must be at most 200 bytes"),
    (claim(fields=r'"source":"a\u001b",'), "invalid", "source: must not hold control"),
    (claim(fields='"support":[[]],'), "invalid", "support[0]: needs at least one premise"),
    (claim(fields='"support":["e"],'), "invalid", "support[0]: must be an array"),
    ('{"kind":"rumour","body":{}}', "invalid", "kind: unknown kind 'rumour'"),
    ('{"kind":"claim"}', "invalid", "body: required"),
    ('{"kind":"ledger.roles","body":{}}', "forbidden", "kind: only the writer"),
    ("7", "invalid", "an event must be a JSON object"),
    (nested(62), "too_large", "body: nested more than 64"),
    (nested(300), "too_large", "body.meta: nested more than 64"),
    (claim(f'"text":"{"x" * 2**22}"'), "too_large", "body: 4,194,315 bytes"),
    (claim(fields=f'"parents":{json.dumps(["p" * 200] * 400)},'), "too_large", "parents, support"),
]


@pytest.mark.parametrize(("bad", "code", "message"), CASES, ids=[case[2] for case in CASES])
def test_a_bad_event_is_named_and_its_batch_is_not_stored(writer, bad, code, message):
    before, refused, after = writer.send(GOOD, b"[%s,%s]" % (GOOD, bad.encode()), GOOD)
    assert (refused["error"]["code"], refused["error"]["index"]) == (code, 1)
    assert refused["error"]["message"].startswith(message)
    assert after["receipts"][0]["seq"] == before["receipts"][0]["seq"] + 1


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b'{"kind":', "invalid"),
        (b"\xff\xfe", "invalid"),
        (b"[" * 100_000, "too_large"),
        (b"[" + b",".join([GOOD] * 10_001) + b"]", "too_large"),
    ],
    ids=["cut", "not-utf-8", "deep", "many"],
)
def test_the_connection_goes_on_after_a_malformed_line(writer, line, code):
    refused, accepted = writer.send(line, GOOD)
    assert (refused["error"]["code"], accepted["ok"]) == (code, True)


def test_nesting_up_to_the_limit_is_accepted(writer):
    assert writer.send(nested(61).encode())[0]["ok"]


def test_no_body_reaches_the_log(writer):
    writer.send(claim('"text":"hunter2"').encode(), claim('"confidence":"hunter2"').encode())
    assert "hunter2" not in writer.log.read_text()
