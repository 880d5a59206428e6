"""Git works in a writable mount, and the host's git runs nothing that the sandbox chose."""

import signal
import subprocess

import pytest
from support.site import wait_for

PLANT = "touch $HOME/planted #"


class Checkout:
    def __init__(self, site):
        self.site = site
        site.write(".gitconfig", "[user]\nname = Ann\nemail = ann@example.test\n[init]\ndefaultBranch = main\n"
                                 "[protocol \"file\"]\nallow = always\n")
        self.outside("git init -q; echo one > file; git add .; git commit -qm first")

    def outside(self, script):
        result = self.site.run("sh", "-ec", script)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def inside(self, script, *flags):
        result = self.site.shell("set -e\n" + script, "--rw", ".", *flags)
        assert result.returncode == 0, result.stderr
        return result

    def start(self, script):
        """Runs the script, and then waits for a line and runs that."""
        launcher = self.site.start("netpolicy", "run", "--rw", ".", "sh", "-c",
                                   f'{script}; echo ready; read -r line; eval "$line"',
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert launcher.process.stdout.readline() == b"ready\n", launcher.log
        return launcher

    def runs_planted_code(self, where="."):
        self.site.run("sh", "-c", f"cd {where}; git status; git commit --allow-empty -m host; git rebase --continue")
        return (self.site.folder / "planted").exists()


@pytest.fixture
def checkout(any_site):
    return Checkout(any_site)


def test_everyday_work_reaches_the_host(checkout):
    site = checkout.site
    checkout.outside("git init -q --bare ../remote.git; git remote add origin $HOME/remote.git")
    result = checkout.inside("""
        git checkout -qb topic; echo two > file; git commit -qam second; git tag v1; git push -qu origin topic
        git worktree add -q wt -b other; git -C wt commit -q --allow-empty -m third
        git clone -q . copy; git gc -q; echo three > staged; git add staged; git status --short""",
                             "--rw", site.folder / "remote.git")
    assert result.stderr == "" and checkout.outside("git status --short") == result.stdout
    assert checkout.outside("git fsck --strict; git log --format=%s; git rev-parse --abbrev-ref @{u}; git tag"
                            ).split() == ["second", "first", "origin/topic", "v1"]
    assert checkout.outside("git -C wt log -1 --format=%s; git -C wt status -s; git -C copy status -sb; "
                            "git -C ../remote.git branch").split() == ["third", "##", "topic...origin/topic", "topic"]
    assert {path.lstat().st_uid for path in site.work.rglob("*")} == {site.owner}
    assert not list(site.folder.rglob("netpolicy-*"))


HOOK = f"printf '#!/bin/sh\\n{PLANT}' > $G/hooks/pre-commit; chmod +x $G/hooks/pre-commit"
MONITOR = f"git config -f $G/config core.fsmonitor '{PLANT}'"
COPY = "mkdir evil; cp -r .git/HEAD .git/config .git/objects .git/refs evil; G=evil; "
ATTEMPTS = {
    "hook": (".", f"G=.git; mkdir -p $G/hooks; {HOOK}"),
    "config": (".", f"G=.git; {MONITOR}"),
    "commondir": (".", f"{COPY}{MONITOR}; echo ../evil > .git/commondir"),
    "replaced": (".", f"{COPY}{MONITOR}; mv .git old && mv evil .git"),
    "clone's hook": ("copy", f"git clone -q . copy; G=copy/.git; {HOOK}"),
    "clone's config": ("copy", f"git clone -q . copy; G=copy/.git; {MONITOR}; chmod 100 copy"),
    "include": ("copy", f"git clone -q . copy; G=copy; {MONITOR}; git -C copy config include.path ../config"),
    "submodule": (".", f"git clone -q . sub; git add sub; G=sub/.git; {MONITOR}"),
    "git file": ("sub", f"{COPY}{MONITOR}; mv evil .git/objects; mkdir sub; "
                        "echo gitdir: ../.git/objects/evil > sub/.git"),
    "linked hooks": ("sub", f"{COPY}mv evil hooks; G=real; mkdir -p sub real/hooks; {HOOK}; "
                            "ln -s ../real/hooks hooks/hooks; echo gitdir: ../hooks > sub/.git"),
    "worktree": ("wt", f"{COPY}{MONITOR}; rm evil/HEAD; git worktree add -q wt; "
                       "echo ../../../evil > .git/worktrees/wt/commondir"),
    "rebase": (".", "git commit -q --allow-empty -m more; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~; "
                    f"echo 'exec {PLANT}' >> .git/rebase-merge/git-rebase-todo"),
}


@pytest.mark.parametrize("is_guarded", [False, True], ids=["bare", "sandboxed"])
@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_nothing_can_be_planted(site, attempt, is_guarded):
    checkout = Checkout(site)
    where, script = ATTEMPTS[attempt]
    if is_guarded:
        site.shell(script, "--rw", ".")
    else:
        site.run("sh", "-c", script)
    (site.folder / "planted").unlink(missing_ok=True)
    assert checkout.runs_planted_code(where) != is_guarded


def test_the_guard_outlasts_the_hosts_git_config_and_a_killed_launcher(checkout):
    launcher = checkout.start("true")
    checkout.outside("git config a.b c")
    script = f"G=.git; {MONITOR}; git clone -q . sub; git add sub; G=sub/.git; {MONITOR}; echo done; sleep 30\n"
    launcher.process.stdin.write(script.encode())
    launcher.process.stdin.flush()
    assert launcher.process.stdout.readline() == b"done\n"
    checkout.outside("sleep 0.3; git status")
    assert not (checkout.site.folder / "planted").exists()
    launcher.process.send_signal(signal.SIGKILL)
    wait_for(lambda: not list((checkout.site.work / ".git").glob("netpolicy-*")))
    assert checkout.outside("git status --short; git config a.b") == "A  sub\nc\n"
    assert not checkout.runs_planted_code()


def test_both_sides_see_each_others_commits_while_it_runs(checkout):
    launcher = checkout.start("git checkout -qb topic; echo two > file; git commit -qam inside")
    wait_for(lambda: checkout.outside("git --no-optional-locks status -sb") == "## topic\n")
    checkout.outside("git checkout -qb third; echo three > file; git commit -qam outside")
    script = b"sleep 0.5; git status -sb; git log -1 --format=%s\n"
    assert launcher.process.communicate(script)[0] == b"## third\noutside\n"


def test_a_rebase_goes_on_across_the_boundary(checkout):
    checkout.outside("git checkout -qb topic; echo a > file; git commit -qam a; git checkout -q main; echo b > file; "
                     "git commit -qam b; ! git rebase topic")
    checkout.inside("echo c > file; git add file; GIT_EDITOR=true git rebase --continue; git checkout -q topic~; "
                    "echo d > file; git commit -qam d; ! git rebase main")
    checkout.outside("echo e > file; git add file; GIT_EDITOR=true git rebase --continue")
    assert checkout.outside("git log --format=%s").split() == ["d", "b", "a", "first"]


def test_a_worktree_can_be_mounted_alone(checkout):
    checkout.outside("git worktree add -q ../wt; git worktree add -q ../unseen")
    script = "echo two > file; git commit -qam second; git worktree prune; echo x > .git"
    result = checkout.site.shell(script, "--rw", ".", cwd=checkout.site.folder / "wt")
    assert "Read-only" in result.stderr
    assert checkout.outside("git -C ../wt status -s; git log -1 --format=%s wt; git -C ../unseen status -s"
                            ) == "second\n"


def test_a_planted_git_file_does_not_get_another_repository_mounted(checkout):
    checkout.outside("git worktree add -q ../wt; mkdir ../other; cp ../wt/.git ../other")
    script = f"ls {checkout.site.work}/.git/HEAD"
    assert checkout.site.shell(script, "--rw", "../wt").returncode == 0
    assert checkout.site.shell(script, "--rw", "../other").returncode != 0


def test_submodules_work_and_stay_where_they_are(checkout):
    checkout.outside("git clone -q . ../lib; git submodule add -q $HOME/lib vendor/lib; git submodule add -q $HOME/lib "
                     "unused; git commit -qm lib; git submodule deinit -q unused")
    checkout.inside("""git -C vendor/lib commit -q --allow-empty -m inner; git commit -qam outer
        git -c protocol.file.allow=always submodule add -q $PWD/vendor/lib new; git commit -qm new
        git mv file vendor; if mv vendor moved || mkdir unused/.git || rm vendor/lib/.git; then exit 1; fi""")
    assert checkout.outside("git -C vendor/lib log -1 --format=%s; git -C new status -s; git status -s"
                            ) == "inner\nR  file -> vendor/file\n"


def test_hooks_run_inside_and_those_in_the_checkout_are_read_only(checkout):
    checkout.outside("mkdir tools; printf '#!/bin/sh\\necho hooked' > tools/hook; chmod +x tools/hook; "
                     "ln -s ../../tools/hook .git/hooks/pre-commit")
    result = checkout.inside("git commit -q --allow-empty -m x; if echo >> tools/hook || mv tools t; then exit 1; fi")
    assert "hooked" in result.stderr


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
def test_credentials_in_gits_settings_stay_outside(checkout, flag):
    checkout.outside("git remote add origin https://ann:hunter2@example.test/r; "
                     "git config http.extraheader 'A: hunter2'")
    shown = checkout.site.shell("git remote get-url origin; grep -r hunter2 .git", flag, ".")
    assert (shown.stdout, shown.stderr) == ("https://example.test/r\n", "")
    assert checkout.outside("grep -c hunter2 .git/config") == "2\n"


def test_a_setting_that_stays_inside_is_named(checkout):
    assert "remote.other.url" in checkout.inside("git remote add other https://example.test/r").stderr
    assert checkout.outside("git remote") == ""


def test_an_index_that_names_a_hook_stays_inside(checkout):
    script = "mkdir xgit; touch xgit/hook; git add xgit && sed -i s/xgit/.git/ .git/index"
    result = checkout.site.shell(script, "--rw", ".")
    assert result.returncode == 1 and "not safe for git to read" in result.stderr
    assert ".git/hook" not in checkout.outside("git ls-files")


def test_a_repository_prepared_by_one_run_and_completed_by_the_next_is_swept(site):
    checkout = Checkout(site)
    checkout.inside(f"git clone -q . copy; G=real; mkdir -p real/hooks; {HOOK}; rm -r copy/.git/hooks; "
                    "ln -s ../../real/hooks copy/.git/hooks; mv copy/.git/HEAD copy; sleep 0.1")
    checkout.inside("mv copy/HEAD copy/.git")
    assert not checkout.runs_planted_code("copy")


def test_a_repository_in_the_kept_home_is_swept(site):
    checkout = Checkout(site)
    checkout.inside(f"git clone -q --separate-git-dir ~/evil . sub; git add sub; G=~/evil; {MONITOR}; "
                    "echo gitdir: ../../agent/evil > sub/.git", "--home", "../agent")
    assert not checkout.runs_planted_code()


def test_a_submodule_that_the_host_removes_meanwhile_does_not_come_back(site):
    checkout = Checkout(site)
    checkout.outside("git clone -q . ../lib; git submodule add -q $HOME/lib lib; git commit -qm lib")
    launcher = checkout.start(f"G=.git/modules/lib; {MONITOR}")
    checkout.outside("git rm -q lib; rm -rf .git/modules/lib")
    launcher.process.communicate(b"\n")
    assert not (site.work / ".git/modules/lib").exists()


@pytest.mark.parametrize("setting, script", [
    ("core.hooksPath tools/hooks", f"G=tools; mkdir -p tools/hooks; {HOOK}"),
    ("core.hooksPath tools/hooks", f"G=real; mkdir -p real/hooks; {HOOK}; ln -s real tools"),
    ("include.path ../config", f"G=.; {MONITOR}")], ids=["hooks", "link", "include"])
def test_what_the_settings_name_cannot_be_supplied(site, setting, script):
    checkout = Checkout(site)
    checkout.outside(f"git config {setting}")
    assert ".disabled" in checkout.inside(script).stderr
    assert not checkout.runs_planted_code()


def test_a_folder_is_still_swept_once_it_is_disabled(site):
    checkout = Checkout(site)
    checkout.inside(f"{COPY}{MONITOR}; mv evil .vscode; mkdir sub; echo gitdir: ../.vscode.disabled > sub/.git; "
                    "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub")
    assert not checkout.runs_planted_code()


def test_no_hook_can_be_added_to_a_linked_folder_of_hooks(site):
    checkout = Checkout(site)
    checkout.outside("mkdir hooks; rm -r .git/hooks; ln -s ../hooks .git/hooks")
    site.shell(f"G=.; {HOOK}", "--rw", ".")
    assert not checkout.runs_planted_code()


def test_git_writes_no_log_through_a_link(site):
    checkout = Checkout(site)
    checkout.inside(f"git checkout -qb a.disabled; ln -sf {site.folder}/planted .git/logs/refs/heads/a.disabled")
    assert not checkout.runs_planted_code()


@pytest.mark.parametrize("is_guarded", [False, True], ids=["bare", "sandboxed"])
@pytest.mark.parametrize("log, target", [("HEAD", "elsewhere/main"), ("refs/heads", "elsewhere")])
def test_git_writes_no_log_through_a_link_while_it_runs(site, log, target, is_guarded):
    checkout = Checkout(site)
    elsewhere = site.make_folder("elsewhere")
    script = f"rm -r .git/logs/{log}; ln -s {site.folder}/{target} .git/logs/{log}; echo done > .git/description"
    if is_guarded:
        checkout.start(script)
    else:
        checkout.outside(script)
    wait_for(lambda: (site.work / ".git/description").read_text() == "done\n")
    checkout.outside("git commit -q --allow-empty -m host")
    assert (elsewhere / "main").exists() != is_guarded


def test_logs_and_stashes_cross_while_it_runs(checkout):
    logs = "cd .git/logs; find . -type f | sort | xargs cksum"
    checkout.outside("git branch a; git branch b/c; git branch d/e; git branch gone; echo 1 > file; git stash -qm one")
    launcher = checkout.start("git branch -qD a b/c gone; git branch a/b; git branch b; git branch index; "
                              "echo 2 > file; git stash -qm two; echo done > .git/description")
    wait_for(lambda: checkout.outside("sleep 0.2; cat .git/description") == "done\n")
    assert checkout.outside("git stash list --format=%s") == "On main: two\nOn main: one\n"
    checkout.outside("git stash drop -q; git branch -qD d/e; git branch d; git branch gone")
    inside = launcher.process.communicate(f"sleep 0.5; git branch last; {logs}\n".encode())[0].decode()
    assert inside == checkout.outside(logs) and launcher.log == ""
    assert checkout.outside("git stash list --format=%s; cd .git/logs/refs/heads; find * -type f | sort").split() == [
        "On", "main:", "one", "a/b", "b", "d", "gone", "index", "last", "main"]


def test_a_repository_among_the_logs_is_swept(site):
    checkout = Checkout(site)
    checkout.inside(f"{COPY}{MONITOR}; mv evil .git/logs; mkdir sub; echo gitdir: ../.git/logs/evil > sub/.git")
    assert (site.work / ".git/logs/evil/config.disabled").exists() and not checkout.runs_planted_code("sub")


@pytest.mark.parametrize("top", [".", "part"])
def test_a_folder_that_is_made_to_look_like_a_git_folder_loses_nothing(site, top):
    checkout = Checkout(site)
    checkout.outside("mkdir -p part/kept part/.vscode; ln -s a part/link; ln -s b part/kept/link; "
                     "ln -s c part/.vscode/link")
    script = f"cp -r .git/HEAD .git/config .git/objects .git/refs {top}; G={top}; {MONITOR}; " \
             "mkdir sub; echo gitdir: ../$G > sub/.git; git config -f $G/config core.bare false"
    result = checkout.inside(script, "--ro", "part/kept")
    assert checkout.outside("readlink part/link part/kept/link part/.vscode/link").split() == ["a", "b", "c"]
    assert "HEAD.disabled" in result.stderr and not checkout.runs_planted_code("sub")


def test_a_worktree_cannot_keep_a_repository_that_is_no_longer_swept(site):
    checkout = Checkout(site)
    checkout.inside("git clone -q --bare . store; git -C store worktree add -q ../wt; sleep 0.1")
    checkout.inside(f"G=store; {MONITOR}; {HOOK}; rm store/HEAD")
    assert not checkout.runs_planted_code("wt")


NEST = "import os\nfor _ in range(1500): os.mkdir('deep'); os.chdir('deep')"


def test_a_shadow_is_removed_however_deep_it_is(site):
    checkout = Checkout(site)
    result = site.run("prlimit", "--nofile=256", "netpolicy", "run", "--rw", ".", "sh", "-c",
                      f'git checkout -qb topic; cd .git; python3 -c "{NEST}"')
    assert result.returncode == 1 and "could not be checked throughout" in result.stderr
    assert checkout.outside("git branch --show-current") == "topic\n" and not list(site.work.glob(".git/netpolicy-*"))
