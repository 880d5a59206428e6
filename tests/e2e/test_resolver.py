"""The confined worker looks names up as the system's files say, with any version of c-ares."""

import contextlib
import socket
import subprocess
from pathlib import Path

import pytest
from support.ingress import Client
from support.mocks import HOST, NAME_SERVER, OTHER, PRIVATE_V4, PUBLIC_V4, PUBLIC_V6, Resolver
from support.waiting import wait_for
from support.wire import reply

LAB_SERVER = f"nameserver {NAME_SERVER}\n"
SECOND_ADDRESS, FALLBACK_ADDRESS = "127.0.5.4", "127.0.0.1"


def replace(name, text, mode=0o644):
    draft = Path("/etc/draft")
    draft.write_text(text)
    draft.chmod(mode)
    draft.rename(f"/etc/{name}")


@pytest.fixture(autouse=True)
def system_files():
    before = {name: Path("/etc", name).read_text() for name in ("resolv.conf", "hosts", "nsswitch.conf")}
    yield
    for name, text in before.items():
        replace(name, text)


@pytest.fixture(autouse=True)
def a_look_up_for_each_request(origin):
    origin.answer(lambda request: reply(headers=["Connection: close"]))


@pytest.fixture
def second():
    with contextlib.closing(Resolver(SECOND_ADDRESS)) as server:
        yield server


def client_with(site, settings, *rules):
    replace("resolv.conf", settings)
    site.set_policy("https://*.example.test", *rules)
    return Client(site, "header")


def names_asked(server):
    return list(dict.fromkeys(server.queries))


@pytest.mark.parametrize("settings, asked", [
    ("search a.test b.test", ["db.example.test"]),
    ("search a.test b.test\noptions ndots:3", ["db.example.test.a.test", "db.example.test.b.test"]),
    ("search a.test\ndomain b.test # c.test\noptions edns0 trust-ad ndots:99", ["db.example.test.b.test"]),
    ("search .\noptions ndots:3", ["db.example.test"]),
], ids=["enough dots", "too few dots", "the last list counts", "the root"])
def test_the_search_list_is_followed(site, resolver, settings, asked):
    resolver.records["db.example.test.a.test"] = []
    assert client_with(site, LAB_SERVER + settings).get(host="db.example.test").status == 200
    assert names_asked(resolver) == asked


def test_bad_and_dead_servers_are_passed_over(site, second):
    client = client_with(site, f"; nameserver {NAME_SERVER}\nnameserver nonsense\nnameserver 127.0.5.9\n"
                               f"nameserver\t{SECOND_ADDRESS}  # ours\r\n")
    assert client.get().status == 200 and names_asked(second) == [HOST]


@pytest.mark.parametrize("options", ["", "options rotate"])
def test_later_servers_share_the_work_only_with_rotate(site, resolver, second, options):
    client = client_with(site, f"{LAB_SERVER}nameserver {SECOND_ADDRESS}\n{options}")
    assert {client.get(host=f"n{number}.example.test").status for number in range(12)} == {200}
    assert resolver.queries and bool(second.queries) == bool(options)


def test_use_vc_asks_over_tcp(site, resolver):
    with socket.create_server((NAME_SERVER, 53)) as listener:
        listener.settimeout(10)
        wire = client_with(site, LAB_SERVER + "options use-vc").send()
        with listener.accept()[0] as connection, connection.makefile("rb") as reader:
            for _ in ("A", "AAAA"):
                answer = resolver.answer(reader.read(int.from_bytes(reader.read(2))))
                connection.sendall(len(answer).to_bytes(2) + answer)
            assert wire.message().status == 200


@pytest.mark.parametrize("address", ["::1", "fe80::53%lab0"])
def test_a_server_may_have_an_ipv6_address(site, address):
    subprocess.run(["ip", "address", "add", "fe80::53/64", "dev", "lab0", "nodad"], check=True)
    try:
        with contextlib.closing(Resolver(address)) as server:
            answer = client_with(site, f"nameserver {address}\n").get()
    finally:
        subprocess.run(["ip", "address", "del", "fe80::53/64", "dev", "lab0"], check=True)
    if "%" in address and subprocess.run(["pkg-config", "--atleast-version=1.24", "libcares"]).returncode:
        assert "no usable `nameserver`" in answer.json["error"]
    else:
        assert answer.status == 200 and names_asked(server) == [HOST]


@pytest.mark.parametrize("settings, mode", [("", 0o644), ("nameserver nonsense\n", 0o644), (LAB_SERVER, 0)],
                         ids=["empty", "nonsense", "unreadable"])
