"""What the confined processes can and cannot do, seen from outside them."""

import os
import re
import socket
import subprocess
from pathlib import Path

from support.checkout import Checkout
from support.ingress import Client
from support.mocks import HOST
from support.processes import children, process_status
from support.site import LAB, SECRET
from support.waiting import wait_for

# Gives the worker its four descriptors, as a keeper would.
AS_WORKER = "exec 3</dev/null 4</dev/null 5</dev/null 6<&0; exec credproxy worker 0"


def outcomes(site, *command, **options):
    site.own(site.write("work/victim", ""))
    environment = {**site.environment, "LD_PRELOAD": str(LAB / "try_things.so")}
    return dict(line.split() for line in site.run(*command, env=environment, **options).stdout.splitlines())


def test_the_worker_is_refused_all_that_the_keeper_can_do(site):
    site.use_release_build()
    subprocess.run(["cc", "-shared", "-fPIC", "-o", LAB / "try_things.so",
                    Path(__file__).with_name("programs") / "try_things.c"], check=True, umask=0o022)
    free = outcomes(site, "credproxy", "serve", "-c", site.policy)
    assert len(free) == 11 and set(free.values()) == {"worked"}
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        assert outcomes(site, "sh", "-c", AS_WORKER, stdin=theirs) == dict.fromkeys(free, "failed")


def test_every_thread_of_a_running_worker_has_its_filter(site):
    site.use_release_build()
    site.set_policy(workers=2)
    proxy = site.serve()
    worker, = children(proxy.pid)
    own_filters = int(process_status(proxy.pid)["Seccomp_filters"][0])
    threads = [process_status(thread) for thread in os.listdir(f"/proc/{worker}/task")]
    assert [int(thread["Seccomp_filters"][0]) for thread in threads] == [own_filters + 1] * 2


def test_no_filter_refuses_what_a_library_needs(root_site):
    """A library may hide such a refusal, and go on with a worse default."""
    root_site.use_release_build()
    Checkout(root_site).outside("echo key > .env")
    trace = root_site.folder / "trace"
    result = root_site.run("strace", "-f", "--failed-only", "--decode-pids=comm", "-o", trace,
                           "netpolicy", "run", "-c", root_site.policy, "--rw", ".", "--", "sh", "-ec",
                           f"curl -sS https://{HOST}/ > file; git commit -qam second; git init -q inner; cat file")
    assert (result.returncode, result.stdout) == (0, "hello"), result.stderr
    failures = re.findall(r"^\d+<\w+-(work|gate|watch|sweep)> (?:<\.\.\. )?(\w+).* = -1 (\w+)", trace.read_text(), re.M)
    assert {role for role, _, _ in failures} == {"work", "gate", "watch", "sweep"}
    refused = {(role, call) for role, call, error in failures if error in ("EPERM", "ESPIPE")}
    assert not {(role, call) for role, call in refused if call not in ("prctl", "setuid")}  # those drop privilege


def flags_of_mappings_with(pid, text):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, flags in re.findall(r"^(\w+)-(\w+) rw.*?^VmFlags:(.*?)$",
                                            Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S):
            memory.seek(int(start, 16))
            if text.encode() in memory.read(int(end, 16) - int(start, 16)):
                yield set(flags.split())


def test_stored_secrets_are_only_in_locked_memory_and_so_are_earlier_ones(root_site, origin):
    root_site.use_release_build()
    client = Client(root_site, "header")
    processes = [client.proxy.pid, *children(client.proxy.pid)]
    for pid in processes:
        found = wait_for(lambda: list(flags_of_mappings_with(pid, SECRET)))
        assert all({"lo", "dd"} <= flags for flags in found)
    for value in ("the-second-value", "the-third-value"):
        root_site.write("api.key", value)
        wait_for(lambda: client.get().status == 200 and value in origin.requests[-1].header("authorization"))
    kept_for_masking = list(flags_of_mappings_with(client.proxy.pid, SECRET))
    assert kept_for_masking and all({"lo", "dd"} <= flags for flags in kept_for_masking)
