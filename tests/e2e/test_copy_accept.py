"""How accept joins a sandbox's work with what the user did meanwhile."""

import os
import pty

import pytest
from support.copies import Copied


@pytest.fixture
def copied(site):
    return Copied(site)


def test_uncommitted_changes_merge_by_lines(any_site):
    copied = Copied(any_site)
    copied.outside("seq 9 > tidy; git add .; git commit -qm second; seq 9 > file; seq 9 > untracked; chmod 600 tidy")
    copied.inside("sed -i s/1/one/ tidy file untracked; chmod +x tidy; echo same > both")
    copied.outside("sed -i s/9/nine/ tidy file untracked; git commit -qm mine tidy; echo same > both")
    copied.accept()
    assert copied.outside("sed -sn '1p;9p' tidy file untracked; stat -c %a tidy") == "one\nnine\n" * 3 + "700\n"


@pytest.mark.parametrize("theirs, ours", [
    ("echo a > file", "echo b > file"),
    ("rm file", "echo b > file"),
    ("echo a > file", "rm file"),
    ("echo a > new", "echo b > new"),
    ("mkdir new; echo a > new/a", "ln -s .. new"),
    ("echo a > file; git commit -qam theirs", "echo b > file; git add file; echo one > file"),
    ("git init -q new", "git init -q new"),
])
def test_a_conflict_changes_nothing(copied, theirs, ours):
    copied.inside(f"echo x > other; git add other; git commit -qm other; {theirs}")
    copied.outside(ours)
    copied.refuse(*[".", "new/.git"] * ("init" in theirs))
    copied.accept("other")
    assert copied.read("other") == "x\n" and copied.log() == ["first"] and copied.is_kept


def test_files_and_folders_change_places(copied):
    copied.outside("mkdir -p a/b c; touch a/b/x c/y; ln -s c link")
    copied.inside("rm -r a c file link; echo a > a; mkdir -p file/x link; touch link/z; ln -s a c")
    copied.accept()
    assert copied.outside("find * -printf '%p %y,'") == "a f,c l,file d,file/x d,link d,link/z f,"


def test_what_the_user_staged_stays_staged(copied):
    copied.inside("echo two > file; git commit -qam second")
    copied.outside("echo mine > mine; git add mine; touch .git/index.lock")
    assert "index.lock" in copied.refuse()
    copied.outside("rm .git/index.lock")
    copied.accept()
    assert copied.outside("git status -s") == "A  mine\n" and copied.log() == ["second", "first"]


def test_a_moved_branch_gets_the_commits_beside_it(copied):
    copied.inside("seq 9 > file; git commit -qam theirs; sed -i s/1/one/ file; echo x > loose")
    copied.outside("echo mine > mine; git add .; git commit -qm mine")
    branch = f"netpolicy/{copied.name}-main"
    assert f"git merge {branch}" in copied.accept()
    assert copied.log() == ["mine", "first"] and copied.outside("git status -s") == "?? loose\n" and copied.is_kept
    copied.outside(f"git merge -q {branch}; sed -i s/9/nine/ file")
    copied.accept()
    assert copied.outside("sed -n '1p;9p' file") == "one\nnine\n" and not copied.is_kept


def test_no_commit_is_lost_and_no_ref_rewound(copied):
    copied.outside("git commit -qm second --allow-empty; git branch old; git branch gone; git tag v1; "
                   "echo mine > file; git stash -q; git update-ref refs/remotes/origin/main HEAD")
    copied.inside("""mark() { echo $1 > file; git commit -qam $1; }
                     git branch -qD gone; git switch -q old; mark forward; git switch -qc feature; mark feature
                     git switch -qc origin/main; mark shadow; git switch -q --detach; mark tagged; git tag -f v1
                     git tag -am new v2; echo 1 > file; git stash -qm stash1; echo 2 > file; git stash -qm stash2
                     git worktree add -q --detach /tmp/w; (cd /tmp/w; mark detached)
                     git switch -q main; git reset -q --hard HEAD~; mark rewritten""")
    before = set(copied.outside("git for-each-ref").splitlines())
    copied.accept()
    moved, = before - set(copied.outside("git for-each-ref").splitlines())
    assert moved.endswith("refs/heads/old") and copied.outside("git status -s") == ""
    made = {"forward", "feature", "shadow", "tagged", "stash1", "stash2", "detached", "rewritten"}
    assert made <= set(copied.log("--all"))
    assert copied.log("origin/main") == copied.log() == ["second", "first"] and not copied.is_kept


def test_work_goes_on_after_a_part_was_accepted(copied):
    copied.outside("echo out > .gitignore; git add .; git commit -qm ignore")
    copied.inside("echo two > file; git commit -qam second; mkdir out; echo 1 > out/x; echo a > loose")
    assert "Git ignores these" in copied.accept(".") and not copied.has("out")
    assert copied.changes() == {"out/x": "added"}
    copied.inside("echo three > file; git commit -qam third; echo b > loose")
    assert "no change in" in copied.refuse("typo")
    copied.accept(".", "out")
    assert copied.outside("git status -s; cat file loose out/x") == "?? loose\nthree\nb\n1\n" and not copied.is_kept


def test_removing_everything_spares_history_and_ignored_files(any_site):
    copied = Copied(any_site)
    copied.outside("echo data > .gitignore; echo precious > data; echo key > .env")
    copied.inside("rm -rf .git .gitignore data file; echo x > new")
    copied.accept()
    assert copied.outside("ls -A; git fsck").split() == [".env", ".git", "data", "new"] and copied.log() == ["first"]


