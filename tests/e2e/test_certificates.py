"""The CA and what it signs."""

import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.ingress import Client
from support.mocks import HOST, LONG_NAME, PUBLIC_V4, PUBLIC_V6
from support.site import RULE
from support.waiting import wait_for

BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def test_leaves_pass_strict_verification_and_are_cached(site):
    hosts = [HOST, LONG_NAME, PUBLIC_V4, PUBLIC_V6]
    site.set_policy(RULE, LONG_NAME, PUBLIC_V4, f"https://[{PUBLIC_V6}]")
    client = Client(site, "connect")
    ca = site.write("ca.pem", site.credproxy("ca").stdout)
    for host in hosts:
        leaf = client.connect(host).socket.getpeercert(binary_form=True)
        assert client.connect(host).socket.getpeercert(binary_form=True) == leaf
        subprocess.run(["openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", ca],
                       input=ssl.DER_cert_to_PEM_cert(leaf), text=True, check=True)


def test_many_names_under_a_wildcard_outrun_the_cache(site):
    site.set_policy("https://*.wild.test")
    client = Client(site, "connect")
    for number in [*range(520), 0]:
        client.connect(f"n{number}.wild.test").close()
    assert client.get(host="n1.wild.test").status == 200


def test_the_shared_ca_is_made_once_and_kept_private(site):
    with ThreadPoolExecutor(6) as pool:
        printed = set(pool.map(lambda _: site.credproxy("ca").stdout, range(6)))
    assert len(printed) == 1
    certificate = printed.pop()
    assert certificate.startswith("-----BEGIN CERTIFICATE") and "PRIVATE" not in certificate
    state = site.folder / "state"
    assert [(path.name, path.stat().st_mode & 0o777) for path in state.iterdir()] == [("ca.pem", 0o600)]
    site.serve()
    assert site.shell(f"cat {BUNDLE}", "--proxy", site.control).stdout.endswith(certificate)


def test_a_damaged_ca_is_reported_and_left_alone(site):
    site.credproxy("ca")
    damaged = (site.folder / "state/ca.pem").read_text()[:-100]
    site.write("state/ca.pem", damaged)
    result = site.credproxy("serve")
    assert result.returncode == 1 and "ca.pem does not hold" in result.stderr
    assert (site.folder / "state/ca.pem").read_text() == damaged


def test_each_run_has_its_own_ca_beside_the_systems_roots(site):
    first, second = (site.shell(f"cat {BUNDLE}").stdout for _ in range(2))
    system = Path(BUNDLE).read_text()
    assert first != second and first.startswith(system) and first.count("BEGIN") == system.count("BEGIN") + 1
    assert not (site.folder / "state").exists()


@pytest.mark.parametrize("command", [
    f"env -i curl -sS https://{HOST}/",
    f"curl -sS --cacert /etc/ssl/certs/*.0 https://{HOST}/",
    f"""/usr/bin/python3 -c 'import os, urllib.request as u; os.write(1, u.urlopen("https://{HOST}").read())'""",
], ids=["system-path", "hashed-folder", "python"])
def test_clients_inside_trust_it(site, command):
    assert site.shell(command).stdout == "hello"


def test_a_client_that_distrusts_the_ca_is_audited(site):
    client = Client(site, "transparent")
    client.tls = ssl.create_default_context()
    with pytest.raises(ssl.SSLCertVerificationError):
        client.connect()
    assert wait_for(site.decisions)[0]["detail"] == "tlsv1 alert unknown ca"
