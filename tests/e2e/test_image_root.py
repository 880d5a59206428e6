"""What a command finds on an image, and what the image and its root user cannot do."""

import os
import signal
import tarfile

import pytest
from support.checkout import end, tell
from support.images import folder, image_with, link, member, start, store_of, writable_layer_of
from support.mocks import HOST
from support.site import CANNOT_RUN, NOT_FOUND, RULE, SECRET, output_of
from support.terminal import Keyboard

ALL_FILE_POWERS, POWERS_OF_ONE_USER = "00000000000000fb", "000000000000003a"


def test_the_root_is_the_images_writable_and_thrown_away(image_site):
    site = image_site
    image = image_with(site, folder("workspace"), member("workspace/task", "do it\n"), member("root/.profile", "rc\n"))
    changed = site.shell("""set -e; id -u; pwd; cat task ~/.profile; test ! -e /usr/bin/python3
        echo new > /bin/tool; rm /bin/vi; rm -r /home; mkdir /home; mv /etc/group /etc/old; ls -A /home
        grep -c app /etc/passwd; stat -c %a /root /tmp /""", "--image", image)
    assert output_of(changed) == "0\n/workspace\ndo it\nrc\n1\n700\n1777\n755\n"
    again = site.shell("ls /bin/vi /etc/group /bin/tool; stat -c %u /home/app", "--image", image)
    assert again.stdout == f"/bin/vi\n/etc/group\n{1000 if site.has_many_users else 0}\n"


def test_root_has_power_over_its_files_and_nothing_else(image_site, busybox_image):
    site = image_site
    result = site.shell("""grep -E '^Cap(Prm|Eff|Bnd)' /proc/self/status | cut -f2 | uniq
        touch /file; chmod 0 /file; chown app:app /file && cat /file && stat -c %u /file
        su app -c 'id -u'; head -1 /proc/self/uid_map | tr -s ' '
        for attempt in 'mount -t tmpfs x /run' 'umount /proc/keys' 'ip link set lo down' 'hostname other' \\
            'unshare -U true' 'mknod /null c 1 3' 'cat /proc/1/environ' 'readlink /proc/1/fd/3' 'cat /proc/1/exe' \\
            'head -c0 /proc/1/mem' 'sysctl -w kernel.msgmax=9000' 'touch /dev/x' 'chroot / true' 'mv /etc/ssl/.. /x'
        do $attempt > /dev/null 2>&1 && echo "$attempt"; done; true""", "--image", busybox_image)
    powers, other = (ALL_FILE_POWERS, 1000) if site.has_many_users else (POWERS_OF_ONE_USER, 0)
    assert output_of(result) == f"{powers}\n{other}\n{other}\n 0 {65531 if site.as_root else site.owner} 1\n"
    assert site.netpolicy("verify", "--image", busybox_image).returncode == 0


def test_the_images_settings_apply_below_ours_and_the_hosts_stay_out(site):
    site.set_policy({**RULE, "placeholder": "KEY=stand-in"})
    site.environment.update(LANG="de_DE.UTF-8", PYENV_VERSION="3")
    image = image_with(site, Env=["PATH=/opt/bin:/bin", "A=image", "B=image", "KEY=image", "SSL_CERT_FILE=/none",
                                  "JAVA_TOOL_OPTIONS=-Xss1m"], WorkingDir="/srv/app", User="app")
    seen = dict(line.split("=", 1) for line in output_of(site.shell(
        "env; echo id=$(id -u); echo at=$(pwd)", "--image", image, "--env", "B=flag")).splitlines())
    expected = {"PATH": "/opt/bin:/bin", "A": "image", "B": "flag", "KEY": "stand-in", "HOME": "/root", "id": "0",
                "at": "/srv/app", "SSL_CERT_FILE": "/.sandbox/etc/ssl/certs/ca-certificates.crt", "LANG": None,
                "PYENV_VERSION": None}
    assert {name: seen.get(name) for name in expected} == expected
    assert seen["JAVA_TOOL_OPTIONS"].startswith("-Xss1m -Djavax.net.ssl.trustStore=")
    missing = site.netpolicy("run", "--image", image, "credproxy", status=NOT_FOUND)
    assert "cannot run credproxy" in missing.stderr and "not mounted" not in missing.stderr


