"""What is hidden or read-only within a mount, and the rules behind the mounts."""

import ctypes
import errno
import os
import socket
import subprocess

import pytest
from support.checkout import Checkout, await_covers, end, tell


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
def test_env_files_look_empty_unless_committed_or_named(any_site, flag):
    checkout = Checkout(any_site)
    checkout.outside("mkdir app; for f in .env app/.env.local .env.example .env.test; do echo $f > $f; done; "
                     "git add .env.test; git commit -qm env")
    script = "cat .env app/.env.local .env.example .env.test"
    assert any_site.shell(script, flag, ".").stdout.split() == [".env.example", ".env.test"]
    assert any_site.shell(script, flag, ".", "--ro", ".env").stdout.split() == [".env", ".env.example", ".env.test"]
    assert any_site.shell("git diff HEAD", flag, ".", status=0).stdout == ""


def test_one_run_cannot_uncover_an_env_file_for_the_next(any_site):
    checkout = Checkout(any_site)
    checkout.outside("mkdir a b; echo key | tee .env a/.env b/.env")
    checkout.inside("git add -f .env; mv a node_modules; chmod 0 b")
    assert checkout.inside("chmod 700 b; cat .env node_modules/.env b/.env").stdout == ""
    assert checkout.outside("cat .env node_modules/.env b/.env") == "key\n" * 3


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
def test_a_folder_made_to_look_like_gits_still_has_its_env_files_covered(site, flag):
    checkout = Checkout(site)
    checkout.outside("mkdir a; echo key | tee .env a/.env")
    checkout.inside("git init -q new; mv a new/.git/objects; mkdir objects refs; touch HEAD")
    assert site.shell("cat .env new/.git/objects/a/.env file", flag, ".").stdout == "one\n"


def test_git_cannot_add_the_empty_file_that_stands_in_for_a_secret(site):
    checkout = Checkout(site)
    checkout.outside("mkdir 'a [b]'; echo key | tee .env 'a [b]/.env'")
    checkout.inside("touch new; git add -A; git commit -qm all")
    assert checkout.outside("git ls-files") == "file\nnew\n"


@pytest.mark.parametrize("init, setting", [("", "a.b c"), ("--object-format=sha256", "a.b c"),
                                           ("", "core.splitIndex true"), ("", "index.version 4")])
def test_a_tracked_env_file_shows_what_is_committed(any_site, init, setting):
    checkout = Checkout(any_site, init=init)
    checkout.outside(f"git config {setting}; rm .git/index; mkdir app; echo A=1 | tee .env app/.env; git add .; "
                     "git commit -qm env; echo KEY=local | tee -a .env app/.env")
    assert any_site.shell("cat .env", "--ro", ".", cwd=any_site.work / "app").stdout == "A=1\n"
    assert checkout.inside("cat .env app/.env; echo two > file; git commit -qam work; git reset -q --hard"
                           ).stdout == "A=1\n" * 2
    assert checkout.outside("git show HEAD:.env HEAD:app/.env HEAD:file; cat .env; git fsck --no-dangling").split() == [
        "A=1", "A=1", "two", "A=1", "KEY=local"]


@pytest.mark.parametrize("flag", ["--ro", "--rw", "--copy"])
def test_a_key_that_is_only_staged_is_not_shown_and_the_user_is_told_that_git_has_it(site, flag):
    checkout = Checkout(site, flag)
    checkout.outside("echo A=1 > .env; git add .env; git commit -qm env; echo key | tee -a .env .env.new; git add .")
    result = checkout.inside("cat .env*")
    assert result.stdout == "A=1\n" and ".env, .env.new: git in the sandbox could read what you have" in result.stderr


