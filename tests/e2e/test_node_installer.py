"""`netpolicy set-up-node` on the configurations that nodes have, with a stand-in for containerd's process."""

import fcntl
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from support.site import output_of
from support.waiting import wait_for

# It notes the configuration that it starts with, and is started again as by systemd. It answers any call with a
# frame of data, or with only headers if the configuration says that it dislikes our handler.
CONTAINERD = """
import os, socket, sys
config = open("etc/config.toml").read() if os.path.exists("etc/config.toml") else ""
with open("starts", "a") as starts:
    print(repr(config), file=starts)
listener = socket.socket(socket.AF_UNIX)
listener.bind("new.sock")
listener.listen()
os.rename("new.sock", "containerd.sock")
frame_type = int("dislikes" in config and "credproxy" in config)
while True:
    with listener.accept()[0] as connection:
        if connection.recv(1000):
            connection.send(bytes([0, 0, 0, frame_type, 1, 0, 0, 0, 1]))
"""
SUPERVISOR = """trap 'kill $!; exit' TERM; for _ in $(seq 20); do /usr/bin/python3 -ISc "$0" & wait $!; done"""

PLUGINS = {2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime"}
RUNC = {"runtime_type": "io.containerd.runc.v2"}
RECORDS = Path("/run/netpolicy-oci")


def usual(version):
    return f"""# The operator's own words.
version = {version}
[plugins.'{PLUGINS[version]}'.containerd.runtimes.runc]
  runtime_type = 'io.containerd.runc.v2'
  pod_annotations = []
  [plugins.'{PLUGINS[version]}'.containerd.runtimes.runc.options]
    BinaryName = ''
    SystemdCgroup = true
"""


class Node:
    def __init__(self, site):
        self.site, self.top = site, site.work
        self.config, self.programs, self.data = self.top / "etc/config.toml", self.top / "programs", self.top / "data"
        self.config.parent.mkdir()
        self.ship("first")
        site.start("sh", "-c", SUPERVISOR, CONTAINERD)
        wait_for((self.top / "containerd.sock").exists)

    def ship(self, release):
        """Its wrapper prints its arguments."""
        self.image = self.top / release
        (self.image / f"lib-{release}").mkdir(parents=True)
        (self.image / f"lib-{release}/libc.so").write_text(release)
        (self.image / "netpolicy-oci").write_text(f"#!/bin/sh\n# {'/' * 200}lib-{release}/ld.so\necho \"$@\"\n")

    def command(self, action, *flags):
        return ["netpolicy", "set-up-node", action, "--root=/", f"--wrapper={self.image}", f"--data={self.data}",
                f"--containerd-config={self.config}", f"--containerd-socket={self.top}/containerd.sock",
                f"--programs={self.programs}", *flags]

    def set_up(self, *arguments, status=0):
        return self.site.run(*self.command(*arguments), status=status).stderr

    def runtimes(self, version=2):
        return tomllib.loads(self.config.read_text())["plugins"][PLUGINS[version]]["containerd"]["runtimes"]

    def starts(self):
        return (self.top / "starts").read_text().splitlines()

    def call_runtime(self):
        return output_of(self.site.run(self.programs / "runtime", "state", "a b"))

    def is_clean(self):
        return not self.programs.exists() and not self.data.exists()


@pytest.fixture
def node(root_site):
    subprocess.run(["rm", "-rf", RECORDS], check=True)
    return Node(root_site)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("save", [str, str.rstrip, lambda text: text.replace("\n", "\r\n"), lambda text: text + " \n"],
                         ids=["clean", "no last newline", "CRLF", "a blank line"])
def test_the_handler_copies_the_nodes_own_and_uninstalling_restores_each_byte(node, version, save):
    node.config.write_bytes(original := save(usual(version)).encode())
    node.config.chmod(0o640)
    node.set_up("install")
    runtimes = node.runtimes(version)
    assert runtimes["credproxy"] == {**runtimes["runc"],
                                     "options": {"SystemdCgroup": True, "BinaryName": f"{node.programs}/runtime"}}
    assert node.call_runtime() == f"--kubernetes --proxy {node.data}/credproxy/control.sock state a b\n"
    node.set_up("install")
    assert node.starts()[1:] == [repr(node.config.read_text())]

    for _ in range(2):
        node.set_up("uninstall")
    assert (node.config.read_bytes(), node.config.stat().st_mode & 0o777) == (original, 0o640)
    assert len(node.starts()) == 3 and node.is_clean()


@pytest.mark.parametrize("original", [None, "version = 2\n"])
def test_a_node_that_names_no_runtime_keeps_its_runc(node, original):
    if original:
        node.config.write_text(original)
    node.set_up("install")
    assert node.runtimes()["runc"] == RUNC and "credproxy" in node.runtimes()
    node.set_up("uninstall")
    assert [file.read_text() for file in node.config.parent.iterdir()] == ([original] if original else [])


def test_the_default_runtimes_program_is_the_real_one_even_from_an_import(node):
    node.config.write_text("imports = ['conf.d/*.toml']\n" + usual(3))
    (node.config.parent / "conf.d").mkdir()
    (node.config.parent / "conf.d/crun.toml").write_text(f"""
        [plugins.'{PLUGINS[3]}'.containerd]
        default_runtime_name = 'crun'
        runtimes.crun = {{ runtime_type = 'io.containerd.runc.v2', options = {{ BinaryName = '/my tools/crun' }} }}""")
    node.set_up("install")
    assert node.call_runtime().endswith(" --runtime /my tools/crun state a b\n")


def test_a_template_is_changed_in_place_of_the_file_that_is_written_from_it(node):
    template = node.top / "etc/config-v3.toml.tmpl"
    node.config.write_text(usual(3))
    node.set_up("install", f"--containerd-template={template}")
    assert node.config.read_text() == usual(3)
    node.config.write_text(template.read_text().replace('{{ template "base" . }}', usual(3)))
    assert node.runtimes(3)["credproxy"]["options"]["SystemdCgroup"]
    node.set_up("install", f"--containerd-template={template}")
    assert len(node.starts()) == 2
    node.set_up("uninstall", f"--containerd-template={template}")
    assert not template.exists()


def test_a_link_stays_one_and_later_edits_are_kept(node):
    real, later = node.top / "real.toml", "[debug]\nlevel = 'info'\n"
    real.write_text(usual(2).rstrip())
    node.config.symlink_to(real)
    node.set_up("install")
    real.write_text(real.read_text() + later)
    node.set_up("install")
    assert len(node.starts()) == 2
    node.set_up("uninstall")
    assert node.config.is_symlink() and real.read_text() == usual(2) + later


def test_the_handler_is_found_after_a_tool_has_dropped_the_comments(node):
    node.config.write_text(usual(2))
    node.set_up("install")
    rewritten = "".join(line for line in node.config.read_text().splitlines(True) if line[0] != "#")
    for action, names in (("install", {"runc", "credproxy"}), ("uninstall", {"runc"})):
        node.config.write_text(rewritten)
        node.set_up(action)
        assert set(node.runtimes()) == names
    assert tomllib.loads(node.config.read_text()) == tomllib.loads(usual(2))


@pytest.mark.parametrize("config, cause", [
    ("disabled_plugins = []\n", "must say `version = 2` or `version = 3`"),
    ("version = 2\n[plugins\n", "config.toml:2"),
    (usual(2).replace("''", "'/bin/runsc'"), "default runtime"),
    (usual(2).replace("runtimes.runc", "runtimes.credproxy"), "another handler named credproxy"),
    ("version = 2\nimports = ['../cri.toml']\n", "set containerd.config to that file"),
    (f"version = 2\n[plugins.'{PLUGINS[2]}'.containerd]\nruntimes = {{ runc = {{}} }}\n", "give each a [header]")])
def test_a_configuration_that_cannot_take_the_handler_is_left_alone(node, config, cause):
    node.config.write_text(config)
    (node.top / "cri.toml").write_text(usual(2))
    assert cause in node.set_up("install", status=1)
    assert node.is_clean()
    node.set_up("uninstall")
    assert node.config.read_text() == config and len(node.starts()) == 1


def test_without_containerd_nothing_is_installed(node):
    (node.top / "containerd.sock").unlink()
    assert "containerd.socket" in node.set_up("install", status=1)
    assert node.is_clean() and not node.config.exists()


def test_where_no_program_can_run_containerd_gets_no_handler(request, node):
    node.programs.mkdir()
    subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "-o", "noexec", "noexec", node.programs], check=True)
    request.addfinalizer(lambda: subprocess.run(["umount", "--no-mtab", node.programs], check=True))
    assert "set paths.programs" in node.set_up("install", status=1)
    assert not node.config.exists()


