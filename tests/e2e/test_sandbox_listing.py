"""What `netpolicy list` shows of a running sandbox."""

import json
import os
import re
import secrets
import signal
import subprocess
import time
from pathlib import Path

from support.site import output_of
from support.waiting import wait_for

SCRIPT = "echo ready; read line"

# All that a launcher of an earlier release has to show is its registration.
EARLIER_LAUNCHER = """
import os, socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind(f"\\0credproxy/{os.geteuid()}/{sys.argv[1]}/earlier")
listener.listen()
print("ready", flush=True)
sys.stdin.read()
"""


def start(site, *command):
    process = site.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.process.stdout.readline() == "ready\n", process.log
    return process


def launch(site, *flags, arguments=()):
    return start(site, "netpolicy", "run", *flags, "--", "sh", "-c", SCRIPT, *arguments)


def listed(site):
    return json.loads(output_of(site.run("netpolicy", "list", "--json")))["sandboxes"]


def table(site):
    return output_of(site.run("netpolicy", "list")).split("\n\n")[0].splitlines()


def segments_of(process):
    rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
    return [row[1] for row in rows if int(row[4]) == process.pid]


def test_a_sandbox_is_listed_with_its_command_folder_and_age(any_site):
    any_site.serve()
    began = time.monotonic()
    launch(any_site, "--name", "job", "--env", "TOKEN=only-for-the-sandbox", arguments=["", "last"])
    launch(any_site, "--proxy", any_site.control)
    wait_for(lambda: all(sandbox["age_seconds"] >= 1 for sandbox in listed(any_site)), interval=0.2)

    shared, job = sorted(listed(any_site), key=lambda sandbox: sandbox["name"])
    assert job.pop("age_seconds") <= time.monotonic() - began + 0.01
    assert job == {"id": job["id"], "uid": any_site.owner, "name": "job", "folder": str(any_site.work),
                   "command": ["sh", "-c", SCRIPT, "", "last"]}
    assert (shared["name"], shared["command"]) == ("", ["sh", "-c", SCRIPT])

    header, *rows = table(any_site)
    assert header.split() == ["ID", "UID", "NAME", "AGE", "FOLDER", "COMMAND"]
    rows = {row.split()[0]: row for row in rows}
    assert re.fullmatch(rf"\w+ +{any_site.owner} +job +\d+s +\S+/work +sh -c '{SCRIPT}' '' last", rows[job["id"]])
    assert rows[shared["id"]].split()[2] == "-" and rows[shared["id"]].index("sh -c") == header.index("COMMAND")


def test_odd_text_stays_text_and_is_cut_only_in_the_table(any_site):
    odd = "\x1b[2J\n\u202e\x9b"
    any_site.work = any_site.make_folder("é" * 100 + odd[:5])
    arguments = [odd, *["é" * 50000] * 5]
    launch(any_site, arguments=arguments)
    sandbox, = listed(any_site)
    assert (sandbox["folder"], sandbox["command"][3:]) == (str(any_site.work), arguments)
    header, row = table(any_site)
    assert row.isprintable() and len(row) == header.index("COMMAND") + 60 and row.endswith("...")
    assert re.search(r" \.\.\.é+\\x1b\[2J\\x0a  sh -c .* '\\x1b\[2J\\x0a\\xe2\\x80\\xae", row)


def test_only_its_user_and_root_can_read_a_command(site, root_site):
    word = secrets.token_hex(8)
    ours, roots = launch(site, arguments=["ours"]), launch(root_site, arguments=[word])
    assert sorted(sandbox["command"][-1] for sandbox in listed(root_site)) == sorted(["ours", word])
    assert [sandbox["command"][-1] for sandbox in listed(site)] == ["ours"]

    def may_attach(process):
        script = "import ctypes, sys; print(ctypes.CDLL(None).shmat(int(sys.argv[1]), None, 0o10000) != -1)"
        return output_of(site.run("/usr/bin/python3", "-c", script, *segments_of(process))) == "True\n"

    assert may_attach(ours) and not may_attach(roots)
    assert word not in Path("/proc/net/unix").read_text()
    assert root_site.run("grep", "-rqs", "-D", "skip", word, root_site.folder, "/var/lib/netpolicy").returncode != 0
    assert len(output_of(site.shell("cat /proc/sysvipc/shm")).splitlines()) == 1


def test_a_stopped_launcher_is_listed_and_a_killed_one_leaves_nothing(any_site):
    launcher = launch(any_site)
    os.kill(launcher.pid, signal.SIGSTOP)
    try:
        assert listed(any_site)[0]["command"][0] == "sh" and segments_of(launcher)
    finally:
        launcher.process.kill()
    launcher.wait()
    wait_for(lambda: not segments_of(launcher) and not listed(any_site))


def test_a_sandbox_of_an_earlier_release_is_listed_without_details(any_site):
    name = secrets.token_hex(6)
    start(any_site, "/usr/bin/python3", "-c", EARLIER_LAUNCHER, name)
    assert listed(any_site) == [{"id": name, "uid": any_site.owner, "name": "earlier", "age_seconds": None,
                                 "folder": None, "command": None}]
    assert table(any_site)[1].split() == [name, str(any_site.owner), "earlier", "-", "-", "-"]