def test_a_cover_is_never_committed(any_site):
    checkout = Checkout(any_site)
    checkout.outside("""mkdir private; echo 1 | tee .env .mcp.json private/a private/b; git add .; git commit -qm one
        git checkout -qb other; echo 2 > .mcp.json; git commit -qam two; git checkout -q main; echo 2 > .env
        git update-index --skip-worktree private/b""")
    launcher = checkout.start("true", "--hide", "private")
    for step in "commit -qam env", "checkout -q other", "merge -q main --no-edit", "checkout -q main":
        # Git reads a file just after writing it, which ends the sandbox unless the watcher has run in between.
        checkout.outside(f"nice -n 19 git {step}")
        await_covers(launcher, any_site)
    tell(launcher, "echo a > file; git add -A; git commit -qam a; git reset -q other; echo b > file; git commit -qam b")
    assert end(launcher) == 0
    assert checkout.outside("git show HEAD:.env HEAD:.mcp.json HEAD:private/a HEAD:file") == "2\n2\n1\nb\n"
    assert checkout.outside("git ls-files -v | grep ^S") == "S private/b\n"


def test_an_env_file_that_the_sandbox_made_stays_usable_until_the_user_edits_it(any_site):
    checkout = Checkout(any_site)
    assert checkout.notices("echo A=1 > .env; echo B=2 >> .env") == [("changed", ".env")]
    assert checkout.inside("echo C=3 >> .env; sed -i /B/d .env; cat .env").stdout == "A=1\nC=3\n"
    assert any_site.shell("cat .env", "--ro", ".").stdout == "A=1\nC=3\n"
    checkout.outside("echo KEY=mine >> .env")
    assert checkout.inside("cat .env").stdout == ""


def test_an_env_file_that_was_shown_once_by_name_is_hidden_again(site):
    checkout = Checkout(site)
    checkout.outside("echo key > .env")
    assert checkout.inside("sed -i s/key/keys/ .env; cat .env", "--rw", ".env").stdout == "keys\n"
    assert checkout.inside("cat .env").stdout == ""


def test_secrets_in_a_gated_folder_are_hidden(any_site):
    checkout = Checkout(any_site)
    checkout.outside("mkdir -p .devcontainer .claude/private; echo key | tee .devcontainer/.env .claude/private/a")
    script = "cat .devcontainer/.env; ls .claude/private; cat .claude/private/a || mv .devcontainer/.env x || true"
    assert checkout.outside("cat .devcontainer/.env .claude/private/a") == "key\nkey\n"
    assert checkout.inside(script, "--hide", ".claude/private").stdout == ""
    assert checkout.outside("cat .devcontainer/.env") == "key\n"


def test_an_ignored_folder_can_be_removed_with_what_is_covered_in_it(any_site):
    checkout = Checkout(any_site)
    checkout.outside("""echo dist > .gitignore; mkdir -p app dist/a/.vscode node_modules/q; mkfifo dist/pipe
        echo key | tee app/.env dist/a/.env dist/.env.local node_modules/q/.env dist/a/.vscode/tasks.json
        git clone -q . node_modules/cloned; git -C node_modules/cloned config http.extraHeader key""")
    result = checkout.inside("""cat app/.env dist/a/.env node_modules/q/.env; rm $PWD/dist/.env.local
        python3 -c 'import shutil; shutil.rmtree("dist")'; rm -rf node_modules
        mkdir -p dist/a; echo own > dist/a/.env; cat dist/a/.env; if rm app/.env; then exit 1; fi""")
    assert result.stdout == "own\n" and checkout.outside("ls; cat app/.env").split() == ["app", "dist", "file", "key"]


def test_npm_ci_replaces_a_dependency_that_has_an_env_file(site):
    site.run("sh", "-ec", """mkdir package; echo '{"name":"q","version":"1.0.0"}' > package/package.json
        echo PORT=1 > package/.env; tar czf q.tgz package; rm -r package; echo '{"name":"p"}' > package.json
        npm install --offline --no-audit ./q.tgz""")
    result = site.shell("cat node_modules/q/.env; npm ci --offline --silent && cat node_modules/q/.env", "--rw", ".")
    assert (result.returncode, result.stdout) == (0, "PORT=1\n"), result.stderr


def test_hide(any_site):
    any_site.run("sh", "-c", "mkdir -p a/private; echo text | tee a/private/x note")
    script = "cat a/private/x note; mv a b; ls /usr/share/doc | head -1 | wc -l"
    assert any_site.shell(script, "--ro", ".").stdout == "text\ntext\n1\n"
    any_site.set_policy(sandbox={"hide": ["work/note", "absent", "/usr/share/doc"]})
    assert any_site.shell(script, "--rw", ".", "--hide", "a/private").stdout == "0\n"
    assert (any_site.work / "a/private/x").exists()
    assert "cannot hide 'typo'" in any_site.refused_launch("--hide", "typo")


