"""`netpolicy cp`."""

import os
import random
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest
from support.gvisor import GVISOR, prepare_for_gvisor
from support.site import output_of
from support.waiting import wait_for

TREE = r"""mkdir -p tree/empty tree/a/b tree/shut; cd tree; echo one > a/b/one; : > none; echo x > shut/x
    head -c 700000 /dev/urandom > large; echo odd > "$(printf 'a: \n\377\033[2J')"; echo x > -rf
    truncate -s 9M sparse; echo middle >> sparse; truncate -s 20M sparse
    ln -s a/b/one near; ln -s /etc/passwd far; ln -s nowhere dangling
    chmod 751 large; chmod 400 none; chmod 555 shut; touch -d '2001-02-03 04:05:06.789' a/b/one a empty"""


def cp(site, *arguments, status=0, **options):
    return site.run("netpolicy", "cp", *arguments, status=status, **options).stderr


def on_host(site, script):
    return output_of(site.run("sh", "-ec", script))


def inside(site, script):
    return output_of(site.exec("box", f"set -e; {script}"))


def describe(top):
    def facts(path):
        status = path.lstat()
        if path.is_symlink():
            return os.readlink(path)
        return status.st_mode, status.st_mtime_ns, path.is_file() and path.read_bytes()
    return {path.relative_to(top): facts(path) for path in [top, *top.rglob("*")]}


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def check_round_trip(site):
    on_host(site, TREE)
    assert cp(site, "tree", "box:") == "" and cp(site, "box:tree", "back") == ""
    assert describe(site.work / "back") == describe(site.work / "tree")
    assert cp(site, "-", "box:tree/large", input="bytes") == ""
    assert output_of(site.run("netpolicy", "cp", "box:tree/large", "-")) == "bytes"
    cp(site, "box:tree/large", ".")
    assert stat.S_IMODE((site.work / "large").stat().st_mode) == 0o751


@pytest.fixture
def box(site):
    site.stay("--name", "box", "--tmp-size", "8M")
    return site


def test_a_tree_comes_back_as_it_went(any_site):
    any_site.stay("--name", "box")
    check_round_trip(any_site)
    assert (any_site.work / "back/sparse").stat().st_blocks < 4096


def test_it_needs_no_shell(image_site, shell_less_image):
    image_site.stay("--name", "box", "--image", shell_less_image)
    check_round_trip(image_site)


def test_it_works_under_gvisor(site):
    prepare_for_gvisor(site).stay("--name", "box", *GVISOR)
    check_round_trip(site)
    assert "No such file" in cp(site, "box:missing", ".", status=1)


def test_random_trees_come_back_as_they_went(box):
    chance = random.Random(1)
    folders = [box.make_folder("work/tree")]
    for number in range(300):
        name = bytes(chance.choices(range(48, 256), k=chance.choice([1, 9, 250]))) + b"%d" % number
        path = chance.choice(folders) / os.fsdecode(name)
        if chance.random() < .1:
            path.mkdir()
            folders.append(path)
        else:
            path.write_bytes(chance.randbytes(chance.choice([0, 1, 23, 4096, 4097, 9999, 131072 - number % 50])))
    cp(box, "tree", "box:")
    cp(box, "box:tree", "back")
    assert describe(box.work / "back") == describe(box.work / "tree")


@pytest.mark.parametrize("is_out", [False, True])
def test_the_destination_is_chosen_as_by_cp(box, is_out):
    prepare = "mkdir -p d/s there ours/there; echo 1 > d/s/f; echo 2 > f; echo 3 > a:b; echo 0 | tee old > ours/old"
    on_host(box, prepare)
    inside(box, prepare)
    for source, destination in [
        ("d", "new"), ("d", "new"), ("d/", "there"), ("d/.", "there"), ("d/.", "fresh"), ("d", "slash/"),
        ("f", "there/"), ("f", "old"), ("./a:b", "."), ("f", "missing/"), ("d", "old"), ("f", "missing/f"),
        ("missing", "x"), ("f/", "x"),
    ]:
        status = box.run("cp", "-r", source, f"ours/{destination}").returncode
        operands = (f"box:{source}", f"ours/../got/{destination}") if is_out else (source, f"box:got/{destination}")
        (on_host if is_out else inside)(box, "[ -d got ] || { mkdir -p got/there; echo 0 > got/old; }")
        cp(box, *operands, status=status)
    listing = "find . | sort; grep -r . | sort"
    assert (on_host if is_out else inside)(box, f"cd got; {listing}") == on_host(box, f"cd ours; {listing}")


