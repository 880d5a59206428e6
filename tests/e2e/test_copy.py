"""What a sandbox gets with --copy, and how long it is kept."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.checkout import end, tell
from support.copies import Copied
from support.gvisor import GVISOR, prepare_for_gvisor
from support.site import ORDINARY_ID
from support.waiting import wait_for


def test_a_task_from_start_to_finish(any_site):
    copied = Copied(any_site)
    copied.outside("mkdir src build; seq 9 > src/a; echo build > .gitignore; git add .; git commit -qm second; "
                   "echo dirty >> file; echo old > build/x; echo note > untracked")
    before = copied.state()
    result = copied.inside(f"""test "$PWD" = {any_site.work}; git status -s; cat build/x
                               test -z "$(grep "$PWD/" /proc/mounts)"
                               git mv src lib; git commit -qm third; git config core.hooksPath .husky
                               echo more >> untracked; git worktree add -q /tmp/other; git fsck""")
    assert result.stdout == " M file\n?? untracked\nold\n" and copied.state() == before
    assert "1 commit and 3 changed files" in result.stderr and f"netpolicy accept {copied.name}" in result.stderr
    assert copied.name in any_site.run("netpolicy", "list").stdout
    patch = copied.command("diff")
    assert patch.index("third") < patch.index("rename from src/a") < patch.index("+more")
    assert "untracked | 1 +" in " ".join(copied.command("diff", "--stat").split())
    copied.accept()
    assert copied.log() == ["third", "second", "first"] and copied.read("untracked") == "note\nmore\n"
    assert copied.outside("git status -s; git fsck; ! git config core.hooksPath") == " M file\n?? untracked\n"
    assert not copied.has("src") and not copied.is_kept


def test_it_is_a_snapshot_that_outlasts_gc(any_site):
    copied = Copied(any_site)
    copied.outside("git switch -qc side; echo side > file; git commit -qam side; git switch -q main")
    launcher = copied.start("true")
    copied.outside("echo later > file; git branch -qD side; "
                   "git reflog expire --expire=now --all; git gc -q --prune=now")
    assert tell(launcher, "cat file; git show side:file") == "one\nside\n"
    assert tell(launcher, "find /.borrowed -type f | head -1 | xargs chmod u+w 2>&1 | grep -c Read-only") == "1\n"
    assert "in use" in copied.accept(status=1)
    tell(launcher, "git switch -q side; git commit -q --allow-empty -m more; git switch -q main")
    assert "more" in copied.command("diff")
    assert end(launcher) == 0
    copied.accept()
    assert copied.log("side") == ["more", "side", "first"] and copied.outside("git fsck") == ""


def test_copies_are_sound_while_git_commits_and_repacks_outside(site):
    copied = Copied(site)
    churn = site.start("sh", "-ec", "for i in $(seq 40); do touch $i; git add $i; git commit -qm $i; "
                                    "git gc -q --prune=now; done")
    for _ in range(8):
        status = copied.inside("git fsck --no-dangling; git status -s").stdout
        assert {line[:2] for line in status.splitlines()} <= {"??", "A "}
    assert churn.wait() == 0


def test_modes_times_and_the_index_are_kept(any_site):
    copied = Copied(any_site)
    copied.outside("""mkdir -p locked/deep empty; echo x > locked/deep/x; echo y > tool; ln -s tool link; chmod 775 tool
                      seq 99999 > long; truncate -s 1G sparse; echo sparse > .gitignore; chmod 555 locked/deep
                      touch -hd 2001-01-01 file tool link long locked/deep/x .gitignore; git add .; git commit -qm more
                      git update-index --index-version 4 --split-index""")
    listing = "find . -name .git -prune -o -printf '%p %m %T@ %l\\n' | sort; cksum long"
    result = copied.inside(f"{listing}; git diff-files --name-only; test $(stat -c %b sparse) = 0")
    assert result.stdout == copied.outside(listing) and not copied.is_kept


def test_only_a_copy_with_changes_is_kept(any_site):
    copied = Copied(any_site)
    copied.outside("echo '*.log' > .gitignore; echo old > old.log")
    outcome = json.loads(copied.inside("touch file old.log; git status; git gc -q", "--json").stdout)
    assert outcome["copy"]["kept"] is False and not copied.is_kept
    outcome = json.loads(copied.inside("echo new > new.log", "--json").stdout)
    assert [(file["path"], file["ignored"]) for file in outcome["copy"]["files"]] == [("new.log", True)]
    assert copied.inside("cat new.log").stdout == "new\n"
    listed, = (copy for copy in json.loads(any_site.run("netpolicy", "list", "--json").stdout)["copies"]
               if copy["name"] == copied.name)
    assert listed["files"] == outcome["copy"]["files"] and listed["size_bytes"] > 0
    other = any_site.make_folder("other")
    assert "choose another name" in any_site.refused_launch("--copy", other, "--name", copied.name)
    assert "has it already" in any_site.refused_launch("--copy", ".", "--hide", "file", "--name", copied.name)
    copied.command("discard")
    assert not copied.is_kept and "no kept copy" in copied.command("diff", status=1)


def test_secrets_are_not_copied_and_never_harmed(any_site):
    copied = Copied(any_site)
    copied.outside("""mkdir keys; echo k1 > keys/tracked; git add .; git commit -qm keys; echo hunter2 > .env
                      git remote add origin https://ann:hunter2@example.test/x; echo hunter2 > keys/new""")
    copied.inside("""test -z "$(git status -s; grep -r hunter2 .)"; test ! -e keys; git remote get-url origin
                     echo two > file; git commit -qam second; echo mine > .env; mkdir keys; echo x > keys/new""",
                  "--hide", "keys")
    assert "hidden from the sandbox" in copied.accept() + copied.accept(".env", "keys")
    assert copied.outside("cat .env keys/new; git show HEAD:keys/tracked") == "hunter2\nhunter2\nk1\n"
    assert copied.log()[0] == "second" and copied.is_kept


