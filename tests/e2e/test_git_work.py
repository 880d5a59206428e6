"""Work with git that crosses the sandbox's boundary, or goes on at both sides of it, ends as with no sandbox."""

import os
import shutil
import subprocess

import pytest
from support.checkout import Checkout, end, tell

HISTORY = """mkdir a b; touch a/x b/x; git add .; git commit -qm folders
    git checkout -qb topic; for n in 1 2 3 4; do echo $n > file; git commit -qam topic$n; done
    git checkout -q main; echo main > file; git commit -qam main"""
STATUS = "git status; git stash list; git for-each-ref; git sparse-checkout list 2> /dev/null || true"
RESOLVE = "echo both > file; git add file; export GIT_EDITOR=true; "
# How each begins, and how it ends.
WORK = {
    "stash": ("echo new > file; touch other; git stash -qu", "git stash pop -q; test -e other"),
    "merge": ("! git merge topic", RESOLVE + "git merge --continue; git rev-parse HEAD^2"),
    "rebase": ("! git rebase -X patience topic", RESOLVE + "git rebase --continue; git log | grep topic4"),
    "cherry-pick": ("! git cherry-pick -x topic~3 topic~2",
                    "echo 1 > file; git commit -qam 1; git cherry-pick --continue; git log -1 | grep picked"),
    "revert": ("git checkout -q topic; ! git revert HEAD~", RESOLVE + "git revert --continue"),
    "am": ("! git format-patch -1 --stdout topic | git am --whitespace=fix", RESOLVE + "git am --continue"),
    "bisect": ("git bisect start topic topic~4", "git bisect run grep -q '[12]' file; git bisect reset"),
    "sparse": ("git sparse-checkout set a", "test ! -e b; git sparse-checkout disable; test -e b/x"),
    "packed refs": ("git tag -am v1 v1; git pack-refs --all; git gc -q", "git branch -qD topic; git gc -q"),
    "renamed branch": ("git branch -m topic config/hooks", "git branch -m config/hooks config; git reflog config"),
    "index 4": ("git update-index --index-version 4; touch 'a/é \"\n'; git add -N a", "git commit -qam odd"),
}


@pytest.fixture
def checkout(site):
    checkout = Checkout(site)
    checkout.outside(HISTORY)
    return checkout


def test_everyday_work_reaches_the_host(any_site):
    checkout = Checkout(any_site)
    checkout.outside("git init -q --bare ../remote.git; git remote add origin $HOME/remote.git")
    result = checkout.inside("""
        git checkout -qb topic; echo two > file; git commit -qam second; git tag v1; git push -qu origin topic
        git worktree add -q wt -b other; git -C wt commit -q --allow-empty -m third
        git worktree add -q /tmp/brief; git worktree remove /tmp/brief
        git clone -q . copy; git fetch -q; echo three > staged; git add staged; git status --short""",
                             "--rw", any_site.folder / "remote.git")
    assert "netpolicy:" not in result.stderr and checkout.outside("git status --short") == result.stdout
    assert checkout.outside("git fsck --strict; git log --format=%s; git rev-parse --abbrev-ref @{u}; git tag"
                            ).split() == ["second", "first", "origin/topic", "v1"]
    assert checkout.outside("git -C wt log -1 --format=%s; git -C wt status -s; git -C copy status -sb; "
                            "git -C ../remote.git branch").split() == ["third", "##", "topic...origin/topic", "topic"]
    assert {path.lstat().st_uid for path in any_site.work.rglob("*")} == {any_site.owner}


@pytest.mark.parametrize("begins_inside", [True, False], ids=["outwards", "inwards"])
@pytest.mark.parametrize("work", WORK)
def test_work_begun_on_one_side_ends_on_the_other_while_the_sandbox_runs(checkout, work, begins_inside):
    launcher = checkout.start("true")
    for script, is_inside in zip(WORK[work], [begins_inside, not begins_inside]):
        if is_inside:
            checkout.site.write("work/.git/script", script)
            assert tell(launcher, "sh -e .git/script > /dev/null; echo $?") == "0\n", launcher.log
        else:
            checkout.outside(script)
        assert tell(launcher, STATUS) == checkout.outside(STATUS)
    assert end(launcher) == 0 and "not changed" not in launcher.log and "ended with" not in launcher.log
    checkout.outside("git fsck --strict")


