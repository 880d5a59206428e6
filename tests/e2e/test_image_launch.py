"""When a launch takes its image from the cache, and when it fetches."""

import socketserver
import subprocess
import threading

import pytest

from support import images
from support.images import assert_store_is_empty, layer, listed, member, write_layout
from support.site import output_of


def marked_image(site, mark):
    return write_layout(site.folder / "layout", images.shell_less_layer(), layer(member("mark", mark)))


def launch(site, image):
    """The image's mark, and whether it was fetched."""
    result = site.netpolicy("run", "--image", image, "--", "/cat", "/mark")
    return output_of(result), "fetching" in result.stderr


def test_a_cached_name_needs_no_registry_and_no_tools_until_it_is_pulled(site, registry):
    name = registry.push(marked_image(site, "old"), "launched")
    assert launch(site, name) == ("old", True)
    registry.push(marked_image(site, "new"), "launched")
    tools = site.make_folder("bin")
    for tool in ("skopeo", "umoci"):
        (tools / tool).symlink_to("/bin/false")
    site.environment["PATH"] = f"{tools}:{site.environment['PATH']}"
    assert launch(site, f"docker://{name}:latest") == ("old", False)
    site.run("netpolicy", "images", "pull", name, status=1)
    assert launch(site, name) == ("old", False)
    tools.rename(site.folder / "unused")
    images.pull(site, name)
    assert launch(site, name) == ("new", False)


@pytest.mark.parametrize("transport", ["oci", "docker-archive", "containers-storage"])
def test_a_rebuilt_local_image_is_not_served_stale(root_site, transport):
    place = root_site.folder / "image"
    image = f"{transport}:[vfs@{place}+{place}-run]mine" if "storage" in transport else f"{transport}:{place}"
    for mark in ("one", "two"):
        if place.is_file():
            place.unlink()
        tag = ":latest" if transport == "oci" else ""
        subprocess.run(["skopeo", "copy", "--quiet", marked_image(root_site, mark), image + tag], check=True)
        assert launch(root_site, image + tag) == (mark, True)
        assert launch(root_site, image + tag) == (mark, False)
        assert len(listed(root_site)) == 1


def test_docker_is_asked_at_each_launch_whether_the_tag_has_moved(site):
    archive = site.folder / "saved.tar"

    class Docker(socketserver.StreamRequestHandler):
        def handle(self):
            target = self.rfile.readline().split()[1]
            while self.rfile.readline().strip():
                pass
            body = archive.read_bytes() if b"/images/get" in target else images.digest_of(archive.read_bytes()).encode()
            status = b"404 Not Found" if b"absent" in target else b"200 OK"
            self.wfile.write(b"HTTP/1.0 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))

    with socketserver.UnixStreamServer(str(site.folder / "docker.sock"), Docker) as docker:
        site.environment["DOCKER_HOST"] = f"unix://{site.own(site.folder / 'docker.sock')}"
        threading.Thread(target=docker.serve_forever, args=[0.05], daemon=True).start()
        for mark in ("one", "two"):
            archive.unlink(missing_ok=True)
            subprocess.run(["skopeo", "copy", "--quiet", marked_image(site, mark), f"docker-archive:{archive}"],
                           check=True)
            assert launch(site, "docker-daemon:mine") == (mark, True)
            assert launch(site, "docker-daemon:mine") == (mark, False)
        assert "Docker has no such image" in site.refused_launch("--image", "docker-daemon:absent")
        docker.shutdown()


def test_parallel_launches_fetch_once(site):
    command = ["netpolicy", "run", "-c", site.policy, "--image", marked_image(site, "shared"), "--", "/cat", "/mark"]
    launches = [site.start(*command, stdout=subprocess.PIPE) for _ in range(6)]
    assert [(each.process.communicate(timeout=60)[0], each.wait()) for each in launches] == [(b"shared", 0)] * 6
    assert sum(each.log.count("fetching") + each.log.count("unpacking") for each in launches) == 2


def test_an_image_stays_while_a_sandbox_uses_it(site):
    image = marked_image(site, "held")
    box = output_of(site.netpolicy("start", "--image", image)).strip()
    try:
        assert output_of(site.run("netpolicy", "images", "prune")) == ""
        assert "a running sandbox uses it" in site.run("netpolicy", "images", "remove", image, status=1).stderr
        assert [each["in_use"] for each in listed(site)] == [True]
        assert launch(site, marked_image(site, "next")) == ("next", True)
        assert output_of(site.run("netpolicy", "exec", box, "--", "/cat", "/mark")) == "held"
    finally:
        output_of(site.run("netpolicy", "kill", box))
    assert [each["name"] for each in listed(site)] == [image, None]
    output_of(site.run("netpolicy", "images", "prune"))
    assert_store_is_empty(site)


def test_a_cached_image_is_unpacked_again_for_new_subordinate_ids(site, subordinate_ids, busybox_image):
    for count, owner in [(0, "0"), (65536, "1000"), (2, "0"), (65536, "1000")]:
        images.set_subordinate_ids(count)
        assert output_of(site.shell("stat -c %u /home/app", "--image", busybox_image)) == owner + "\n"


def test_no_sandbox_can_write_to_the_cache(site):
    root = images.pull(site, marked_image(site, "clean"))
    assert output_of(site.shell("echo ran", "--rw", site.work)) == "ran\n"
    for path in (root, images.store_of(site), site.folder / ".local"):
        assert str(site.folder / ".local") in site.refused_launch("--rw", path)


def test_start_shows_the_progress_of_a_fetch(site, registry):
    started = site.netpolicy("start", "--image", registry.push(marked_image(site, "shown"), "shown"))
    output_of(site.run("netpolicy", "kill", output_of(started).strip()))
    assert "Copying blob" in started.stderr and "unpacking" in started.stderr


def test_a_size_for_the_root_needs_an_image(site):
    assert "--root-size needs --image" in site.refused_launch("--root-size", "1G")
