"""The Python package, used by an ordinary user's program."""
import pathlib
import re
import shutil

import pytest
from support.site import output_of

ROOT = pathlib.Path(__file__).resolve().parents[2]
PRELUDE = "import os, signal, threading, pytest\nfrom credproxy import *\n"


@pytest.fixture
def program(site):
    shutil.copytree(ROOT / "clients/python/credproxy", site.work / "credproxy")
    return lambda code: output_of(site.run("/usr/bin/python3", "-B", "-c", PRELUDE + code))


def test_version_is_the_changelogs():
    version = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1]
    assert f'\nversion = "{version}"\n' in (ROOT / "clients/python/pyproject.toml").read_text()


def test_commands(program):
    program(r"""
with Sandbox(env={"A": "--b"}, idle=60, publish=8000) as box:
    result = box.run("echo $A $C; pwd >&2; exit 3", cwd="/tmp", env={"C": "d"})
    assert (result.stdout, result.stderr, result.exit_code) == ("--b d\n", "/tmp\n", 3), result
    assert box.run(["wc", "-c"], input=bytes(3 << 20)).stdout == "3145728\n"
    assert box.run("sleep 9", timeout=0.1).status == "timeout"
    pytest.raises(CommandError, box.run, ["false"], check=True)
    pieces = []
    box.run(r"printf '\303'; sleep 0.1; printf '\251'", on_stdout=pieces.append)
    assert pieces == ["é"] and box.port(8000) > 0
    process = box.spawn(["cat"])
    process.write("x")
    assert next(process.stream()) == ("stdout", "x")
    process.signal(signal.SIGTERM)
    assert (process.wait().exit_code, process.wait().stdout) == (143, "x")
    from concurrent.futures import ThreadPoolExecutor
    echoes = ThreadPoolExecutor(8).map(lambda n: int(box.run(["cat"], input=str(n)).stdout), range(64))
    assert list(echoes) == list(range(64))
pytest.raises(SandboxGoneError, box.run, "true")
""")


def test_exceptions_end_the_command_and_not_the_sandbox(program):
    program("""
with Sandbox() as box:
    script = "echo $$ > pid; echo started; exec sleep 9"
    pytest.raises(ZeroDivisionError, box.run, script, on_stdout=lambda _: 1 / 0)
    assert box.run("kill -0 $(cat pid)").exit_code == 1
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    pytest.raises(KeyboardInterrupt, box.run, script)
    assert box.run("kill -0 $(cat pid)").exit_code == 1
""")


def test_keeping_joining_and_failing_to_start(program):
    program("""
with Sandbox(keep=True, name="kept", idle=20) as box:
    box.run("echo a > f")
with Sandbox.connect("kept") as box:
    assert box.run("cat f").stdout == "a\\n"
    box.kill()
pytest.raises(StartError, Sandbox.connect, "kept")
pytest.raises(StartError, Sandbox, presets="nonesuch").match("nonesuch")
os.environ["PATH"] = "/nonexistent"
pytest.raises(NotInstalledError, Sandbox)
""")


def test_interpreter(program):
    program("""
with Sandbox() as box:
    python = box.interpreter()
    assert python.run("x = 6; print(x)").stdout == "6\\n"
    assert python.run("while True: pass", timeout=0.1).status == "timeout"
    assert python.run("x * 7").value == "42"
    assert python.run("import os; os._exit(1)").status == "died"
    assert python.run("x").error["name"] == "NameError"
""")


def test_files(program):
    program("""
with Sandbox() as box:
    data = os.urandom(3 << 20)
    box.files.write("a/b", data, 0o600)
    assert box.files.read("a/b") == data
    assert [(entry.name, entry.size, entry.mode) for entry in box.files.list("a")] == [("b", len(data), 0o600)]
    pytest.raises(IsADirectoryError, box.files.read, "a")
    box.files.remove("a")
    assert not box.files.exists("a")
""")
