"""A path in the policy that is a pipe or a device works, or gives an error. It never hangs."""

import fcntl
import os

import pytest
from support.ingress import Client
from support.mocks import HOST
from support.waiting import wait_for

CALL = f"curl -s https://{HOST}/"
VAULT = {"address": "https://127.0.0.1:8299", "token_file": "api.key"}
FROM_VAULT = {"api": {"vault": "secret/a", "field": "a"}}


@pytest.fixture
def pipe(site):
    os.mkfifo(site.folder / "pipe")
    return site.own(site.folder / "pipe")


@pytest.mark.parametrize("settings, cause", [
    ({"audit": "pipe"}, "pipe that nothing reads"), ({"upstream": {"ca": "pipe"}}, "pipe that nothing writes to"),
    ({"upstream": {"ca": "/dev/zero"}}, "larger than the limit"), ({"state": "pipe"}, "Not a directory"),
    ({"listen": [{"address": "127.0.0.1:9090", "tls": {"certificate": "pipe", "key": "pipe"}}]}, "nothing writes to"),
], ids=["audit", "ca", "device", "state", "listen"])
def test_the_proxy_does_not_start(site, pipe, settings, cause):
    site.set_policy(**settings)
    result = site.credproxy("serve")
    assert result.returncode == 1 and cause in result.stderr, result.stderr


@pytest.mark.parametrize("settings", [{"ca": "pipe"}, {"client_certificate": "pipe"}, {"token_file": "pipe"},
                                      {"token_file": None, "jwt": {"role": "a", "jwt_file": "pipe"}}], ids=str)
def test_a_file_for_vault_must_be_regular(site, pipe, settings):
    site.set_policy(vault={key: value for key, value in (VAULT | settings).items() if value}, secrets=FROM_VAULT)
    client = Client(site, "header")
    assert client.get().refusal == (503, "secret_unavailable") and "pipe is not a regular file" in client.proxy.log


def test_the_systems_roots_may_not_be_a_pipe(site, pipe):
    site.environment["SSL_CERT_FILE"] = "/dev/null"
    assert site.shell(CALL).stdout == "hello"
    site.environment["SSL_CERT_FILE"] = str(pipe)
    site.set_policy(vault=VAULT, secrets=FROM_VAULT)
    result = site.shell(CALL, status=125)
    assert f"SSL_CERT_FILE: {pipe} is not a regular file" in result.stderr


def test_the_policy_may_come_through_a_pipe_that_has_a_writer(site, pipe):
    result = site.run("netpolicy", "run", "-c", pipe, "true", status=125)
    assert "pipe that nothing writes to" in result.stderr
    # The second writer pauses for longer than the second in which a writer must appear.
    for script in [f"cat {site.policy} > {pipe} & netpolicy run -c {pipe} {CALL}",
                   f"(echo; sleep 1.2; cat {site.policy}) > {pipe} & netpolicy run -c {pipe} {CALL}"]:
        assert site.run("sh", "-c", script).stdout == "hello"


def test_a_writer_that_never_ends_is_given_up(site, pipe):
    with open(os.open(pipe, os.O_RDWR), "wb"):
        assert "did not end within 10 s" in site.run("credproxy", "check", "-c", pipe).stderr


@pytest.mark.parametrize("path", ["pipe", "/dev/stderr"])
def test_the_audit_log_may_go_to_a_pipe_with_a_reader(site, pipe, path):
    site.set_policy(audit=path)
    result = site.run("sh", "-c", f"cat {pipe} & netpolicy run -c {site.policy} {CALL} 2> {pipe}; wait")
    assert '"decision":"allow"' in result.stdout and "hello" in result.stdout
    if path == "pipe":
        assert "not a regular file" in site.credproxy("log", status=1).stderr


def test_a_reader_that_stalls_stops_requests_and_not_the_proxy(site, origin, pipe):
    site.set_policy(audit="pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        client = Client(site, "header")
        wait_for(lambda: client.get().status == 503, 30)
        assert client.get().refusal == (503, "audit_unavailable")
        lines = []
        wait_for(lambda: lines.append(reader.read() or b"") or client.get().status == 200)
        assert b"".join([*lines, reader.read() or b""]).count(b'"decision":"allow"') >= len(origin.requests)
        wait_for(lambda: client.get().status == 503, 30)
        assert client.proxy.stop() == 0
