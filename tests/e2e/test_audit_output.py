"""`audit: "-"`: the audit log on standard output."""

import fcntl
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.ingress import Client
from support.mocks import spawn
from support.site import output_of
from support.waiting import wait_for

PAGE = 4096


def serve(site, output, **settings):
    site.set_policy(audit="-", **settings)
    return site.start("credproxy", "serve", "-c", site.policy, stdout=output).await_serving()


def small_pipe(site, is_owned=True):
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PAGE)
    if is_owned and os.geteuid() == 0:
        os.fchown(writing, site.owner, site.owner)
    return open(reading, "rb"), open(writing, "wb")


@pytest.mark.parametrize("kind", ["pipe", "another user's pipe", "socket", "file"])
def test_long_lines_of_the_keeper_and_several_loops_stay_whole(site, kind):
    if kind == "file":
        writer = open(site.folder / "output", "wb")
        reader = open(site.folder / "output", "rb")
    elif kind == "socket":
        reader, writer = (open(end.detach(), "r+b", 0) for end in socket.socketpair())
    else:
        reader, writer = small_pipe(site, kind == "pipe")
    with writer:
        proxy = serve(site, writer, workers=4)
    client = Client(site, "header", proxy)
    with reader, ThreadPoolExecutor(10) as pool:
        output = None if kind == "file" else pool.submit(reader.read)
        reloads = pool.submit(lambda: [output_of(site.credproxy("reload")) for _ in range(10)])
        statuses = list(pool.map(lambda number: client.get(f"/{number}/" + "x" * 3 * PAGE).status, range(200)))
        reloads.result()
        assert proxy.stop() == 0
        lines = [json.loads(line) for line in (output.result() if output else reader.read()).splitlines()]
    assert statuses == [200] * 200
    assert sorted(int(line["url"].split("/")[3]) for line in lines if "url" in line) == list(range(200))
    assert sum("ms" in line for line in lines) == 200 and sum("event" in line for line in lines) == 10
    assert "the audit log is standard output" in proxy.log and "{" not in proxy.log
    assert not (site.folder / "-").exists()


def test_a_stalled_reader_stops_requests_and_loses_no_line(site, origin):
    reader, writer = small_pipe(site)
    with reader, writer:
        client = Client(site, "header", serve(site, writer))
        assert os.get_blocking(writer.fileno())
        assert client.get("/" + "x" * 3 * PAGE).refusal == (503, "audit_unavailable")
        assert not origin.requests
        output_of(site.credproxy("reload"))
        lines = []
        thread = spawn(lambda: [lines.append(json.loads(line)) for line in reader])
        wait_for(lambda: len(lines) == 3)
        assert client.get().status == 200
        client.proxy.stop()
        writer.close()
        thread.join()
    assert lines[0]["url"].endswith("x" * 3 * PAGE)
    assert {line.get("event") or line.get("error") for line in lines[1:3]} == {"reload", "audit_unavailable"}


def test_commands_that_cannot_use_it_say_so(site):
    serve(site, subprocess.DEVNULL)
    assert "is the proxy's standard output" in site.credproxy("log", status=1).stderr
    assert "name a file, or use --proxy" in site.refused_launch()
    assert output_of(site.shell("echo ran", "--proxy", site.control)) == "ran\n"


def test_a_strangers_lock_on_dev_null_stops_nothing(site):
    with open("/dev/null", "r+") as null:
        fcntl.lockf(null, fcntl.LOCK_SH)
        assert Client(site, "header", serve(site, null)).get().status == 200