@pytest.mark.parametrize("settings, complaint", [
    ({"WorkingDir": "/tmp/job"}, None), ({"WorkingDir": "/bin/sh/x"}, "cannot enter /bin/sh/x"),
    ({"WorkingDir": "/a" * 100000}, "more than 4095 bytes"),
    ({"Env": [f"V{n}=" for n in range(100000)]}, "more than 1000 variables")], ids=range(4))
def test_odd_settings(site, settings, complaint):
    image = image_with(site, **settings)
    if complaint:
        assert complaint in site.refused_launch("--image", image)
    else:
        assert output_of(site.shell("pwd", "--image", image)) == "/tmp/job\n"


def test_an_image_with_no_shell_reaches_the_proxy(site, shell_less_image, origin):
    site.set_policy({"url": f"http://{HOST}"})
    assert output_of(site.netpolicy("run", "--image", shell_less_image, "/wget", "-qO-", f"http://{HOST}")) == "hello"
    both = output_of(site.netpolicy("run", "--image", shell_less_image, "/cat", "/etc/ssl/cert.pem",
                                    "/etc/ssl/certs/credproxy.pem"))
    *_, last_root, authority = both.split("-----BEGIN")
    assert last_root == authority


def test_a_shell_on_an_image_has_a_terminal(site, busybox_image):
    keyboard = Keyboard(site)
    keyboard.type(f"netpolicy run --image {busybox_image} sh\n", "/workspace # ")
    keyboard.type("tty; echo again > /dev/stdout; exit\n", "/dev/pts/0\r\nagain", "outside> ")
    keyboard.close()


def test_nothing_of_ours_is_in_the_writable_layer(root_site, busybox_image):
    launcher = start(root_site, busybox_image, "--ro", f"{root_site.work}:/mnt/deep/place")
    tell(launcher, "echo more >> /etc/hosts; echo more >> /etc/ssl/cert.pem; chmod 600 /etc/resolv.conf")
    assert writable_layer_of(launcher) == []
    tell(launcher, "touch ~/a /workspace/b /tmp/c")
    assert writable_layer_of(launcher) == ["root", "root/a", "workspace", "workspace/b"]
    assert end(launcher) == 0


def test_the_size_of_the_root_is_limited(site, busybox_image):
    fill = "dd if=/dev/zero of=/big bs=1M count=3"
    assert site.shell(fill, "--image", busybox_image, "--root-size", "4M", status=0).stderr.count("--root-size") == 0
    for script in fill, "mkdir /many; cd /many; seq 3000 | xargs touch":
        full = site.shell(script, "--image", busybox_image, "--root-size", "2M")
        assert full.returncode != 0 and "No space left" in full.stderr
        assert full.stderr.endswith("netpolicy: the image's writable root was full (--root-size)\n")


def test_a_full_root_is_named_though_the_command_succeeds_or_cleans_up(site, busybox_image):
    flags = "--image", busybox_image, "--root-size", "2M"
    fill, told = "dd if=/dev/zero of=/big bs=1M count=3", "root was full (--root-size)"
    tidy = fill + "; sleep 0.5; rm /big; false"
    assert told in site.shell(fill + "; true", *flags, status=0).stderr
    assert site.run_json(*flags, "--", "sh", "-c", tidy)["status"] == "resource_exceeded"
    box = site.stay(*flags)
    assert site.exec_json(box, tidy)["status"] == "resource_exceeded"
    assert site.exec_json(box, "false")["status"] == "error"
    assert told in site.exec(box, fill + "; true", status=0).stderr
    assert site.exec(box, "ls /big", status=0).stderr == ""


def test_a_root_with_no_limit_is_on_disk_and_leaves_nothing(image_site, busybox_image):
    site = image_site
    script = "rm -r /home; mkdir -p /home/a/b; mv /home/a /bin; chown -R app /bin/a; chmod 0 /bin/a; ls -A /home"
    work = store_of(site) / "work"
    if [int(part) for part in os.uname().release.split(".")[:2]] < [6, 6]:
        assert "add --root-size unlimited" in site.refused_launch("--image", busybox_image)
    for is_killed in True, False:
        launcher = start(site, busybox_image, "--root-size", "unlimited")
        assert tell(launcher, script + "; echo $?") == "0\n"
        assert len(list(work.glob("*/layer/writable/bin/a"))) == 1
        if is_killed:
            launcher.process.kill()
        assert end(launcher) == (-signal.SIGKILL if is_killed else 0)
    assert list(store_of(site).glob("work/*")) == list(store_of(site).glob("stranded/*")) == []


