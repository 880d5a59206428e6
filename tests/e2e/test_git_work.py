"""Work with git that crosses the sandbox's boundary, or goes on at both sides of it, is not lost."""

import os
import shutil
import signal
from contextlib import contextmanager

import pytest
from support.site import children, process_status, wait_for
from test_git_guard import Checkout

HISTORY = """mkdir a b; touch a/x b/x; git add .; git commit -qm folders
    git checkout -qb topic; for n in 1 2 3 4; do echo $n > file; git commit -qam topic$n; done
    git checkout -q main; echo main > file; git commit -qam main"""
STATUS = "git status; git stash list; git for-each-ref; git sparse-checkout list 2> /dev/null || true"
RESOLVE = "echo both > file; git add file; export GIT_EDITOR=true; "
# How each begins, and how it ends.
WORK = {
    "stash": ("echo new > file; touch other; git stash -qu", "git stash pop -q; test -e other"),
    "merge": ("! git merge topic", RESOLVE + "git merge --continue; git rev-parse HEAD^2"),
    "cherry-pick": ("! git cherry-pick -x topic~3 topic~2",
                    "echo 1 > file; git commit -qam 1; git cherry-pick --continue; git log -1 | grep picked"),
    "revert": ("git checkout -q topic; ! git revert HEAD~", RESOLVE + "git revert --continue"),
    "am": ("! git format-patch -1 --stdout topic | git am", RESOLVE + "git am --continue"),
    "bisect": ("git bisect start topic topic~4", "git bisect run grep -q '[12]' file; git bisect reset"),
    "sparse": ("git sparse-checkout set a", "test ! -e b; git sparse-checkout disable; test -e b/x"),
    "sparse index": ("git sparse-checkout set --sparse-index a", "git sparse-checkout add b; test -e b/x"),
    "packed refs": ("git tag -am v1 v1; git pack-refs --all; git gc -q", "git branch -qD topic; git gc -q"),
    "split index": ("git update-index --split-index 2> /dev/null; git rm -q file", "git commit -qm gone"),
    "index 4": ("git update-index --index-version 4; touch 'a/é \"\n'; git add -N a", "git commit -qam odd"),
}


@pytest.fixture
def checkout(site):
    checkout = Checkout(site)
    checkout.outside(HISTORY)
    return checkout


