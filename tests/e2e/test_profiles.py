"""Each sandbox, token, address and network with rules of its own, and who may launch with which."""

import hashlib
import json
import os
import ssl
import time

import pytest
from support.ingress import Client, bearer, dial_proxy
from support.mocks import HOST, OTHER
from support.networks import applied
from support.site import RULE, SECRET
from support.waiting import wait_for
from support.wire import chunked_head, reply

GROUP = 1600
PROFILES = {"reviewer": {"groups": [GROUP], "allow": [{"url": f"https://{OTHER}", "secret": "api"}],
                         "sandbox": {"env": {"ROLE": "reviewer"}}},
            "empty": {}}
URLS = [f"{HOST}/", f"{OTHER}/", f"{OTHER}/denied"]
PROBE = "curl -s -w '%{http_code} ' " + " ".join(f"-o /dev/null http://host-proxy:9090/{url}" for url in URLS)


def use(site, **settings):
    site.set_policy(RULE, **{"profiles": PROFILES, "deny": [f"https://{OTHER}/denied"], **settings})


def statuses(client):
    return [client.get("/" + url.split("/")[1], host=url.split("/")[0]).status for url in URLS]


def holder_of(site, proxy, *flags):
    token = site.create_token(*flags)
    client = Client(site, "header", proxy, bearer(token))
    client.stored = site.folder / "state/tokens" / hashlib.sha256(token.encode()).hexdigest()
    return client


@pytest.mark.parametrize("proxy", ["private", "shared"])
def test_a_sandbox_has_its_profiles_rules_and_the_top_levels_deny(site, proxy):
    use(site)
    flags = ["--proxy", site.control] if proxy == "shared" and site.serve() else ["-c", site.policy]

    def run(*profile, **options):
        return site.run("netpolicy", "run", *flags, *profile, "--", "sh", "-c", PROBE + "; echo $ROLE", **options)

    assert run().stdout == "200 403 403 \n"
    assert run("--profile", "reviewer").stdout == "403 200 403 reviewer\n"
    assert run("--profile", "empty").stdout == "403 403 403 \n"
    assert "no profile" in run("--profile", "absent", status=125).stderr


def test_tokens_of_both_formats_keep_their_profiles_across_a_restart(site):
    use(site, listen=None)
    proxy = site.serve()
    plain, reviewer = holder_of(site, proxy), holder_of(site, proxy, "--profile", "reviewer")
    assert [json.loads(client.stored.read_text())["version"] for client in (plain, reviewer)] == [1, 2]
    assert "reviewer" in site.credproxy("token", "list").stdout
    assert site.credproxy("token", "create", "--profile", "absent").returncode == 1
    proxy.stop()
    site.serve()
    assert (statuses(plain), statuses(reviewer)) == ([200, 403, 403], [403, 200, 403])

    use(site, listen=None, profiles=None)
    assert site.credproxy("reload").returncode == 0
    assert statuses(plain) == [200, 403, 403] and statuses(reviewer) == [403] * 3


def test_expiry_ends_open_streams(site, origin):
    use(site, listen=None)
    origin.handle(lambda request, wire: wire.send(chunked_head()))
    client = holder_of(site, site.serve(), "--ttl", "3s")
    stream = client.send()
    assert stream.head().status == 200
    expiry = json.loads(client.stored.read_text())["expires"]
    assert stream.is_closed() and expiry - 1 < time.time() < expiry + 3
    assert client.get().status == 407 and not client.stored.exists()


def test_anonymous_addresses_with_different_profiles(site):
    use(site, listen=[{"address": "127.0.0.1:9090", "anonymous": True, "profile": "reviewer"},
                      {"address": "127.0.0.1:9091", "anonymous": True}])
    site.serve()
    assert [site.run("sh", "-c", PROBE.replace("host-proxy:9090", f"127.0.0.1:{port}")).stdout
            for port in (9090, 9091)] == ["403 200 403 ", "200 403 403 "]


def test_a_network_has_the_profile_that_the_policy_gives_it(root_site):
    use(root_site, networks=[{"netns": "review", "profile": "reviewer"}])
    root_site.serve()
    with applied(root_site):
        assert root_site.shell(PROBE + "; echo $ROLE", "--netns", "review").stdout == "403 200 403 reviewer\n"


def test_members_of_a_group_may_launch_and_not_administer(root_site, site):
    root_site.folder.chmod(0o755)
    use(root_site)
    proxy = root_site.serve()
    site.set_policy(control=root_site.control)

    def launch(*flags, status=0):
        return site.run("netpolicy", "run", "--proxy", root_site.control, *flags, "sh", "-c", PROBE, status=status)

    assert "none of the `groups`" in launch("--profile", "reviewer", status=125).stderr
    site.become[-1] = f"--groups={GROUP}"
    assert launch("--profile", "reviewer").stdout == "403 200 403 "
    for flags in ([], ["--profile", "empty"]):
        assert "none of the `groups`" in launch(*flags, status=125).stderr
    for command in (["reload"], ["status"], ["token", "create"]):
        assert root_site.credproxy(*command).returncode == 0
        assert "may administer" in site.credproxy(*command, status=1).stderr

    client = Client(root_site, "transparent", proxy)
    client.sandbox = site.sandbox("--proxy", root_site.control, "--profile", "reviewer")
    assert client.get(host=OTHER).status == 200
    use(root_site, profiles={"reviewer": {**PROFILES["reviewer"], "groups": [GROUP + 1]}})
    assert root_site.credproxy("reload").returncode == 0
    with pytest.raises((OSError, EOFError)):
        client.get(host=OTHER)
    wait_for(lambda: "none of the `groups`" in client.sandbox.log)


