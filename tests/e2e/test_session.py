"""`netpolicy session`, spoken to as a client library does."""

import hashlib
import json
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support.mocks import HOST
from support.site import SECRET, SET_UP_FAILED, output_of
from support.waiting import wait_for

MIB = 1 << 20


class Session:
    def __init__(self, site, *arguments):
        arguments = arguments or ["--new"]
        policy = ["-c", site.policy] if "--new" in arguments else []
        self.child = site.start("netpolicy", "session", *policy, *arguments, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE)
        self.first = self.receive()
        self.sandbox = self.first.get("sandbox", {}).get("id")

    def write(self, data):
        self.child.process.stdin.write(data)
        self.child.process.stdin.flush()

    def send(self, kind, data=b"", **fields):
        frame = {"type": kind, **fields, **({"size": len(data)} if data else {})}
        self.write(json.dumps(frame).encode() + b"\n" + data)

    def receive(self):
        line = self.child.process.stdout.readline()
        assert line, self.child.log
        frame = json.loads(line)
        return {**frame, "data": self.child.process.stdout.read(frame.get("size", 0))}

    def begin(self, script, id=1, **fields):
        self.send("run", id=id, command=["sh", "-c", script], **fields)

    def finish(self, count=1):
        """The endings of so many commands, by id, each with its output."""
        output, endings = {}, {}
        while len(endings) < count:
            frame = self.receive()
            output.setdefault((frame["id"], frame["type"]), bytearray()).extend(frame["data"])
            if frame["type"] == "ended":
                endings[frame["id"]] = {**frame, **{name: output.get((frame["id"], name), b"")
                                                    for name in ("stdout", "stderr")}}
        return endings

    def run(self, script, **fields):
        self.begin(script, **fields)
        return self.finish()[1]

    def close(self):
        self.child.process.stdin.close()
        assert self.receive()["type"] == "closed" and self.child.wait() == 0


def is_running(site, sandbox):
    return sandbox in site.run("netpolicy", "list").stdout


def test_a_command_runs_with_its_folder_variables_and_credential(any_site, origin):
    session = Session(any_site)
    assert (session.first["type"], session.first["protocol"]) == ("ready", 1)
    ended = session.run(f"cat; pwd; echo $A >/dev/stderr; curl -fso /dev/null https://{HOST}/; exit 3",
                        cwd="/tmp", env=["A=b"])
    assert (ended["stdout"], ended["stderr"], ended["exit_code"]) == (b"/tmp\n", b"b\n", 3)
    assert (ended["status"], ended["failure"], ended["advice"], ended["messages"]) == ("error", None, "", "")
    assert origin.requests[-1].header("Authorization") == f"Bearer {SECRET}"
    assert "NAME=VALUE" in session.run("env", env=["HOME"])["failure"]
    refused = session.run("curl -s https://other.test/")
    assert refused["denied"][0]["allow"] == "https://other.test"
    assert "--allow https://other.test" in refused["advice"] and "will not help" in refused["advice"]
    session.close()
    assert not is_running(any_site, session.sandbox)


def test_commands_run_at_once_and_are_stopped_one_by_one(site):
    session = Session(site)
    for number in range(40):
        session.begin(f"touch /tmp/n{number}; until [ -e /tmp/n0 -a -e /tmp/n39 ]; do sleep .05; done; echo {number}",
                      id=number, timeout_ms=20000)
    assert {id: int(ended["stdout"]) for id, ended in session.finish(40).items()} == {n: n for n in range(40)}
    assert session.run("sleep 60", timeout_ms=50)["status"] == "timeout"
    session.begin("trap 'exit 7' TERM; echo up; sleep 60 & wait")
    assert session.receive()["data"] == b"up\n"
    session.send("signal", id=1, signal=15)
    assert session.finish()[1]["exit_code"] == 7
    session.begin("setsid sleep 60 & echo $!; wait")
    child = int(session.receive()["data"])
    session.begin(f"test -e /proc/{child}", id=2)
    assert session.finish()[2]["exit_code"] == 0
    session.send("cancel", id=1)
    assert session.finish()[1]["exit_code"] == 128 + signal.SIGTERM
    assert session.run(f"test -e /proc/{child}")["exit_code"] == 1


def test_bytes_pass_both_ways_and_unread_input_is_dropped(site):
    session = Session(site)
    piece = random.Random(1).randbytes(MIB)
    session.begin("cat", input=True, raw=True)
    echoed = hashlib.sha256()
    for _ in range(20):
        session.send("input", piece, id=1)
        while (frame := session.receive())["type"] != "taken":
            echoed.update(frame["data"])
    session.send("end_input", id=1)
    echoed.update(session.finish()[1]["stdout"])
    assert echoed.digest() == hashlib.sha256(piece * 20).digest()
    session.begin("head -c1 >/dev/null", input=True)
    session.send("input", piece, id=1)
    assert [session.receive()["type"] for _ in range(2)] == ["taken", "ended"]
    session.send("input", b"late", id=1)
    assert session.receive()["type"] == "taken"