@contextmanager
def janitor_stopped(launcher):
    """So that both sides act between two of its turns."""
    janitor, = wait_for(lambda: [pid for pid in children(launcher.pid)
                                 if process_status(pid)["Name"] == ["netpolicy-sweep"]])
    os.kill(janitor, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(janitor, signal.SIGCONT)


def tell(launcher, script):
    """Runs the script in a started sandbox, which then waits for another."""
    launcher.process.stdin.write(f'{script}; echo done; read -r line; eval "$line"\n'.encode())
    launcher.process.stdin.flush()
    assert launcher.process.stdout.readline() == b"done\n", launcher.log


def end(launcher):
    launcher.process.communicate(b"\n")
    return launcher.process.returncode


@pytest.mark.parametrize("begins_inside", [True, False], ids=["outwards", "inwards"])
@pytest.mark.parametrize("work", WORK)
def test_work_begun_on_one_side_ends_on_the_other(checkout, work, begins_inside):
    for script, is_inside in zip(WORK[work], [begins_inside, not begins_inside]):
        script = f"{{ {script}; }} > /dev/null; {STATUS}"
        if is_inside:
            result = checkout.inside(script)
            assert "netpolicy:" not in result.stderr
            assert result.stdout == checkout.outside(STATUS)
        else:
            assert checkout.outside(script) == checkout.inside(STATUS).stdout
    checkout.outside("git fsck --strict")


def test_the_index_is_fresh_on_both_sides(any_site):
    checkout = Checkout(any_site)
    checkout.inside("git diff-files --quiet; git fsck; touch new; git add new")
    checkout.outside("git diff-files --quiet; git fsck")


def test_a_shallow_clone_can_be_deepened(checkout):
    site = checkout.site
    checkout.outside("git clone -q --depth 1 file://$PWD ../shallow")
    result = site.shell("git fetch -q --unshallow", "--rw", ".", "--ro", site.work, cwd=site.folder / "shallow")
    assert (result.returncode, result.stderr) == (0, "")
    assert checkout.outside("cd ../shallow; git fsck; git rev-list --count HEAD") == "3\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_large_files_of_two_sandboxes_are_all_kept(checkout):
    checkout.outside("echo '*.bin filter=lfs -text' > .gitattributes")
    launchers = [checkout.start(f"echo {name} > {name}.bin; git hash-object -w {name}.bin > /dev/null")
                 for name in "ab"]
    assert [end(launcher) for launcher in launchers] == [0, 0]
    assert checkout.outside("cat .git/lfs/objects/*/*/* | sort") == "a\nb\n"


def test_two_sandboxes_see_each_others_work(checkout):
    first, second = checkout.start("true"), checkout.start("true")
    tell(first, "git checkout -qb shared; touch one; git add one")
    tell(second, "for i in $(seq 100); do git ls-files | grep -q one && break; sleep 0.1; done; sleep 0.2; "
                 "touch two; git add two; git commit -qm both")
    assert (end(second), end(first)) == (0, 0)
    assert checkout.outside("git status -sb; git show --format= --name-only") == "## shared\none\ntwo\n"


def test_refs_that_both_sides_pack_at_once_are_all_kept(checkout):
    checkout.outside("git branch old; git pack-refs --all")
    launcher = checkout.start("true")
    with janitor_stopped(launcher):
        checkout.outside("git tag -am outer outer; git pack-refs --all")
        tell(launcher, "git tag inner; git pack-refs --all; git branch -qD old")
    assert end(launcher) == 0
    assert checkout.outside("git fsck; git for-each-ref --format='%(refname:short)'").split() == [
        "main", "topic", "inner", "outer"]


def test_gc_inside_hides_no_ref_from_the_host(checkout):
    launcher = checkout.start("true")
    with janitor_stopped(launcher):
        tell(launcher, "git gc -q")
        assert checkout.outside("git log -1 --format=%s") == "main\n"
    assert end(launcher) == 0


def test_a_file_that_both_sides_removed_can_be_made_again(checkout):
    checkout.outside("! git merge topic")
    launcher = checkout.start("true")
    with janitor_stopped(launcher):
        tell(launcher, "rm .git/MERGE_HEAD")
        checkout.outside("git merge --abort")
    checkout.outside("sleep 0.3; ! git merge topic")
    assert end(launcher) == 0 and (checkout.site.work / ".git/MERGE_HEAD").exists()


def test_the_hosts_own_rebase_is_left_alone(checkout):
    checkout.outside("! git rebase -x 'touch ../ran' topic")
    assert checkout.inside("git status").stderr == ""
    launcher = checkout.start("true")
    checkout.outside(RESOLVE + "git rebase --continue; test -e ../ran")
    assert end(launcher) == 0 and not (checkout.site.work / ".git/rebase-merge").exists()


def test_a_setting_that_the_host_removes_stays_removed(checkout):
    checkout.outside("git branch -q -u main topic; git config a.b c")
    launcher = checkout.start("true")
    checkout.outside("git branch -qD topic; git config --unset a.b")
    assert (end(launcher), launcher.log) == (0, "") and "topic" not in checkout.outside("git config -l")


def test_an_index_that_the_host_has_locked_is_kept_beside_it(checkout):
    checkout.outside("touch .git/index.lock")
    result = checkout.site.shell("touch new; git add new", "--rw", ".")
    assert result.returncode == 1 and ".from-sandbox" in result.stderr
    assert "new" in checkout.outside("GIT_INDEX_FILE=.git/index.from-sandbox git ls-files")