def test_a_history_begun_anew_still_gives_its_files(copied):
    copied.inside("rm -rf .git; git init -qb main; echo two > file; git add .; git commit -qm anew")
    copied.accept()
    assert copied.read("file") == "two\n" and copied.log() == ["first"] and "anew" in copied.log("--all")


def test_what_tools_run_by_themselves_needs_its_path(copied):
    copied.outside("git config core.hooksPath tools/hooks; git config include.path ../shared.config; "
                   "mkdir agent; ln -s agent .claude")
    guarded = [".vscode/tasks.json", "deep/.ENVRC", "tools/hooks/pre-commit", "shared.config", "agent/settings.json",
               "nested/.git/config", "bare/HEAD", "bare/config"]
    copied.inside("".join(f"mkdir -p $(dirname {path}); echo '#' > {path}; " for path in [*guarded, "tools/plain"]))
    assert "(.git)/config" in copied.command("diff")
    copied.accept()
    copied.accept(".", "deep", "tools")
    assert copied.has("tools/plain") and not any(map(copied.has, guarded))
    copied.accept(*guarded)
    assert all(map(copied.has, guarded)) and not copied.is_kept


@pytest.mark.parametrize("branch", ["main", "other"])
def test_in_a_commit_it_needs_a_yes_too(copied, branch):
    copied.inside(f"git checkout -qB {branch}; echo x > .envrc; git add .; git commit -qm second; git switch -q main")
    assert ".envrc" in copied.refuse()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\ny\n")
    for status in (1, 0):
        accept = copied.site.run("sh", "-c", f"netpolicy accept {copied.name} 2>&0", stdin=terminal)
        assert accept.returncode == status
    os.close(keyboard)
    os.close(terminal)
    assert copied.log(branch) == ["second", "first"]


def test_in_a_home_folder_every_dot_file_needs_its_path(site):
    copied = Copied(site)
    site.environment["HOME"] = str(site.work)
    copied.inside("echo x > .bashrc; echo x > notes; test ! -e .local/state/netpolicy/copies")
    site.run("netpolicy", "accept", copied.name)
    assert copied.has("notes") and not copied.has(".bashrc")


def test_a_file_too_large_to_merge_comes_only_if_the_user_left_it(copied):
    copied.outside("seq 2000000 > large; cp large other")
    copied.inside("echo more | tee -a large other")
    assert "bytes after, not shown" in copied.command("diff")
    copied.outside("sed -i 1d other")
    assert "other: both" in copied.refuse()
    copied.accept("large")
    assert copied.read("large").endswith("more\n") and copied.changes() == {"other": "modified"}


def test_a_long_name_that_a_file_system_would_shorten_needs_a_yes(copied):
    name = ".envrc" + "." * 40
    copied.inside(f"echo x > {name}")
    assert "need a yes" in copied.accept() and not copied.has(name)


@pytest.mark.parametrize("branch", ["main", "feature"])
def test_a_committed_change_that_was_taken_back_is_not_lost(copied, branch):
    copied.outside("echo mine > mine")
    copied.inside(f"git checkout -qB {branch}; echo two > file; echo x > new; git add .; git commit -qm second; "
                  "echo one > file; rm new")
    assert copied.changes() == {"file": "modified", "new": "deleted"}
    copied.accept()
    if branch == "feature":
        copied.outside("rm mine; git merge -q feature")
        copied.accept()
    assert copied.outside("git status -s; cat file") == " M file\n D new\none\n" and not copied.is_kept


def test_files_come_after_a_commit_was_undone(copied):
    copied.outside("echo two > file; git commit -qam second")
    copied.inside("git reset -q HEAD~; echo three > file")
    copied.accept()
    assert copied.read("file") == "three\n" and copied.log() == ["second", "first"]


def test_converted_line_endings_are_no_further_change(copied):
    copied.outside("echo '*.bat eol=crlf' > .gitattributes; git add .; git commit -qm second")
    copied.inside(r"git switch -qc feature; printf 'a\r\n' | tee a.bat > b.bat; git add .; git commit -qm third; "
                  r"printf 'b\r\n' > b.bat")
    said = copied.accept()
    assert "b.bat" in said and "a.bat" not in said
    copied.outside("git merge -q feature")
    copied.accept()
    assert (copied.site.work / "b.bat").read_bytes() == b"b\r\n" and not copied.is_kept


@pytest.mark.parametrize("branch", ["main", "feature"])
def test_a_commit_does_not_make_git_track_a_hidden_file(copied, branch):
    copied.outside("echo .env > .gitignore; git add .; git commit -qm ignore; echo hunter2 > .env")
    copied.inside(f"git checkout -qB {branch}; echo x > .env; git add -f .env; git commit -qm env")
    assert "    .env\n" in copied.refuse()
    copied.accept(".", ".env")
    assert copied.log(branch)[0] == "env" and copied.read(".env") == "hunter2\n"


def test_the_commits_of_a_moved_repository_are_not_lost(copied):
    copied.outside("git clone -q . old")
    assert "moved or cloned" in copied.inside("git -C old commit -qm second --allow-empty; mv old new").stderr
    assert "no change in" in copied.refuse(".", "new/.git")
    assert "move it back" in copied.accept() and copied.is_kept and not copied.has("new/.git")
    copied.inside("mv new old")
    copied.accept()
    assert copied.outside("git -C old log -1 --format=%s; git -C old status -s") == "second\n" and not copied.is_kept


def test_git_marks_a_conflict_once_both_sides_have_committed(copied):
    copied.inside("echo theirs > file")
    copied.outside("echo ours > file")
    assert "commit on both sides" in copied.refuse()
    copied.outside("git commit -qam ours")
    copied.inside("git commit -qam theirs")
    copied.accept()
    assert copied.outside(f"! git merge netpolicy/{copied.name}-main >&2; git status -s") == "UU file\n"