@pytest.mark.parametrize("setting", ["git sparse-checkout set --sparse-index a", "git config core.splitIndex true",
                                     "git update-index --split-index", "git config index.threads 4"])
def test_an_index_of_any_form_can_be_used_inside(checkout, setting):
    checkout.outside(f"{setting}; touch a/y; git add a/y")
    checkout.inside("echo two > a/x; git commit -qam inside")
    assert checkout.outside("git status -s; git show --format= --name-only; git fsck --no-dangling") == "a/x\na/y\n"


@pytest.mark.parametrize("init", ["", "--object-format=sha256"])
def test_the_index_is_fresh_on_both_sides(any_site, init):
    checkout = Checkout(any_site, init=init)
    checkout.inside("git diff-files --quiet; git fsck; touch new; git add new")
    checkout.outside("git diff-files --quiet; git fsck")


def test_a_hook_can_stage_files_during_a_commit(checkout):
    checkout.outside("printf '#!/bin/sh\\ntouch made; git add made' > .git/hooks/pre-commit; chmod +x .git/hooks/*")
    checkout.inside("echo two > file; git commit -qam hooked")
    assert checkout.outside("git show --format= --name-only; git status -s") == "file\nmade\n"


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


def test_two_sandboxes_see_each_others_work_at_once(checkout):
    first, second = checkout.start("true"), checkout.start("true")
    tell(first, "git checkout -qb shared; touch one; git add one")
    tell(second, "touch two; git add two; git commit -qm both")
    assert (end(second), end(first)) == (0, 0)
    assert checkout.outside("git status -sb; git show --format= --name-only") == "## shared\none\ntwo\n"


def test_a_lock_holds_for_both_sides_and_one_that_is_left_is_removed(checkout):
    launcher = checkout.start("touch new; set -C; : > .git/index.lock")
    assert "index.lock" in checkout.site.run("git", "add", "new").stderr
    checkout.outside("touch .git/HEAD.lock")
    assert "HEAD.lock" in tell(launcher, "rm -f .git/HEAD.lock 2> /dev/null; git symbolic-ref HEAD refs/heads/x 2>&1")
    assert end(launcher) == 0 and "index.lock: removed" in launcher.log
    assert checkout.outside("git add new; ls .git/*.lock") == ".git/HEAD.lock\n"


def test_readers_inside_never_see_half_of_what_the_host_replaces(checkout):
    writer = checkout.site.start("sh", "-c", "for i in $(seq 2000); do git config a.b $(seq -s x $((i % 50 + 1))); "
                                             "git update-index --add --cacheinfo 100644,$(git rev-parse :file),f$i; "
                                             "git branch -f b$((i % 9)); git pack-refs --all; done")
    checkout.inside("for job in 1 2 3 4; do (for i in $(seq 40); do git ls-files; git config -l; git show-ref; "
                    "done > /dev/null || touch failed) & done; wait; test ! -e failed")
    assert writer.process.poll() is None


def test_settings_that_run_nothing_are_shared_at_once_and_the_users_text_is_kept(checkout):
    checkout.outside("git remote add origin https://ann:hunter2@example.test/r; git config http.extraheader hunter2; "
                     "echo '# my note' >> .git/config; git config gone.soon yes; git branch -q -u main topic")
    before = checkout.outside("cat .git/config")
    launcher = checkout.start("git remote add other git@example.test:r; git config pull.rebase true")
    assert checkout.outside("git remote get-url other; git config pull.rebase") == "git@example.test:r\ntrue\n"
    tell(launcher, "git remote remove other; git config --unset pull.rebase")
    assert checkout.outside("cat .git/config") == before
    checkout.outside("git config --unset gone.soon; git config user.name Bo")
    assert tell(launcher, "git config gone.soon; git config user.name; git remote rename origin upstream") == "Bo\n"
    assert checkout.outside("git remote get-url upstream") == "https://ann:hunter2@example.test/r\n"
    assert end(launcher) == 0 and "the sandbox set remote.other.url to git@example.test:r" in launcher.log
    assert "the sandbox set pull.rebase to true" in launcher.log


