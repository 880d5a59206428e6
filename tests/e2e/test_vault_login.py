"""How the proxy gets a Vault token, and keeps it."""

import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from support.ingress import Client
from support.mocks import HOST
from support.service import Service
from support.site import SECRET
from support.vault import ADDRESS, call, grant, new_approle, new_token, succeeds
from support.volumes import project
from support.waiting import wait_for
from support.wire import json_reply

LOGIN, RENEWAL = "auth/approle/login", "auth/token/renew-self"


@pytest.fixture(scope="module", autouse=True)
def stored(vault):
    call("secret/data/login", {"data": {"key": SECRET}})
    grant("login", {"secret/data/login": "read"})


def use(site, **login):
    site.set_policy(vault={"address": ADDRESS, **login},
                    secrets={"api": {"vault": "secret/login", "field": "key", "refresh": "100ms"}})


def use_approle(site, name, **options):
    role_id, secret_id = new_approle(name, "login", **options)
    site.write("secret-id", secret_id + "\n")
    use(site, approle={"role_id": role_id, "secret_id_file": "secret-id"})
    return secret_id


def accessors():
    return set(call("auth/token/accessors", method="LIST")["data"]["keys"])


def use_until_read_again(client, vault):
    """Every request must succeed."""
    def reads_after_a_request():
        assert client.get().status == 200, client.proxy.log
        return vault.count("secret/data/login")

    before = vault.count("secret/data/login")
    wait_for(lambda: reads_after_a_request() > before)
    assert client.get().status == 200


def test_approle_logs_in_once_and_out_at_the_end(site, origin, vault):
    use_approle(site, "plain")
    before = accessors()
    client = Client(site, "header")
    assert client.get().status == 200 and origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    use_until_read_again(client, vault)
    assert len(accessors() - before) == 1
    assert client.proxy.stop() == 0 and not accessors() - before


def test_the_token_is_renewed_and_replaced_at_its_maximum(site, vault):
    use_approle(site, "brief", token_ttl="2s", token_max_ttl="4s")
    logins, renewals = vault.count(LOGIN), vault.count(RENEWAL)
    before = accessors()
    client = Client(site, "header")
    assert client.get().status == 200
    [first] = accessors() - before
    wait_for(lambda: use_until_read_again(client, vault) or first not in accessors())
    use_until_read_again(client, vault)
    assert 2 <= vault.count(LOGIN) - logins <= 4 and vault.count(RENEWAL) > renewals
    assert "the secret 'api'" not in client.proxy.log


def test_a_revoked_token_is_replaced_by_a_new_login(site, vault):
    use_approle(site, "revoked")
    before = accessors()
    client = Client(site, "header")
    assert client.get().status == 200
    call("auth/token/revoke-accessor", {"accessor": (accessors() - before).pop()})
    use_until_read_again(client, vault)


def test_a_wrong_secret_id_never_locks_the_role_out(site, vault):
    secret_id = use_approle(site, "mistyped")
    site.write("secret-id", "wrong")
    logins = vault.count(LOGIN)
    for _ in range(6):  # each with a proxy of its own
        result = site.shell(f"curl -s -o /dev/null -w %{{http_code}} https://{HOST}/")
        assert result.stdout == "503"
    assert vault.count(LOGIN) - logins <= 2 and "lest Vault lock the role out" in result.stderr
    site.write("secret-id", secret_id)
    assert site.shell(f"curl -s https://{HOST}/").stdout == "hello"


def test_a_token_file_that_an_agent_rewrites(site, vault):
    first = new_token("login")
    use(site, token_file=site.write("vault.token", first))
    client = Client(site, "header")
    assert client.get().status == 200
    site.write("vault.token", new_token("login"))
    call("auth/token/revoke", {"token": first})
    use_until_read_again(client, vault)
    client.proxy.stop()
    call("auth/token/lookup-self", method="GET", token=(site.folder / "vault.token").read_text())


def test_a_given_token_is_renewed_while_no_request_comes(site):
    use(site, token_file=site.write("vault.token", new_token("login", ttl="3s")))
    client = Client(site, "header")
    assert client.get().status == 200
    never_renewed = new_token("login", ttl="3s")
    wait_for(lambda: not succeeds(call, "auth/token/lookup-self", method="GET", token=never_renewed), interval=0.1)
    assert client.get().status == 200


def signed(pki, **claims):
    now = int(time.time())
    return jwt.encode({"iat": now, "nbf": now, "exp": now + 600, **claims}, pki.server[1].read_text(), "ES256")


def test_jwt_login_reads_the_file_each_time(site, pki):
    public = serialization.load_pem_private_key(pki.server[1].read_bytes(), None).public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    call("sys/auth/ci", {"type": "jwt"})
    call("auth/ci/config", {"jwt_validation_pubkeys": [public.decode()], "jwt_supported_algs": ["ES256"]})
    call("auth/ci/role/job", {"role_type": "jwt", "user_claim": "sub", "bound_audiences": ["vault"],
                              "token_policies": ["login"]})
    wrong = signed(pki, sub="job", aud="another")
    use(site, jwt={"role": "job", "mount": "ci", "jwt_file": site.write("jwt", wrong)})
    client = Client(site, "header")
    assert client.get().status == 503
    assert "cannot log in by ci" in client.proxy.log and "audience" in client.proxy.log
    assert wrong not in client.proxy.log
    site.write("jwt", signed(pki, sub="job", aud="vault"))
    wait_for(lambda: client.get().status == 200, interval=0.1)


def test_kubernetes_login_follows_a_rotated_token(site, origin, pki, vault):
    account = "system:serviceaccount:agents:proxy"
    proofs = [signed(pki, sub=account, aud=["vault"], jti=serial, **{"kubernetes.io": {
        "namespace": "agents", "serviceaccount": {"name": "proxy", "uid": "1234"}}}) for serial in "12"]
    review = {"status": {"authenticated": True, "user": {"username": account, "uid": "1234"}, "audiences": ["vault"]}}
    with Service(lambda request: json_reply(review), origin.tls) as cluster:
        call("sys/auth/kubernetes", {"type": "kubernetes"})
        call("auth/kubernetes/config", {"kubernetes_host": cluster.url, "kubernetes_ca_cert": pki.ca.read_text(),
                                        "disable_local_ca_jwt": True})
        call("auth/kubernetes/role/proxy", {"bound_service_account_names": "proxy", "audience": "vault",
                                            "bound_service_account_namespaces": "agents", "token_policies": "login"})
        project(site.folder / "account", {"token": proofs[0]})
        use(site, kubernetes={"role": "proxy", "jwt_file": "account/token"})
        before = accessors()
        client = Client(site, "header")
        assert client.get().status == 200
        project(site.folder / "account", {"token": proofs[1]})
        call("auth/token/revoke-accessor", {"accessor": (accessors() - before).pop()})
        wait_for(lambda: use_until_read_again(client, vault) or len(cluster.requests) > 1)
    assert [request.json["spec"]["token"] for request in cluster.requests] == proofs


def test_a_path_that_makes_vault_tokens_is_refused_and_leaves_none(site):
    grant("parent", {"auth/token/create": "update"})
    site.set_policy(vault={"address": ADDRESS, "token_file": site.write("vault.token", new_token("parent"))},
                    secrets={"api": {"vault": "auth/token/create", "data": {}, "field": "client_token"}})
    before = accessors()
    client = Client(site, "header")
    assert client.get().status == 503 and "makes a Vault token" in client.proxy.log
    assert not accessors() - before
