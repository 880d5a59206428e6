"""--publish and --host-port."""

import os
import signal
import socket

import pytest
from support.mocks import spawn
from support.networks import applied
from support.processes import children, is_running, process_status
from support.waiting import wait_for


def listen_inside(sandbox, address, port):
    listener = sandbox.borrow(socket.AF_INET6 if ":" in address else socket.AF_INET)
    listener.bind((address, port))
    listener.listen()
    return listener


def check_both_ways(near, far):
    data = os.urandom(5 << 20)
    for sender, receiver in ((near, far), (far, near)):
        spawn(lambda: sender.sendall(data) or sender.shutdown(socket.SHUT_WR))
        assert receiver.makefile("rb").read() == data


@pytest.mark.parametrize("wish, inside", [("8000", ("127.0.0.1", 8000)), ("8000:3000", ("::1", 3000))])
def test_the_host_reaches_a_published_port_and_no_other(any_site, wish, inside):
    sandbox = any_site.sandbox("-c", any_site.policy, "--publish", wish)
    with pytest.raises(ConnectionResetError), socket.create_connection(("127.0.0.1", 8000), 5) as early:
        early.recv(1)
    with listen_inside(sandbox, *inside) as server, listen_inside(sandbox, "127.0.0.1", 8001):
        for address in ("127.0.0.1", "::1"):
            check_both_ways(socket.create_connection((address, 8000), 5), server.accept()[0])
        for elsewhere in [("127.0.0.1", 8001), ("10.9.0.20", 8000)]:
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(elsewhere, 5)


def test_the_publisher_has_no_privilege_and_ends_with_the_launcher(any_site):
    sandbox = any_site.sandbox("-c", any_site.policy, "--publish", "8000")
    [publisher] = [pid for pid in children(sandbox.pid) if process_status(pid)["Name"] == ["netpolicy-port"]]
    status = process_status(publisher)
    assert int(status["CapPrm"][0], 16) == 0 and status["Uid"][0] != "0" and len(status["NSpid"]) == 1
    assert int(status["Seccomp_filters"][0]) == int(process_status(sandbox.pid)["Seccomp_filters"][0]) + 1
    os.kill(sandbox.pid, signal.SIGKILL)
    wait_for(lambda: not is_running(publisher))
    socket.create_server(("127.0.0.1", 8000)).close()


def test_a_port_that_cannot_be_published_stops_the_launch(site):
    with socket.create_server(("127.0.0.1", 8000)):
        for flags, problem in [(["--publish", "8000"], "Address already in use"), (["--publish", "web"], "not 'web'"),
                               (["--host-port", "0"], "not '0'"),
                               (["--publish", "8002", "--host-port", "8002"], "leads to the host")]:
            assert problem in site.refused_launch(*flags)


@pytest.mark.parametrize("host_address", ["127.0.0.1", "::1"])
def test_the_sandbox_reaches_the_chosen_host_port_and_no_other(any_site, host_address):
    family = socket.AF_INET6 if ":" in host_address else socket.AF_INET
    with socket.create_server((host_address, 8000), family=family) as server, socket.create_server(("", 8001)):
        with pytest.raises(ConnectionRefusedError):
            any_site.sandbox().connect("127.0.0.1", 8000)
        sandbox = any_site.sandbox("-c", any_site.policy, "--host-port", "8000")
        for address in ("127.0.0.1", "::1"):
            check_both_ways(sandbox.connect(address, 8000), server.accept()[0])
        with pytest.raises(ConnectionRefusedError):
            sandbox.connect("127.0.0.1", 8001)
    assert [line["url"] for line in any_site.decisions()] == ["tcp://localhost:8000"] * 2


def test_on_a_shared_proxy_the_policy_chooses_host_ports(site):
    site.set_policy("tcp://127.0.0.1:80", "tcp://127.0.0.1:9090")
    site.serve()
    assert site.shell("curl -sS localhost", "--proxy", site.control, "--host-port", "80").stdout == "hello"
    assert "add `tcp://localhost:81`" in site.refused_launch("--proxy", site.control, "--host-port", "81")
    assert "the proxy's own" in site.shell("curl localhost:9090", "--proxy", site.control).stderr


def test_both_work_in_a_named_network(root_site):
    root_site.set_policy("tcp://localhost:80")
    root_site.serve()
    with applied(root_site):
        assert root_site.netpolicy("status").returncode == 0
        assert root_site.shell("curl -sS localhost", "--netns", "sandbox").stdout == "hello"
        sandbox = root_site.sandbox("--netns", "sandbox", "--publish", "8000")
        with listen_inside(sandbox, "127.0.0.1", 8000) as server:
            check_both_ways(socket.create_connection(("127.0.0.1", 8000), 5), server.accept()[0])
