"""Nothing that a sandbox leaves in its copy leads outside it."""

import json
import os

import pytest
from support.checkout import HOOK, MONITOR
from support.copies import Copied


def test_the_copys_git_folder_runs_nothing(any_site):
    copied = Copied(any_site)
    plant = f"touch {any_site.folder}/planted #"
    copied.inside(f"""echo two > file; git commit -qam second; G=.git; {HOOK}; {MONITOR}
                      for key in core.fsmonitor core.pager diff.external uploadpack.packObjectsHook filter.x.clean
                      do git config $key '{plant}'; done
                      echo '* filter=x -diff' > .gitattributes; echo three > file""")
    assert "+three" in copied.command("diff")
    in_copy = copied.store / copied.name / "data/0"
    assert not (any_site.folder / "planted").exists()
    any_site.run("git", "-C", in_copy, "ls-files", "-m")
    (any_site.folder / "planted").unlink()
    copied.accept()
    assert copied.log()[0] == "second" and not copied.runs_planted_code()


@pytest.mark.parametrize("lead", ["echo $P/objects >> .git/objects/info/alternates; echo $C > .git/refs/heads/x",
                                  "rm -r .git/objects .git/refs; ln -s $P/objects $P/refs .git",
                                  "rm -r .git; ln -s $P .git", "rm -r .git; echo gitdir: $P > .git"])
def test_it_cannot_fetch_another_repository(site, lead):
    copied = Copied(site)
    commit = copied.outside("git clone -q . ../private; cd ../private; git commit -qm confidential --allow-empty; "
                            "git rev-parse HEAD").strip()
    result = copied.inside(f"echo two > file; P={site.folder}/private/.git C={commit}; {lead}")
    assert site.run("git", "-C", copied.store / copied.name / "data/0", "cat-file", "-e", commit).returncode == 0
    assert "cannot be read" in result.stderr and "confidential" not in copied.command("diff")
    copied.refuse()
    copied.accept(".")
    assert copied.read("file") == "two\n" and "confidential" not in copied.log("--all") and copied.is_kept


def test_a_commit_that_git_would_not_check_out_is_refused(site):
    copied = Copied(site)
    copied.inside("""inner=$(git rev-parse HEAD^{tree}); tree=$(printf "040000 tree $inner\\t.git\\n" | git mktree)
                     git update-ref refs/heads/bad $(git commit-tree -m bad $tree)""")
    assert "hasDotgit" in copied.refuse()


def test_links_and_special_files_lead_nowhere(any_site):
    copied = Copied(any_site)
    copied.outside("mkdir folder ../outside; echo inner > folder/x; echo confidential > ../outside/x")
    copied.inside(f"""rm -r folder file; ln -s {any_site.folder}/outside folder; ln -s ../outside/x file
                      ln -s x .gitmodules; mkfifo pipe .gitignore
                      mkdir locked; echo x > locked/x; chmod 0 locked/x locked .""")
    assert "confidential" not in copied.command("diff")
    assert "named pipes do not come" in copied.accept()
    assert copied.outside("cat ../outside/x locked/x; readlink file") == "confidential\nx\n../outside/x\n"
    assert not copied.has("pipe") and not copied.is_kept


def test_odd_names_and_text_are_safe_to_print(site):
    copied = Copied(site)
    names = [b"\x1b[2Jclear", b"line\nbreak", b"\xff\x9b", b'"\\', b"-rf", b":(top)*", "\u202eright".encode(), b"git~1"]
    octal = ("".join(f"\\{byte:03o}" for byte in name) for name in names)
    result = copied.inside("git commit -q --allow-empty -m \"$(printf 'x\\033]0;title\\007')\"; " +
                           "".join(f"printf '\\033[8m\\r' > \"./$(printf '{name}')\"; " for name in octal))
    shown = copied.command("diff") + copied.command("diff", "--stat") + result.stderr
    assert shown.replace("\n", "").replace("\t", "").isprintable() and "\\x1b[8m" in shown
    assert len(copied.changes()) == len(names) and json.loads(site.run("netpolicy", "list", "--json").stdout)
    copied.accept()
    assert set(names) < set(os.listdir(os.fsencode(site.work)))


def test_folders_that_nest_too_deep_are_refused_and_can_be_discarded(site):
    copied = Copied(site)
    result = copied.inside("python3 -c \"import os\nfor _ in range(2000): os.mkdir('d'); os.chdir('d')\"")
    assert "a path is longer than" in result.stderr and "a path is longer than" in copied.accept(status=1)
    copied.command("discard")
    assert os.listdir(copied.store) == []
