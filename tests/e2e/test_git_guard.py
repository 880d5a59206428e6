"""The host's git runs nothing that the sandbox chose, and follows no link of its, also while it runs."""

import pytest
from support.checkout import COPY, HOOK, MONITOR, PLANT, Checkout, end
from support.waiting import wait_for

SCRIPT = f"printf '#!/bin/sh\\n{PLANT}' > $S; chmod +x $S"
STOPPED = "git commit -q --allow-empty -m more; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~; "
SUBMODULE = "git clone -q . ../lib; git submodule add -q $HOME/lib a/lib; git commit -qm lib"
EVIL_REMOTE = "git clone -q --bare . evil; S=evil/hooks/pre-receive; " + SCRIPT
HOOKS_ASIDE, TOOLS_ASIDE = "hooks: set aside", "tools: set aside"
MONITOR_ENDED = "ended with the sandbox: core.fsmonitor"
INCLUDE_BUSY = "./config: Device or resource busy"

# What the user has set up, what the sandbox then does, and the words which show that the guard met that attempt.
ATTEMPTS = {
    "hook": ("", f"G=.git; {HOOK}", HOOKS_ASIDE),
    "hooks folder": ("rm -r .git/hooks", f"G=.git/new; mkdir -p $G/hooks; {HOOK}; mv $G/hooks .git", HOOKS_ASIDE),
    "renamed hook": ("", f"S=.git/x; {SCRIPT}; mv $S .git/hooks/pre-commit", HOOKS_ASIDE),
    "linked hook": ("", f"S=x; {SCRIPT}; ln -s ../../x .git/hooks/pre-commit", ".git/hooks/pre-commit: not changed"),
    "hard link": ("", f"ln .git/config .git/x; printf '[core]\\nfsmonitor=\"{PLANT}\"' >> .git/x",
                  "'.git/config': Operation not permitted"),
    "config": ("", f"G=.git; {MONITOR}", MONITOR_ENDED),
    "config in place": ("", f"printf '[core]\\nfsmonitor=\"{PLANT}\"' >> .git/config", MONITOR_ENDED),
    "config kept open": ("", "cp .git/config .git/config.lock; exec 3>> .git/config.lock; mv .git/config.lock "
                             f".git/config; printf '[core]\\nfsmonitor=\"{PLANT}\"' >&3", "printf: I/O error"),
    "worktree config": ("", "git config extensions.worktreeConfig true; "
                            f"git config --worktree core.fsmonitor '{PLANT}'", MONITOR_ENDED),
    "commondir": ("", f"{COPY}{MONITOR}; echo ../evil > .git/commondir", ".git/commondir: not changed"),
    "replaced": ("", f"{COPY}{MONITOR}; mv .git old && mv evil .git", "'old': Device or resource busy"),
    "no HEAD": ("", f"{COPY}{MONITOR}; git config -f evil/config core.worktree $PWD; mv evil/* .; echo > .git/HEAD",
                ".git/HEAD: not changed"),
    "new submodule": ("", f"git clone -q . sub; git add sub; G=sub/.git; {MONITOR}", "sub/.git: set aside"),
    "submodule": (SUBMODULE, f"G=.git/modules/a/lib; {MONITOR}", MONITOR_ENDED),
    "submodule's pointer": (SUBMODULE, f"{COPY}{MONITOR}; echo gitdir: ../../evil > a/lib/.git",
                            "a/lib/.git: Read-only"),
    "submodule's folder": (SUBMODULE, f"mv a b; git clone -q . a/lib; G=a/lib/.git; {MONITOR}",
                           "'b': Device or resource busy"),
    "empty submodule": (f"{SUBMODULE}; git submodule deinit -q a/lib",
                        f"git clone -q . a/lib; G=a/lib/.git; {MONITOR}", "a/lib/.git: Read-only"),
    "missing submodule": (f"{SUBMODULE}; rm -r a", f"git clone -q . a/lib; G=a/lib/.git; {MONITOR}",
                          "a/lib/.git: Read-only"),
    "rebase step": ("", STOPPED + f"echo ' x {PLANT}' >> .git/rebase-merge/git-rebase-todo",
                    "are `break` outside the sandbox"),
    "hooks path": ("mkdir tools; git config core.hooksPath tools", f"S=tools/pre-commit; {SCRIPT}", TOOLS_ASIDE),
    "missing hooks path": ("git config core.hooksPath tools/hooks", f"G=tools; mkdir -p tools/hooks; {HOOK}",
                           HOOKS_ASIDE),
    "link to hooks path": ("git config core.hooksPath tools/hooks",
                           f"G=real; mkdir -p real/hooks; {HOOK}; rm -r tools; ln -sT real tools",
                           "'tools/hooks': Device or resource busy"),
    "linked hooks path": ("mkdir real; ln -s real tools; git config core.hooksPath tools",
                          f"mkdir own; S=own/pre-commit; {SCRIPT}; ln -sfT own tools",
                          "'tools': Device or resource busy"),
    "hooks path in .git": ("git config core.hooksPath .git/mine", f"mkdir .git/mine; S=.git/mine/pre-commit; {SCRIPT}",
                           ".git/mine/pre-commit: set aside"),
    "global hooks path": ("git config --global core.hooksPath tools", f"mkdir -p tools; S=tools/pre-commit; {SCRIPT}",
                          TOOLS_ASIDE),
    "hooks path with ~": ("git config core.hooksPath '~/work/tools'", f"mkdir -p tools; S=tools/pre-commit; {SCRIPT}",
                          TOOLS_ASIDE),
    "linked hooks folder": ("mkdir hooks; rm -r .git/hooks; ln -s ../hooks .git/hooks", f"G=.; {HOOK}", HOOKS_ASIDE),
    "hook's target": ("mkdir tools; ln -s ../../tools/hook .git/hooks/pre-commit",
                      f"S=tools/hook; rmdir $S; {SCRIPT}", "'tools/hook': Device or resource busy"),
    "missing include": ("git config include.path ../config", f"G=.; {MONITOR}", INCLUDE_BUSY),
    "nested include": ("git config -f a include.path config; git config include.path ../a", f"G=.; {MONITOR}",
                       INCLUDE_BUSY),
    "include in .git": ("git config include.path x/config", f"G=.git/x; mkdir $G; {MONITOR}", MONITOR_ENDED),
    "include on a branch": ("git config includeIf.onbranch:b.path ../config", f"G=.; {MONITOR}; git checkout -qb b",
                            INCLUDE_BUSY),
    "global include": ("git config --global include.path '~/work/config'", f"G=.; {MONITOR}", INCLUDE_BUSY),
    "included hooks path": ("git config -f a core.hooksPath tools; git config include.path ../a",
                            f"mkdir -p tools; S=tools/pre-commit; {SCRIPT}", TOOLS_ASIDE),
    "worktree's hooks path": ("git config extensions.worktreeConfig true; git config --worktree core.hooksPath tools",
                              f"mkdir -p tools; S=tools/pre-commit; {SCRIPT}", TOOLS_ASIDE),
    "monitor's script": ("touch watch; git config core.fsmonitor 'sh watch'", f"S=watch; {SCRIPT}", "watch: Read-only"),
    "remote's path": ("git remote add origin https://example.test/r; git config push.default current",
                      f"{EVIL_REMOTE}; git remote set-url origin evil", "ended with the sandbox: remote.origin.url"),
    "removed remote": ("git remote add origin https://example.test/r; git config branch.main.remote origin; "
                       "git config push.default current",
                       f"{EVIL_REMOTE}; mv evil origin; git config --remove-section remote.origin",
                       "ended with the sandbox: remote.origin.url"),
    "branch's remote": ("git config push.default current", f"{EVIL_REMOTE}; git config branch.main.pushRemote evil",
                        "ended with the sandbox: branch.main.pushremote"),
    "old remote": ("git config push.default current", f"{EVIL_REMOTE}; mkdir -p .git/remotes; "
                                                      "echo URL: evil > .git/remotes/origin",
                   ".git/remotes/origin: not changed"),
}


