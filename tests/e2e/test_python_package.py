"""The Python package, used by an ordinary user's program."""

import json
import re
import shutil
import subprocess

import pytest
from support.docs import PROJECT
from support.gvisor import prepare_for_gvisor
from support.mocks import HOST, OTHER
from support.python_package import python_command, run_python
from support.site import SECRET, output_of
from support.waiting import wait_for


@pytest.mark.engine
def test_it_installs_offline_from_the_checkout_the_wheel_and_the_source_archive(site):
    shutil.copytree(PROJECT / "clients/python", site.folder / "clients/python")
    version = re.search(r"^## (\S+)", site.write("CHANGELOG.md", (PROJECT / "CHANGELOG.md").read_text()).read_text(),
                        re.M)[1]
    archives = output_of(site.run("python3", "../clients/python/build_backend.py", ".")).split()
    output_of(site.run("python3", "-m", "venv", "env"))
    for source in "../clients/python", *archives:
        output_of(site.run("env/bin/pip", "install", "--no-index", "--force-reinstall", source))
        assert output_of(site.run("env/bin/python", "-c", """if True:
            import credproxy, importlib.metadata as m
            with credproxy.Sandbox() as box:
                print(box.interpreter().run("6 * 7").value, m.version("credproxy"),
                      "credproxy/py.typed" in map(str, m.files("credproxy")))""")) == f"42 {version} True\n"


def test_every_flag_of_start_is_an_option(site):
    lines = output_of(site.run("netpolicy", "start", "--help")).split("Examples:")[0]
    used = run_python(site, r"""
from credproxy._options import flags
print(*flags({name: {"a": "b"} if name == "env" else "ab" for name in Options.__annotations__}))
assert flags({"presets": "pypi", "name": "--keep", "idle": 1.5}) == ["--preset=pypi", "--name=--keep", "--idle=1500ms"]
assert flags({"ask": True, "max_tokens": 5000, "max_usd": 1e-5}) == [
    "--ask", "--max-tokens=5000", "--max-usd=0.000010000"]
assert flags({"ask": False, "max_usd": 0.1 + 0.2}) == ["--max-usd=0.300000000"]
raises(StartError, Sandbox, max_tokens="lots").match("--max-tokens")
raises(TypeError, Sandbox, preset="pypi").match("no option 'preset'")
raises(TypeError, Sandbox, image=["a", "b"])
""").stdout
    assert set(re.findall(r"--[\w-]+", used)) == set(re.findall(r"--[\w-]+", lines)) - {"--json"}


def test_commands(any_site):
    run_python(any_site, r"""
with Sandbox(env={"A": "--b"}, idle=60, memory="unlimited", tmp_size=1 << 26) as box:
    result = box.run("echo $A $C; pwd >&2; exit 3", cwd="/tmp", env={"C": "d"})
    assert (result.stdout, result.stderr, result.exit_code) == ("--b d\n", "/tmp\n", 3), result
    data = random.Random(1).randbytes(3 << 20)
    assert box.run(["cat"], input=data).stdout_bytes == data
    assert box.run(["true"], input=data).status == "success"
    assert box.run("sleep 9", timeout=0.1).status == "timeout"
    raises(CommandError, box.run, ["absent"], check=True).match("absent")
    for wrong in [], ["a\0"], ["a" * (9 << 20)]:
        raises(ValueError, box.run, wrong)
    for wrong in None, b"x":
        raises(TypeError, box.run, "env", env={"HOME": wrong}).match("HOME must be a string")
    pieces = []
    box.run(r"cat; printf '\303'; sleep 0.1; printf '\251\303'", input="a", on_stdout=pieces.append)
    assert "".join(pieces) == "aé\ufffd", pieces
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(8) as threads:
        echoes = threads.map(lambda n: box.run(["cat"], input=data[n:n * 5000]).stdout_bytes, range(64))
        assert list(echoes) == [data[n:n * 5000] for n in range(64)]
raises(SandboxGoneError, box.run, "true")
""")


def test_background_commands_and_ports(site):
    run_python(site, r"""
import socket, urllib.request
with Sandbox(publish=8000) as box:
    process = box.spawn(["cat"])
    process.write("x")
    assert next(process.stream()) == ("stdout", "x")
    raises(TimeoutError, process.wait, 0.01)
    raises(ValueError, process.signal, 0)
    process.signal(signal.SIGTERM)
    assert (process.wait().exit_code, process.wait().stdout) == (143, "x")
    # Nothing asks for this output, and the server must start all the same.
    with box.spawn("head -c 4M /dev/zero; exec python3 -m http.server -b 127.0.0.1 8000") as server:
        server.end_input()
        raises(ValueError, server.write, "late")
        eventually(lambda: subprocess.run(["curl", "-fso/dev/null", box.url(8000)]).returncode == 0)
    assert server.wait().exit_code == 143
    raises(ValueError, box.port, 8001).match("not published")
""")


