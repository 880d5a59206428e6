"""Saving a sandbox's files as an image."""

import contextlib
import json
import os
import random
import ssl
import subprocess
import tarfile
from itertools import takewhile

import pytest

from support import images
from support.gvisor import GVISOR
from support.images import listed, store_of
from support.site import RULE, SECRET, output_of
from support.waiting import wait_for

CHANGES = r"""set -e
    rm /bin/vi; rm -r /home; mkdir -m 750 /home; echo new > /home/new; echo more >> /etc/passwd
    echo work > /workspace/file; ln /workspace/file /hard; ln -s /workspace/file ~/soft; mkdir -m 0 /closed
    echo mine > /closed/owned; chown 1000:65534 /closed/owned; chmod 4750 /closed/owned; touch -t 200102030405 /hard
    long=/$(printf '%0200d/%0200d' 1 2); mkdir -p $long; seq 100000 > "$long/$(printf 'odd \n\377')" """
LOOK = r"""cd /; find bin/vi bin/cat home closed hard workspace root 0* -exec stat -c '%n %F %a %u:%g' {} + 2>&1 |
    sort | od -c; stat -c '%h %Y' hard; readlink ~/soft; cat etc/passwd hard closed/owned 0*/*/* | md5sum"""
LIST_ALL = "cd /; find bin closed etc/group* hard* home root workspace -exec stat -c '%N %F %a %u:%g' {} + 2>&1 | sort"


@contextlib.contextmanager
def staying(site, *flags):
    box = output_of(site.netpolicy("start", *flags)).strip()
    try:
        yield box
    finally:
        site.run("netpolicy", "kill", box)


def inside(site, box, script):
    return output_of(site.run("netpolicy", "exec", box, "--", "sh", "-c", script))


def snapshot(site, *arguments, **options):
    return site.run("netpolicy", "snapshot", *arguments, **options)


def newest_layer(layout):
    def blob(descriptor):
        return layout / "blobs" / descriptor["digest"].replace(":", "/")
    manifest = json.loads(blob(json.loads((layout / "index.json").read_text())["manifests"][0]).read_text())
    with tarfile.open(blob(manifest["layers"][-1])) as archive:
        return {entry.name: archive.extractfile(entry).read() if entry.isreg() else entry.linkname for entry in archive}


