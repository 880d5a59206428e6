"""Fetching images, and the cache that keeps them."""

import os
import shutil
import stat
import subprocess
import tarfile

import pytest

from support import images
from support.images import assert_store_is_empty, folder, layer, link, listed, member, pull, store_of, write_layout
from support.site import PROGRAMS, output_of
from support.waiting import wait_for

# The bcrypt hash of "sesame", which is the only kind that docker-registry takes.
PASSWORDS = "reader:$2b$04$wKVsw.t/vnmPPZnJK4rXn.x9PX48yPIM17Lj7fmSLAdVjvzkoV3mq\n"


def small_image(site, text="one", name="layout", **settings):
    return write_layout(site.folder / name, layer(member("file", text)), **settings)


def refused_pull(site, reference, **variables):
    result = site.run("netpolicy", "images", "pull", reference, status=1, env={**site.environment, **variables})
    assert_store_is_empty(site)
    return result.stderr.splitlines()[-1]


def test_each_transport_gives_the_images_files(any_site, registry):
    layout = write_layout(any_site.folder / "layout", layer(member("kept", "one"), member("gone")),
                          layer(member(".wh.gone"), member("added", "two")))
    references = [layout, registry.push(layout, "two-layers"),
                  registry.push(layout, "zstd", "--dest-compress-format=zstd")]
    for transport in ("oci-archive", "docker-archive", "dir"):
        references.append(f"{transport}:{any_site.folder / transport}")
        subprocess.run(["skopeo", "copy", "--quiet", layout, references[-1]], check=True)
    any_site.own(any_site.folder / "docker-archive").chmod(0o600)
    for reference in references:
        root = pull(any_site, reference)
        assert {path.name: path.read_text() for path in root.iterdir()} == {"kept": "one", "added": "two"}
        assert [image["name"] for image in listed(any_site)] in ([reference], [reference + ":latest"])
        output_of(any_site.run("netpolicy", "images", "remove", reference))
        assert_store_is_empty(any_site)


def test_files_of_subordinate_ids_keep_their_owners_and_can_be_pruned(any_site, subordinate_ids):
    root = pull(any_site, write_layout(any_site.folder / "layout", layer(
        folder("closed", 0, owner=1000), member("closed/file", owner=65534), member("su", mode=0o4755))))
    first = 0x7e000001 if any_site.as_root else images.FIRST_SUBORDINATE_ID + 2
    owners = [(root / path).stat().st_uid for path in ("su", "closed", "closed/file")]
    assert owners == [65531 if any_site.as_root else any_site.owner, first + 999, first + 65533]
    assert (root / "su").stat().st_mode & stat.S_ISUID and stat.S_IMODE(store_of(any_site).stat().st_mode) == 0o700
    digest = listed(any_site)[0]["digest"]
    assert output_of(any_site.run("netpolicy", "images", "prune", "--unused-for", "1h")) == ""
    assert output_of(any_site.run("netpolicy", "images", "prune")) == digest + "\n"
    assert_store_is_empty(any_site)


def test_the_cache_follows_a_change_of_subordinate_ids(site, subordinate_ids):
    image = write_layout(site.folder / "layout", layer(folder("app", owner=1000), member("app/file", owner=1000)))
    assert (pull(site, image) / "app/file").stat().st_uid != site.owner
    images.set_subordinate_ids(0)
    assert (pull(site, image) / "app/file").stat().st_uid == site.owner
    assert "no longer yours" in site.run("netpolicy", "images", "prune", status=1).stderr
    assert listed(site) == []
    images.set_subordinate_ids()
    output_of(site.run("netpolicy", "images", "prune"))
    assert_store_is_empty(site)


def test_a_name_moves_to_the_new_image_and_the_old_one_goes(site, registry):
    name = registry.push(small_image(site), "moving:latest")
    assert (pull(site, name) / "file").read_text() == "one"
    registry.push(small_image(site, "two"), "moving:latest")
    fetched = site.run("netpolicy", "images", "pull", name)
    assert "Copying blob" in fetched.stderr
    assert [(image["name"], image["digest"] + "\n") for image in listed(site)] == [(name, fetched.stdout)]
    assert (pull(site, f"{name}@{fetched.stdout.strip()}") / "file").read_text() == "two"
    output_of(site.run("netpolicy", "images", "remove", fetched.stdout[7:19]))
    assert_store_is_empty(site)


def test_a_registry_takes_the_users_own_login(site, pki):
    private = images.Registry(pki, 5001, site.write("passwords", PASSWORDS))
    try:
        name = private.push(small_image(site), "private", "--dest-creds=reader:sesame")
        assert "refused the login" in refused_pull(site, name)
        site.environment["XDG_RUNTIME_DIR"] = str(site.make_folder("run"))
        output_of(site.run("skopeo", "login", "-u", "reader", "--password-stdin", private.host, input="sesame"))
        assert (pull(site, name) / "file").read_text() == "one"
    finally:
        private.stop()


def test_bad_references_get_clear_errors_and_leave_nothing(site, registry):
    damaged = small_image(site, name="damaged")
    for blob in (site.folder / "damaged/blobs/sha256").iterdir():
        if blob.read_bytes()[0] != ord("{"):
            blob.write_bytes(blob.read_bytes()[:-9] + bytes(9))
    os.mkfifo(site.folder / "pipe")
    for reference, cause in [
            (f"{registry.host}/absent", "the registry has no such image"),
            (small_image(site, architecture="s390x"), "it is built for linux/s390x, and this machine is linux/"),
            (small_image(site, name="nul", Env=["A=\0"]), "is not text"),
            (damaged, "Digest did not match"),
            ("oci:absent", "absent/index.json: No such file"),
            (f"docker-archive:{site.folder}/pipe", "regular file"),
            (f"docker-archive:{site.secret_file}", "skopeo says: "),
            ("./image.tar", "a path needs oci:"),
            ("", "not an image's name")]:
        assert cause in refused_pull(site, reference)