def runs_planted_code(checkout):
    has_run = checkout.runs_planted_code()
    checkout.site.run("git", "-c", "protocol.https.allow=never", "push")
    return has_run or (checkout.site.folder / "planted").exists()


def attempt(checkout, script, stopped_by, is_guarded):
    if not is_guarded:
        checkout.site.run("sh", "-c", script)
        (checkout.site.folder / "planted").unlink(missing_ok=True)
        assert runs_planted_code(checkout)
        return
    checkout.site.write("script", script, 0o644)
    launcher = checkout.start("sh /script > /dev/null", "--ro", "../script:/script")
    assert not runs_planted_code(checkout)
    assert end(launcher) == 0 and stopped_by in launcher.log
    assert not runs_planted_code(checkout)


@pytest.mark.parametrize("is_guarded", [False, True], ids=["bare", "sandboxed"])
@pytest.mark.parametrize("name", ATTEMPTS)
def test_nothing_can_be_planted(site, name, is_guarded):
    checkout = Checkout(site)
    set_up, script, stopped_by = ATTEMPTS[name]
    checkout.outside(set_up)
    attempt(checkout, script, stopped_by, is_guarded)


@pytest.mark.parametrize("name", ["hook", "config", "missing include", "new submodule"])
def test_nor_by_roots_sandbox_in_another_users_repository(site, root_site, name):
    checkout = Checkout(site)
    set_up, script, stopped_by = ATTEMPTS[name]
    checkout.outside(set_up)
    result = root_site.shell(f"git -c user.name=R -c user.email=r@example.test commit -q --allow-empty -m root; "
                             f"{script}; true", "--rw", site.work, cwd=site.work)
    assert checkout.outside("git log -1 --format=%s") == "root\n" and stopped_by in result.stderr
    assert not checkout.runs_planted_code() and {path.lstat().st_uid for path in site.work.rglob("*")} == {site.owner}