def test_a_tracked_env_file_is_never_committed_empty(site):
    copied = Copied(site)
    copied.outside("echo public > .env; git add .; git commit -qm env; echo hunter2 > .env; git init -q --bare ../bare"
                   "\ngit -C ../bare remote add origin https://ann:hunter2@example.test/x")
    copied.inside('test -z "$(grep -r hunter2 . /bare)"; grep example.test /bare/config; '
                  'echo two > file; git commit -qam second; rm -f .env /bare/config', "--copy", "../bare:/bare")
    copied.accept()
    assert copied.outside("git show HEAD:.env; cat .env; grep -c hunter2 ../bare/config") == "public\nhunter2\n1\n"


def test_a_planted_git_file_copies_no_other_repository(site):
    copied = Copied(site)
    copied.outside("git clone -q . ../private; git worktree add -q --detach own; mkdir planted; "
                   "echo gitdir: ../../private/.git > planted/.git")
    assert "planted/.git: was not copied" in copied.inside("test -d own/.git; test ! -e planted/.git").stderr


@pytest.mark.parametrize("prepare", [
    "git worktree add -q ../linked; mv ../work ../main; git -C ../main worktree repair; "
    "git -C ../main worktree move ../linked ../work",
    "mv ../work ../origin; git -C ../origin commit -qm deep --allow-empty; "
    "git clone -q --depth 1 file://$HOME/origin ../work",
    "mv ../work ../origin; git clone -q --shared ../origin ../work",
    "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first",
    "rm -rf .git; git init -q",
    "git checkout -q --detach",
    "echo staged > file; git add file; echo other > other; git add other",
], ids=["linked", "shallow", "shared", "sha256", "unborn", "detached", "staged"])
def test_kinds_of_checkout(site, prepare):
    copied = Copied(site)
    copied.outside(prepare)
    copied.inside("test -d .git; echo two > file; git add .; git commit -qm second; git fsck")
    copied.accept()
    assert copied.log()[0] == "second" and copied.outside("git status -s; git fsck --no-dangling; cat file") == "two\n"


def test_a_submodule(site):
    copied = Copied(site)
    copied.outside("git clone -q . ../library; git submodule -q add ../library sub; git commit -qm sub; "
                   "git -C sub checkout -q --detach")
    copied.inside('test -z "$(git status -s)"; '
                  'echo two > sub/file; git -C sub commit -qam inner; git commit -qam outer')
    copied.accept()
    assert copied.outside("git status -s; git -C sub log -1 --format=%s; cat sub/file") == "inner\ntwo\n"
    assert copied.log()[0] == "outer" and not copied.is_kept


def test_lfs(site):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    copied = Copied(site)
    copied.outside("git lfs install --local; git lfs track '*.bin'; echo old > a.bin; git add .; git commit -qm lfs")
    copied.inside("rm a.bin; git checkout a.bin; grep old a.bin; echo middle > a.bin; git commit -qam middle; "
                  "echo new > a.bin; git commit -qam new")
    copied.accept()
    assert copied.outside("git status -s; cat a.bin; git checkout -q HEAD~; cat a.bin") == "new\nmiddle\n"