def test_credentials_refusals_and_messages(site, origin):
    (site.work / ".env").write_text("KEY=value\n")
    result = run_python(site, f"""
with Sandbox(config=os.environ["POLICY"], ro=".") as box:
    box.run("curl -fsS https://{HOST}/", check=True)
    result = box.run("curl -fsS https://{OTHER}/")
    assert "{OTHER}" in result.denied[0]["request"] and "{OTHER}" in result.advice, result
    python = box.interpreter()
    for _ in range(2):
        assert "{OTHER}" in python.run("import os; os.system('curl -s https://{OTHER}/')").advice
        assert python.run("1").denied == []
    next(box.spawn("curl -s https://unseen.test/; echo tried; sleep 600").stream())
""")
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    assert ".env" in result.stderr and "unseen.test" in result.stderr


def test_exceptions_end_the_command_and_not_the_sandbox(site):
    run_python(site, """
with Sandbox() as box:
    script = "echo $$ > pid; echo started; exec sleep 9"
    raises(ZeroDivisionError, box.run, script, on_stdout=lambda _: 1 / 0)
    assert box.run("kill -0 $(cat pid)").exit_code == 1
    raises(KeyboardInterrupt, box.run, script, on_stdout=lambda _: signal.raise_signal(signal.SIGINT))
    assert box.run("kill -0 $(cat pid)").exit_code == 1
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    chance = random.Random(2)
    data = chance.randbytes(300000)
    for _ in range(60):
        with raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 0.01))
            for _ in range(1000):
                assert box.run(["cat"], input=data).stdout_bytes == data
    box._session._reader = threading.get_ident()  # as an interruption leaves it, once in some thousand
    assert box.run(["cat"], input=data).stdout_bytes == data
""")


def test_keeping_joining_and_errors(site):
    run_python(site, r"""
with Sandbox(keep=True, name="kept", idle=20) as box:
    box.run("echo a > f")
with Sandbox.connect("kept") as box, Sandbox.connect(box.id) as other:
    process = other.spawn("cat f; sleep 9")
    next(process.stream())
    box.kill()
    assert raises(SandboxGoneError, process.wait).value.result.stdout == "a\n"
    raises(SandboxGoneError, other.run, "true")
raises(StartError, Sandbox.connect, "kept")
with Sandbox(keep=True, idle=20, env={"PATH": None}) as box:
    pass
assert box.id in listed()
box.kill()
assert not listed()
box.kill()
raises(ValueError, Sandbox.connect, "--new").match("'--new'")
raises(StartError, Sandbox, presets="nonesuch").match("nonesuch")
os.environ["PATH"] = os.getcwd()
raises(NotInstalledError, Sandbox)
with open("netpolicy", "w") as later_release:
    later_release.write('''#!/bin/sh\necho '{"type":"ready","protocol":2}'; read -r _''')
os.chmod("netpolicy", 0o755)
raises(ProtocolError, Sandbox).match("protocol 2")
""")