def test_without_settings_no_server_is_guessed(site, settings, mode):
    replace("resolv.conf", settings, mode)
    with contextlib.closing(Resolver(FALLBACK_ADDRESS)) as fallback:
        client = Client(site, "header")
        for _ in range(2):
            answer = client.get()
            assert answer.status == 502 and "/etc/resolv.conf" in answer.json["error"]
        assert client.proxy.log.count("cannot look up names") == 1
        assert client.proxy.log.count("cannot read /etc/resolv.conf: Permission denied") == (mode == 0)
        assert not fallback.queries
        replace("resolv.conf", f"nameserver {FALLBACK_ADDRESS}\n")
        wait_for(lambda: client.get().status == 200)
        assert fallback.queries


def test_new_settings_count_while_older_look_ups_wait(site, resolver, second):
    second.delay = lambda name, kind: 60
    client = client_with(site, f"nameserver {SECOND_ADDRESS}\n")
    waiting = []

    def ask_once_more():
        waiting.append(client.send(host=(name := f"n{len(waiting)}.example.test")))
        wait_for(lambda: name in second.queries + resolver.queries)
        return resolver.queries

    assert not ask_once_more()
    replace("nsswitch.conf", "hosts: files dns\n")
    replace("resolv.conf", LAB_SERVER)
    wait_for(ask_once_more, interval=0.1)
    assert waiting[-1].message().status == 200


def test_a_slow_answer_is_awaited_after_quick_ones(site, resolver):
    client = client_with(site, f"{LAB_SERVER}search a.test b.test c.test\noptions ndots:5")
    resolver.records = {f"{HOST}.{letter}.test": [] for letter in "abc"}
    assert client.get().status == 200
    resolver.delay = lambda name, kind: 0.9 if name == HOST else 0
    assert client.get().status == 200


def test_a_server_that_ignores_questions_for_ipv6_will_do(site, resolver):
    resolver.delay = lambda name, kind: 0 if kind == 1 else 60
    assert client_with(site, LAB_SERVER).get().status == 200


def test_no_answer_is_kept(site, origin, resolver):
    resolver.time_to_live = 3600
    client = client_with(site, LAB_SERVER)
    for address in (PUBLIC_V4, PUBLIC_V6):
        resolver.records[HOST] = [address]
        assert client.get().status == 200
    assert origin.connections == [PUBLIC_V4, PUBLIC_V6]


def test_the_hosts_file_comes_first_and_may_change(site, origin, resolver):
    replace("hosts", f"# {PUBLIC_V4} {HOST}\n{PRIVATE_V4} {OTHER} # {HOST}\nnonsense {HOST}\n"
                     f"{PUBLIC_V6}\t{OTHER} {HOST.upper()}\n")
    client = client_with(site, LAB_SERVER)
    assert client.get().status == 200
    assert origin.connections == [PUBLIC_V6] and not resolver.queries
    replace("hosts", f"{PRIVATE_V4} {HOST}")
    wait_for(lambda: client.get().status == 403)


def test_a_name_below_localhost_is_loopback_and_no_server_is_asked(site, origin, resolver):
    site.set_policy({"url": "http://app.localhost", "addresses": "127.0.0.1"}, "http://other.localhost")
    client = Client(site, "header")
    assert client.get(host="app.localhost", port=80).status == 200 and origin.connections == ["127.0.0.1"]
    assert client.get(host="other.localhost", port=80).refusal == (403, "address_not_allowed")
    assert resolver.queries == []


POD = f"{LAB_SERVER}search credproxy.svc.cluster.local svc.cluster.local cluster.local corp.test\noptions ndots:5\n"


def test_in_a_pod_no_service_can_stand_in_for_a_public_name(site, resolver):
    client = client_with(site, POD)
    resolver.records["gone.example.test"] = []  # every other name exists, those of Services too
    assert (client.get().status, client.get(host="gone.example.test").status) == (200, 502)
    assert resolver.queries.count(HOST) == 2 and names_asked(resolver) == [HOST, "gone.example.test"]


@pytest.mark.parametrize("host", ["api.shop.svc.cluster.local", "api.shop.svc"])
def test_in_a_pod_a_service_is_reached_by_a_rule_with_addresses(site, resolver, host):
    resolver.records["api.shop.svc.cluster.local"] = resolver.records["db.shop.svc.cluster.local"] = [PRIVATE_V4]
    other = host.replace("api", "db")
    client = client_with(site, POD, {"url": f"http://{host}", "addresses": ["10.9.0.0/16"]}, f"http://{other}")
    assert client.get(host=host, port=80).status == 200
    assert client.get(host=other, port=80).refusal == (403, "address_not_allowed")
    assert names_asked(resolver) == ["api.shop.svc.cluster.local", "db.shop.svc.cluster.local"]