def test_wrong_calls_are_explained(box):
    for operands in [("a", "b"), ("box:a", "box:b"), ("a:b", "box:")]:
        assert "exactly one side" in cp(box, *operands, status=2)
    assert "no running sandbox" in cp(box, "other:a", ".", status=1)
    assert "a folder is there" in cp(box, "-", "box:", status=1)
    assert "no size" in cp(box, "box:/proc/self/status", ".", status=1)
    on_host(box, "mkfifo pipe")
    assert "pipe, socket or device is there" in cp(box, "box:/etc/passwd", "pipe", status=1)


def test_it_has_the_sandboxs_view_and_rights(site):
    shown = site.make_folder("shown")
    site.write("shown/plain", "plain")
    site.write("shown/.env", "KEY=hidden")
    site.stay("--name", "box", "--ro", shown)
    cp(site, f"box:{shown}", "got")
    assert [(site.work / "got" / name).read_text() for name in ["plain", ".env"]] == ["plain", ""]
    assert "Read-only file system" in cp(site, "got/plain", f"box:{shown}", status=1)
    assert "No such file" in cp(site, f"box:{site.secret_file}", ".", status=1)


def test_secrets_do_not_go_in(site):
    site.serve()
    site.write("work/private", "x")
    site.stay("--name", "box", "--proxy", site.control, "--hide", "private")
    on_host(site, """mkdir ~/.ssh; echo x | tee plain .env .env.example keys ~/.ssh/id; ln ../api.key alias
        ln -s keys .env.local; git init -q r; git -C r remote add o https://u:password@host/; git init -q clean""")
    said = cp(site, site.folder, "box:home")
    arrived = inside(site, "cd home; find .").split()
    assert {"./work/plain", "./work/.env.example", "./work/r/.git/HEAD", "./work/clean/.git/config"} <= {*arrived}
    asked = ["work/.env", "work/keys", ".ssh", "work/r/.git/config"]
    never = ["api.key", "work/alias", "policy.yaml", "state", "work/private"]
    for name in asked + never:
        assert f"./{name}" not in arrived and f"left out {site.folder}/{name}: " in said
    cp(site, "--all", site.folder, "box:all")
    arrived = inside(site, "cd all; find .").split()
    assert [name for name in asked + never if f"./{name}" in arrived] == asked
    cp(site, ".env", "box:")
    for secret in ["alias", next((site.folder / "state").iterdir())]:
        assert "no sandbox may have" in cp(site, "--all", secret, "box:", status=1)
    with site.secret_file.open() as secret:
        assert "the secret 'api'" in cp(site, "-", "box:key", status=1, stdin=secret)


def test_a_secret_that_a_reload_names_does_not_go_in(site):
    site.serve()
    site.stay("--name", "box", "--proxy", site.control)
    later = site.write("later.key", "a-later-secret-value\n")
    cp(site, later, "box:")
    site.set_policy(secrets={"api": {"file": "later.key"}})
    output_of(site.credproxy("reload"))
    wait_for(lambda: "the secret 'api'" in cp(site, later, "box:", status=(0, 1)))


def test_links_from_the_sandbox_are_never_followed(box):
    victim = box.make_folder("victim")
    box.write("victim/file", "mine")
    inside(box, f"mkdir -p 1 2 3/d; ln -s {victim} 1/d; ln -s {victim}/file 1/f; echo x | tee 2/f 3/d/file")
    cp(box, "box:1", "out")
    assert (box.work / "out/d/file").read_text() == "mine"
    for operands in [("box:2/f", "out/f"), ("box:2/f", "out/d"), ("box:2/f", "out/d/file"), ("out/d/", "box:"),
                     ("out/d/file", "box:")]:
        assert "name it directly" in cp(box, *operands, status=1)
    assert "a file or a link is there" in cp(box, "box:3/.", "out", status=1)
    cp(box, "box:2/.", "out")
    assert not (box.work / "out/f").is_symlink()
    assert names(victim) == ["file"] and (victim / "file").read_text() == "mine"


def test_a_named_link_is_followed_in_the_sandbox(box):
    inside(box, f"echo inner > file; ln -s file near; ln -s {box.secret_file} report")
    cp(box, "box:near", ".")
    assert "cannot read report: No such file" in cp(box, "box:report", ".", status=1)
    assert names(box.work) == ["near"] and (box.work / "near").read_text() == "inner\n"