def test_a_killed_program_leaves_no_sandbox_even_if_its_fork_lives(site):
    program = site.start(*python_command(site, """
pool, box = Pool(2, runtime="native"), Sandbox()
taken = pool.take()
eventually(lambda: pool.ready == 2)
if os.fork() == 0:
    raises(SandboxGoneError, box.run, "true").match("fork")
    box.close()
    print(len(listed()))
os.close(1)
sys.stdin.read()
"""), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert program.process.stdout.readline() == b"4\n", program.log
    program.process.kill()
    wait_for(lambda: not json.loads(site.run("netpolicy", "list", "--json").stdout)["sandboxes"])
    program.process.communicate()


def test_interpreter(site):
    run_python(site, r"""
with Sandbox() as box:
    python = box.interpreter()
    assert python.run("x = 6; print(x)").stdout == "6\n"
    assert python.run("while True: pass", timeout=0.1).status == "timeout"
    assert python.run("import os; os.system('sleep 30')", timeout=0.1).status == "timeout"
    assert python.run("x * 7").value == "42"
    died = python.run("print('last'); os._exit(1)")
    assert (died.status, died.stdout) == ("died", "last\n")
    assert python.run("x").error["name"] == "NameError"
    assert "64 MiB" in python.run("while True: print('x' * 1000000)", timeout=20).error["message"]
    raises(SandboxError, box.interpreter("absent").run, "1").match("cannot run absent")
    box.files.write("token.py", "raise SystemExit(9)")
    box.files.write("own.py", "VALUE = 7")
    assert box.interpreter().run("import own; own.VALUE").value == "7"
""")


def test_a_cancelled_call_keeps_the_variables_or_the_next_one_is_told(site):
    run_python(site, r"""
async def cancel(python, code, delay):
    with raises(asyncio.TimeoutError):
        await asyncio.wait_for(python.run(code), delay)

async def main():
    async with AsyncSandbox() as box:
        python = box.interpreter()
        await python.run("import signal, time; x = 1")
        for turn in range(100):
            await cancel(python, "time.sleep(9)" + " " * (turn % 10 == 9) * (3 << 20), turn / 50000)
            assert (await python.run("x")).value == "1", turn
        await cancel(python, "signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(9)", 1)
        assert [(await python.run("1")).status for _ in range(2)] == ["died", "success"]
        await box.run("pkill -STOP -x python3", check=True)
        await cancel(python, " " * (3 << 20), 0.2)
        assert (await python.run("1")).status == "died"
asyncio.run(main())
""")


def test_kill_ends_what_a_command_left_and_nothing_else(site):
    run_python(site, r"""
with Sandbox() as box:
    box.run("sleep 31 &")
    with box.spawn("setsid sleep 32 & until pgrep -fx 'sleep 32'; do :; done") as process:
        assert process.wait().exit_code == 0 and box.run("pgrep -cx sleep").stdout == "2\n"
    assert box.run("pgrep -ax sleep").stdout.split()[1:] == ["sleep", "31"]
    for serial in [], ["0"], ["x"], ["999"], ["1", "1"]:
        assert "earlier command" in box.run(["netpolicy:end", *serial]).failure
""")


@pytest.mark.engine
def test_a_full_sandbox_is_not_gone(site):
    run_python(site, r"""
with Sandbox(pids="unlimited") as box:
    processes = [box.spawn(["cat"]) for _ in range(512)]
    assert "most at once" in box.run("true").failure
    with Sandbox.connect(box.id) as other:
        assert "most at once" in other.run("true").failure
        processes[0].kill()
        assert other.run("true").status == "success"
""")


def test_a_sandboxs_own_time_limit_is_its_end(site):
    run_python(site, r"""
with Sandbox(timeout=1.5) as box:
    for wrong, kind in ("\udc80", UnicodeEncodeError), (5, TypeError):
        raises(kind, box.run, "cat", input=wrong, on_stdout=print)
    result = raises(SandboxGoneError, box.run, "echo part; sleep 30").value.result
    assert (result.stdout, result.status) == ("part\n", "timeout")
""")


def test_files(site):
    run_python(site, """
with Sandbox() as box:
    data = os.urandom(3 << 20)
    box.files.write("-a/b", data, 0o600)
    assert box.files.read("-a/b") == data
    assert [(entry.name, entry.size, entry.mode) for entry in box.files.list("-a")] == [("b", len(data), 0o600)]
    raises(IsADirectoryError, box.files.read, "-a")
    assert raises(FileNotFoundError, box.files.stat, "c").value.filename == "c"
    box.files.mkdir("-a/d")
    assert box.files.stat("-a/d").type == "folder"
    box.files.remove("-a")
    assert not box.files.exists("-a")
""")


def test_folders_go_out_and_in(site):
    run_python(site, """
with Sandbox() as box:
    box.run("mkdir -p ./-a/d; echo text > ./-a/b", check=True)
    raises(SandboxError, box.files.download, "-a", "small", max_size=2).match("max-size")
    box.files.download("-a", "-x:y", max_size="1M")
    box.files.upload("-x:y", "e")
    assert box.files.read("e/b") == b"text\\n" and box.files.stat("e/d").type == "folder"
    raises(SandboxError, box.files.upload, "absent").match("absent")
    raises(ValueError, box.files.upload, "").match("empty")
    raises(ValueError, box.files.download, "e", "").match("empty")
""")


def test_a_write_that_is_cut_short_keeps_the_old_content(site):
    run_python(site, """
from credproxy._process import Process
with Sandbox() as box:
    box.files.write("f", "é")
    write = Process.write
    Process.write = lambda process, data: write(process, data[:2])
    raises(OSError, box.files.write, "f", "new content")
    assert box.files.read_text("f") == "é"
""")


def test_an_image_and_its_snapshot(site, busybox_image):
    run_python(site, f"""
with Sandbox(image="{busybox_image}") as box:
    box.files.write("/made", "é")
    assert box.snapshot("prepared").startswith("sha256:")
with Sandbox(image="prepared") as box:
    assert box.files.read_text("/made") == "é"
""")


def test_asyncio(site):
    run_python(site, r"""
async def cancel(call, started):
    task = asyncio.ensure_future(call)
    while not await started():
        assert not task.done(), task
    task.cancel()
    with raises(asyncio.CancelledError):
        await task

async def main():
    async with AsyncSandbox() as box:
        # They end only if all of them run at once.
        await asyncio.gather(*(box.run(f"touch /tmp/n{n}; until [ $(ls /tmp/n* | wc -l) = 16 ]; do sleep .3; done",
                                       timeout=20, check=True) for n in range(16)))
        await cancel(box.run("echo $$ > p; mv p pid; exec sleep 30"), lambda: box.files.exists("pid"))
        assert (await box.run("kill -0 $(cat pid)")).exit_code == 1
        heard = asyncio.Queue()
        async def listen(text):
            await heard.put(text)
            await asyncio.sleep(30)
        await cancel(box.run("echo a; sleep 30", on_stdout=listen), heard.get)
        python = box.interpreter()
        await cancel(python.run("import time; x = 1; open('ran', 'w').close(); time.sleep(30)"),
                     lambda: box.files.exists("ran"))
        assert (await python.run("x")).value == "1"
        async with python as same:
            assert (await same.run("x")).value == "1"
        assert (await python.run("x")).error["name"] == "NameError"
        async with box.spawn(["cat"]) as process:
            await process.write("é")
            await process.end_input()
            assert [pair async for pair in process.stream()] == [("stdout", "é")]
        for delay in 0, 0.005, 0.02:
            await cancel(AsyncSandbox().__aenter__(), lambda: asyncio.sleep(delay / 10, True))
        eventually(lambda: listed() == {box.id})
    assert not listed()

asyncio.run(main())
""")


@pytest.mark.parametrize("runtime", ["native", "gvisor"])
def test_a_pool_hands_out_each_sandbox_once_and_replaces_dead_ones(site, runtime):
    run_python(prepare_for_gvisor(site) if runtime == "gvisor" else site, f"""
import credproxy._pool
with Pool(2, {"runtime='native'" if runtime == "native" else ""}) as pool:
    with pool.take(files={{"a/b": "text"}}, env={{"A": "1"}}) as box:
        assert box.run("cat a/b; echo $A $B", env={{"B": "2"}}).stdout == "text1 2\\n"
        assert (box.run("uname -r").stdout.strip() == os.uname().release) == {runtime == "native"}
    eventually(lambda: pool.ready == 2)
    dead = listed()
    assert len(dead) == 2 and box.id not in dead
    for name in dead:
        subprocess.run(["netpolicy", "kill", name], check=True)
    credproxy._pool.CHECK_SECONDS = 0.1
    box = pool.take()
    assert box.id not in dead and box.run("ls; echo $A").stdout == "\\n"
assert not listed()
raises(SandboxError, pool.take).match("closed")
""")


def test_a_pool_serves_those_who_wait_without_a_pause(site):
    run_python(site, """
import concurrent.futures, credproxy._pool
credproxy._pool.CHECK_SECONDS = 1000
with Pool(1, runtime="native") as pool, concurrent.futures.ThreadPoolExecutor(6) as threads:
    assert len(set(threads.map(lambda _: pool.take(timeout=20).id, range(6)))) == 6
""")


def test_a_pool_mends_itself_reports_failures_and_refuses_mounts(site):
    run_python(site, """
import credproxy._pool, pathlib
credproxy._pool.CHECK_SECONDS = 0.1
policy = pathlib.Path("../pool.yaml")
policy.write_text("sandbox: {pids: unlimited}")
with Pool(1, runtime="native", config=policy) as pool:
    [first] = listed()
    subprocess.run(["netpolicy", "kill", first], check=True)
    eventually(lambda: listed() - {first} and pool.ready)
    policy.write_text("sandbox: {ro: [work]}")
    pool.take().close()
    raises(StartError, pool.take).match("the policy mounts " + os.getcwd())
    raises(StartError, Pool, runtime="native", config=policy)
    policy.write_text("sandbox: {pids: unlimited}")
    eventually(lambda: pool.ready)
raises(ValueError, Pool, ro=".").match("take")
assert not listed()
""")
