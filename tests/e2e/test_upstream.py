"""The address guard, verified TLS and pooling."""

import subprocess

import pytest
from support.ingress import Client
from support.mocks import HOST, OTHER, OWN_V4, OWN_V6, PRIVATE_V4, PUBLIC_V4, PUBLIC_V6
from support.site import RULE, SECRET
from support.waiting import wait_for
from support.wire import reply


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "0.0.0.0", PRIVATE_V4, OWN_V4, OWN_V6,
                                     f"::ffff:{PRIVATE_V4}"])
def test_a_non_public_or_own_address_needs_the_rules_addresses(site, origin, resolver, address):
    resolver.records[HOST] = [address]
    site.set_policy({**RULE, "url": f"https://{HOST}/listed", "addresses": [address]}, RULE)
    client = Client(site, "header")
    assert client.get("/listed").status == 200
    answer = client.get("/unlisted")  # an idle connection to that address is in the pool by now
    assert answer.refusal == (403, "address_not_allowed") and address not in answer.body.decode()
    assert origin.only_request.target == "/listed"
    assert site.decisions()[-1]["reason"] == "non_public_address"


def test_a_private_address_inside_nat64_or_6to4_is_judged_as_itself(site, resolver):
    client = Client(site, "header")
    # The lab has no route to any of these, so passing the guard shows as a failure to connect.
    for address, status in [(f"64:ff9b::{PUBLIC_V4}", 502), (f"64:ff9b::{PRIVATE_V4}", 403), ("2002:7f00:1::", 403),
                            (f"64:ff9b::{OWN_V4}", 403)]:
        resolver.records[HOST] = [address]
        assert client.get().status == status, address


def test_only_the_permitted_ones_of_mixed_answers_are_dialled(site, origin, resolver):
    resolver.records[HOST] = ["127.0.0.1", PRIVATE_V4, PUBLIC_V6]
    assert Client(site, "header").get().status == 200
    assert origin.connections == [PUBLIC_V6]


def test_the_next_address_is_tried_when_one_is_dead(site, origin, resolver):
    resolver.records[HOST] = ["192.175.48.99", PUBLIC_V6]
    assert Client(site, "header").get().status == 200
    assert origin.connections == [PUBLIC_V6]


@pytest.mark.parametrize("address", [PRIVATE_V4, PUBLIC_V6])
def test_a_rule_for_an_address_permits_that_address(site, origin, address):
    url = f"https://[{address}]" if ":" in address else f"https://{address}"
    site.set_policy({**RULE, "url": url})
    assert site.shell(f"curl -gsS '{url}/'; curl -gsS -x host-proxy:9090 '{url}/'").stdout == "hellohello"
    assert origin.connections == [address]


def test_the_proxys_own_listener_cannot_be_allowed(site, resolver):
    resolver.records[HOST] = ["127.0.0.1"]
    site.set_policy("http://127.0.0.1", "http://127.0.0.1:9090", "http://0.0.0.0:9090",
                    {"url": f"https://{HOST}:9090", "addresses": "127.0.0.0/8"})
    client = Client(site, "header")
    assert client.get(host="127.0.0.1", port=80).status == 200
    assert client.get(port=9090).refusal == (403, "address_not_allowed")
    for host in ("127.0.0.1", "0.0.0.0"):
        site.run("curl", "-s", "http://127.0.0.1:9090/", "-H", f"X-Forward-To: http://{host}:9090")
    assert [line["reason"] for line in site.decisions()[1:]] == ["own_listener"] * 3


def test_over_plain_http_a_secret_goes_only_to_listed_addresses(site, origin, resolver):
    site.set_policy({"url": "http://*.example.test", "secret": "api", "addresses": ["10.9.0.0/24"]})
    resolver.records[HOST] = [PRIVATE_V4]
    client = Client(site, "header")
    assert client.get(port=80).status == 200
    assert client.get(host=OTHER, port=80).refusal == (403, "address_not_allowed")
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"


def test_the_origins_certificate_is_always_verified(site, origin):
    site.set_policy(RULE, {**RULE, "url": "https://wrong.name.test"}, {**RULE, "url": f"https://{OWN_V4}"})
    client = Client(site, "header")
    assert client.get().status == 200
    for host, problem in [("wrong.name.test", "hostname mismatch"), (OWN_V4, "IP address mismatch")]:
        answer = client.get(host=host)
        assert answer.refusal == (502, "origin_tls") and problem in answer.json["error"]
    client.proxy.stop()

    site.set_policy(upstream=None)
    answer = Client(site, "header").get()
    assert answer.refusal == (502, "origin_tls") and "upstream.ca" in answer.json["error"]
    assert len(origin.requests) == 1


def test_the_systems_hashed_roots_are_trusted_and_the_name_is_still_checked(site, pki):
    roots = site.make_folder("roots")
    subject_hash = subprocess.check_output(["openssl", "x509", "-hash", "-noout", "-in", pki.ca], text=True).strip()
    site.write(f"roots/{subject_hash}.0", pki.ca.read_text(), 0o644)
    site.set_policy(RULE, "https://wrong.name.test", upstream=None)
    subprocess.run(["mount", "--no-mtab", "--bind", roots, "/etc/ssl/certs"], check=True)
    try:
        client = Client(site, "header")
        assert client.get().status == 200
        assert "hostname mismatch" in client.get(host="wrong.name.test").json["error"]
    finally:
        subprocess.run(["umount", "--no-mtab", "/etc/ssl/certs"], check=True)


def test_failures_to_reach_the_origin_say_why(site, resolver):
    site.set_policy(RULE, f"https://{OTHER}:444", f"https://{OTHER}:80")
    resolver.records[HOST] = []
    client = Client(site, "header")
    assert "did not resolve" in client.get().json["error"]
    assert "Connection refused" in client.get(host=OTHER, port=444).json["error"]
    assert [line["status"] for line in site.audit() if "status" in line] == [502, 502]


def test_connections_are_reused_within_a_sandbox_and_never_across(site, origin):
    site.set_policy(RULE, f"https://{OTHER}")
    site.serve()
    for expected in (2, 4):
        site.shell(f"for i in 1 2 3; do curl https://{HOST}/; curl https://{OTHER}/; done", "--proxy", site.control)
        assert len(origin.connections) == expected
    assert len(origin.requests) == 12


def test_an_idle_connection_that_the_origin_closed_is_no_error(site, origin):
    origin.handle(lambda request, wire: wire.finish(request) and wire.send(reply(b"once")) or True)
    client = Client(site, "header")
    for _ in range(3):
        assert client.request("POST", body=b"x").body == b"once"
        wait_for(lambda: not site.run("ss", "-Htn", "state", "established", "dport = 443").stdout)


def test_a_sandboxs_connections_close_when_it_ends(site, origin):
    closed = []
    origin.handle(lambda request, wire: wire.send(reply()) or closed.append(wire.is_closed()))
    client = Client(site, "transparent")
    assert client.get().status == 200 and not closed
    client.sandbox.stop()
    wait_for(lambda: closed)