def check_round_trip(site, image, *flags):
    script = f"({LOOK}); echo ---; ({CHANGES}) || exit; ({LOOK}); echo ---; read _; ({LOOK})"
    box = site.start("netpolicy", "run", "-c", site.policy, "--name", "box", "--image", image, *flags, "--",
                     "sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    before, changed = ("".join(takewhile("---\n".__ne__, box.process.stdout)) for _ in range(2))
    digest = output_of(snapshot(site, "box", "prepared")).strip()
    box.process.stdin.close()
    assert box.process.stdout.read() == changed != before, box.log
    first = site.shell(LOOK, "--image", "prepared", *flags)
    assert output_of(first) == changed and "unpacking" not in first.stderr
    assert [each["digest"] for each in listed(site) if each["snapshot"]] == [digest]
    return changed


def test_a_sandbox_starts_from_a_snapshot_as_the_first_was_left(any_site, subordinate_ids, busybox_image):
    changed = check_round_trip(any_site, busybox_image)
    output_of(any_site.run("netpolicy", "images", "prune"))
    assert [(each["name"], each["digest"]) for each in listed(any_site)] == [("prepared", None)]
    assert output_of(any_site.shell(LOOK, "--image", "prepared")) == changed
    output_of(any_site.run("netpolicy", "images", "remove", "prepared"))
    images.assert_store_is_empty(any_site)


def test_a_snapshot_of_a_root_that_is_kept_on_disk(any_site, subordinate_ids, busybox_image):
    check_round_trip(any_site, busybox_image, "--root-size", "unlimited")


def test_a_snapshot_needs_no_subordinate_ids(site, busybox_image):
    check_round_trip(site, busybox_image)


@pytest.mark.engine
def test_a_snapshot_under_gvisor(any_site, subordinate_ids, busybox_image):
    any_site.use_release_build()
    check_round_trip(any_site, busybox_image, *GVISOR)


def test_a_line_of_snapshots_shares_its_bases_until_they_are_removed(image_site, busybox_image):
    site, image = image_site, busybox_image
    for name, script in [("one", CHANGES),
                         ("two", "rm -r /closed /hard; rm /bin/ed; ln -s /root /closed; echo 2 > /bin/vi"),
                         ("three", "rm /closed /etc/group; mkdir /closed; echo 3 > /closed/new; chmod 711 /home")]:
        with staying(site, "--image", image) as box:
            inside(site, box, script)
            expected = inside(site, box, LIST_ALL)
            assert "unpack" not in snapshot(site, box, image := name, status=0).stderr
    assert len(list(store_of(site).glob("cache-1/*/*/root/bin/busybox"))) == 1
    with staying(site, "--image", "three") as box:
        assert output_of(site.run("netpolicy", "images", "prune")) == ""
        assert "a running sandbox uses it" in site.run("netpolicy", "images", "remove", "one", status=1).stderr
        assert inside(site, box, LIST_ALL) == expected
    output_of(site.run("netpolicy", "images", "remove", "one"))
    command = ["netpolicy", "run", "-c", site.policy, "--image", "three", "--", "sh", "-c", LIST_ALL]
    launches = [site.start(*command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert [(each.process.communicate(timeout=60)[0], each.wait()) for each in launches] == [(expected, 0)] * 4
    assert sum(each.log.count("unpacking") for each in launches) == 1
    for name in "two", "three", busybox_image:
        output_of(site.run("netpolicy", "images", "remove", name))
    images.assert_store_is_empty(site)


@pytest.mark.engine
def test_a_long_line_of_snapshots_starts_afresh(site, busybox_image):
    site.use_release_build()
    whole = []
    for number in range(1, 18):
        with staying(site, "--image", "line" if number > 1 else busybox_image) as box:
            inside(site, box, f"echo {number} >> /count; touch /{number}; rm -f /{number - 1}")
            whole += [number] * snapshot(site, "--replace", box, "line", status=0).stderr.count("unpack")
    assert whole == [16]
    assert output_of(site.shell("wc -l < /count; ls /[0-9]*", "--image", "line")) == "17\n/17\n"


def test_a_snapshot_holds_nothing_of_ours_and_none_of_the_users_mounts(site, busybox_image):
    site.set_policy({**RULE, "placeholder": "API_KEY"})
    (site.work / "mounted").write_text("the user's")
    with staying(site, "--image", busybox_image, "--ro", f"{site.work}:/project") as box:
        assert inside(site, box, "cat /project/mounted") == "the user's"
        placeholder = inside(site, box, "printf %s $API_KEY")
        authority = inside(site, box, "cat /etc/ssl/certs/credproxy.pem").strip()
        assert placeholder and "BEGIN CERTIFICATE" in authority
        inside(site, box, """echo 192.0.2.1 mine >> /etc/hosts; cp -a /etc/resolv.conf /link; echo 1 > /tmp/scratch
                             (head -c 262000 /dev/zero; cat /etc/ssl/certs/credproxy.pem; echo rest) > /copy
                             (echo store; grep -ve ----- /etc/ssl/certs/credproxy.pem | base64 -d) > /binary""")
        saved = snapshot(site, box, "clean")
    for name in "copy", "binary":
        assert f"/{name} is saved without its copy of the proxy's CA" in saved.stderr
    layout = store_of(site) / "snapshots/clean"
    assert newest_layer(layout) == {"copy": bytes(262000) + b"\n" * (len(authority) + 1) + b"rest\n",
                                    "binary": b"store\n" + b"\n" * len(ssl.PEM_cert_to_DER_cert(authority))}
    for blob in (layout / "blobs/sha256").iterdir():
        assert SECRET.encode() not in blob.read_bytes() and placeholder.encode() not in blob.read_bytes()


def test_skopeo_and_umoci_read_each_stored_form(site, busybox_image):
    targets = ["stored", f"oci:{site.work}/layout:v1", f"oci-archive:{site.work}/archive.tar"]
    with staying(site, "--image", busybox_image) as box:
        for text, flags in [("first", []), ("second", ["--replace"])]:
            inside(site, box, f"echo {text} > /file")
            digests = [output_of(snapshot(site, *flags, box, target)).strip() for target in targets]
        for target in targets:
            assert "exists already" in snapshot(site, box, target, status=1).stderr
        assert "keeps the others" in snapshot(site, box, "oci:layout:v2", status=1).stderr
        output_of(snapshot(site, "--replace", box, "oci:layout:v2"))
    assert {path.name for path in site.work.iterdir()} == {"layout", "archive.tar"}
    stored = store_of(site) / "snapshots/stored"
    for target, digest in zip([f"oci:{stored}", *targets[1:]], digests):
        assert json.loads(output_of(site.run("skopeo", "inspect", target)))["Digest"] == digest
        assert output_of(site.shell("cat /file; echo $PATH", "--image", target)).startswith("second\n")
    output_of(site.run("umoci", "raw", "unpack", "--rootless", "--image", f"{stored}:latest", "unpacked"))
    assert (site.work / "unpacked/file").read_text() == "second\n"


def test_a_snapshot_of_this_release_still_opens_and_can_be_built_on(site):
    """The stored form is a plain OCI layout whose image has the tag `latest`."""
    images.write_layout(store_of(site) / "snapshots/old", images.busybox_layer(),
                        images.layer(images.member("file", "old\n")), Env=[images.PATH, "KEPT=yes"])
    subprocess.run(["chown", "-R", f"{site.owner}:{site.owner}", site.folder / ".local"], check=True)
    with staying(site, "--image", "old") as box:
        inside(site, box, "echo new >> /file")
        output_of(snapshot(site, "--replace", box, "old"))
    assert [(each["name"], each["snapshot"]) for each in listed(site)] == [("old", True), (None, False)]
    assert output_of(site.shell("cat /file; echo $KEPT", "--image", "old")) == "old\nnew\nyes\n"


def test_what_cannot_be_saved_gets_a_clear_error_and_leaves_nothing(site, busybox_image):
    def refusal(*arguments, **variables):
        said = snapshot(site, *arguments, status=1, env={**site.environment, **variables}).stderr
        assert not [*store_of(site).glob("work/*"), *store_of(site).glob("snapshots/*"), *site.work.iterdir()]
        return said

    with staying(site) as box:
        assert "does not run on an image" in refusal(box, "name")
    assert "nowhere" in refusal("nowhere", "name")
    with staying(site, "--image", busybox_image) as box:
        assert "letters, digits" in refusal(box, "../name")
        assert "cannot write in" in refusal(box, "oci-archive:absent/file")
        inside(site, box, "truncate -s 1G /sparse")
        assert "larger than the limit of 2 MiB" in refusal(box, "name", NETPOLICY_MAX_IMAGE_SIZE="2MiB")
        inside(site, box, "rm /sparse; touch /etc/.wh.passwd")
        assert "no image can hold /etc/.wh.passwd" in refusal(box, "name")


def test_a_mistyped_name_is_not_taken_for_a_registrys_fault(site, registry):
    site.make_folder(".config")
    site.make_folder(".config/containers")
    site.write(".config/containers/registries.conf",
               f'[[registry]]\nprefix = "docker.io"\nlocation = "{registry.host}"')
    said = site.refused_launch("--image", "perpared")
    assert "you have no snapshot of that name" in said and "the registry has no such image" in said


def test_the_next_command_removes_the_draft_of_a_killed_export(site, busybox_image):
    with staying(site, "--image", busybox_image) as box:
        stuck = site.make_folder("bin") / "skopeo"
        stuck.write_text("#!/bin/sh\nexec sleep 60")
        stuck.chmod(0o755)
        site.environment["PATH"] = f"{stuck.parent}:{site.environment['PATH']}"
        export = site.start("netpolicy", "snapshot", box, "oci-archive:out.tar")
        wait_for(lambda: any(site.work.iterdir()), 30)
        export.process.kill()
        export.wait()
    assert [each["snapshot"] for each in listed(site)] == [False] and not any(site.work.iterdir())


@pytest.mark.parametrize("seed", range(3))
def test_pythons_reader_finds_each_random_file_in_a_packed_layer(root_site, seed):
    chance, top = random.Random(seed), root_site.make_folder("writable")
    folders, expected = [top], {}
    for _ in range(150):
        name = b"n" + chance.randbytes(chance.choice([4, 90, 250])).replace(b"/", b"=").replace(b"\0", b"\n")
        path = chance.choice(folders[:8]) / os.fsdecode(name)
        kind = chance.choice([tarfile.DIRTYPE, tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.FIFOTYPE])
        content = chance.randbytes(chance.choice([0, 511, 512, 513, 300000])) if kind == tarfile.REGTYPE else b""
        target = "../" * chance.randrange(1, 900) if kind == tarfile.SYMTYPE else ""
        {tarfile.DIRTYPE: path.mkdir, tarfile.REGTYPE: lambda: path.write_bytes(content),
         tarfile.SYMTYPE: lambda: os.symlink(target, path), tarfile.FIFOTYPE: lambda: os.mkfifo(path)}[kind]()
        folders += [path] if kind == tarfile.DIRTYPE else []
        note = "x" * chance.randrange(200) if kind in (tarfile.DIRTYPE, tarfile.REGTYPE) else None
        if note is not None:
            os.setxattr(path, "user.note", note.encode())
            os.setxattr(path, "user.overlay.origin", b"private")
        os.lchown(path, chance.randrange(65535), 7)
        expected[str(path.relative_to(top))] = kind, content, target, path.lstat().st_uid, note
    top_descriptor = os.open(top, os.O_RDONLY)
    output_of(root_site.run("netpolicy", "pack-layer", "layer.tar", "a certificate", stdin=top_descriptor))
    os.close(top_descriptor)
    with tarfile.open(root_site.work / "layer.tar") as archive:
        assert {entry.name: (entry.type, archive.extractfile(entry).read() if entry.isreg() else b"", entry.linkname,
                             entry.uid, entry.pax_headers.get("SCHILY.xattr.user.note"))
                for entry in archive} == expected
        assert not any("overlay" in key for entry in archive for key in entry.pax_headers)