def test_a_folder_with_other_files_is_neither_used_nor_removed(node):
    node.data.mkdir()
    (node.data / "precious").touch()
    assert "has other files" in node.set_up("install", status=1)
    node.set_up("uninstall")
    assert os.listdir(node.data) == ["precious"] and not node.programs.exists()


def test_a_restart_that_was_cut_off_is_made_up_for(node):
    node.set_up("install")
    (node.programs / "restart-due").touch()
    node.set_up("install")
    node.set_up("install")
    assert len(node.starts()) == 3


@pytest.mark.parametrize("was_cut_off", [False, True])
def test_a_handler_that_containerd_does_not_take_is_undone_and_not_tried_again(node, was_cut_off):
    node.config.write_text(usual(2))
    if was_cut_off:
        node.set_up("install")
        (node.programs / "restart-due").touch()
    node.config.write_text("# dislikes\n" + node.config.read_text())
    assert "serves no pods" in node.set_up("install", "--restart-seconds=2", status=1)
    assert node.config.read_text() == "# dislikes\n" + usual(2)
    wait_for(lambda: node.starts()[-1] == repr(node.config.read_text()))
    assert "remove that file" in node.set_up("install", status=1)

    starts = node.starts()
    assert "remove that file" in node.set_up("install", status=1)
    assert node.starts() == starts
    node.config.write_text(usual(2))
    node.set_up("install")