def test_no_setting_makes_the_users_next_fetch_prune_their_branches(checkout):
    checkout.outside("git remote add origin https://example.test/r")
    checkout.inside("git config --add remote.origin.fetch '+refs/heads/*:refs/heads/*'")
    assert checkout.outside("git config --get-all remote.origin.fetch") == "+refs/heads/*:refs/remotes/origin/*\n"


def test_commits_inside_do_not_repack_again_and_again(checkout):
    checkout.outside("git config gc.auto 1; git config gc.autoPackLimit 1; git config gc.autoDetach false; "
                     "git repack -q; git tag -am v1 v1; git repack -q")
    before = checkout.outside("ls .git/objects/pack")
    checkout.inside("git commit -q --allow-empty -m a; git commit -q --allow-empty -m b")
    assert checkout.outside("ls .git/objects/pack") == before
    assert checkout.outside("git commit -q --allow-empty -m c; ls .git/objects/pack") != before


def test_history_is_not_cut_or_faked_unseen(checkout):
    result = checkout.inside("""git fetch -q --depth 1 file://$PWD main; git replace main topic && exit 1
        echo $(git rev-parse topic) refs/replace/$(git rev-parse main) >> .git/packed-refs""")
    assert "made the repository shallow" in result.stderr and "in place of another" in result.stderr


def test_a_later_sandbox_can_prune_a_worktree_that_ended_with_an_earlier_one(checkout):
    checkout.inside("git worktree add -q /workspace/w topic")
    checkout.inside("git worktree prune; git checkout -q topic")
    assert len(checkout.outside("git worktree list").splitlines()) == 1


def test_but_not_one_of_a_sandbox_that_still_runs(checkout):
    launcher = checkout.start("git worktree add -q /workspace/w topic; cd /workspace/w; echo 1 > new; git add new")
    checkout.inside("git worktree prune")
    assert tell(launcher, "git commit -qm new 2>&1") == "" and end(launcher) == 0
    assert checkout.outside("git show topic:new") == "1\n"


def test_a_setting_that_is_removed_is_named_with_its_old_value(checkout):
    checkout.outside("git config user.email work@example.test; git config pull.ff only")
    log = checkout.inside("git config --unset user.email; git config pull.ff false").stderr
    assert "removed user.email, which was work@example.test" in log and "removed pull.ff" not in log


def test_other_tools_locks_hold_for_both_sides(checkout):
    launcher = checkout.start("exec 7> .git/db; flock 7")
    assert checkout.site.run("flock", "-n", ".git/db", "true").returncode == 1
    assert tell(launcher, "flock -w 0.1 .git/db true; echo $?; exec 7>&-; flock .git/db true; echo $?") == "1\n0\n"
    count = ("python3 -c 'import sqlite3\nfor _ in range(60):\n with sqlite3.connect(\".git/db\", 30) as db: "
             "db.execute(\"update t set n = n + 1\")'")
    query = "python3 -c 'import sqlite3, sys; db = sqlite3.connect(\".git/db\"); " \
            "print(db.execute(sys.argv[1]).fetchall())'"
    checkout.outside(f"{query} 'create table t as select 0 as n'")
    inside = checkout.site.start("netpolicy", "run", "--rw", ".", "sh", "-c", count)
    checkout.outside(count)
    assert inside.wait() == 0 and checkout.outside(f"{query} 'select n from t'") == "[(120,)]\n"


def test_other_settings_hold_inside_until_the_end_and_are_named(checkout):
    checkout.outside("git config filter.crypt.required true")
    launcher = checkout.start("git config alias.hi '!echo hi'; git config --unset filter.crypt.required")
    checkout.outside("git config user.name Bo")
    assert tell(launcher, "git hi; git config filter.crypt.required; git config user.name") == "hi\nBo\n"
    assert end(launcher) == 0 and "ended with the sandbox: alias.hi filter.crypt.required" in launcher.log
    assert checkout.outside("git config filter.crypt.required; git config alias.hi || true") == "true\n"


