"""Secrets from a real Vault's KV engines."""

import socket
import time

import pytest
from support.ingress import Client
from support.mocks import HOST, OTHER
from support.service import Service
from support.site import RULE, SECRET
from support.vault import ADDRESS, MUTUAL_ADDRESS, TLS_ADDRESS, call, grant, new_token, succeeds
from support.waiting import wait_for
from support.wire import reply


@pytest.fixture(scope="module")
def token(vault):
    """One that can only read."""
    call("secret/data/ai/api", {"data": {"key": SECRET, "empty": "", "number": 1}})
    call("sys/mounts/team/old", {"type": "kv", "options": {"version": "1"}})
    call("sys/mounts/team/new", {"type": "kv", "options": {"version": "2"}})
    call("sys/mounts/transit", {"type": "transit"})
    call("team/old/api", {"key": SECRET})
    wait_for(lambda: succeeds(call, "team/new/data/data/a%20b", {"data": {"key": SECRET}}))
    call("secret/data/deleted", {"data": {"key": SECRET}})
    call("secret/data/deleted", method="DELETE")
    call("secret/data/forbidden", {"data": {"key": SECRET}})
    paths = ["secret/data/ai/*", "secret/data/deleted", "team/*", "transit/*"]
    grant("reader", dict.fromkeys(paths, "read"))
    return new_token("reader")


def use(site, token, path="secret/ai/api", vault=None, **secret):
    site.environment.update(VAULT_ADDR=ADDRESS, VAULT_TOKEN=token)
    site.set_policy(RULE, f"https://{OTHER}", vault=vault, secrets={"api": {"vault": path, "field": "key", **secret}})


def test_the_main_job(any_site, origin, token):
    use(any_site, token)
    result = any_site.shell(f"""curl -sS http://host-proxy:9090/ -H 'X-Forward-To: https://{HOST}/user'
                                curl -sS https://{HOST}/user; env; cat /proc/[0-9]*/environ""")
    assert result.stdout.startswith("hellohello") and token not in result.stdout and SECRET not in result.stdout
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 2
    assert "VAULT_TOKEN is a secret's variable" in any_site.refused_launch("--env", "VAULT_TOKEN")


@pytest.mark.parametrize("path, options", [
    ("team/old/api", {}), ("/secret/ai/api/", {}), ("secret/data/ai/api", {}), ("team/new/data/a b", {}),
    ("secret/ai/api", {"mount": "secret", "kv_version": 2}), ("team/old/api", {"mount": "team/old", "kv_version": 1}),
])
def test_paths_as_vaults_own_commands_take_them(site, origin, token, path, options):
    use(site, token, path, **options)
    assert Client(site, "header").get().status == 200
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"


@pytest.mark.parametrize("path, field, cause", [
    ("secret/ai/absent", "key", "nothing is stored there"), ("secret/deleted", "key", "latest version is deleted"),
    ("secret/forbidden", "key", "permission denied"), ("secret/ai/api", "absent", "no field 'absent'"),
    ("secret/ai/api", "empty", "it is empty"), ("secret/ai/api", "number", "not a string"),
    ("transit/keys/a", "key", "nothing is stored there"),
])
def test_a_secret_that_cannot_be_had_gives_503_and_the_cause(site, origin, token, path, field, cause):
    use(site, token, path, field=field)
    client = Client(site, "header")
    assert client.get().refusal == (503, "secret_unavailable")
    assert cause in client.proxy.log and path in client.proxy.log and token not in client.proxy.log
    assert origin.connections == []


def test_a_new_version_is_used_after_refresh(site, origin, token):
    call("secret/data/ai/rotating", {"data": {"key": "first"}})
    use(site, token, "secret/ai/rotating", refresh="300ms")
    client = Client(site, "header")
    assert client.get() and origin.only_request.header("Authorization") == "Bearer first"
    call("secret/data/ai/rotating", {"data": {"key": "second"}})
    wait_for(lambda: client.get() and origin.requests[-1].header("Authorization") == "Bearer second")


def test_where_the_token_and_address_come_from(site, token):
    def status():
        return site.shell(f"curl -s -o /dev/null -w %{{http_code}} https://{HOST}/")

    use(site, "")
    assert "there is no token" in status().stderr
    site.write(".vault-token", token)
    assert status().stdout == "200"
    use(site, "wrong")
    assert "permission denied" in status().stderr
    use(site, "wrong", vault={"address": ADDRESS + "/", "token_file": site.write("vault.token", token + "\r\n")})
    site.environment["VAULT_ADDR"] = "http://127.0.0.1:1"
    assert status().stdout == "200"
    use(site, token)
    site.environment["VAULT_ADDR"] = "http://127.0.0.1:1"
    assert "Connection refused" in status().stderr