def test_a_mounted_home_shows_no_credentials(site):
    home = site.environment["HOME"] = str(site.make_folder("home"))
    site.environment["XDG_CONFIG_HOME"] = site.environment["XDG_STATE_HOME"] = str(site.folder)
    site.run("sh", "-c", "cd; mkdir .ssh; echo key | tee .ssh/id .netrc .bashrc")
    assert site.shell(f"cd {home}; cat .ssh/id .netrc; echo x > .bashrc; cat .bashrc", "--rw", home).stdout == "key\n"
    assert site.shell(f"cat {home}/.ssh/id", "--ro", f"{home}/.ssh").stdout == "key\n"


def test_home_is_kept_between_runs(any_site):
    any_site.shell("mkdir ~/.claude; echo kept > ~/.claude/state; echo A=1 > ~/.env", "--home", "agent")
    assert any_site.shell("cat ~/.claude/state ~/.env", "--home", "agent").stdout == "kept\nA=1\n"
    assert any_site.shell("ls -A ~", status=0).stdout == ""


CONNECT = "import socket, sys; sys.stdin.read(); print(socket.socket(socket.AF_UNIX).connect_ex('socket'))"


def has_landlock_for_sockets():
    return ctypes.CDLL(None).syscall(444, None, 0, 1) >= 9


def test_a_hosts_socket_in_a_mount_cannot_be_reached(any_site):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(any_site.work / "socket"))
        server.listen()
        os.chmod(any_site.work / "socket", 0o777)
        assert any_site.run("/usr/bin/python3", "-c", CONNECT).stdout == "0\n"
        error = int(any_site.netpolicy("run", "--ro", ".", "python3", "-c", CONNECT).stdout)
    assert error == (errno.EACCES if has_landlock_for_sockets() else errno.ECONNREFUSED)


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
def test_a_hosts_socket_made_after_the_launch_cannot_be_reached(any_site, flag):
    if not has_landlock_for_sockets():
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
    site.shell(script, status=0)
    assert "/tmp/true: Permission denied" in site.shell(script, "--noexec", status=126).stderr


def test_only_listed_commands_run(any_site):
    memory = "import os; f = os.memfd_create(''); os.write(f, open('/bin/true', 'rb').read()); os.execve(f, ['x'], {})"
    script = f'cp /bin/true /tmp; for c in /bin/true /tmp/true "cp --version"; do $c > /dev/null; echo $?; done; ' \
             f'python3 -c "{memory}"; echo $?'
    assert any_site.shell(script).stdout.split() == ["0"] * 4
    any_site.set_policy(sandbox={"commands": ["sh", "cp", "/usr/bin/python3"]})
    assert any_site.shell(script).stdout.split() == ["126", "126", "0", "1"]
    any_site.netpolicy("run", "ls", status=126)
    any_site.set_policy(sandbox={"commands": ["absent"]})
    assert "there is no absent in the sandbox" in any_site.refused_launch()


def test_a_command_in_an_unmounted_folder_names_the_flag(site):
    site.run("sh", "-c", "mkdir -p ../nvm/v1/bin ../venv/bin; cp /bin/echo ../nvm/v1/bin/say; "
                         "printf '#!%s/nvm/v1/bin/say' $HOME > ../venv/bin/tool; chmod +x ../venv/bin/tool")
    site.environment["PATH"] += f":{site.folder}/venv/bin"
    result = site.netpolicy("run", "--no-tools", "tool", status=127)
    flags = f"--ro {site.folder}/venv --ro {site.folder}/nvm/v1"
    assert result.stderr.endswith(f"add {flags}\n")
    for given in [], ["--no-tools", *flags.split()]:
        assert site.netpolicy("run", *given, "tool").stdout == f"{site.folder}/venv/bin/tool\n"


def test_the_hosts_details_are_out_of_view(site):
    assert site.run("cat", "/proc/cmdline").stdout
    assert site.shell("cat /proc/cmdline /proc/keys; ls /sys /home /root").stdout == (
        "/home:\nsandbox\n\n/sys:\ndevices\n")
