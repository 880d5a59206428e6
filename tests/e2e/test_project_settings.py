"""Editors', agents' and hook managers' settings: tools inside can write them, and the host gets nothing new."""

import pytest
from support.checkout import Checkout, end, tell

# What husky 9 does on `npm install`.
HUSKY = """git config core.hooksPath .husky/_; mkdir -p .husky/_; echo '*' > .husky/_/.gitignore
    printf '#!/bin/sh\\nsh .husky/pre-commit' > .husky/_/pre-commit; chmod 755 .husky/_/pre-commit"""


def test_an_agent_saves_its_settings_and_the_user_restores_them(any_site):
    checkout = Checkout(any_site)
    checkout.outside("mkdir .claude; echo old | tee .claude/settings.json .claude/notes")
    launcher = checkout.start("cd .claude; echo new > tmp; mv tmp settings.local.json; echo more >> settings.json; "
                              "rm notes; cd ..")
    assert tell(launcher, "ls .claude/*.*; cat .claude/*").split() == [
        ".claude/settings.json", ".claude/settings.local.json", "old", "more", "new"]
    assert checkout.outside("cat .claude/notes .claude/*.json").split() == ["old", "old"]
    assert end(launcher) == 0 and f"netpolicy restore {any_site.work}/.claude" in launcher.log
    assert "notes: removed only in the sandbox's view" in launcher.log
    assert checkout.outside("git status -s; netpolicy restore .claude; cd .claude; "
                            "cat settings.json settings.local.json "
                            "settings.json.replaced; ls -a ..").split() == [
        "??", ".claude/", "old", "more", "new", "old", ".", "..", ".claude", ".git", "file"]


def test_what_the_host_writes_there_shows_at_once(site):
    checkout = Checkout(site)
    checkout.outside("mkdir .vscode; echo old > .vscode/a")
    launcher = checkout.start("echo inside > .vscode/a")
    checkout.outside("echo outside > .vscode/a; echo new > .vscode/b")
    assert tell(launcher, "cat .vscode/*") == "outside\nnew\n" and end(launcher) == 0
    assert checkout.outside("cat .vscode/a .vscode.disabled/a") == "outside\ninside\n"


def test_switching_to_a_branch_with_other_settings_works(any_site):
    checkout = Checkout(any_site)
    checkout.outside("""git branch none; mkdir .idea; echo 1 | tee .idea/a .idea/gone; git add .; git commit -qm one
        git checkout -qb other; git rm -q .idea/gone; echo 2 > .idea/a; mkdir .idea/b; echo 3 > .idea/b/c
        chmod +x .idea/a; ln -s a .idea/link; echo '.idea/b/c eol=crlf' > .gitattributes; git add . 2> /dev/null
        git commit -qm two; git commit -q --allow-empty -m later; git checkout -q main""")
    launcher = checkout.start("true")
    for branch in ("other", "none", "other", "main"):
        assert tell(launcher, f"git checkout -q {branch} 2>&1; git status -s") == ""
        assert checkout.outside("git status -sb") == f"## {branch}\n"
    assert (end(launcher), launcher.log) == (0, "")


def test_the_sandboxs_own_commit_does_not_make_content_known(site):
    checkout = Checkout(site)
    checkout.outside("mkdir .vscode; echo old > .vscode/tasks.json; git add .; git commit -qm tasks")
    checkout.inside("echo new > .vscode/tasks.json; git commit -qam new; git checkout -q HEAD~; git checkout -q main; "
                    "git show HEAD~:file > .vscode/launch.json")
    assert checkout.outside("ls .vscode; cat .vscode/*") == "tasks.json\nold\n"


@pytest.mark.parametrize("path", [".claude/a", ".claude/new", ".vscode/new", ".mcp.json"])
def test_a_later_sandbox_does_not_undo_a_commit_whose_files_are_set_aside(site, path):
    checkout = Checkout(site)
    checkout.outside("mkdir .claude; echo old > .claude/a; git add .; git commit -qm settings")
    log = checkout.inside(f"mkdir -p .vscode; echo new > {path}; git add .; git commit -qm agent").stderr
    top = path.split("/")[0]
    assert f"new commits change {top}," in log and checkout.outside(f"git status -s {path}")
    log = checkout.inside("echo two > file; git commit -qam next").stderr
    assert f"wait in {top}.disabled" in log and "new commits" not in log
    assert checkout.outside("git show --name-only --format=") == "file\n"
    assert f"restored {site.work}/{top}" in checkout.outside(f"netpolicy restore {top} 2>&1")
    assert checkout.outside(f"git status -s -uno; cat {path}") == "new\n"


