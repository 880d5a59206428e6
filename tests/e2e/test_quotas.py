"""rate and concurrent."""

import fcntl
import os
import signal
import struct
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.ingress import Client
from support.mocks import HOST, OTHER
from support.processes import children
from support.site import RULE, SECRET
from support.waiting import wait_for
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
    time.sleep(int(answers[1].header("Retry-After")))  # the advice is what is tested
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


def limit_secret(site, rate, name="api", **source):
    site.set_policy({**RULE, "secret": name}, OTHER, secrets={name: {**(source or {"file": "api.key"}), "rate": rate}})


def calls(site, count, host=HOST):
    """The statuses that one run on a private proxy gets."""
    return site.shell(f"curl -sw '%{{http_code}} ' -o /dev/null 'https://{host}/[1-{count}]'").stdout.split()


def accounts(site):
    return [path for path in (site.folder / "state/ledger").iterdir() if len(path.name) == 64]


def test_a_secrets_count_outlasts_the_run(any_site):
    limit_secret(any_site, "2/d")
    assert calls(any_site, 1, OTHER) == ["200"] and not (any_site.folder / "state/ledger").exists()
    assert [calls(any_site, 1) for _ in range(3)] == [["200"], ["200"], ["429"]]


def test_proxies_that_run_at_once_share_one_count(site, origin):
    limit_secret(site, "100/d")
    outside = Client(site, "header")
    with ThreadPoolExecutor(3) as pool:
        runs = pool.map(calls, [site] * 3, [60] * 3)
        wait_for(lambda: origin.requests, 30)
        statuses = burst(outside, 60) + Counter(int(status) for run in runs for status in run)
    assert statuses == {200: 100, 429: 140} and len(origin.requests) == 100


@pytest.mark.parametrize("where", ["rule", "secret"])
def test_no_kill_lets_a_request_past_the_rate(site, origin, where):
    if where == "rule":
        site.set_policy({**RULE, "rate": "120/d"})
    else:
        limit_secret(site, "120/d")
    client = Client(site, "header")

    def load():
        for _ in range(120):
            try:
                client.get()
            except (OSError, AssertionError, EOFError):
                return

    for victim in "worker", "keeper", "worker", "keeper":
        with ThreadPoolExecutor(4) as pool:
            before = len(origin.requests)
            loads = [pool.submit(load) for _ in range(4)]
            wait_for(lambda: len(origin.requests) > before or all(each.done() for each in loads))
            os.kill(client.proxy.pid if victim == "keeper" else children(client.proxy.pid)[0], signal.SIGKILL)
        if victim == "keeper":
            client.proxy.wait()
            wait_for(lambda: not site.run("ss", "-Hltn", "sport = 9090").stdout)
            client = Client(site, "header")
    assert burst(client, 121)[429]
    assert 120 - 4 * 4 <= len(origin.requests) <= 120  # each kill can take four that were counted


def test_a_reload_counts_no_request_twice(site, origin):
    limit_secret(site, "300/d")
    client = Client(site, "header")
    with ThreadPoolExecutor(1) as pool:
        statuses = pool.submit(burst, client, 310)
        for count in range(0, 300, 5):
            wait_for(lambda: len(origin.requests) > count or statuses.done(), interval=0.001)
            client.proxy.process.send_signal(signal.SIGHUP)
    assert statuses.result() == {200: 300, 429: 10} and "is reloaded" in client.proxy.log


def test_the_count_goes_with_the_key_and_not_with_its_name(site):
    limit_secret(site, "2/d")
    assert calls(site, 3) == ["200", "200", "429"]
    (site.folder / "link").symlink_to(site.folder)
    site.write("api.key", "a-rotated-value")
    limit_secret(site, "3/12h", "renamed", file="link/./api.key")
    assert calls(site, 2) == ["200", "429"]
    site.write("other.key", "another-value")
    limit_secret(site, "1/d", file="other.key")
    assert calls(site, 2) == ["200", "429"]

    for variable, value, status in ("KEY", SECRET, "200"), ("KEY", "another-value", "200"), ("ALIAS", SECRET, "429"):
        site.environment[variable] = value
        limit_secret(site, "1/d", env=variable)
        assert calls(site, 1) == [status]
    assert not any(SECRET.encode() in path.read_bytes() for path in accounts(site))


def test_one_command_can_mean_two_keys(site):
    limit_secret(site, "1/d", command=["cat", "api.key"])
    assert calls(site, 2) == ["200", "429"]
    site.make_folder("other")
    site.write("other/api.key", "another-value")
    site.policy = site.write("other/policy.yaml", site.policy.read_text().replace('"state": "', '"state": "../'))
    assert calls(site, 2) == ["200", "429"] and len(accounts(site)) == 2


def test_a_power_cut_loses_no_count(site):
    limit_secret(site, "200/d")
    client = Client(site, "header")
    assert client.get().status == 200
    [account] = accounts(site)
    synced = account.read_bytes()
    assert [client.get().status for _ in range(2)] == [200, 200]  # one in a hundred was reserved
    account.write_bytes(synced[:56] + b"an earlier boot".ljust(40, b"\0") + synced[96:])
    assert burst(client, 200) == {200: 197, 429: 3}


def test_the_first_format_still_opens(site):
    site.environment["KEY"] = "a-value"
    limit_secret(site, "2/d", env="KEY")
    now = int(time.time() * 1000)
    site.make_folder("state"), site.make_folder("state/ledger")
    site.write("state/ledger/3191008121fcd014fa61eea5cc11527e525bf3b213401f869c5202e078b1dfe4",
               struct.pack("<16s5Q40s2Q", b"credproxy ledger", 1, now, 2, 2, now, b"", now - 86_400_001, now))
    assert calls(site, 2) == ["200", "429"]


def test_what_cannot_be_counted_does_not_go(site, origin):
    limit_secret(site, "100/d")
    client = Client(site, "header")
    assert client.get().status == 200
    [account] = accounts(site)
    sound = account.read_bytes()
    for content, cause in (sound[:16] + b"\2" + sound[17:], "a later release wrote it"), (b"rubbish", "damaged"):
        account.write_bytes(content)
        assert client.get().refusal == (503, "ledger_unavailable") and cause in client.proxy.log
        assert client.get(host=OTHER).status == 200
        account.write_bytes(sound)
        assert client.get().status == 200
    folder = os.open(account.parent, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert client.get().status == 503 and "locked" in client.proxy.log
    os.close(folder)
    assert client.get().status == 200


def test_accounts_that_limit_nobody_are_deleted(site):
    site.set_policy({**RULE, "rate": "5/1ms"}, secrets={"api": {"file": "api.key", "rate": "9/d"}})
    assert calls(site, 1) == ["200"]  # it makes the mark, and may sweep its own account away
    first = set(accounts(site))
    assert [calls(site, 1) for _ in range(2)] == [["200"]] * 2
    before = set(accounts(site))
    os.utime(site.folder / "state/ledger/swept", (0, 0))
    assert calls(site, 1) == ["200"]
    [kept] = before & set(accounts(site))
    assert len(before - first) == 2 and kept in first
    assert calls(site, 6) == ["200"] * 5 + ["429"]


def test_root_leaves_a_services_ledger_usable(site, root_site):
    limit_secret(site, "2/d")
    site.make_folder("state")
    site.write("audit.jsonl", "")
    root_site.policy = site.policy
    assert calls(root_site, 1) + calls(site, 2) == ["200", "200", "429"]
