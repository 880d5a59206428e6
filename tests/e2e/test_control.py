"""The control socket, spoken to by hand: other versions, and requests that end their own session."""

import contextlib
import os
import socket
import threading

import pytest
from support.holders import VERSION, encode
from support.ingress import Client
from support.mocks import OTHER
from support.site import RULE
from support.waiting import wait_for

DONE, FAILED, GET_TERMS, ATTACH_SANDBOX, RELOAD, GET_STATUS, TRUST = 0, 1, 2, 3, 10, 12, 21


def connect(site):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(10)
    connection.connect(str(site.control))
    return connection


@pytest.fixture
def other_proxy(site):
    """Starts one that reads only the given version, and refuses all that it reads. It hangs up on the rest."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)

    def answer(connection, version):
        while (request := connection.recv(65536)) and request[0] == version:
            connection.send(encode(version, FAILED, b"unknown request"))

    def serve(version):
        while listener.fileno() >= 0:
            try:
                with listener.accept()[0] as connection:
                    answer(connection, version)
            except OSError:
                continue

    def start(version):
        listener.bind(str(site.control))
        site.own(site.control)
        listener.listen()
        listener.settimeout(1)
        threading.Thread(target=serve, args=[version], daemon=True).start()

    with listener:
        yield start


@pytest.mark.parametrize("version, advice", [(VERSION - 1, b"this program is of an older release"),
                                             (VERSION + 1, b"the running proxy is of an older release")])
def test_the_proxy_refuses_another_version_in_words_that_it_can_read(site, version, advice):
    proxy = site.serve()
    with connect(site) as same:
        same.send(encode(VERSION, GET_STATUS))
        assert same.recv(65536)[:2] == bytes([VERSION, DONE])
    for _ in range(3):
        with connect(site) as other:
            other.send(encode(version, GET_STATUS))
            answer = other.recv(65536)
            assert answer[:2] == bytes([version, FAILED]) and advice in answer and other.recv(1) == b""
    assert proxy.log.count(advice.decode()) == 1


def test_each_program_says_that_the_proxy_is_older(site, other_proxy):
    other_proxy(1)
    for result in (site.credproxy("status", status=1), site.credproxy("token", "create", status=1),
                   site.shell("echo ran", "--proxy", site.control, status=125)):
        assert not result.stdout
        assert f"the running proxy is of an older release than this program (control protocol 1, not {VERSION})" \
            in result.stderr


def test_a_running_launcher_says_once_why_it_is_refused(site, other_proxy):
    client = Client(site, "transparent")
    client.proxy.stop()
    other_proxy(1)
    wait_for(lambda: "older release" in client.sandbox.log)
    for _ in range(20):
        pytest.raises(OSError, client.get)
    site.control.unlink()
    site.serve()
    assert client.get().status == 200 and client.sandbox.log.count("has no network") == 1


def test_a_reload_can_end_the_session_that_asks_for_it(site):
    site.set_policy(RULE, profiles={"brief": {}})
    client = Client(site, "header")
    with connect(site) as session, socket.create_server(("127.0.0.1", 0)) as tcp, \
            socket.socket(type=socket.SOCK_DGRAM) as udp:
        socket.send_fds(session, [encode(VERSION, ATTACH_SANDBOX, b"box", b"brief")], [tcp.fileno(), udp.fileno()])
        assert session.recv(65536)[1] == DONE
        site.set_policy(RULE)
        session.send(encode(VERSION, RELOAD))
        assert session.recv(65536) == b""
    status = site.credproxy("status")
    assert status.returncode == 0 and "box" not in status.stdout and client.get().status == 200


def test_what_a_slow_reader_is_owed_outlasts_an_upgrade(site):
    def read_terms(connection):
        messages = []
        while not messages or messages[-1][0][1] != TRUST:
            text, descriptors, _, _ = socket.recv_fds(connection, 65536, 3)
            messages.append((text, len(descriptors)))
            for descriptor in descriptors:
                os.close(descriptor)
        return messages

    site.set_policy(sandbox={"env": {f"NAME_{number}": "x" for number in range(3000)}})  # more than a socket holds
    old = site.serve()
    with connect(site) as quick, connect(site) as slow:
        quick.send(encode(VERSION, GET_TERMS))
        terms = read_terms(quick)
        assert len(terms) > 3000 and terms[-1][1] == 1
        slow.send(encode(VERSION, GET_TERMS))
        assert slow.recv(1, socket.MSG_PEEK)
        site.serve()
        assert old.wait() == 0
        assert read_terms(slow) == terms


def test_callers_that_never_read_cost_no_sandbox_its_grants_in_an_upgrade(site):
    site.set_policy(sandbox={"env": {f"NAME_{number}": "x" * 10000 for number in range(50)}})
    old = site.serve()
    with contextlib.ExitStack() as stack:
        for deaf in [stack.enter_context(connect(site)) for _ in range(3)]:
            for _ in range(50):
                deaf.send(encode(VERSION, GET_TERMS))
        client = Client(site, "transparent", old)
        assert site.credproxy("allow", OTHER).returncode == 0
        site.serve()
        assert old.wait() == 0 and "too much unread" in old.log
    assert client.get(host=OTHER).status == 200
