"""rate and concurrent."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.mocks import HOST, OTHER
from support.site import RULE, wait_for
from support.ways import Client
from support.wire import reply


def burst(client, count, **options):
    with ThreadPoolExecutor(8) as pool:
        return Counter(pool.map(lambda _: client.get(**options).status, range(count)))


def test_a_rate_is_exact_across_workers_and_each_sandboxs_own(site, origin):
    site.set_policy({**RULE, "rate": "10/h"}, OTHER, workers=2)
    proxy = site.serve()
    for way in "header", "transparent", "transparent":
        client = Client(site, way, proxy)
        lock, borrow = threading.Lock(), client.connect

        def connect(*arguments):
            with lock:
                return borrow(*arguments)

        client.connect = connect
        assert burst(client, 24) == {200: 10, 429: 14}
    assert len(origin.requests) == 30
    assert burst(client, 12, host=OTHER) == {200: 12}
    assert site.credproxy("reload").returncode == 0
    refused = client.get()
    assert refused.refusal == (429, "rate_limited") and 3500 < int(refused.header("Retry-After")) <= 3600


def test_a_client_that_obeys_retry_after_gets_through(site):
    site.set_policy({**RULE, "rate": "1/s"})
    client = Client(site, "header")
    wire = client.connect()
    wire.send(client.head() * 3)
    answers = [wire.message() for _ in range(2)]
    assert [answer.status for answer in answers] == [200, 429]
    time.sleep(int(answers[1].header("Retry-After")))
    assert client.get().status == 200


def test_a_secrets_rate_binds_all_sandboxes_and_rules(site):
    site.set_policy(RULE, {**RULE, "url": OTHER}, "free.example.test", workers=2,
                    secrets={"api": {"file": "api.key", "rate": "3/h"}})
    outside = Client(site, "header")
    inside = Client(site, "transparent", outside.proxy)
    assert [client.get(host=host).status for host in (HOST, OTHER) for client in (outside, inside)] == [200] * 3 + [429]
    assert inside.get(host="free.example.test").status == 200


def test_concurrent_counts_open_requests_however_they_end(site, origin):
    site.set_policy({**RULE, "concurrent": 3}, workers=2)
    client = Client(site, "header")
    gate = threading.Event()
    origin.answer(lambda request: (request.target != "/slow" or gate.wait(20)) and reply())
    held = [client.send("GET", "/slow") for _ in range(3)]
    wait_for(lambda: len(origin.requests) == 3)
    assert burst(client, 8) == {429: 8} and client.get().header("Retry-After") == "1"
    held.pop().close()
    gate.set()
    assert [wire.message().status for wire in held] == [200, 200]
    wait_for(lambda: sum("ms" in line for line in site.audit()) == 3)
    gate.clear()
    held = [client.send("GET", "/slow") for _ in range(3)]
    wait_for(lambda: len(origin.requests) == 6)
    gate.set()
