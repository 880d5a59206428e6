"""The root of an image gets round no guard of a mount, and leaves nothing on the host that is not the user's."""

import os
import re
import stat
from pathlib import Path

import pytest
from support.checkout import Checkout
from support.images import FIRST_SUBORDINATE_ID, image_with, member
from support.site import SECRET, output_of

MISUSE = """mkdir shared; chmod 777 shared; cp /bin/busybox tool; chown -R app:app .; su app -c 'mkdir shared/inner'
    chmod 6755 tool; chmod 4711 /bin/busybox; chmod 2775 shared; stat -c %a /bin/busybox"""


def assert_is_harmless(site, top):
    found = {path.name: path.lstat() for path in top.rglob("*")}
    assert {(status.st_uid, status.st_gid) for status in found.values()} == {(site.owner, site.owner)}
    assert "inner" in found and stat.S_IMODE(found["tool"].st_mode) == 0o755
    return found


def test_a_writable_mount_gets_no_other_owner_and_no_setuid_file(image_site, busybox_image):
    site = image_site
    assert output_of(site.shell(MISUSE, "--image", busybox_image, "--rw", ".")) == "711\n"
    assert stat.S_IMODE(assert_is_harmless(site, site.work)["shared"].st_mode) == 0o2775
    assert output_of(site.shell("cd; " + MISUSE, "--image", busybox_image, "--home", "../kept")) == "711\n"
    assert_is_harmless(site, site.folder / "kept")
    assert output_of(site.shell(MISUSE, "--image", busybox_image)) == "4711\n"


def test_a_copy_can_be_accepted(site, subordinate_ids, busybox_image):
    script = MISUSE + "; touch shared/inner/file"
    output_of(site.shell(script, "--image", busybox_image, "--copy", ".", "--name", "job"))
    output_of(site.run("netpolicy", "accept", "job"))
    assert_is_harmless(site, site.work)


def test_covers_and_the_gate_hold(image_site, busybox_image):
    site = image_site
    output_of(site.run("sh", "-ec", f"""git init -q; echo KEY={SECRET} > .env; mkdir ../shown; echo text > ../shown/file
        echo /ignored > .gitignore; mkdir ignored; echo KEY={SECRET} > ignored/.env"""))
    settings = (site.work / ".git/config").read_text()
    result = site.shell("""stat -c %u .git/HEAD; chmod 777 .env; cat .env ignored/.env; rm .env; umount .env
        printf '[core]\\nfsmonitor = evil\\n' >> .git/config; echo evil > .git/hooks/pre-commit; mv .git other
        mv /deep /moved; ls -A /.covers; chmod 4777 /shown/file; echo more >> /shown/file; rm -r ignored; pwd""",
                        "--image", busybox_image, "--rw", ".:/deep/project", "--ro", "../shown:/shown")
    assert result.stdout == "0\n/deep/project\n", result.stderr
    assert SECRET in (site.work / ".env").read_text() and not (site.work / "ignored").exists()
    assert (site.work / ".git/config").read_text() == settings and not (site.work / ".git/hooks/pre-commit").exists()
    shown = site.folder / "shown/file"
    assert (shown.read_text(), stat.S_IMODE(shown.stat().st_mode)) == ("text\n", 0o644)


def test_folders_of_subordinate_ids_are_hidden(site, subordinate_ids, busybox_image):
    volume = site.work / "volume"
    volume.mkdir(mode=0o700)
    (volume / ".env").write_text(SECRET)
    os.chown(volume, FIRST_SUBORDINATE_ID + 500, FIRST_SUBORDINATE_ID + 500)
    result = site.shell("cat volume/.env; mkdir volume/.git", "--image", busybox_image, "--rw", ".")
    assert result.stdout == "" and os.listdir(volume) == [".env"] and "volume: hidden" in result.stderr
    assert "subordinate ids" in site.refused_launch("--image", busybox_image, "--ro", "volume")


@pytest.mark.parametrize("flag", ["--rw", "--copy"])
def test_git_commits_with_the_images_settings_and_the_callers(site, subordinate_ids, flag):
    checkout = Checkout(site, flag)
    libraries = re.findall(r"/\S+", checkout.outside("ldd /usr/bin/git"))
    image = image_with(site, member("etc/gitconfig", "[alias]\nsave = commit -qam saved\n"),
                       *(member(path[1:], Path(path).read_bytes(), mode=0o755) for path in ["/bin/git", *libraries]))
    checkout.inside("git diff-files --quiet; echo two > file; git save", "--image", image, "--name", "job")
    if flag == "--copy":
        checkout.outside("netpolicy accept job")
    assert checkout.outside("git diff --quiet; git log -1 --format='%an %s'") == "Ann saved\n"
