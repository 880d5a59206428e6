"""While the keeper cannot read the token store, valid tokens go on working and revoked ones stop."""

import os

import pytest
from support.descriptors import few_descriptors
from support.ingress import Client, bearer
from support.site import RULE
from support.waiting import wait_for
from support.wire import chunked_head, reply


@pytest.fixture
def guarded(site):
    site.set_policy(RULE, listen=None, workers=1)
    return site


def open_stream(client, origin):
    origin.handle(lambda request, wire: wire.send(chunked_head()))
    stream = client.send()
    assert stream.head().status == 200
    return stream


def tenants_with_open_requests(site):
    return [client["id"] for client in site.status()["clients"] if client["open_requests"]]


@pytest.mark.parametrize("spare", [1, 2], ids=["none for the folder", "none for a file"])
def test_a_keeper_with_no_descriptors_ends_only_the_revoked_token(guarded, origin, spare):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    guarded.use_release_build()  # the sanitizers need descriptors of their own
    tokens = [guarded.create_token() for _ in range(2)]
    proxy = guarded.serve()
    kept, revoked = (Client(guarded, "header", proxy, bearer(token)) for token in tokens)
    kept_stream, revoked_stream = open_stream(kept, origin), open_stream(revoked, origin)
    origin.answer(lambda request: reply())

    with few_descriptors(guarded, proxy.pid, spare):  # the command's connection takes one
        assert "Too many open files" in guarded.credproxy("token", "revoke", tokens[1]).stderr
        assert revoked_stream.is_closed()
        assert revoked.get().refusal == (407, "token_required")
        assert kept.get().status == 200
    assert tenants_with_open_requests(guarded) == [guarded.decisions()[0]["sandbox"]]
    kept_stream.close()


def test_no_token_is_kept_when_its_file_cannot_be_seen(guarded):
    client = Client(guarded, "header", headers=bearer(guarded.create_token()))
    assert client.get().status == 200
    folder = guarded.folder / "state/tokens"
    guarded.set_policy(RULE, listen=None, state="other")  # so that the command works, and tells the proxy to read
    folder.chmod(0)
    try:
        assert f"{folder}: Permission denied" in guarded.credproxy("token", "create").stderr
        wait_for(lambda: client.get().status == 407)
    finally:
        folder.chmod(0o700)
    wait_for(lambda: client.get().status == 200)