def test_what_the_host_would_obey_does_not_come_out(box):
    inside(box, r"""mkdir -p t/work/.git t/work/.vscode; cd t; touch .bashrc policy.yaml work/.envrc work/.git/config
        touch work/plain; mkfifo "$(printf 'pipe\033[2J')"; chmod 4777 work/plain; chmod 777 work""")
    policy, mode = box.policy.read_text(), box.work.stat().st_mode
    said = cp(box, "box:t/.", box.folder)
    assert said.count("left out") == 6 and "\033" not in said
    assert names(box.work) == ["plain"] and not (box.folder / ".bashrc").exists()
    assert stat.S_IMODE((box.work / "plain").stat().st_mode) == 0o755 and box.work.stat().st_mode == mode
    cp(box, "--all", "box:t/.", box.folder)
    assert (box.work / ".git/config").exists() and (box.folder / ".bashrc").exists()
    assert box.policy.read_text() == policy


@pytest.mark.parametrize("operands", [("box:t/r/.", "r"), ("box:t/.", "."), ("box:t/r/tools", "r")])
def test_what_gits_settings_name_does_not_come_out(box, operands):
    on_host(box, """git init -q r; cd r; git config core.hooksPath tools/hooks; git config include.path ../tools/more
        git config core.fsmonitor '~/work/r/tools/watch'""")
    inside(box, "mkdir -p t/r/tools/hooks; cd t/r/tools; touch hooks/pre-commit more watch plain")
    assert cp(box, *operands).count("git would obey it") == 3
    assert names(box.work / "r/tools") == ["plain"]
    assert cp(box, "--all", *operands) == "" and (box.work / "r/tools/hooks/pre-commit").exists()


def test_keys_on_the_host_survive_a_copy_of_their_stand_ins(site):
    shown = site.make_folder("shown")
    on_host(site, "cd ../shown; mkdir d; echo KEY=1 | tee .env d/keys; ln -s keys d/.env")
    site.stay("--name", "box", "--ro", shown)
    for flags in [], ["--all"]:
        assert "may hold your keys" in cp(site, *flags, f"box:{shown}/.", shown)
        assert (shown / ".env").read_text() == (shown / "d/keys").read_text() == "KEY=1\n"
    cp(site, f"box:{shown}/.env", shown)
    assert (shown / ".env").read_text() == ""


def test_credentials_in_any_of_gits_settings_do_not_go_in(box):
    on_host(box, """git init -q r; git -C r config include.path ../more; touch r/plain
        for file in r/more ~/.gitconfig; do git config -f $file http.extraHeader 'Authorization: x'; done""")
    cp(box, box.folder, "box:home")
    cp(box, "--all", box.folder, "box:all")
    found = inside(box, "grep -rl Authorization all home | sort; ls home/work/r")
    assert found.split() == ["all/.gitconfig", "all/work/r/more", "plain"]


def test_a_checkout_comes_back_whole(box):
    on_host(box, """git init -q r; cd r; echo 1 > f; ln -s f l; git add .
        git -c user.name=a -c user.email=a@b commit -qm one""")
    assert cp(box, "r", "box:") == "" and cp(box, "--all", "box:r", "back") == ""
    assert describe(box.work / "back") == describe(box.work / "r")


@pytest.mark.parametrize("variable", ["HOME", "TMPDIR", "PWD"])
def test_the_callers_own_folders_may_lie_behind_a_link(box, variable):
    on_host(box, "mkdir real; ln -s real link; echo 1 > real/f")
    link = box.work / "link"
    assert "name it directly" in cp(box, link / "f", "box:", status=1)
    box.environment["XDG_STATE_HOME"] = str(box.folder / ".local/state")
    options = {"env": {**box.environment, variable: str(link)}, "cwd": link}
    cp(box, link / "f", "box:", **options)
    cp(box, "box:f", link / "back", **options)
    assert (box.work / "real/back").read_text() == "1\n"
    inside(box, "ln -s /etc link")
    assert "left out" in cp(box, "box:.", box.work, **options) and os.readlink(link) == "real"


def test_a_file_that_is_mounted_by_itself_is_overwritten(site):
    writable, fixed = site.write("writable", "old content"), site.write("fixed", "old")
    site.stay("--name", "box", "--rw", writable, "--ro", fixed, "--tmp-size", "1M")
    cp(site, "-", f"box:{writable}", input="new")
    assert "No space left" in cp(site, "-", f"box:{writable}", input="x" * (2 << 20), status=1)
    assert "Read-only" in cp(site, "-", f"box:{fixed}", input="new", status=1)
    assert (writable.read_text(), fixed.read_text()) == ("new", "old")


