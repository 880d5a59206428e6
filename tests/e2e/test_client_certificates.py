"""Certificates that the proxy presents to an origin."""

import ssl

import pytest
from support.ingress import Client
from support.service import Service
from support.waiting import wait_for
from support.wire import reply


@pytest.fixture
def mutual(pki):
    """Answers with the name in the client's certificate."""
    def answer(request):
        certificate = request.connection.getpeercert()
        return reply(certificate["subject"][0][0][1].encode() if certificate else b"nobody")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki.ca)
    context.load_cert_chain(*pki.server)
    context.verify_mode = ssl.CERT_OPTIONAL
    with Service(answer, context) as service:
        yield service


def both(pki, name):
    return "".join(path.read_text() for path in pki.issue(name, [f"DNS:{name}.test"]))


def test_rules_with_different_certificates_never_share_a_connection(site, pki, mutual):
    certificate, key = pki.issue("bob", ["DNS:bob.test"])
    site.set_policy({"url": f"{mutual.url}/alice", "client_certificate": "alice"},
                    {"url": f"{mutual.url}/bob", "client_certificate": {"certificate": "bob", "key": "key"}},
                    f"{mutual.url}/nobody",
                    secrets={"alice": {"file": site.write("alice.pem", both(pki, "alice"))},
                             "bob": {"file": certificate}, "key": {"file": key}})
    client = Client(site, "header")

    def seen_as(name):
        return client.get(f"/{name}", host="127.0.0.1", port=mutual.port).body.decode()

    names = ["alice", "bob", "nobody"] * 3
    assert list(map(seen_as, names)) == names
    assert len({id(request.connection) for request in mutual.requests}) == 3

    site.write("alice.pem", both(pki, "successor"))
    wait_for(lambda: seen_as("alice") == "successor", 3, interval=0.1)


def test_a_key_that_does_not_fit_sends_nothing(site, pki, mutual):
    site.set_policy({"url": mutual.url, "client_certificate": {"certificate": "certificate", "key": "key"}},
                    secrets={"certificate": {"file": pki.ca}, "key": {"file": pki.server[1]}})
    client = Client(site, "header")
    answer = client.get(host="127.0.0.1", port=mutual.port)
    assert answer.refusal == (503, "secret_unavailable") and mutual.requests == []
    assert "the key is not the certificate's" in client.proxy.log + answer.body.decode()