@pytest.mark.parametrize("odd", ["links", "pipes"])
def test_a_hostile_image_neither_redirects_nor_hangs_the_set_up(site, odd):
    site.set_policy({"url": f"http://{HOST}"})
    (site.work / ".env").write_text("KEY=" + SECRET)
    before = sorted(site.work.iterdir())
    names = ["proc", "dev", "sys", "tmp", "run", "root", "workspace", ".sandbox", ".covers", ".netpolicy", ".layers",
             "project", "etc/resolv.conf", "etc/hosts", "etc/ssl", "etc/apt", "etc/gitconfig"]
    image = image_with(site, *([link(name, "/project") for name in [*names[:12], "etc"]] if odd == "links"
                               else [member(name, kind=tarfile.FIFOTYPE) for name in names]))
    result = site.shell(f"wget -qO- http://{HOST}; cat /project/.env; touch /tmp/a ~/a /workspace/a; cat /proc/1/comm",
                        "--image", image, "--rw", ".:/project")
    assert output_of(result) == "hellonetpolicy-init\n"
    assert sorted(site.work.iterdir()) == before


def test_a_mount_is_not_placed_through_the_images_link(site):
    image = image_with(site, link("data", "/proc"))
    assert "in the image, /data is a link" in site.refused_launch("--image", image, "--ro", ".:/data/sys")
    assert "own trust bundle" in site.refused_launch("--image", image, "--ro", ".:/.sandbox/etc")
    (site.work / "file").write_text("shown")
    assert output_of(site.shell("cat /home/app/new/file /bin/vi", "--image", image, "--ro", ".:/home/app/new",
                                "--ro", "file:/bin/vi")) == "shownshown"


def test_noexec_and_commands_lock_the_images_programs(site, busybox_image):
    script = "for place in /bin /workspace ~ /run /tmp /.sandbox; do cp /bin/busybox $place/true && echo $place; done"
    run_copy = "cp /bin/busybox true; ./true"
    assert site.shell(run_copy, "--image", busybox_image).returncode == 0
    assert site.shell(script, "--image", busybox_image, "--noexec").stdout == "/workspace\n/root\n/run\n/tmp\n"
    site.shell(run_copy, "--image", busybox_image, "--noexec", status=CANNOT_RUN)
    site.set_policy(sandbox={"commands": ["sh"], "image": busybox_image})
    assert site.shell(script).stdout == "/workspace\n/root\n/run\n/tmp\n"
    site.shell(run_copy, status=CANNOT_RUN)


def test_a_policy_names_the_image_and_a_shared_proxy_holds_to_it(site, busybox_image):
    image_with(site, member("marker", "the policy's"))
    site.set_policy(sandbox={"image": "oci:layout:latest"}, profiles={"other": {}})
    assert output_of(site.shell("cat /marker", "--profile", "other")) == "the policy's"
    assert site.shell("cat /marker", "--image", busybox_image).returncode == 1
    site.serve()
    assert output_of(site.shell("cat /marker", "--proxy", site.control)) == "the policy's"
    assert "--image cannot replace sandbox.image" in site.refused_launch("--proxy", site.control, "--image",
                                                                         busybox_image)


def test_a_later_command_has_the_same_powers(image_site, busybox_image):
    site = image_site
    show = "id -u; grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status"
    first = output_of(site.shell(show, "--image", busybox_image))
    name = output_of(site.netpolicy("start", "--image", busybox_image, "--root-size", "2M")).strip()
    try:
        assert output_of(site.run("netpolicy", "exec", name, "--", "sh", "-c", show + "; echo kept > /file")) == first
        assert output_of(site.run("netpolicy", "exec", name, "--", "cat", "/file")) == "kept\n"
        full = site.run("netpolicy", "exec", name, "--", "dd", "if=/dev/zero", "of=/big", "bs=1M", "count=3")
        assert "root was full (--root-size)" in full.stderr
        site.run("netpolicy", "exec", "--timeout", "200ms", name, "--", "su", "app", "-c", "sleep 99", status=124)
        assert "sleep" not in output_of(site.run("netpolicy", "exec", name, "--", "ps"))
    finally:
        site.run("netpolicy", "kill", name)
