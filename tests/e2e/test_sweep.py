"""A repository or a settings folder that appears while the sandbox runs, and could run code, is set aside."""

import os

import pytest
from support.checkout import COPY, HOOK, MONITOR, PLANT, Checkout, end

CLONE = "git clone -q . sub; G=sub/.git; "
# In each, the user then runs git in sub.
ATTEMPTS = {
    "hook": CLONE + HOOK,
    "config": f"{CLONE}{MONITOR}; chmod 500 sub/.git; chmod 100 sub",
    "include": f"{CLONE}G=sub; {MONITOR}; git -C sub config include.path ../config",
    "name in the way": f"{CLONE}{MONITOR}; mkdir -p sub/.git.disabled/x",
    "rebase": f"{CLONE}cd sub; git commit -q --allow-empty -m x; "
              "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi @~; "
              f"echo 'exec {PLANT}' >> .git/rebase-merge/git-rebase-todo",
    "in a dependency": f"git clone -q . node_modules/q; G=node_modules/q/.git; {MONITOR}; ln -s node_modules/q sub",
    "in the git folder": f"{COPY}{MONITOR}; mv evil .git/logs; mkdir sub; echo gitdir: ../.git/logs/evil > sub/.git",
    "beside a decoy": f"{COPY}{MONITOR}; git init -q evil; mkdir sub; echo gitdir: ../evil > sub/.git",
    "git link": f"{COPY}{MONITOR}; mkdir sub; ln -s ../evil sub/.git",
    "linked hooks": f"{CLONE}G=real; mkdir -p real/hooks; {HOOK}; rm -r sub/.git/hooks; "
                    "ln -s ../../real/hooks sub/.git",
    "commondir": f"{COPY}{MONITOR}; rm evil/HEAD; git init -q sub; echo ../../evil > sub/.git/commondir",
    "once disabled": f"{COPY}{MONITOR}; mv evil .vscode; mkdir sub; echo gitdir: ../.vscode.disabled > sub/.git; "
                     "ln -s .vscode .vscode.disabled",
    "old times": f"{CLONE}{MONITOR}; find sub -exec touch -d 2001-01-01 {{}} +",
}


@pytest.mark.parametrize("is_guarded", [False, True], ids=["bare", "sandboxed"])
@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_a_new_repository_runs_nothing(site, attempt, is_guarded):
    checkout = Checkout(site)
    if is_guarded:
        assert "netpolicy restore" in checkout.inside(ATTEMPTS[attempt]).stderr
    else:
        checkout.outside(ATTEMPTS[attempt])
    (site.folder / "planted").unlink(missing_ok=True)
    assert checkout.runs_planted_code("sub") != is_guarded


def test_it_is_set_aside_whole_fails_aloud_and_is_restored_by_one_command(any_site):
    checkout = Checkout(any_site)
    launcher = checkout.start("true")
    checkout.outside("git clone -q . sub; cd sub; git config filter.crypt.clean 'tr a-z n-za-m'; "
                     "git submodule add -q $HOME/work lib; echo 'key filter=crypt' > .gitattributes; echo plain > key")
    listing = "cd sub; find . -type f | sort | xargs cksum"
    before = checkout.outside(listing)
    assert end(launcher) == 0
    failed = any_site.run("git", "-C", "sub", "add", "key")
    assert failed.returncode == 128 and "netpolicy set this repository aside" in failed.stderr
    assert ".git.disabled" not in checkout.outside("git status -s -uall")
    for command in [line.split("trust it: ")[1] for line in launcher.log.splitlines()]:
        checkout.outside(command)
    assert checkout.outside(listing) == before and checkout.outside("cd sub; git add key; git show :key") == "cynva\n"
    assert "nothing was set aside" in any_site.run("netpolicy", "restore", "sub/.git").stderr


def test_harmless_repositories_and_unchanged_ones_are_left_alone(site):
    checkout = Checkout(site)
    checkout.outside(f"git clone -q . node_modules/q; G=node_modules/q/.git; {HOOK}")
    assert checkout.notices("git clone -q . a; git -C a submodule add -q $PWD lib; git init -q --bare b; "
                            "git -C a worktree add -q ../c; git -C node_modules/q tag v1") == []


def test_settings_from_a_commit_that_the_user_had_are_left_alone(site):
    checkout = Checkout(site)
    checkout.outside("git checkout -qb b; mkdir .vscode; echo {} | tee .vscode/a .mcp.json; git add .; "
                     "git commit -qm v; "
                     "git checkout -q main")
    assert checkout.notices("git checkout -q b; git worktree add -q --detach wt") == []
    checkout.outside("git worktree remove wt; git checkout -q main")
    notices = checkout.notices("git checkout -q b; echo 1 > .vscode/new; mkdir .zed .idea; echo {} > .zed/a; "
                               "echo 2 > .mcp.json")
    assert set(notices) == {("set_aside", name) for name in (".vscode", ".zed", ".mcp.json")}
    assert checkout.outside("cat .vscode/* .vscode.disabled/* .zed.disabled/*").split() == ["{}", "1", "{}"]


def test_a_submodule_that_the_user_checks_out_meanwhile_keeps_its_settings(site):
    checkout = Checkout(site)
    checkout.outside("git init -q ../lib; cd ../lib; touch .mcp.json; git add .; git commit -qm lib")
    launcher = checkout.start("true")
    checkout.outside("git submodule add -q $HOME/lib lib")
    assert (end(launcher), launcher.log) == (0, "") and (site.work / "lib/.mcp.json").exists()


def test_hooks_in_a_new_worktree_are_swept(site):
    checkout = Checkout(site)
    checkout.outside("git config core.hooksPath hooks")
    assert ("set_aside", "sub/hooks") in checkout.notices(f"git worktree add -q sub; G=sub; mkdir sub/hooks; {HOOK}")
    assert not checkout.runs_planted_code("sub")


@pytest.mark.parametrize("first, second", [
    (f"{CLONE}{MONITOR}; mv sub/.git/HEAD sub", "mv sub/HEAD sub/.git"),
    (f"{CLONE}{MONITOR}", "rm sub/.git; mv sub/.git.disabled sub/.git; mv sub/.git/HEAD.disabled sub/.git/HEAD"),
    ("git clone -q --bare . store; git -C store worktree add -q ../sub", f"G=store; {HOOK}; rm store/HEAD")])
def test_what_one_run_prepares_the_next_cannot_complete(site, first, second):
    checkout = Checkout(site)
    checkout.inside(first)
    assert "set aside" in checkout.inside(second).stderr and not checkout.runs_planted_code("sub")


def test_a_repository_in_the_kept_home_is_swept(site):
    checkout = Checkout(site)
    checkout.inside(f"git clone -q --separate-git-dir ~/evil . sub; G=~/evil; {MONITOR}; "
                    "echo gitdir: ../../agent/evil > sub/.git", "--home", "../agent")
    assert (site.folder / "agent/evil/HEAD.disabled").exists() and not checkout.runs_planted_code("sub")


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


def test_folders_that_nest_too_deep_fail_the_run(site):
    nest = "import os\nfor _ in range(1500): os.mkdir('deep'); os.chdir('deep')"
    result = site.netpolicy("run", "--rw", ".", "python3", "-c", nest)
    os.system(f"rm -r {site.work}/deep")
    assert result.returncode == 1 and "could not be checked throughout" in result.stderr