def use_tls(site, certificate, key):
    use(site, listen=[{"address": "127.0.0.1:9090", "tls": {"certificate": certificate, "key": key}}])


def test_a_listen_address_with_tls(site, origin, pki):
    use_tls(site, *pki.server)
    plain = holder_of(site, site.serve())
    [header] = plain.proxy_headers
    ca = site.write("ca.pem", site.credproxy("ca").stdout)
    for version in ("--http1.1", "--http2"):
        for arguments in (["--cacert", pki.ca, "-H", header, f"https://127.0.0.1:9090/{HOST}/"],
                          ["--proxy", "https://127.0.0.1:9090", "--proxy-cacert", pki.ca, "--proxy-header", header,
                           "--cacert", ca, f"https://{HOST}/"]):
            result = site.run("curl", "-sS", version, *arguments)
            assert result.stdout == "hello", result.stderr
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 4
    assert "token_required" in site.run("curl", "-s", "--cacert", pki.ca, f"https://127.0.0.1:9090/{HOST}/").stdout
    with pytest.raises((OSError, EOFError)):
        plain.get()
    wait_for(lambda: site.refusals()[-1] == "client_tls")


def test_large_bodies_through_tls_inside_tls(site, origin, pki):
    use_tls(site, *pki.server)
    [header] = holder_of(site, site.serve()).proxy_headers
    origin.answer(lambda request: reply(request.body))
    body = os.urandom(2 << 20).hex()
    assert site.run("curl", "-sS", "--proxy", "https://127.0.0.1:9090", "--proxy-cacert", pki.ca,
                    "--proxy-header", header, "--cacert", site.write("ca.pem", site.credproxy("ca").stdout),
                    "-H", "Expect:", "--data-binary", "@-", f"https://{HOST}/", input=body).stdout == body


def test_a_reload_takes_the_new_certificate_of_a_listen_address(site, pki):
    def name_shown():
        with ssl.create_default_context(cafile=pki.ca).wrap_socket(dial_proxy(), server_hostname="127.0.0.1") as tls:
            return tls.getpeercert()["subject"][0][0][1]

    use_tls(site, site.write("listen.pem", pki.server[0].read_text()),
            site.write("listen.key", pki.server[1].read_text()))
    site.serve()
    assert name_shown() == "server"
    certificate, key = pki.issue("renewed", ["IP:127.0.0.1"])
    site.write("listen.pem", certificate.read_text())
    result = site.credproxy("reload")
    assert result.returncode == 1 and "the key is not the certificate's" in result.stderr and name_shown() == "server"
    site.write("listen.key", key.read_text())
    assert site.credproxy("reload").returncode == 0 and name_shown() == "renewed"


def test_an_address_that_is_not_loopback_needs_tls_or_consent(site):
    use(site, listen=[{"address": "10.9.0.20:9090", "plaintext": True}])
    site.credproxy("check", status=0)
    use(site, listen=[{"address": "10.9.0.20:9090"}])
    assert "plaintext" in site.credproxy("check", status=1).stderr


IN_VAULT = {"api": {"vault": "a/b", "field": "c"}}


@pytest.mark.parametrize("flag, settings, what", [
    ("--ro", {"secrets": IN_VAULT, "vault": {"approle": {"role_id": "a", "secret_id_file": "work/file"}}}, "the proof"),
    ("--ro", {"secrets": IN_VAULT, "vault": {"client_certificate": "work/file"}}, "the Vault client key"),
    ("--ro", {"listen": [{"address": "127.0.0.1:9090", "tls": {"certificate": "a", "key": "work/file"}}]}, "`listen`"),
    ("--rw", {"secrets": {"api": {"command": ["work/file"]}}}, "the command of the secret 'api'"),
    ("--rw", {"secrets": {"api": {"command": ["sh", "work/file"]}}}, "the command of the secret 'api'"),
    ("--rw", {"secrets": {"api": {"command": ["work/absent"]}}}, "the command of the secret 'api'"),
], ids=["proof", "vault-key", "listen-key", "program", "script", "absent-program"])
def test_a_mount_over_a_guarded_file_stops_the_launch(site, flag, settings, what):
    site.write("work/file", "#!/bin/sh\n", 0o700)
    assert site.shell("echo ran", flag, ".").stdout == "ran\n"
    site.set_policy(RULE, **settings)
    assert what in site.refused_launch(flag, ".")