def test_a_rebase_runs_its_commands_inside_and_stops_for_them_outside(checkout):
    checkout.inside("git checkout -q topic; git rebase -qx 'echo >> ran' HEAD~2; test $(wc -l < ran) = 2; rm ran")
    assert ("refused", ".git/rebase-merge/git-rebase-todo") in checkout.notices("! git rebase -x 'touch ran' main")
    checkout.outside(RESOLVE + "git rebase --continue; test ! -e ran; test -e .git/rebase-merge")


def test_the_hosts_own_commands_in_a_rebase_are_kept(checkout):
    checkout.outside("git checkout -q topic; GIT_SEQUENCE_EDITOR='sed -i -e 1ibreak -e 2abreak' "
                     "git rebase -ix 'echo >> ../ran' HEAD~2")
    checkout.outside("sed -i '1a break' .git/rebase-merge/git-rebase-todo")
    checkout.inside("git rebase --continue")
    checkout.outside("git rebase --continue; git rebase --continue; test $(wc -l < ../ran) = 2")


def test_a_worktree_can_be_mounted_alone(checkout):
    checkout.outside("git worktree add -q ../wt; git worktree add -q ../unseen")
    script = "echo two > file; git commit -qam second; git worktree prune; echo x > .git"
    result = checkout.site.shell(script, "--rw", ".", cwd=checkout.site.folder / "wt")
    assert "Read-only" in result.stderr
    assert checkout.outside("git -C ../wt status -s; git log -1 --format=%s wt; git -C ../unseen status -s"
                            ) == "second\n"


def test_a_worktree_that_the_host_adds_meanwhile_is_known_to_gc_inside(checkout):
    launcher = checkout.start("true")
    checkout.outside("git worktree add -q --detach ../w; cd ../w; touch d; git add d; git commit -qm d")
    assert tell(launcher, "git worktree prune; git gc -q --prune=now; echo $?") == "0\n" and end(launcher) == 0
    assert checkout.outside("git fsck --no-dangling; git -C ../w log -1 --format=%s") == "d\n"


def test_other_tools_files_are_kept(checkout):
    checkout.inside("mkdir -p .git/annex/tmp/a; echo only > .git/annex/tmp/a/config; touch .git/annex/x.lock; "
                    "mv .git/annex/tmp .git/annex/objects; echo copy >> .git/annex/objects/a/config; "
                    "python3 -c 'import sqlite3; sqlite3.connect(\".git/db\").execute(\"create table a(b)\")'")
    assert checkout.outside("cat .git/annex/objects/a/config .git/annex/x.lock; test -s .git/db") == "only\ncopy\n"


def test_removing_the_git_folder_loses_nothing(any_site):
    checkout = Checkout(any_site)
    checkout.outside(f"{HISTORY}; git gc -q; git tag v1; git worktree add -q ../wt; echo x > file; git stash -q; "
                     "git clone -q . ../lib; git submodule add -q $HOME/lib lib; git notes add -m note; "
                     "mkdir .git/annex; echo '* -text' > .git/info/attributes; "
                     "echo only > .git/annex/copy; cp -a . ../bare")
    state = "git status -s; git show-ref; git reflog; git stash list; git worktree list; " \
            "git -C lib log; cat .git/annex/* .git/info/attributes"
    before = checkout.outside(state)
    assert "not a git repository" in any_site.run("sh", "-c", "cd ../bare; rm -rf .git; git log", status=128).stderr
    result = any_site.shell("rm -rf .git; chmod -R u+w .git; find .git/objects -type f | xargs truncate -s0; "
                            "mv .git old",
                            "--rw", ".")
    assert "the repository needs it" in result.stderr and checkout.outside(state) == before
    checkout.outside("git fsck")


def test_an_object_cannot_be_changed_once_it_is_in_place(checkout):
    program = """
import os
file = os.open(".git/objects/tmp_new", os.O_CREAT | os.O_WRONLY)
os.write(file, b"kept")
os.makedirs(".git/objects/ab", exist_ok=True)
os.rename(".git/objects/tmp_new", ".git/objects/ab/cd")
open(".git/objects/tmp_new", "w").close()
os.rename(".git/objects/tmp_new", ".git/objects/ab/cd")
os.ftruncate(file, 0)"""
    result = checkout.site.netpolicy("run", "--rw", ".", "python3", "-c", program)
    assert "PermissionError" in result.stderr and checkout.outside("cat .git/objects/ab/cd") == "kept"


