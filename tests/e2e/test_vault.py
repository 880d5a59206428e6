"""Secrets from a real Vault."""

import json
import shutil
import socket
import subprocess
import urllib.request

import pytest
from support.mocks import HOST, OTHER
from support.site import LAB, RULE, SECRET, wait_for
from support.ways import Client

ADDRESS, TLS_ADDRESS, MUTUAL_ADDRESS = "http://127.0.0.1:8200", "https://127.0.0.1:8210", "https://127.0.0.1:8220"


def call(path, body=None, method="POST"):
    request = urllib.request.Request(f"{ADDRESS}/v1/{path}", json.dumps(body or {}).encode(),
                                     {"X-Vault-Token": "root"}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as answer:
        return json.loads(answer.read() or "{}")


def succeeds(function, *arguments):
    try:
        function(*arguments)
        return True
    except OSError:
        return False


@pytest.fixture(scope="module")
def token(pki):
    """Starts Vault, and gives a token that can only read."""
    if not shutil.which("vault"):
        pytest.skip("Vault is not installed")
    tls = 'tls_cert_file = "{}"\ntls_key_file = "{}"'.format(*pki.server)
    (LAB / "vault.hcl").write_text(
        f'listener "tcp" {{\naddress = "127.0.0.1:8210"\n{tls}\n}}\n'
        f'listener "tcp" {{\naddress = "127.0.0.1:8220"\n{tls}\ntls_client_ca_file = "{pki.ca}"\n'
        'tls_require_and_verify_client_cert = true\n}\n')
    server = subprocess.Popen([shutil.which("vault"), "server", "-dev", "-dev-root-token-id=root",
                               "-dev-no-store-token", f"-config={LAB / 'vault.hcl'}"],
                              env={"HOME": str(LAB)}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for(lambda: succeeds(call, "secret/data/ai/api", {"data": {"key": SECRET, "empty": "", "number": 1}}), 60)
    call("sys/mounts/team/old", {"type": "kv", "options": {"version": "1"}})
    call("sys/mounts/team/new", {"type": "kv", "options": {"version": "2"}})
    call("sys/mounts/transit", {"type": "transit"})
    call("team/old/api", {"key": SECRET})
    wait_for(lambda: succeeds(call, "team/new/data/data/a%20b", {"data": {"key": SECRET}}))
    call("secret/data/deleted", {"data": {"key": SECRET}})
    call("secret/data/deleted", method="DELETE")
    call("secret/data/forbidden", {"data": {"key": SECRET}})
    paths = ["secret/data/ai/*", "secret/data/deleted", "team/*", "transit/*"]
    call("sys/policies/acl/reader", {"policy": "\n".join(f'path "{path}" {{capabilities = ["read"]}}'
                                                         for path in paths)})
    yield call("auth/token/create", {"policies": ["reader"]})["auth"]["client_token"]
    server.terminate()
    server.wait(30)


def use(site, token, path="secret/ai/api", vault=None, **secret):
    site.environment.update(VAULT_ADDR=ADDRESS, VAULT_TOKEN=token)
    site.set_policy(RULE, f"https://{OTHER}", vault=vault, secrets={"api": {"vault": path, "field": "key", **secret}})


def test_the_main_job(any_site, origin, token):
    use(any_site, token)
    result = any_site.shell(f"""curl -sS http://host-proxy:9090/ -H 'X-Forward-To: https://{HOST}/user'
                                curl -sS https://{HOST}/user; env; cat /proc/[0-9]*/environ""")
    assert result.stdout.startswith("hellohello") and token not in result.stdout and SECRET not in result.stdout
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 2
    assert any_site.shell("true", "--env", "VAULT_TOKEN").returncode == 125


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
    ("transit/keys/a", "key", "only KV is supported"),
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
