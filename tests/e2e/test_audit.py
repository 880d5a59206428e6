"""The audit log."""

import json
import re
import subprocess

import pytest
from support.ingress import Client
from support.mocks import HOST, OTHER
from support.site import RULE
from support.waiting import wait_for
from support.wire import chunked_head, reply


def test_a_request_has_one_line_before_it_leaves_and_one_when_it_ends(site, client, origin):
    seen_by_origin = []
    origin.answer(lambda request: seen_by_origin.extend(site.audit()) or reply(b"four", 201))
    client.request("POST", "/a/b?token=private&x=1;2&private", body=b"seven..")
    decision, outcome = site.audit()
    assert seen_by_origin == [decision]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", decision.pop("time"))
    assert re.fullmatch("[0-9a-f]{12}" if client.way == "transparent" else "anonymous", decision.pop("sandbox"))
    assert decision == {"id": outcome["id"], "via": client.way, "method": "POST",
                        "url": f"https://{HOST}/a/b?token=&x=&", "decision": "allow", "reason": "allowed",
                        "rule": f"https://{HOST}", "secret": "api"}
    assert (outcome["status"], outcome["bytes_up"], outcome["bytes_down"]) == (201, 7, 4) and outcome["ms"] >= 0
    assert (site.folder / "audit.jsonl").stat().st_mode & 0o777 == 0o600


def test_repeated_refusals_are_counted_and_their_id_is_in_the_log(site):
    client = Client(site, "header")
    wire = client.connect()
    wire.send(client.head(host=OTHER) * 500)
    ids = {wire.message().json["id"] for _ in range(500)}
    client.proxy.stop()
    lines = site.audit()
    assert sum(line.get("repeats", 1) for line in lines) == 500 and len(lines) < 20
    assert {line["id"] for line in lines} == ids


def test_a_clients_text_stays_text(site):
    client = Client(site, "header")
    client.get('/"\\\xff\xc2\x9b?"=1')
    client.get("/\x1b[2J")
    assert (site.folder / "audit.jsonl").read_bytes().isascii()
    assert [line["url"] for line in site.decisions()] == [f'https://{HOST}/"\\%FF%C2%9B?"=', None]


def test_stopping_the_proxy_closes_the_record_of_an_open_stream(site, origin):
    origin.handle(lambda request, wire: wire.send(chunked_head() + "2\r\n1\n\r\n"))
    client = Client(site, "header")
    wire = client.send()
    assert wire.head().status == 200 and wire.chunk()
    assert client.proxy.stop() == 0
    assert site.audit()[-1]["bytes_down"] == 2 and "error" in site.audit()[-1]


@pytest.fixture
def small_disk(site):
    disk = site.make_folder("disk")
    subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "-o", "size=64k,mode=777", "disk", disk], check=True)
    yield disk
    subprocess.run(["umount", "--no-mtab", "--lazy", disk], check=True)


def test_no_record_no_request(site, origin, small_disk):
    site.set_policy(RULE, audit=small_disk / "audit.jsonl")
    client = Client(site, "header")
    (small_disk / "filler").write_bytes(bytes(56 << 10))
    statuses = [client.get(f"/{number}").status for number in range(40)]
    assert statuses[0] == 200 and statuses[-1] == 503 and statuses == sorted(statuses)
    assert client.get().refusal == (503, "audit_unavailable") and "No space left" in client.proxy.log
    written = (small_disk / "audit.jsonl").read_text()
    assert len(origin.requests) == statuses.count(200) <= written.count('"secret":"api"}')

    (small_disk / "filler").unlink()
    wait_for(lambda: "0 lines were lost" in client.proxy.log)
    assert client.get().status == 200
    lines = [json.loads(line) for line in (small_disk / "audit.jsonl").read_text().splitlines() if line.endswith("}")]
    assert [line["status"] for line in lines if "status" in line] == [*statuses, 503, 200]


def test_no_name_is_looked_up_while_the_log_is_failing(site, resolver):
    site.set_policy("https://*.wild.test", audit="/dev/full")
    client = Client(site, "header")
    for name in ("first", "second", "third"):
        assert client.get(host=f"{name}.wild.test").refusal == (503, "audit_unavailable")
    assert set(resolver.queries) == {"first.wild.test"}


def test_a_log_that_cannot_be_opened_stops_the_launch(site):
    site.set_policy(RULE, audit="/proc/no/audit.jsonl")
    assert "audit log" in site.refused_launch()
