"""Saving a sandbox's files as an image."""

import contextlib
import json
import subprocess
import tarfile

import pytest

from support import images
from support.gvisor import GVISOR
from support.images import listed, store_of
from support.site import RULE, SECRET, output_of

CHANGES = r"""set -e
    rm /bin/vi; rm -r /home; mkdir -m 750 /home; echo new > /home/new; echo more >> /etc/passwd
    echo work > /workspace/file; ln /workspace/file /hard; ln -s /workspace/file ~/soft; mkdir -m 0 /closed
    echo mine > /closed/owned; chown 1000:65534 /closed/owned; chmod 4750 /closed/owned; touch -t 200102030405 /hard
    long=/$(printf '%0200d/%0200d' 1 2); mkdir -p $long; seq 100000 > "$long/$(printf 'odd \n\377')" """
LOOK = r"""cd /; find bin/vi bin/cat home closed hard workspace root 0* -exec stat -c '%n %F %a %u:%g' {} + 2>&1 |
    sort | od -c; stat -c '%h %Y' hard; readlink ~/soft; cat etc/passwd hard closed/owned 0*/*/* | md5sum"""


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
    with staying(site, "--image", image, *flags) as box:
        before = inside(site, box, LOOK)
        inside(site, box, CHANGES)
        changed = inside(site, box, LOOK)
        digest = output_of(snapshot(site, box, "prepared")).strip()
        assert inside(site, box, LOOK) == changed != before
    assert output_of(site.shell(LOOK, "--image", "prepared", *flags)) == changed
    assert [each["digest"] for each in listed(site) if each["snapshot"]] == [digest]
    return changed


def test_a_sandbox_starts_from_a_snapshot_as_the_first_was_left(any_site, subordinate_ids, busybox_image):
    changed = check_round_trip(any_site, busybox_image)
    output_of(any_site.run("netpolicy", "images", "prune"))
    assert [(each["name"], each["digest"]) for each in listed(any_site)] == [("prepared", None)]
    assert output_of(any_site.shell(LOOK, "--image", "prepared")) == changed
    output_of(any_site.run("netpolicy", "images", "remove", "prepared"))
    images.assert_store_is_empty(any_site)


def test_a_snapshot_needs_no_subordinate_ids(site, busybox_image):
    check_round_trip(site, busybox_image)


@pytest.mark.engine
def test_a_snapshot_under_gvisor(any_site, subordinate_ids, busybox_image):
    any_site.use_release_build()
    check_round_trip(any_site, busybox_image, *GVISOR)


def test_a_snapshot_holds_nothing_of_ours_and_none_of_the_users_mounts(site, busybox_image):
    site.set_policy({**RULE, "placeholder": "API_KEY"})
    (site.work / "mounted").write_text("the user's")
    with staying(site, "--image", busybox_image, "--ro", f"{site.work}:/project") as box:
        assert inside(site, box, "cat /project/mounted") == "the user's"
        placeholder = inside(site, box, "printf %s $API_KEY")
        authority = inside(site, box, "cat /etc/ssl/certs/credproxy.pem").strip()
        assert placeholder and "BEGIN CERTIFICATE" in authority
        inside(site, box, """echo 192.0.2.1 mine >> /etc/hosts; cp -a /etc/resolv.conf /link; echo 1 > /tmp/scratch
                             (head -c 262000 /dev/zero; cat /etc/ssl/certs/credproxy.pem; echo rest) > /copy""")
        saved = snapshot(site, box, "clean")
    assert "/copy is saved without its copy of the proxy's CA" in saved.stderr
    layout = store_of(site) / "snapshots/clean"
    assert newest_layer(layout) == {"copy": bytes(262000) + b"\n" * (len(authority) + 1) + b"rest\n"}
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