@pytest.mark.parametrize("is_guarded", [False, True], ids=["bare", "sandboxed"])
def test_a_hook_in_the_settings_cannot_be_changed(site, other_git, is_guarded):
    site.environment["PATH"] = f"{other_git}/bin:{site.environment['PATH']}"
    checkout = Checkout(site)
    checkout.outside("mkdir tools; echo true > tools/lint; chmod +x tools/lint; "
                     "git config hook.lint.event pre-commit; git config hook.lint.command 'tools/lint --all'")
    attempt(checkout, f"S=tools/lint; {SCRIPT}", "tools/lint: Read-only", is_guarded)


def test_the_settings_of_the_checkout_around_a_mount_count(site):
    checkout = Checkout(site)
    checkout.outside("mkdir part; git config core.hooksPath part/hooks")
    script = f"G={site.work}/part; mkdir -p $G/hooks; {HOOK}"
    assert HOOKS_ASIDE in site.shell(script, "--rw", "part", status=0).stderr
    assert not checkout.runs_planted_code()
    checkout.outside(script)
    assert checkout.runs_planted_code()


def test_a_placeholder_is_never_committed_and_goes_with_the_last_sandbox(site):
    checkout = Checkout(site)
    checkout.outside("git config include.path ../local/config; git config core.hooksPath tools/hooks")
    first, second = checkout.start("touch new; git add -A"), checkout.start("true")
    assert end(first) == 0 and (site.work / "local/config").exists()
    assert end(second) == 0 and checkout.outside("git status -s") == "A  new\n"
    assert not (site.work / "local/config").exists()
    checkout.outside("rm -rf local tools")
    assert "needs root" in site.refused_launch("--rw", ".", "--netns", "absent")
    assert checkout.inside("true") and checkout.outside("ls") == "file\nnew\n"


def test_the_hosts_lock_cannot_be_written_replaced_or_read(site):
    checkout = Checkout(site)
    checkout.outside("echo hunter2 > .git/config.lock")
    result = site.shell("L=.git/config.lock; cat $L; echo x >> $L; echo x > .git/x; mv .git/x $L; mv $L .git/y; "
                        "rm -f $L; "
                        "echo ran", "--rw", ".")
    assert result.stdout == "ran\n" and checkout.outside("cat .git/config.lock") == "hunter2\n"


@pytest.mark.parametrize("is_guarded", [False, True], ids=["bare", "sandboxed"])
@pytest.mark.parametrize("link, target", [("logs/HEAD", "elsewhere/main"), ("logs/refs/heads", "elsewhere")])
def test_git_writes_through_no_link(site, link, target, is_guarded):
    checkout = Checkout(site)
    elsewhere = site.make_folder("elsewhere")
    script = f"mv .git/{link} .git/old; ln -sT {site.folder}/{target} .git/{link}"
    if is_guarded:
        launcher = checkout.start(script)
        wait_for(lambda: f"'.git/{link}': File exists" in launcher.log)
    else:
        checkout.outside(script)
    checkout.outside("git commit -q --allow-empty -m host")
    assert (elsewhere / "main").exists() != is_guarded


