"""What is hidden or read-only within a mount, and the rules behind the mounts."""

import ctypes
import errno
import os
import socket
import subprocess

import pytest
from test_git_guard import Checkout


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
def test_env_files_look_empty_unless_committed_or_named(any_site, flag):
    checkout = Checkout(any_site)
    checkout.outside("mkdir app; for f in .env app/.env.local .env.example .env.test; do echo $f > $f; done; "
                     "git add .env.test; git commit -qm env")
    script = "cat .env app/.env.local .env.example .env.test"
    assert any_site.shell(script, flag, ".").stdout.split() == [".env.example", ".env.test"]
    assert any_site.shell(script, flag, ".", "--ro", ".env").stdout.split() == [".env", ".env.example", ".env.test"]
    assert any_site.shell("git status --short", flag, ".").stdout == checkout.outside("git status --short")


def test_one_run_cannot_uncover_an_env_file_for_the_next(any_site):
    checkout = Checkout(any_site)
    checkout.outside("mkdir a b; echo key | tee .env a/.env b/.env")
    checkout.inside("git add .env; mv a node_modules; chmod 0 b")
    assert any_site.shell("chmod 700 b; cat .env node_modules/.env b/.env", "--rw", ".").stdout == ""
    assert checkout.outside("cat .env node_modules/.env b/.env") == "key\n" * 3


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
def test_a_folder_made_to_look_like_gits_still_has_its_env_files_covered(site, flag):
    checkout = Checkout(site)
    checkout.outside("mkdir a; echo key | tee .env a/.env")
    checkout.inside("git init -q new; mv a new/.git/objects; mkdir objects refs; touch HEAD")
    assert site.shell("cat .env new/.git/objects/a/.env file", flag, ".").stdout == "one\n"


def test_settings_that_run_code_are_read_only_and_new_ones_are_disabled(any_site):
    any_site.run("sh", "-c", "mkdir .vscode; echo old | tee .vscode/tasks.json .mcp.json")
    script = "echo new > .vscode/tasks.json; echo new > .mcp.json; mv .vscode v; mkdir .claude; echo new > .claude/s"
    result = any_site.shell(script, "--rw", ".")
    assert any_site.run("sh", "-c", "cat .vscode/* .mcp.json; ls -A").stdout.split() == [
        "old", "old", ".claude.disabled", ".mcp.json", ".vscode"]
    assert ".claude to .claude.disabled" in result.stderr
    any_site.shell(script, "--rw", ".", "--rw", ".vscode")
    assert (any_site.work / ".vscode/tasks.json").read_text() == "new\n"


def test_hide(any_site):
    any_site.run("sh", "-c", "mkdir -p a/private; echo text | tee a/private/x note")
    script = "cat a/private/x note; mv a b; ls /usr/share/doc | head -1 | wc -l"
    assert any_site.shell(script, "--ro", ".").stdout == "text\ntext\n1\n"
    any_site.set_policy(sandbox={"hide": ["work/note", "absent", "/usr/share/doc"]})
    assert any_site.shell(script, "--rw", ".", "--hide", "a/private").stdout == "0\n"
    assert (any_site.work / "a/private/x").exists()
    assert "cannot hide 'typo'" in any_site.shell("true", "--hide", "typo").stderr


def test_a_mounted_home_shows_no_credentials(site):
    home = site.environment["HOME"] = str(site.make_folder("home"))
    site.environment["XDG_CONFIG_HOME"] = site.environment["XDG_STATE_HOME"] = str(site.folder)
    site.run("sh", "-c", "cd; mkdir .ssh; echo key | tee .ssh/id .netrc .bashrc")
    assert site.shell(f"cd {home}; cat .ssh/id .netrc; echo x > .bashrc; cat .bashrc", "--rw", home).stdout == "key\n"
    assert site.shell(f"cat {home}/.ssh/id", "--ro", f"{home}/.ssh").stdout == "key\n"