def test_size_and_depth_are_bounded(box):
    inside(box, "truncate -s 1000T huge; head -c 2000 /dev/zero > small; mkdir -p $(printf 'd/%.0s' $(seq 300))")
    assert "--max-size" in cp(box, "box:huge", ".", status=1)
    for destination in [".", "-"]:
        assert "--max-size" in cp(box, "--max-size", "1k", "box:small", destination, status=1)
    assert names(box.work) == []
    assert "too deep" in cp(box, "box:d", ".", status=1)


def test_a_failed_write_keeps_the_old_file(box):
    on_host(box, "head -c 9M /dev/zero > large; echo old > old")
    inside(box, "mkdir /tmp/d; echo old > /tmp/d/f; head -c 2M /dev/zero > large")
    assert "cannot write /tmp/d/f: No space left" in cp(box, "large", "box:/tmp/d/f", status=1)
    assert inside(box, "ls -A /tmp/d; cat /tmp/d/f") == "f\nold\n"
    result = box.run("prlimit", "--fsize=1000000", "netpolicy", "cp", "box:large", "old", status=1)
    assert "old: File too large" in result.stderr
    assert names(box.work) == ["large", "old"] and (box.work / "old").read_text() == "old\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_copy_in_leaves_nothing(box, number):
    copier = box.start("netpolicy", "cp", "-", "box:file", stdin=subprocess.PIPE)
    with copier.process.stdin as stream:
        stream.write(b"x" * 300000)
        wait_for(lambda: inside(box, "ls -A"))
        copier.process.send_signal(number)
        assert copier.wait() == -number
    wait_for(lambda: not inside(box, "ls -A"))
    assert ("interrupted" in copier.log) == (number == signal.SIGTERM)


def stop_receiver(copier, folder):
    """Stops it in the middle of the first file in this folder, and returns its pid."""
    deadline = time.monotonic() + 20
    while not (folder.exists() and os.listdir(folder)):
        assert time.monotonic() < deadline, copier.log
    receiver = int(Path(f"/proc/{copier.pid}/task/{copier.pid}/children").read_text())
    os.kill(receiver, signal.SIGSTOP)
    return receiver


@pytest.mark.parametrize("place", ["out/moved", "moved"])
def test_the_receiver_cannot_write_in_a_folder_that_has_left_the_destination(site, place):
    site.stay("--name", "box")
    inside(site, "mkdir -p t/d; head -c 200M /dev/zero > t/d/large")
    copier = site.start("netpolicy", "cp", "box:t", "out")
    receiver = stop_receiver(copier, site.work / "out/d")
    try:
        (site.work / "out/d").rename(site.work / place)
    finally:
        os.kill(receiver, signal.SIGCONT)
    has_left = place == "moved"
    assert copier.wait() == has_left and ("Permission denied" in copier.log) == has_left
    assert (site.work / place / "large").exists() != has_left


@pytest.mark.parametrize("victim", ["sandbox", "cp"])
def test_the_receiver_is_confined_and_cleans_up(site, victim):
    site.stay("--name", "box")
    inside(site, "head -c 200M /dev/zero > large")
    copier = site.start("netpolicy", "cp", "box:large", ".")
    receiver = stop_receiver(copier, site.work)
    try:
        assert Path(f"/proc/{receiver}/environ").read_bytes() == b""
        status = Path(f"/proc/{receiver}/status").read_text()
        assert "Seccomp:\t2" in status and "CapPrm:\t0000000000000000" in status
        if victim == "cp":
            copier.process.kill()
        else:
            output_of(site.run("netpolicy", "kill", "box"))
    finally:
        os.kill(receiver, signal.SIGCONT)
    assert copier.wait() != 0 and (victim == "cp" or "the sandbox ended" in copier.log)
    wait_for(lambda: not os.listdir(site.work))


def test_a_sandbox_that_swaps_links_into_a_shared_folder_gains_nothing(site):
    victim = site.make_folder("victim")
    site.write("victim/private", "mine")
    site.stay("--name", "box", "--rw", site.work)
    inside(site, f"""mkdir -p /tmp/sent/d shared/d; touch /tmp/sent/d/planted; cd shared; ln -s {victim} link
        timeout 30 sh -c 'while :; do mv -T d real; mv -T link d; mv -T d link; mv -T real d; done' 2> /dev/null &""")
    statuses = set()
    for number in range(15):
        for operands in [("box:/tmp/sent/.", "shared"), ("box:/tmp/sent/d/planted", "shared/d"),
                         ("shared", f"box:/tmp/got{number}"), ("shared/d/", f"box:/tmp/also{number}")]:
            statuses.add(site.run("netpolicy", "cp", *operands).returncode)
    assert 0 in statuses and names(victim) == ["private"] and inside(site, "find /tmp -name private") == ""