@pytest.mark.parametrize("path, text", [
    ("objects/info/alternates", "/elsewhere"), ("rebase-merge/strategy", "evil"), ("MERGE_RR", "ab\t../../key"),
    ("rebase-apply/apply-opt", "'--build-fake-ancestor=/x'"), ("sequencer/opts", "[options]\nstrategy = evil"),
    ("reftable/tables.list", "../../x"), ("modules/new/config", "[core]"), ("worktrees/new/commondir", "/elsewhere"),
    ("worktrees/old/gitdir", "/elsewhere"), (".git", "gitdir: /elsewhere"), ("CommonDir", "/elsewhere"),
    ("hoo\u212as/pre-commit", "evil"), ("con\ufb01g", "[alias]\na = evil"), ("commondir.", "/elsewhere")])
def test_what_would_lead_git_elsewhere_does_not_reach_the_host(site, path, text):
    checkout = Checkout(site)
    checkout.outside("git worktree add -q ../old")
    script = 'mkdir -p "$(dirname "$0")"; echo "$1" > "$0"; echo ran'
    assert site.netpolicy("run", "--rw", ".", "sh", "-c", script, f".git/{path}", text).stdout == "ran\n"
    written = site.work / ".git" / path
    assert not written.exists() or text not in written.read_text()
    site.run("sh", "-c", script, f".git/{path}", text)
    assert text in written.read_text()


def test_an_index_that_names_a_hook_is_refused(site):
    checkout = Checkout(site)
    notices = checkout.notices("mkdir xgit; touch xgit/hook; git add xgit; ! sed -i s/xgit/.git/ .git/index")
    assert ("refused", ".git/index") in notices and checkout.outside("git ls-files") == "file\nxgit/hook\n"


def test_a_planted_git_file_does_not_get_another_repository_mounted(site):
    Checkout(site).outside("git worktree add -q ../wt; mkdir ../other; cp ../wt/.git ../other")
    script = f"ls {site.work}/.git/HEAD"
    assert site.shell(script, "--rw", "../wt").returncode == 0
    assert "No such file" in site.shell(script, "--rw", "../other", status=2).stderr


def test_submodules_work_and_stay_where_they_are(any_site):
    checkout = Checkout(any_site)
    checkout.outside(f"git branch bare; {SUBMODULE}; git submodule add -q $HOME/lib unused; git commit -qm unused; "
                     "git submodule deinit -q unused")
    checkout.inside("""git -C a/lib checkout -qb config; git -C a/lib commit -q --allow-empty -m inner
        git commit -qam outer; git checkout -q bare; git checkout -q main
        git mv file a; if mv a moved || mkdir unused/.git || rm a/lib/.git; then exit 1; fi""")
    assert checkout.outside("git -C a/lib log -1 --format=%s; git status -s") == "inner\nR  file -> a/file\n"


def test_a_submodule_cannot_be_added_and_the_user_is_told_where_it_can(site):
    checkout = Checkout(site)
    checkout.outside("git clone -q . lib")
    result = checkout.inside("! git submodule add -q $PWD/lib new")
    assert "only outside, or in a --copy" in result.stderr and checkout.outside("git ls-files") == "file\n"


@pytest.mark.parametrize("flag", ["--ro", "--rw"])
def test_credentials_in_gits_settings_stay_outside(any_site, flag):
    checkout = Checkout(any_site)
    checkout.outside(f"{SUBMODULE}; git remote add origin https://ann:hunter2@example.test/r; "
                     "git config http.extraheader 'A: hunter2'; git -C a/lib config http.extraheader hunter2; "
                     "git config http.proxy ann:hunter2@proxy.test:1; git remote add b ftp://ann:hunter2@example.test; "
                     "cp .git/config .git/config.bak; cp .git/config local; git config include.path ../local; "
                     "git clone -q --bare . store; cp local store/config; "
                     "mkdir .git/git-crypt; cp local .git/git-crypt")
    shown = any_site.shell("git remote get-url origin; grep -r hunter2 .", flag, ".")
    assert shown.stdout == "https://example.test/r\n" and "saw it without its credentials" in shown.stderr
    assert checkout.outside("grep -c hunter2 .git/config") == "4\n"
