"""A standard stream that is a socket carries the command's bytes, and leads nowhere else."""

import contextlib
import os
import select
import signal
import socket
import struct
import subprocess
import threading

import pytest
from support.site import SET_UP_FAILED, output_of
from support.waiting import wait_for

# A TCP socket can be disconnected by an address of no family, and then connected anew.
SEND_ELSEWHERE = """
import ast, ctypes, socket, sys
try:
    stream = socket.socket(fileno=0)
    if stream.type == socket.SOCK_STREAM and stream.family != socket.AF_UNIX:
        ctypes.CDLL(None).connect(0, bytes(16), 16)
    stream.connect(ast.literal_eval(sys.argv[1]))
    stream.send(b"hello")
except OSError as error:
    print(error)
"""


def listener_of(family, kind):
    listener = socket.socket(family, kind)
    listener.bind("" if family == socket.AF_UNIX else ("127.0.0.1", 0))
    if kind == socket.SOCK_STREAM:
        listener.listen()
    return listener


@contextlib.contextmanager
def tcp_pair():
    with listener_of(socket.AF_INET, socket.SOCK_STREAM) as listener:
        with socket.create_connection(listener.getsockname()) as theirs, listener.accept()[0] as ours:
            ours.settimeout(20)
            yield ours, theirs


@pytest.fixture(params=["run", "exec"])
def entering(request, site):
    """The words before a command."""
    return ["netpolicy", *(["run", "-c", site.policy] if request.param == "run" else ["exec", site.stay()]), "--"]


@pytest.mark.parametrize("family, kind, is_connected", [
    (socket.AF_INET, socket.SOCK_STREAM, True), (socket.AF_INET, socket.SOCK_DGRAM, True),
    (socket.AF_UNIX, socket.SOCK_DGRAM, True), (socket.AF_UNIX, socket.SOCK_STREAM, False),
], ids=["tcp", "udp", "unix datagrams", "unconnected"])
def test_it_cannot_be_connected_to_another_peer(site, entering, family, kind, is_connected):
    def is_reached(*prefix):
        with listener_of(family, kind) as peer, listener_of(family, kind) as other, \
                socket.socket(family, kind) as stream:
            if is_connected:
                stream.connect(peer.getsockname())
            said = output_of(site.run(*prefix, "python3", "-Ic", SEND_ELSEWHERE, repr(other.getsockname()),
                                      stdin=stream))
            return bool(select.select([other], [], [], 0)[0]), "non-socket" in said

    assert is_reached() == (True, False)
    assert is_reached(*entering) == (False, True)


def test_a_listening_port_is_refused(site):
    with listener_of(socket.AF_INET, socket.SOCK_STREAM) as listener:
        result = site.shell("echo ran", stdin=listener, status=SET_UP_FAILED)
    assert result.stdout == "" and "listening socket" in result.stderr and "--publish" in result.stderr


@pytest.mark.parametrize("is_blocking", [True, False])
def test_every_byte_passes_both_ways_over_one_connection(site, entering, is_blocking):
    data = os.urandom(20_000_000)
    with tcp_pair() as (ours, theirs):
        theirs.setblocking(is_blocking)
        command = site.start(*entering, "cat", stdin=theirs, stdout=theirs)
        theirs.close()
        threading.Thread(target=lambda: (ours.sendall(data), ours.shutdown(socket.SHUT_WR)), daemon=True).start()
        assert ours.makefile("rb").read() == data
    assert (command.wait(), command.log) == (0, "")


def test_a_stalled_peer_holds_up_no_signal(site, entering):
    with tcp_pair() as (ours, theirs):
        script = "trap 'echo told >&2; exit 3' TERM; yes & wait"
        command = site.start(*entering, "sh", "-c", script, stdin=subprocess.DEVNULL, stdout=theirs)
        wait_for(lambda: not select.select([], [theirs], [], 0.2)[1])
        command.process.send_signal(signal.SIGTERM)
        wait_for(lambda: "told" in command.log)
    assert command.wait() == 3


def test_a_full_pipe_that_does_not_block_loses_no_output(site, entering):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    site.set_policy(sandbox={"max_output": "1M"})
    filled = os.write(writing, bytes(1 << 20))
    command = site.start(*entering, "sh", "-c", "echo last; echo ended >&2", stdin=subprocess.DEVNULL, stdout=writing)
    os.close(writing)
    wait_for(lambda: "ended" in command.log)
    with pytest.raises(subprocess.TimeoutExpired):
        command.process.wait(0.2)
    with open(reading, "rb") as reader:
        assert reader.read() == bytes(filled) + b"last\n"
    assert (command.wait(), command.log) == (0, "ended\n")


def test_a_stalled_peer_holds_up_no_time_limit(site, entering):
    with tcp_pair() as (_, theirs):
        command = site.start(*entering[:-1], "--timeout", "1s", "--", "yes", stdin=subprocess.DEVNULL, stdout=theirs)
        assert command.wait() == 124


@pytest.mark.parametrize("is_reset", [False, True])
def test_a_reset_is_not_the_end_of_the_input(site, entering, is_reset):
    with tcp_pair() as (ours, theirs):
        command = site.start(*entering, "sh", "-c", "cat >&2", stdin=theirs)
        ours.sendall(b"part\n")
        wait_for(lambda: "part" in command.log)
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", is_reset, 0))
    assert (command.wait(), "reset by peer" in command.log) == (is_reset, is_reset)


def test_long_datagrams_lose_no_bytes(site, entering):
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, theirs:
        ours.send(bytes(100_000))
        ours.send(b"")
        assert output_of(site.run(*entering, "wc", "-c", stdin=theirs)) == "100000\n"
    with listener_of(socket.AF_INET, socket.SOCK_DGRAM) as ours, socket.socket(type=socket.SOCK_DGRAM) as theirs:
        theirs.connect(ours.getsockname())
        assert site.start(*entering, "dd", "if=/dev/zero", "bs=64K", "count=1", stdout=theirs).wait() == 0
        assert len(ours.recv(1 << 16) + ours.recv(1 << 16)) == 1 << 16


@pytest.mark.parametrize("limit", ["unlimited", "10M"])
@pytest.mark.parametrize("timeout, status", [("1s", 124), ("1h", 128 + signal.SIGTERM)])
def test_a_stalled_pipe_holds_up_no_end(site, limit, timeout, status):
    site.use_release_build()  # a SIGCONT hangs the leak checker, which stops the process as it exits
    sandbox = site.stay("--max-output", limit)
    reading, writing = os.pipe()
    with open(reading), open(writing, "w"):
        command = site.start("netpolicy", "exec", "--timeout", timeout, sandbox, "yes", stdout=writing)
        wait_for(lambda: not select.select([], [writing], [], 0.2)[1])
        for number in [] if status == 124 else [signal.SIGTERM, signal.SIGCONT]:  # as `timeout` sends them
            command.process.send_signal(number)
        assert command.wait() in (status, -signal.SIGTERM)