def test_tls_settings(site, pki, token):
    use(site, token)
    roots = site.make_folder("roots")
    site.write("roots/any-name.crt", pki.ca.read_text())
    certificate, key = pki.issue("vault-client", ["DNS:client.test"])
    trusted = {"VAULT_CACERT": pki.ca}
    for variables, problem in [
        (trusted, ""), ({"VAULT_CAPATH": roots}, ""), ({"VAULT_CACERT_BYTES": pki.ca.read_text()}, ""),
        ({**trusted, "VAULT_TLS_SERVER_NAME": HOST}, ""),
        ({**trusted, "VAULT_ADDR": MUTUAL_ADDRESS, "VAULT_CLIENT_CERT": certificate, "VAULT_CLIENT_KEY": key}, ""),
        ({**trusted, "VAULT_ADDR": MUTUAL_ADDRESS}, "is unavailable"),
        ({**trusted, "VAULT_TLS_SERVER_NAME": "wrong.test"}, "hostname mismatch"),
        ({"VAULT_SKIP_VERIFY": "true"}, "VAULT_SKIP_VERIFY is never obeyed"),
    ]:
        environment = {**site.environment, "VAULT_ADDR": TLS_ADDRESS, **variables}
        result = site.shell(f"curl -fs https://{HOST}/", env=environment)
        assert result.stdout == ("" if problem else "hello") and problem in result.stderr, variables


def test_a_vault_that_hangs_holds_up_nothing_else(site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        use(site, "a-token")
        site.environment.update(VAULT_ADDR=f"http://127.0.0.1:{silent.getsockname()[1]}", VAULT_CLIENT_TIMEOUT="3s",
                                VAULT_NAMESPACE="team/a")
        client = Client(site, "connect")
        waiting = client.send()
        with silent.accept()[0] as fetch:
            assert b"\r\nX-Vault-Namespace: team/a\r\n" in fetch.recv(4000)
            assert client.get(host=OTHER).status == 200  # this needs the keeper too, for a certificate
            assert "unavailable" not in client.proxy.log
            assert waiting.message().refusal == (503, "secret_unavailable")
        assert "timed out" in client.proxy.log


def test_tls_settings_in_the_policy(site, pki, token):
    certificate, key = pki.issue("vault-user", ["DNS:client.test"])
    settings = {"address": MUTUAL_ADDRESS, "ca": pki.ca, "server_name": HOST}
    use(site, token, vault={**settings, "client_certificate": certificate, "client_key": key})
    assert site.shell(f"curl -fs https://{HOST}/").stdout == "hello"
    use(site, token, vault=settings)
    assert "is unavailable" in site.shell(f"curl -fs https://{HOST}/").stderr


def test_a_standby_sends_us_on_with_the_namespace(site, origin, token):
    with Service(lambda request: reply(b"", 307, [f"Location: {ADDRESS}{request.target}"])) as standby:
        use(site, token, vault={"address": standby.url, "namespace": "root"})
        assert Client(site, "header").get().status == 200
    assert {request.header("X-Vault-Namespace") for request in standby.requests} == {"root"}
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"


@pytest.mark.parametrize("fault", ["loops", "drops TLS"])
def test_a_bad_redirect_is_not_followed(site, origin, pki, fault):
    def redirect(request):
        return reply(b"", 307, [f"Location: {(standby if fault == 'loops' else plain).url}{request.target}"])

    with Service(lambda request: reply()) as plain, Service(redirect, origin.tls) as standby:
        use(site, "a-token", vault={"address": standby.url, "ca": pki.ca})
        client = Client(site, "header")
        assert client.get().status == 503 and "check the api_addr" in client.proxy.log
    assert plain.requests == [] and 1 <= len(standby.requests) <= 4


@pytest.mark.parametrize("how", ["deleted", "denied"])
def test_a_value_that_is_withdrawn_stops_being_used(site, vault, how):
    call(f"secret/data/withdrawn/{how}", {"data": {"key": SECRET}})
    grant(how, {"secret/data/withdrawn/*": "read"})
    use(site, new_token(how), f"secret/withdrawn/{how}", refresh="200ms")
    client = Client(site, "header")
    assert client.get().status == 200
    call(f"secret/data/withdrawn/{how}" if how == "deleted" else f"sys/policies/acl/{how}", method="DELETE")
    wait_for(lambda: client.get().status == 503, 0.3)
    assert client.get().refusal == (503, "secret_unavailable")


def test_while_vault_is_sealed_the_value_serves_for_max_stale(site, vault, token):
    use(site, token, refresh="200ms", max_stale="2s")
    client = Client(site, "header")
    start = time.monotonic()
    assert client.get().status == 200
    call("sys/seal")
    try:
        wait_for(lambda: client.get().status == 503, interval=0.1)
        assert 2.2 < time.monotonic() - start < 5
        assert "cannot be refreshed, and serves for" in client.proxy.log and "sealed" in client.proxy.log
    finally:
        vault.unseal()
    wait_for(lambda: client.get().status == 200, interval=0.1)