@pytest.mark.parametrize("folder", [".vscode", "app/.idea", "hooks"])
def test_settings_in_a_commit_that_is_not_checked_out_are_named(site, folder):
    checkout = Checkout(site)
    checkout.outside("mkdir -p app/.idea hooks; touch app/.idea/a hooks/a; git add .; git commit -qm settings; "
                     "git config core.hooksPath hooks")
    log = checkout.inside(f"""git update-index --add --cacheinfo 100644,$(git rev-parse :file),{folder}/new
        git branch x $(git commit-tree -p main -m x $(git write-tree)); git reset -q""").stderr
    assert log.count("new commits change") == 1 and f"new commits change {folder}," in log


def test_the_users_own_edit_outlasts_a_stash_inside(site):
    checkout = Checkout(site)
    checkout.outside("mkdir -p .vscode/d; echo old > .vscode/a; git add .; git commit -qm a; echo mine > .vscode/a; "
                     "touch .vscode/d/untracked")
    assert checkout.inside("git stash -q; cat .vscode/a; git stash pop -q; rm -r .vscode/d; ls .vscode; mkdir .vscode/d"
                           ).stdout == "old\na\n"
    assert checkout.outside("cat .vscode/a; ls .vscode/d") == "mine\nuntracked\n"


@pytest.mark.parametrize("fetches_inside", [False, True])
def test_what_the_user_fetches_meanwhile_is_theirs(site, fetches_inside):
    checkout = Checkout(site)
    checkout.outside("git clone -q . ../up; git remote add origin $HOME/up; cd ../up; mkdir .vscode; "
                     "echo new | tee .vscode/a .mcp.json; git add .; git commit -qm settings")
    launcher = checkout.start("true", "--ro", site.folder / "up")
    if fetches_inside:
        tell(launcher, "git pull -q origin main")
    else:
        checkout.outside("git pull -q origin main")
    assert end(launcher) == 0 and (site.work / ".vscode/a").exists() != fetches_inside
    assert ".vscode.disabled" not in checkout.outside("git status -s")


def test_an_agents_worktrees_among_its_settings_are_ordinary_checkouts(any_site):
    checkout = Checkout(any_site)
    checkout.outside("mkdir .claude; git worktree add -q .claude/worktrees/old; echo key > .claude/worktrees/old/.env")
    result = checkout.inside("""git worktree add -q .claude/worktrees/new; cat .claude/worktrees/old/.env
        for tree in .claude/worktrees/*; do echo two > $tree/file; git -C $tree commit -qam two; done""")
    assert result.stdout == "" and "set aside" not in result.stderr
    assert checkout.outside("cd .claude/worktrees; cat */file; git -C new status -s").split() == ["two", "two"]


def test_husky_installs_and_its_hooks_run_inside(any_site):
    checkout = Checkout(any_site)
    checkout.outside("mkdir .husky; echo echo hooked > .husky/pre-commit; git add .; git commit -qm husky")
    result = checkout.inside(f"{HUSKY}; git commit -q --allow-empty -m x; git status -s")
    assert result.stdout == "" and "hooked" in result.stderr
    assert checkout.outside("git commit -q --allow-empty -m y 2>&1; git status -s; ls .husky/_") == ""
    checkout.outside(f"rm -r .husky.disabled; {HUSKY}")
    assert checkout.inside(f"{HUSKY}; git commit -q --allow-empty -m z").stderr == "hooked\n"


def test_a_hook_that_is_installed_inside_runs_there_and_is_set_aside(site):
    checkout = Checkout(site)
    script = "printf '#!/bin/sh\\necho hooked' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"
    commit = "git commit -q --allow-empty -m x 2>&1"
    assert checkout.inside(f"{script}; {commit}").stdout == "hooked\n" and checkout.outside(commit) == ""
    assert checkout.outside(f"netpolicy restore .git/hooks; {commit}") == "hooked\n"


def test_a_file_of_settings_is_read_only_unless_it_is_named(any_site):
    checkout = Checkout(any_site)
    checkout.outside("mkdir .vscode; echo old | tee .vscode/tasks.json .mcp.json")
    script = "echo new > .vscode/tasks.json; sed -i s/old/new/ .mcp.json || mv .vscode v || true"
    assert {("read_only", ".mcp.json"), ("set_aside", ".vscode")} == set(checkout.notices(script))
    assert checkout.outside("cat .vscode/* .mcp.json") == "old\nold\n"
    assert checkout.notices(script, "--rw", ".vscode", "--rw", ".mcp.json") == []
    assert checkout.outside("cat .vscode/* .mcp.json") == "new\nnew\n"


def test_what_the_gate_holds_is_bounded(site):
    checkout = Checkout(site)
    checkout.outside("mkdir .vscode")
    result = checkout.inside("head -c 16M /dev/zero > .git/hooks/a; echo >> .git/hooks/a && exit 1; "
                             "truncate -s 1T .vscode/b && exit 1; "
                             "! python3 -c 'for n in range(5000): open(f\".git/hooks/{n}\", \"w\").close()'")
    assert "File too large" in result.stderr and "changed too many settings and hooks" in result.stderr
