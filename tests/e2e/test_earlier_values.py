"""A value that has gone out of use stays masked while it may be valid."""

import hashlib
import uuid

import pytest
from support.ingress import Client, bearer
from support.processes import kill_worker
from support.service import Service
from support.site import RULE
from support.waiting import wait_for
from support.wire import json_reply, reply


def sent(origin):
    return {request.header("Authorization").removeprefix("Bearer ") for request in origin.requests}


def echo_all(origin, status=200):
    origin.answer(lambda request: reply(" ".join(sent(origin)).encode(), status))


def masked_count(client):
    """Fails if any is shown."""
    words = client.get().body.split()
    assert set(b"".join(words)) == set(b"*"), words
    return len(words)


def command(expiration="2100-01-01T00:00:00Z", **options):
    text = '{"key": "%s", "Expiration": "' + expiration + '"}'
    return {"command": ["sh", "-c", f"printf '{text}' $(cat /proc/sys/kernel/random/uuid)"], "field": "key", **options}


def test_tokens_stay_masked_however_many_401s_replace_them(site, origin):
    with Service(lambda request: json_reply({"access_token": str(uuid.uuid4()), "expires_in": 3600})) as endpoint:
        site.set_policy(secrets={"input": {"file": "api.key"}, "api": {"oauth2": {
            "token_url": endpoint.url, "client_id": "a", "client_secret": "input"}}})
        echo_all(origin, 401)
        client = Client(site, "header")
        wait_for(lambda: masked_count(client) >= 3, 60, interval=0.2)
        kill_worker(client.proxy)
        assert masked_count(client) >= 3


def test_new_values_come_no_faster_than_old_ones_expire(site, origin):
    site.set_policy(secrets={"api": command(refresh="1ms")})
    echo_all(origin)
    client = Client(site, "header")
    wait_for(lambda: masked_count(client) >= 14, 60)
    echo_all(origin, 401)
    assert max(masked_count(client) for _ in range(50)) <= 17


def test_the_last_256_of_unknown_lifetime_stay_masked(site, origin):
    site.set_policy(secrets={"api": command("never", refresh="1ms")})
    client = Client(site, "header")
    wait_for(lambda: client.get() and len(sent(origin)) > 270, 120)
    values = list(dict.fromkeys(request.header("Authorization")[7:] for request in origin.requests))
    origin.answer(lambda request: reply(" ".join([values[0], *values[-250:]]).encode()))
    assert client.get().body.decode().split() == [values[0]] + ["*" * 36] * 250


@pytest.mark.parametrize("name, source", [("api", command("2101-01-01T00:00:00Z")), ("renamed", command()),
                                          ("renamed", {"file": "api.key"})], ids=["source", "name", "both"])
def test_a_reload_unmasks_nothing(site, origin, name, source):
    site.set_policy(secrets={"api": command()}, workers=2)
    echo_all(origin)
    client = Client(site, "header")
    assert masked_count(client) == 1
    site.set_policy({**RULE, "secret": name}, secrets={name: source}, workers=2)
    assert site.credproxy("reload").returncode == 0
    count = masked_count(client)
    assert count == (1 if source == command() else 2)
    kill_worker(client.proxy)
    assert masked_count(client) == count


@pytest.mark.parametrize("expiration", ["2100-01-01T00:00:00Z", "never"])
def test_an_upgrade_unmasks_nothing(site, origin, expiration):
    site.set_policy(secrets={"api": command(expiration)}, workers=2)
    echo_all(origin)
    client = Client(site, "transparent")
    proxy = client.proxy
    for count in 1, 2:
        assert masked_count(client) == count
        old, proxy = proxy, site.serve()
        assert old.wait() == 0
    assert masked_count(client) == 3
    kill_worker(proxy)
    assert masked_count(client) == 3


def test_leases_that_cannot_be_revoked_stay_masked_and_are_bounded(site, origin):
    def vault(request):
        if "/sys/internal/ui/mounts/" in request.target:
            return json_reply({"data": {"type": "consul", "path": "consul/"}})
        if "/sys/leases/revoke" in request.target:
            return json_reply({"errors": []}, 400)
        if "/auth/token/" in request.target:
            return json_reply({"data": {"ttl": 0}})
        value = str(uuid.uuid4())
        return json_reply({"lease_id": f"consul/creds/a/{value}", "lease_duration": 3600, "data": {"token": value}})

    def visit(token):
        return Client(site, "header", proxy, bearer(token)).get()

    def stored(token):
        return f"state/tokens/{hashlib.sha256(token.encode()).hexdigest()}"

    with Service(vault) as service:
        site.set_policy(vault={"address": service.url, "token_file": site.write("token", "t")}, listen=None,
                        secrets={"api": {"vault": "consul/creds/a", "field": "token"}})
        last = site.create_token()
        tokens = [f"{last[:-3]}{number:03}" for number in range(258) if not last.endswith(f"{number:03}")][:257]
        for token in tokens:
            site.write(stored(token), (site.folder / stored(last)).read_text())
        proxy = site.serve()
        assert {visit(token).status for token in tokens} == {200} and len(sent(origin)) == 257
        for token in tokens[1:]:
            (site.folder / stored(token)).unlink()
        assert site.credproxy("token", "revoke", tokens[0]).returncode == 0
        assert visit(last).refusal == (503, "secret_unavailable") and "neither expired nor been revoked" in proxy.log
        kill_worker(proxy)
        echo_all(origin)
        oldest = origin.requests[0].header("Authorization").removeprefix("Bearer ")
        for record in (site.folder / "state/leases").iterdir():  # as a later try does, once Vault revokes
            if oldest in record.read_text():
                record.unlink()
        wait_for(lambda: visit(last).status == 200, 30, interval=0.1)
        assert [word for word in visit(last).body.decode().split() if word != "*" * 36] == [oldest]