def test_a_client_that_does_not_read_holds_the_command_back_and_is_still_heard(site):
    site.use_release_build()
    session = Session(site)
    session.begin("head -c 100M /dev/zero; touch /tmp/done", raw=True)
    session.begin("cat > /tmp/in", id=2, input=True)
    session.send("input", bytes(MIB), id=2)
    session.send("end_input", id=2)
    wait_for(lambda: site.exec(session.sandbox, "wc -c < /tmp/in").stdout == f"{MIB}\n")
    assert site.exec(session.sandbox, "sleep .3; test -e /tmp/done").returncode == 1
    assert len(session.finish(2)[1]["stdout"]) == 100 * MIB
    assert int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{session.child.pid}/status").read_text())[1]) < 24 * 1024


def test_output_is_limited_as_exec_limits_it(site):
    session = Session(site, "--new", "--max-output", "1k")
    ended = session.run("seq 9999")
    assert ended["truncated"] and ended["stdout"].decode() == site.exec_json(session.sandbox, "seq 9999")["stdout"]
    assert len(session.run("head -c 5000 /dev/zero", raw=True)["stdout"]) == 5000
    ended = Session(site).run("head -c 17M /dev/zero")
    assert ended["truncated"] and len(ended["stdout"]) == 16 * MIB


def test_a_background_process_goes_on_writing(site):
    session = Session(site)
    session.run("(until [ -e /tmp/go ]; do sleep .01; done; head -c 1M /dev/zero && touch /tmp/done) &")
    assert session.run("touch /tmp/go; until [ -e /tmp/done ]; do sleep .01; done", timeout_ms=9000)["exit_code"] == 0


def test_a_sandbox_outlives_only_a_session_that_kept_or_joined_it(site):
    tied = Session(site)
    tied.child.process.send_signal(signal.SIGINT)
    assert tied.run("kill -INT $$")["exit_code"] == 130
    tied.child.process.kill()
    wait_for(lambda: not is_running(site, tied.sandbox))
    kept = Session(site, "--new", "--keep", "--name", "box")
    site.staying.append(kept.sandbox)
    kept.run("echo kept > /tmp/note")
    kept.close()
    Session(site, "box").close()
    joined = Session(site, "box")
    assert joined.run("cat /tmp/note")["stdout"] == b"kept\n"
    joined.send("kill")
    assert joined.receive()["type"] == "closed" and not is_running(site, kept.sandbox)


def test_a_command_that_cannot_run_fails_alone(site):
    session = Session(site)
    assert "NUL" in session.run("echo \0")["failure"]
    assert '"timeout" is not known' in session.run("true", timeout=1)["failure"]
    assert b"/nowhere" in session.run("true", cwd="/nowhere")["stderr"]
    session.begin("echo up; sleep 60")
    assert session.receive()["data"] == b"up\n"
    output_of(site.run("netpolicy", "kill", session.sandbox))
    assert "the sandbox ended" in session.finish()[1]["failure"]
    assert "no running sandbox" in session.run("true")["failure"]
    session.close()


@pytest.mark.parametrize("arguments", [["missing"], ["--new", "--ro", "/missing"]])
def test_a_failed_start_is_told_in_a_frame(site, arguments):
    session = Session(site, *arguments)
    assert session.first["type"] == "failed" and "missing" in session.first["message"]
    assert session.child.wait() == SET_UP_FAILED


def test_a_bad_frame_ends_the_session_with_its_cause(site):
    box = site.stay()
    run = b'{"type":"run","id":1,"command":["sleep","9"],"input":true}\n'
    piece = b'{"type":"input","id":1,"size":1048576}\n' + bytes(MIB)
    for frame, cause in [(b"hello\n", "JSON object"), (b'{"type":"run"}\n', "'id' is missing"),
                         (b'{"type":"jump","id":1}\n', "no type 'jump'"), (run * 2, "in use"),
                         (b'{"type":"input","id":1,"size":1048577}\n', "from 0 to 1048576"),
                         (run + piece + b'{"type":"input","id":1,"size":1}\n', "has not been taken"),
                         (b" " * (8 * MIB + 1), "longer than")]:
        session = Session(site, box)
        session.write(frame)
        assert cause in session.receive()["message"] and session.child.wait() == SET_UP_FAILED
    assert "takes no flags" in site.run("netpolicy", "session", "--noexec", box, status=SET_UP_FAILED).stderr
