"""A service that reads a credential from a form too, as Slack does."""

import email
import random
from urllib.parse import parse_qsl, urlencode

import pytest
from support.ingress import Client
from support.mocks import HOST, OTHER
from support.site import RULE, SECRET
from support.wire import chunk, reply

FORM = "Content-Type: application/x-www-form-urlencoded"
PARTS = "Content-Type: multipart/form-data; boundary=b"
MIB = 1 << 20


@pytest.fixture
def proxy(site):
    site.set_policy({**RULE, "auth": {"type": "bearer", "form_field": "token"}}, {**RULE, "url": f"https://{OTHER}"})
    return Client(site, "header")


def part(disposition, value="own"):
    return f"--b\r\nContent-Disposition: form-data; {disposition}\r\n\r\n{value}\r\n"


@pytest.mark.parametrize("body, kept", [
    ("token=own&channel=C1", "channel=C1"), ("a=1&token=own&token=again", "a=1"), ("token=own", ""),
    ("a=1;%74oken=own&+TOKEN[]=own&token%00x=own", "a=1"), ("tokens=1&text=token%3Dx", "tokens=1&text=token%3Dx"),
    ("&&a=1;;b&", "&&a=1;;b&"),
])
def test_the_clients_token_is_taken_out_of_a_form(proxy, origin, body, kept):
    for host in (OTHER, HOST):
        assert proxy.request("POST", "/", FORM, body=body.encode(), host=host).status == 200
    assert [request.body.decode() for request in origin.requests] == [body, kept]
    assert origin.requests[1].header("Authorization") == f"Bearer {SECRET}"


@pytest.mark.parametrize("headers", [[], ["Content-Type: text/plain"]])
def test_a_body_that_is_not_declared_a_form_is_never_changed(proxy, origin, headers):
    assert proxy.request("POST", "/", *headers, body=b";a=1&tokens=2\n&").status == 200
    assert proxy.request("POST", "/", *headers, body=b"a=1&token=2\n").refusal == (403, "not_allowed")
    assert origin.only_request.body == b";a=1&tokens=2\n&"


@pytest.mark.parametrize("disposition", [
    'name="é.txt"; filename="é; names.txt"', 'name="file"; filename="a\\"b\\\\c"', "name=file; filename*=utf-8''a"])
def test_any_file_name_passes(proxy, origin, disposition):
    kept = (part(disposition) + "--b--\r\n").encode()
    assert proxy.request("POST", "/", PARTS, body=part("name=token").encode() + kept).status == 200
    assert origin.only_request.body == kept


def test_all_other_fields_arrive_as_they_were_sent(proxy, origin):
    seeded = random.Random(3)
    for _ in range(50):
        pairs = [(seeded.choice(["token", "text", "x token"]), seeded.randbytes(9).decode("latin-1")) for _ in range(5)]
        wire = proxy.connect()
        wire.send(proxy.head("POST", "/", FORM, "Transfer-Encoding: chunked"))
        wire.send(b"".join(chunk(bytes([byte])) for byte in urlencode(pairs).encode()) + chunk(b""))
        assert wire.message().status == 200
        assert parse_qsl(origin.requests[-1].body.decode()) == [pair for pair in pairs if pair[0] != "token"]


def test_curl_uploads_a_file_without_its_token(site, proxy, origin):
    content = random.Random(4).randbytes(2 * MIB)
    upload = site.write("a; b.bin", content)
    site.run("curl", "-sS", "-H", f"X-Forward-To: https://{HOST}", "localhost:9090", "-F", "token=own",
             "-F", f'file=@"{upload}"', "-F", "title=token")
    request = origin.only_request
    parts = email.message_from_bytes(f"Content-Type: {request.header('Content-Type')}\n\n".encode() + request.body)
    assert [(each.get_param("name", header="content-disposition"), each.get_payload(decode=True))
            for each in parts.get_payload()] == [("file", content), ("title", b"token")]


@pytest.mark.parametrize("headers, body", [
    ([PARTS], part('name="a"; name="token"')), ([PARTS], part("name*=utf-8''token")), ([PARTS], part('name="tok\\en"')),
    ([PARTS], part('name="a"; filename="x; name=token"')), ([PARTS], part('name="a"\r\n ; name="token"')),
    ([PARTS], part('name="a"', "\n" + part("name=token"))[:-2]), ([PARTS], part("name=token").replace("\r", "")),
    ([PARTS], part("name='token'")), ([PARTS], part('name="a"name="token"')),
    ([PARTS + "; boundary=c"], part("name=a")), ([PARTS, FORM], part("name=a")),
    (["Content-Type: application/json", FORM], "token=own"), ([FORM, "Content-Encoding: gzip"], "token=own"),
])
def test_a_form_that_can_be_read_in_two_ways_is_refused(proxy, origin, headers, body):
    assert proxy.request("POST", "/", PARTS, body=(part("name=a") + "--b--").encode()).status == 200
    assert proxy.request("POST", "/", *headers, body=(body + "--b--").encode()).refusal == (403, "not_allowed")
    assert len(origin.requests) == 1


def test_a_form_may_have_32_mib_and_json_any_size(proxy, origin):
    origin.answer(lambda request: reply(b"%d" % len(request.body)))
    assert int(proxy.request("POST", "/", FORM, body=bytes(32 * MIB)).body) == 32 * MIB
    wire = proxy.send("POST", "/", FORM, f"Content-Length: {32 * MIB + 1}")
    assert wire.message().refusal == (413, "too_large")
    assert int(proxy.request("POST", "/", "Content-Type: application/json", body=bytes(33 * MIB)).body) == 33 * MIB