def test_a_part_of_a_checkout_and_a_plain_folder_at_once(any_site):
    copied = Copied(any_site)
    copied.outside("echo '*.o' > .gitignore; mkdir part ../plain; seq 9 > ../plain/list; echo a > part/a")
    result = any_site.shell("echo b > /part/a; touch /part/a.o; sed -i s/1/one/ /plain/list; mkdir /plain/empty",
                            "--copy", "part:/part", "--copy", "../plain:/plain", "--name", copied.name)
    assert "3 changed files and 1 ignored file" in result.stderr
    copied.outside("sed -i s/9/nine/ ../plain/list")
    copied.accept()
    assert copied.outside("cat part/a; ls part ../plain/empty; sed -n '1p;9p' ../plain/list").split() == [
        "b", "../plain/empty:", "part:", "a", "one", "nine"]


def test_root_works_as_the_folders_owner(root_site):
    copied = Copied(root_site)
    copied.outside(f"seq 9 > file; git commit -qam nine; chown -R {ORDINARY_ID}:{ORDINARY_ID} .; chmod 755 ..; "
                   "rm -rf /var/lib/netpolicy; netpolicy run --rw . true")
    copied.inside("mkdir new; echo x > new/x; git add .; git commit -qm second; sed -i s/1/one/ file")
    copied.outside("echo ten >> file")
    copied.accept()
    assert copied.outside(f"find . ! -user {ORDINARY_ID}; sed -n '1p;$p' file; cat new/x") == "one\nten\nx\n"


def test_the_store(site):
    copied = Copied(site)
    assert "cannot name a copy" in site.refused_launch("--copy", ".", "--name", "..")
    assert "takes a folder" in site.refused_launch("--copy", "file")
    copied.inside("echo two > file")
    assert copied.store.stat().st_mode & 0o777 == 0o700
    wait_for((copied.store / copied.name / "data/flushed").exists, 60)
    record = copied.store / copied.name / "record"
    original = record.read_bytes()

    (record.parent / "data/flushed").unlink()
    boot = Path("/proc/sys/kernel/random/boot_id").read_bytes()
    record.write_bytes(original.replace(boot, boot[::-1]))
    assert "the machine went down" in copied.accept(status=1)

    record.write_bytes(original.replace(b"copy 1", b"copy 2", 1))
    copied.outside(f"mkdir -p {copied.store}/half/data")
    for command in ("diff", "accept", "discard"):
        assert "netpolicy copy 2" in copied.command(command, status=1)
    assert "netpolicy copy 2" in site.run("netpolicy", "list").stdout and os.listdir(copied.store) == [copied.name]


@pytest.mark.engine
def test_under_gvisor(any_site):
    copied = Copied(prepare_for_gvisor(any_site))
    copied.inside("dmesg | grep -q gVisor; mkdir new; git mv file new; git commit -qm second; echo x > x",
                  *GVISOR)
    copied.accept()
    assert copied.outside("git status -s; cat new/file") == "?? x\none\n" and not copied.is_kept


def test_a_tracked_env_file_shows_what_is_committed(any_site):
    copied = Copied(any_site)
    copied.outside("echo public > .env; git add .; git commit -qm env; echo hunter2 >> .env")
    result = copied.inside("cat .env; git status -s; echo two > file; git commit -qam second")
    assert result.stdout == "public\n" and "saw only what is committed" in result.stderr
    copied.accept()
    assert copied.outside("git status -s; cat .env") == " M .env\npublic\nhunter2\n" and not copied.is_kept


def test_what_does_not_come_is_said(site):
    copied = Copied(site)
    assert copied.notices("git status; git branch x; git branch -d x") == []
    assert copied.notices("git remote add up /x") == [("refused", ".git")] and not copied.is_kept
    said = copied.inside("git config core.hooksPath .husky; git notes add -m note; rm file").stderr
    assert "never come" in said and "1 changed file (1 deleted)" in said and "going on" not in said
    assert "going on in the kept copy" in copied.inside("true").stderr
    said = copied.accept()
    assert "never come" in said and "refs/notes/commits is kept" in said and "git merge" not in said
    assert ".git: is gone" in copied.inside("rm -rf .git").stderr


def test_a_sparse_checkout_lacks_files_without_deleting_them(site):
    copied = Copied(site)
    copied.outside("mkdir in out; touch in/x out/x; git add .; git commit -qm second; git sparse-checkout set in")
    copied.inside("git sparse-checkout add out; echo x > out/x; git commit -qam third; git sparse-checkout set in")
    assert copied.changes() == {}
    copied.accept()
    assert copied.outside("git status -s; git show HEAD:out/x") == "x\n" and not copied.has("out")
