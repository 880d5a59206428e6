"""An operator's folder, and the installed programs run as that operator."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

from .mocks import HOST
from .waiting import PATIENCE, wait_for

LAB = Path(os.environ.get("CREDPROXY_LAB", "/nonexistent"))
PROGRAMS = LAB / "install/bin"
SECRET = "sk-test-" + secrets.token_hex(16)
MASK = "*" * len(SECRET)
RULE = {"url": f"https://{HOST}", "secret": "api"}
ORDINARY_ID = 1500
SET_UP_FAILED, CANNOT_RUN, NOT_FOUND = 125, 126, 127
SHOW_WHAT_WAITS = "ps axf -o pid,stat,wchan:24,args; ss -tnp; ip netns exec internet ss -tnp"

SOCKET_LENDER = """
import socket
channel = socket.socket(fileno=0)
while wish := channel.recv(2):
    with socket.socket(wish[0], wish[1]) as made:
        socket.send_fds(channel, [b"!"], [made.fileno()])
"""


def check_output_of_ours(text):
    assert "Sanitizer" not in text and "runtime error:" not in text, text
    assert SECRET not in text


def check_status(result, expected):
    """Unless a test expects it, a command that never ran or that a signal ended proves nothing."""
    if expected is None:
        is_right = 0 <= result.returncode < SET_UP_FAILED or result.returncode == 128  # git's `fatal`
    else:
        is_right = result.returncode in (expected if isinstance(expected, tuple) else [expected])
    assert is_right, f"{result.args} ended with {result.returncode}:\n{result.stdout[-2000:]}{result.stderr}"


def output_of(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Background:
    def __init__(self, site, command, **options):
        self.errors = tempfile.TemporaryFile("a+", dir=LAB)
        self.process = subprocess.Popen([*site.become, *map(str, command)], env=site.environment, cwd=site.work,
                                        stderr=self.errors, **options)
        self.pid = self.process.pid
        site.running.append(self)

    @property
    def log(self):
        return os.pread(self.errors.fileno(), 1 << 24, 0).decode()

    def wait(self):
        return self.process.wait(20)

    def stop(self):
        self.process.terminate()
        return self.wait()

    def await_serving(self):
        """For `credproxy serve`, whose greeting ends with a command to try."""
        wait_for(lambda: "-- COMMAND" in self.log or self.process.poll() is not None, 20)
        assert self.process.poll() is None, self.log
        return self


class Sandbox(Background):
    """Lends its sockets to the test, which can then act as a program inside."""

    def __init__(self, site, flags):
        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(20)
        with theirs:
            super().__init__(site, ["netpolicy", "run", *flags, "--", "/usr/bin/python3", "-ISc", SOCKET_LENDER],
                             stdin=theirs)
        self.borrow().close()

    def borrow(self, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        self.channel.send(bytes([family, kind]))
        descriptors = socket.recv_fds(self.channel, 1, 1)[1]
        assert descriptors, self.log
        lent = socket.socket(fileno=descriptors[0])
        lent.settimeout(10)
        return lent

    def connect(self, address, port, kind=socket.SOCK_STREAM):
        lent = self.borrow(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        lent.connect((address, port))
        return lent

    def stop(self):
        self.channel.close()
        return self.wait()


class Site:
    def __init__(self, pki, as_root):
        self.as_root = as_root
        self.owner = ORDINARY_ID if os.geteuid() == 0 and not as_root else os.geteuid()
        self.become = [] if as_root else ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
        if self.owner != os.geteuid():
            self.become += [f"--reuid={self.owner}", f"--regid={self.owner}", "--clear-groups"]
        self.folder = self.own(Path(tempfile.mkdtemp(dir=LAB)))
        self.work = self.make_folder("work")
        self.environment = {"PATH": f"{PROGRAMS}:/usr/bin:/bin:/usr/sbin:/sbin", "HOME": str(self.folder)}
        self.running = []
        self.staying = []
        self.pki = pki
        self.control = self.folder / "control.sock"
        self.secret_file = self.write("api.key", SECRET + "\n")
        self.set_policy()

    def use_release_build(self):
        self.environment["PATH"] = f"{LAB / 'release/bin'}:{self.environment['PATH']}"

    def own(self, path):
        if os.geteuid() == 0:
            os.chown(path, self.owner, self.owner)
        return path

    def make_folder(self, name):
        (self.folder / name).mkdir()
        return self.own(self.folder / name)

    def write(self, name, content, mode=0o600):
        """Replaces the file by renaming, as editors and secret managers do."""
        draft = self.folder / "draft"
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.chmod(mode)
        return self.own(draft).rename(self.folder / name)

    def set_policy(self, *allow, **settings):
        """A setting of None is left out."""
        policy = {"secrets": {"api": {"file": "api.key"}}, "allow": list(allow) or [RULE],
                  "upstream": {"ca": str(self.pki.ca)}, "audit": "audit.jsonl", "control": "control.sock",
                  "state": "state", "listen": [{"address": "127.0.0.1:9090", "anonymous": True}], "workers": 1,
                  "drain": "100ms",
                  **settings}
        self.policy = self.write("policy.yaml", json.dumps(
            {key: value for key, value in policy.items() if value is not None}, indent=1, default=str))

    def run(self, *command, status=None, **options):
        """`status` is the one that it must end with, or a tuple of those that it may."""
        options = {"env": self.environment, "cwd": self.work, "timeout": PATIENCE, **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        watchdog = threading.Timer(options["timeout"] - 5, os.system, [SHOW_WHAT_WAITS])
        watchdog.start()
        try:
            result = subprocess.run([*self.become, *map(str, command)], capture_output=True, text=True, **options)
        finally:
            watchdog.cancel()
        check_output_of_ours(result.stderr)
        check_status(result, status)
        return result

    def credproxy(self, command, *arguments, **options):
        return self.run("credproxy", command, "-c", self.policy, *arguments, **options)

    def netpolicy(self, command, *arguments, **options):
        return self.run("netpolicy", command, "-c", self.policy, *arguments, **options)

    def shell(self, script, *flags, **options):
        return self.netpolicy("run", *flags, "--", "sh", "-c", script, **options)

    def refused_launch(self, *flags, **options):
        """What the launcher says as it fails to set up, without running its command."""
        result = self.shell("echo ran", *flags, status=SET_UP_FAILED, **options)
        assert result.stdout == ""
        return result.stderr

    def run_json(self, *arguments, **options):
        result = self.netpolicy("run", "--json", *arguments, **options)
        outcome = json.loads(result.stdout)
        assert outcome["exit_code"] == result.returncode
        return outcome

    def stay(self, *flags, **options):
        """Starts a sandbox that stays until the test ends, and returns its id."""
        self.staying.append(output_of(self.netpolicy("start", *flags, **options)).strip())
        return self.staying[-1]

    def exec(self, sandbox, script, *flags, **options):
        return self.run("netpolicy", "exec", *flags, sandbox, "--", "sh", "-c", script, **options)

    def exec_json(self, sandbox, script, *flags, **options):
        result = self.exec(sandbox, script, "--json", *flags, **options)
        outcome = json.loads(result.stdout)
        assert outcome["exit_code"] == result.returncode
        return outcome

    def start(self, *command, **options):
        return Background(self, command, **options)

    def serve(self, *prefix, flags=()):
        return self.start(*prefix, "credproxy", "serve", "-c", self.policy, *flags).await_serving()

    def status(self, *flags):
        """Of the first proxy that `credproxy status` finds."""
        return json.loads(output_of(self.credproxy("status", "--json", *flags)))["proxies"][0]

    def create_token(self, *flags):
        result = self.credproxy("token", "create", *flags)
        assert (result.returncode, result.stderr) == (0, "") and result.stdout.count("\n") == 1, result
        return result.stdout.strip()

    def sandbox(self, *flags):
        return Sandbox(self, flags or ["-c", self.policy])

    def audit(self, events=False):
        """The lines about requests, or else those about sandboxes and the proxy."""
        text = (self.folder / "audit.jsonl").read_text()
        assert SECRET not in text
        return [line for line in map(json.loads, text.splitlines()) if ("event" in line) == events]

    def commands_started(self):
        has_log = (self.folder / "audit.jsonl").exists()
        return sum(line["event"] == "start" for line in self.audit(events=True)) if has_log else 0

    def decisions(self):
        return [line for line in self.audit() if "decision" in line and "repeats" not in line]

    def refusals(self):
        """The reason for each."""
        return [line["reason"] for line in self.decisions() if line["decision"] == "deny"]

    def close(self):
        for sandbox in self.staying:
            self.run("netpolicy", "kill", sandbox)
        for process in reversed(self.running):
            process.stop()
        for process in self.running:
            check_output_of_ours(process.log)
