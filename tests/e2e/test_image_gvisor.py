"""An image under gVisor."""

import os

import pytest
from support import images
from support.checkout import end, tell
from support.gvisor import GVISOR
from support.images import folder, member
from support.mocks import HOST
from support.site import CANNOT_RUN, SECRET, output_of
from support.terminal import Keyboard

pytestmark = pytest.mark.engine


@pytest.fixture
def guest_site(image_site):
    image_site.use_release_build()
    if not image_site.has_many_users:
        images.set_subordinate_ids(images.IDS_FOR_GVISOR)
    return image_site


def test_the_guest_runs_on_the_image_and_runsc_does_not(guest_site):
    site = guest_site
    site.set_policy({"url": f"http://{HOST}"})
    fake = "#!/bin/sh\necho the image has run\n"
    image = images.image_with(site, folder("usr"), folder("usr/bin"), member("usr/bin/runsc", fake, mode=0o755),
                              member("usr/bin/env", fake, mode=0o755), member(".netpolicy", fake, mode=0o755),
                              member("etc/ld.so.preload", "/evil.so"), images.link(".gvisor", "/proc"))
    launcher = images.start(site, image, *GVISOR)
    assert tell(launcher, f"""dmesg | grep -c 'Starting gVisor'; id -u; wget -qO- http://{HOST}; rm -r /home; \
        echo a > /workspace/new; chown app /workspace/new; su app -c 'id -u'; ls /usr/bin; \
        cp /bin/sh /.netpolicy 2> /dev/null || echo kept""") == \
        f"1\n0\nhello{1000 if site.has_many_users else 0}\nenv\nrunsc\nkept\n"
    if site.as_root:
        assert images.writable_layer_of(launcher) == ["home", "workspace", "workspace/new"]
    assert end(launcher) == 0
    site.shell("cp /bin/busybox /bin/new || cp /bin/busybox true && ./true", "--image", image, *GVISOR, "--noexec",
               status=CANNOT_RUN)


def test_a_guests_mounts_keep_their_guards(guest_site, busybox_image):
    site = guest_site
    output_of(site.run("sh", "-ec", f"git init -q; echo KEY={SECRET} > .env"))
    launcher = images.start(site, busybox_image, *GVISOR, "--rw", ".:/usr/src/app")
    assert tell(launcher, "cat .env; echo evil > .git/hooks/pre-commit; cp /bin/busybox tool; chown app tool; "
                          "chmod 4755 tool; chmod 777 .; su app -c 'mkdir made'; pwd") == "/usr/src/app\n"
    assert {(site.work / name).stat().st_uid for name in ("tool", "made")} == {site.owner}
    assert (site.work / "tool").stat().st_mode & 0o7777 == 0o755
    site.write("new.env", "KEY=" + SECRET).rename(site.work / ".env")
    assert launcher.wait() != 0 and ".env" in launcher.log
    assert not os.path.exists(site.work / ".git/hooks/pre-commit")


def test_later_commands_see_the_image_and_a_snapshot_keeps_their_work(guest_site, busybox_image):
    site = guest_site
    sandbox = site.stay("--image", busybox_image, *GVISOR)
    script = "kill -KILL 1; id -u; dmesg | grep -c 'Starting gVisor'; echo kept > /etc/made; ! true < /proc/1/fd/0"
    assert output_of(site.exec(sandbox, script)) == "0\n1\n"
    assert output_of(site.run("netpolicy", "exec", sandbox, "netpolicy:read", "/etc/made")) == "kept\n"
    output_of(site.run("netpolicy", "snapshot", sandbox, "prepared"))
    assert output_of(site.shell("cat /etc/made", "--image", "prepared")) == "kept\n"


def test_a_run_on_a_terminal_takes_later_commands_that_cannot_take_its_inits_channel(guest_site, busybox_image):
    keyboard = Keyboard(guest_site)
    keyboard.type(f"netpolicy run --name one --image {busybox_image} {' '.join(GVISOR)} "
                  "sh -c 'echo one >/etc/made; echo o''n; read line'\n", "on\r")
    script = "cat /etc/made; for fd in /proc/1/fd/*; do true 2> /dev/null < $fd; echo $? $(readlink $fd); done"
    made, *descriptors = guest_site.exec("one", script).stdout.splitlines()
    assert made == "one"
    # The terminal can be opened three times, and the channel not.
    assert [line[0] for line in descriptors if "host:" in line] == ["0", "0", "0", "1"]
    keyboard.type("\n", "outside> ")
    keyboard.close()
