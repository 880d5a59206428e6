"""The commands for files that init runs with no exec."""

import errno
import json
import os
import subprocess

from support.gvisor import flags_for, on_each_runtime
from support.site import output_of
from support.waiting import wait_for


def caller(site, box):
    def call(name, *arguments, status=0, **options):
        result = site.run("netpolicy", "exec", box, "--", f"netpolicy:{name}", *arguments, status=status, **options)
        return result.stderr if status else result.stdout
    return call


def check_round_trip(call):
    text = "line\n" * 50000
    call("write", "a/b/é \n", "750", input=text)
    call("mkdir", "a/b/c/d")
    assert call("read", "a/b/é \n") == text
    folder, file = json.loads(call("list", "a/b"))
    assert (folder["name"], folder["type"]) == ("c", "folder")
    assert (file["name"], file["type"], file["size"], file["mode"]) == ("é \n", "file", len(text), 0o750)
    assert json.loads(call("stat", "a/b/é \n")) == file
    call("remove", "a")
    assert "cannot examine a: No such file" in call("stat", "a", status=errno.ENOENT)


@on_each_runtime
def test_files_are_written_read_listed_and_removed(any_site, runtime):
    check_round_trip(caller(any_site, any_site.stay(*flags_for(any_site, runtime))))


def test_they_need_no_shell(site, shell_less_image):
    check_round_trip(caller(site, site.stay("--image", shell_less_image)))


def test_they_have_only_the_view_and_rights_of_a_command(site):
    shown = site.make_folder("shown")
    site.write("shown/plain", "plain")
    site.write("shown/.env", "KEY=hidden")
    box = site.stay("--ro", shown)
    call = caller(site, box)
    assert call("read", shown / "plain") == "plain"
    assert "hidden" not in call("read", shown / ".env", status=(0, errno.EACCES, errno.EINVAL))
    call("read", site.secret_file, status=errno.ENOENT)
    call("write", shown / "plain", status=errno.EROFS)
    call("remove", shown / "plain", status=errno.EROFS)
    call("list", "/proc/1/fd", status=errno.EACCES)
    assert [entry["name"] for entry in json.loads(call("list", "/proc/self/fd"))] == ["0", "1", "2", "3"]

    def rights(status):
        return [line for line in status.splitlines() if line.startswith(("Cap", "Uid", "Gid", "Seccomp", "NoNew"))]
    assert rights(call("read", "/proc/self/status")) == rights(output_of(site.exec(box, "cat /proc/self/status")))


def test_bad_requests_fail_at_once_with_the_errno(site):
    box = site.stay()
    call = caller(site, box)
    output_of(site.exec(box, "mkfifo pipe; mkdir folder; touch folder/file; ln -s loop loop; ln -s folder link"))
    for status, *words in [
        (errno.EINVAL, "read", "pipe"), (errno.EINVAL, "write", "pipe"), (errno.EINVAL, "read", "/dev/zero"),
        (errno.EISDIR, "read", "folder"), (errno.EISDIR, "write", "new/"), (errno.ELOOP, "write", "loop"),
        (errno.ENOTDIR, "list", "pipe"), (errno.EEXIST, "mkdir", "pipe"), (errno.EINVAL, "write", "new", "9"),
        (errno.EINVAL, "remove", "folder/.."), (errno.ENOENT, "remove", "new"), (errno.EINVAL, "read"),
    ]:
        assert call(*words, status=status).count("\n") == 1
    call("remove", "link/")
    assert output_of(site.exec(box, "ls -A . folder")).split() == [".:", "folder", "loop", "pipe", "folder:", "file"]


def test_a_write_keeps_modes_and_links(site):
    box = site.stay()
    call = caller(site, box)
    output_of(site.exec(box, "mkdir d; cd d; touch f one locked; chmod 751 f; chmod 444 locked; ln one two;"
                             "ln -s f link; ln -s new dangling; mkdir shut; touch shut/f; chmod 555 shut"))
    for name in ["link", "dangling", "one", "shut/f"]:
        call("write", f"d/{name}", input=f"{name}\n")
    call("write", "d/locked", status=errno.EACCES)
    seen = output_of(site.exec(box, "cd d; cat f new two shut/f; stat -c %a f; readlink link; ls -A | wc -l"))
    assert seen.split() == ["link", "dangling", "one", "shut/f", "751", "f", "8"]


def test_a_failed_write_leaves_the_old_content_and_no_draft(site):
    box = site.stay("--tmp-size", "1M")
    call = caller(site, box)

    def names():
        return [entry["name"] for entry in json.loads(call("list", "/tmp/d"))]
    call("write", "/tmp/d/file", "", "3", input="old")
    call("write", "/tmp/d/file", input="x" * (2 << 20), status=errno.ENOSPC)
    call("write", "/tmp/d/file", "", "4", input="new", status=errno.EIO)
    writer = site.start("netpolicy", "exec", box, "--", "netpolicy:write", "/tmp/d/file", "", "9",
                        stdin=subprocess.PIPE)
    with writer.process.stdin as stream:
        os.write(stream.fileno(), b"part")
        wait_for(lambda: len(names()) == 2)
        writer.process.kill()
        wait_for(lambda: names() == ["file"])
    assert call("read", "/tmp/d/file") == "old"