def test_no_template_is_made_that_would_hide_the_operators(node):
    (node.top / "etc/config.toml.tmpl").touch()
    assert "config.toml.tmpl already" in node.set_up(
        "install", f"--containerd-template={node.top}/etc/config-v3.toml.tmpl", status=1)


def test_an_upgrade_replaces_the_wrapper_whole_and_keeps_the_last_ones_libraries(node):
    node.set_up("install")
    with open(node.programs / "netpolicy-oci") as running:
        for release in ("second", "third"):
            node.ship(release)
            node.set_up("install")
        assert "lib-first" in running.read()
    loader = (node.programs / "netpolicy-oci").read_text().splitlines()[1][2:]
    assert os.path.normpath(loader) == f"{node.programs}/lib-third/ld.so"
    assert sorted(path.name for path in node.programs.glob("lib-*")) == ["lib-second", "lib-third"]
    assert len(node.starts()) == 2


def test_uninstalling_waits_for_the_proxy_and_the_wrapper_goes_with_the_last_pod(node):
    node.set_up("install")
    (RECORDS / "pod").mkdir(parents=True)
    proxy = os.open(node.data / "credproxy", os.O_RDONLY)
    fcntl.flock(proxy, fcntl.LOCK_SH)
    uninstaller = node.site.start(*node.command("uninstall"))
    wait_for(lambda: any("->" in line and f" {uninstaller.pid} " in line for line in open("/proc/locks")))
    assert node.data.exists()
    os.close(proxy)
    assert uninstaller.wait() == 0 and not node.data.exists()

    assert node.call_runtime() and node.programs.exists()
    (RECORDS / "pod").rmdir()
    assert node.call_runtime() and node.is_clean() and not RECORDS.exists()