def test_a_branch_that_lost_commits_is_named_with_its_old_one(checkout):
    checkout.outside("git branch ahead; git tag v1")
    main, topic = checkout.outside("git rev-parse main topic").split()
    log = checkout.inside("git branch -qD topic; git tag -d v1; git checkout -q ahead; git commit -q --allow-empty "
                          "-m more; git branch -f main main~; git gc -q --prune=now").stderr
    assert f"the branch topic was deleted while the sandbox ran; it was at {topic}" in log
    assert f"the branch main was rewound or rewritten while the sandbox ran; it was at {main}" in log
    assert "the tag v1 was deleted" in log and "ahead" not in log
    checkout.outside(f"git branch topic {topic}; git fsck")


def test_so_is_one_that_gained_them_outside_during_the_run(checkout):
    launcher = checkout.start("git commit -q --allow-empty -m own; git commit -q --allow-empty --amend -m amended")
    checkout.outside("git commit -q --allow-empty -m host; git branch new")
    commit = checkout.outside("git rev-parse main").strip()
    tell(launcher, "git reset -q HEAD~; git branch -qD new")
    assert end(launcher) == 0 and launcher.log.count(f"while the sandbox ran; it was at {commit}") == 2
    assert checkout.notices("git commit -q --allow-empty -m own; git reset -q HEAD~") == []


def test_so_are_a_tag_and_a_stash_that_were_made_outside_during_the_run(checkout):
    checkout.outside("echo 1 > file; git stash -q")
    launcher = checkout.start("true")
    tag, stash = checkout.outside("git tag -am note v1; echo 2 > file; git stash -q; git rev-parse v1 stash").split()
    tell(launcher, "git tag -d v1; git stash drop -q")
    assert end(launcher) == 0 and f"the tag v1 was deleted while the sandbox ran; it was at {tag}" in launcher.log
    assert f"refs/stash was popped or dropped while the sandbox ran; it was at {stash}" in launcher.log
    assert checkout.notices("echo 3 > file; git stash -q; echo 4 > file; git stash -q; git stash pop -q") == []


def test_without_fuse_the_git_folder_is_read_only_and_the_user_is_told(checkout):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    site = checkout.site
    checkout.outside("git config http.extraHeader hunter2")
    command = ["unshare", "-m", "sh", "-c", 'mount --bind /etc/shadow /dev/fuse && exec "$@"', "sh", *site.become,
               "netpolicy", "run", "--rw", ".", "sh", "-c", "git log -1 --format=%s; grep -r hunter2 .git; git tag x"]
    result = subprocess.run(command, env=site.environment, cwd=site.work, capture_output=True, text=True, timeout=60)
    assert result.stdout == "main\n" and "Read-only" in result.stderr and "--copy works without it" in result.stderr


@pytest.mark.parametrize("init", ["", "--ref-format=reftable"])
def test_a_newer_git_works_on_both_sides(site, other_git, init):
    site.environment["PATH"] = f"{other_git}/bin:{site.environment['PATH']}"
    checkout = Checkout(site, init=init)
    checkout.outside(f"{HISTORY}; echo A=1 > .env; git add .env; git commit -qm env; echo KEY=2 >> .env")
    result = checkout.inside("""git --version; cat .env; for i in $(seq 20); do git commit -q --allow-empty -m $i; done
        git worktree add -q /tmp/w topic; git -C /tmp/w rebase -qX theirs main~21; git worktree remove /tmp/w
        git gc -q; git branch -qD topic; git maintenance run; rm -rf .git 2> /dev/null || true""", "--ro", other_git)
    assert result.stdout == checkout.outside("git --version") + "A=1\n" and "branch topic was deleted" in result.stderr
    assert checkout.outside("git fsck --no-dangling; git log -1 --format='%s %an'") == "20 Ann\n"