def test_home_is_kept_between_runs(any_site):
    any_site.shell("mkdir ~/.claude; echo kept > ~/.claude/state; echo A=1 > ~/.env", "--home", "agent")
    assert any_site.shell("cat ~/.claude/state ~/.env", "--home", "agent").stdout == "kept\nA=1\n"
    assert any_site.shell("ls -A ~").stdout == ""


CONNECT = "import socket, sys; sys.stdin.read(); print(socket.socket(socket.AF_UNIX).connect_ex('socket'))"


def test_a_hosts_socket_in_a_mount_cannot_be_reached(any_site):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(any_site.work / "socket"))
        server.listen()
        os.chmod(any_site.work / "socket", 0o777)
        assert any_site.run("/usr/bin/python3", "-c", CONNECT).stdout == "0\n"
        assert int(any_site.netpolicy("run", "--ro", ".", "python3", "-c", CONNECT).stdout)


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
def test_a_hosts_socket_made_after_the_launch_cannot_be_reached(any_site, flag):
    if ctypes.CDLL(None).syscall(444, None, 0, 1) < 9:
        pytest.skip("needs Landlock ABI 9")
    launcher = any_site.start("netpolicy", "run", flag, ".", "python3", "-uc", f"print(); {CONNECT}",
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert launcher.process.stdout.readline() == b"\n"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(any_site.work / "socket"))
        server.listen()
        any_site.own(any_site.work / "socket").chmod(0o777)
        assert any_site.run("/usr/bin/python3", "-c", CONNECT).stdout == "0\n"
        assert int(launcher.process.communicate(b"")[0]) == errno.EACCES


def test_private_sockets_and_shared_memory_work(any_site):
    program = """
import asyncio, multiprocessing, socket
with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:
    print(pool.map(abs, manager.list([-1]))[0])
server = socket.socket(socket.AF_UNIX)
server.bind("socket")
server.listen()
asyncio.run(asyncio.open_unix_connection("socket"))
"""
    result = any_site.netpolicy("run", "--rw", ".", "python3", "-c", program)
    assert (result.returncode, result.stdout) == (0, "1\n"), result.stderr


def test_noexec(site):
    script = "cp /bin/true /tmp; /tmp/true"
    assert (site.shell(script).returncode, site.shell(script, "--noexec").returncode) == (0, 126)


def test_only_listed_commands_run(any_site):
    memory = "import os; f = os.memfd_create(''); os.write(f, open('/bin/true', 'rb').read()); os.execve(f, ['x'], {})"
    script = f'cp /bin/true /tmp; for c in /bin/true /tmp/true "cp --version"; do $c > /dev/null; echo $?; done; ' \
             f'python3 -c "{memory}"; echo $?'
    assert any_site.shell(script).stdout.split() == ["0"] * 4
    any_site.set_policy(sandbox={"commands": ["sh", "cp", "/usr/bin/python3"]})
    assert any_site.shell(script).stdout.split() == ["126", "126", "0", "1"]
    assert any_site.netpolicy("run", "ls").returncode == 126
    any_site.set_policy(sandbox={"commands": ["absent"]})
    assert "there is no absent in the sandbox" in any_site.shell("true").stderr


def test_a_command_in_an_unmounted_folder_names_the_flag(site):
    site.run("sh", "-c", "mkdir -p ../nvm/v1/bin ../venv/bin; cp /bin/echo ../nvm/v1/bin/say; "
                         "printf '#!%s/nvm/v1/bin/say' $HOME > ../venv/bin/tool; chmod +x ../venv/bin/tool")
    site.environment["PATH"] += f":{site.folder}/venv/bin"
    result = site.netpolicy("run", "tool")
    flags = f"--ro {site.folder}/venv --ro {site.folder}/nvm/v1"
    assert result.returncode == 127 and result.stderr.endswith(f"add {flags}\n")
    assert site.netpolicy("run", *flags.split(), "tool").stdout == f"{site.folder}/venv/bin/tool\n"


def test_the_hosts_details_are_out_of_view(site):
    assert site.run("cat", "/proc/cmdline").stdout
    assert site.shell("cat /proc/cmdline /proc/keys; ls /sys /home /root").stdout == "/home:\nsandbox\n"