@pytest.mark.parametrize("tool", ["skopeo", "umoci"])
def test_a_tool_may_be_under_the_home_folder_and_is_named_if_missing(site, tool):
    installed = shutil.which(tool)
    shutil.copy(installed, site.make_folder("bin"))
    subprocess.run(["mount", "--no-mtab", "--bind", site.secret_file, installed], check=True)
    try:
        assert f"{tool} is not on PATH" in refused_pull(site, small_image(site))
        site.environment["PATH"] = f"{site.folder}/bin:{PROGRAMS}:/usr/bin"
        assert (pull(site, small_image(site)) / "file").read_text() == "one"
    finally:
        subprocess.run(["umount", "--no-mtab", installed], check=True)


def test_a_hostile_layer_changes_nothing_outside(any_site, subordinate_ids):
    outside = any_site.make_folder("outside")
    kept = any_site.write("outside/kept", "mine")
    before = kept.stat()
    up = "../" * 12
    root = pull(any_site, write_layout(any_site.folder / "layout", layer(
        member(f"{up}{outside}/dots"), member(f"{outside}/absolute"), link("link", str(outside)),
        link("relative", f"{up}{outside}"), member("disk", kind=tarfile.BLKTYPE, devmajor=7),
        member("zero", kind=tarfile.CHRTYPE, devmajor=1, devminor=5)), layer(
        member("link/linked"), member("relative/kept", "theirs", mode=0o4777), member(f"{up}{outside}/.wh.kept"))))
    assert {path.name for path in (root / str(outside)[1:]).iterdir()} >= {"dots", "absolute", "linked"}
    assert (root / "disk").is_file() and (root / "zero").is_file()
    output_of(any_site.run("netpolicy", "images", "prune"))
    for hostile, cause in [(member("hard", kind=tarfile.LNKTYPE, linkname=f"{up}{kept}"), "no such file"),
                           (member("far", owner=70000), "owner is above 65534")]:
        assert cause in refused_pull(any_site, write_layout(any_site.folder / "layout", layer(hostile)))
    assert list(outside.iterdir()) == [kept] and kept.stat() == before


def test_umoci_has_no_variables_no_network_and_none_of_the_users_files(any_site):
    spy = any_site.make_folder("bin") / "umoci"
    spy.write_text(f"""#!/usr/bin/sh
        mkdir /.output/root; cd /.output/root
        tr '\\0' ' ' < /proc/1/environ > variables
        grep -c : /proc/1/net/dev > interfaces
        for path in {any_site.secret_file} /etc/passwd /usr/bin/sh; do test -r $path && echo $path; done > readable
        for path in / /usr /.input /.output; do test -w $path && echo $path; done > writable; true""")
    spy.chmod(0o755)
    any_site.environment["PATH"] = f"{spy.parent}:{any_site.environment['PATH']}"
    assert {path.name: path.read_text() for path in pull(any_site, small_image(any_site)).iterdir()} == {
        "variables": "", "interfaces": "1\n", "readable": "/usr/bin/sh\n", "writable": "/.output\n"}


SPARSE = member("sparse", b"1\n67108864\n0\n".ljust(512, b"\0"), pax_headers={
    "GNU.sparse.major": "1", "GNU.sparse.minor": "0", "GNU.sparse.realsize": str(64 << 20)})


@pytest.mark.parametrize("members", [[member("zeros", bytes(16 << 20))], [SPARSE],
                                     [member(str(number)) for number in range(1000)]], ids=["zeros", "sparse", "many"])
def test_a_bomb_stops_at_the_limit(site, members):
    image = write_layout(site.folder / "layout", layer(*members))
    assert "larger than the limit of 2 MiB" in refused_pull(site, image, NETPOLICY_MAX_IMAGE_SIZE="2MiB")
    assert len(list(pull(site, image).iterdir())) == len(members)


def test_a_download_stops_at_the_limit(site, registry):
    name = registry.push(small_image(site, os.urandom(3 << 20)), "large")
    assert "limit of 2 MiB" in refused_pull(site, name, NETPOLICY_MAX_IMAGE_SIZE="2MiB")


def test_a_full_disk_is_named_and_gets_its_room_back(site):
    disk = site.make_folder(".local")
    subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "-o", "size=4m,mode=777", "small", disk], check=True)
    try:
        assert "the disk is too full" in refused_pull(site, small_image(site, bytes(8 << 20)))
        assert (pull(site, small_image(site, bytes(1 << 20))) / "file").stat().st_size == 1 << 20
    finally:
        subprocess.run(["umount", "--no-mtab", disk], check=True)


def test_the_next_command_clears_what_a_killed_one_left(site, subordinate_ids):
    image = write_layout(site.folder / "layout", layer(
        folder("app", owner=1000), *(member(f"app/{number}", owner=1000) for number in range(3000))))
    for sign in ("fetched", "entry/unpacked-*/root/app/9"):
        fetch = site.start("netpolicy", "images", "pull", image)
        wait_for(lambda: any(store_of(site).glob(f"work/*/{sign}")), 30)
        fetch.process.kill()
        fetch.wait()
        wait_for(lambda: subprocess.run(["pgrep", "-x", "skopeo|umoci"]).returncode == 1)
        assert any(store_of(site).glob("work/*"))
        assert listed(site) == []
        assert_store_is_empty(site)
