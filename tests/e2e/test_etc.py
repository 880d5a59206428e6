"""Packaged tools find their settings in /etc, and no secret comes with them."""

import hashlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support.site import SECRET
from support.waiting import wait_for

LIST = Path("/var/lib/dpkg/status")
SEARCH = f"grep -Rls {SECRET} /etc /.etc --exclude-dir=alternatives"


class Etc:
    """The lab's own view of /etc and of dpkg's list."""

    def __init__(self):
        self.originals = {}
        self.lines = []

    def write(self, name, text, mode=0o644):
        path = Path("/etc", name)
        self.originals.setdefault(path, (path.read_bytes(), path.stat().st_mode) if path.exists() else None)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def install(self, files, mode=0o644):
        for name, text in files.items():
            self.write(name, text, mode)
            self.lines.append(f" /etc/{name} {hashlib.md5(text.encode()).hexdigest()}\n")
        LIST.parent.mkdir(exist_ok=True)
        LIST.write_text("Package: tool\nConffiles:\n" + "".join(self.lines) + "Description: a tool\n")

    def restore(self):
        LIST.unlink(missing_ok=True)
        for folder in ("/etc/tool", "/etc/php/0.1", "/etc/java-0-openjdk", "/etc/python3.0", "/var/lib/netpolicy/etc"):
            shutil.rmtree(folder, ignore_errors=True)
        for path, original in self.originals.items():
            path.unlink(missing_ok=True)
            if original:
                path.write_bytes(original[0])
                path.chmod(original[1])


@pytest.fixture
def etc():
    if os.geteuid() != 0:
        pytest.skip("needs root")
    etc = Etc()
    yield etc
    etc.restore()


def copies(site):
    return list(Path("/var/lib" if site.as_root else site.folder / ".local/state", "netpolicy/etc").iterdir())


def test_files_as_shipped_are_there_and_read_only(any_site, etc):
    files = {f"tool/deep/{size:03}": "x" * size for size in range(131)}  # every case of MD5's padding
    etc.install({**files, "tool.conf": "top\n", "hostname": "the package's\n", "chromium/tool": "merged\n"})
    etc.install({"tool/hook": "#!/bin/sh\necho hook\n"}, 0o555)
    script = "cd /etc; cat tool.conf hostname chromium/tool; tool/hook; touch tool.conf || cat tool/deep/*"
    for _ in range(2):
        assert any_site.shell(script, umask=0o077).stdout == "top\nsandbox\nmerged\nhook\n" + "".join(files.values())


def test_no_secret_comes_with_them(any_site, etc):
    edited = ["tool/edited", "maven/settings.xml", "wgetrc"]
    etc.install(dict.fromkeys([*edited, "tool/shipped"], "harmless\n"))
    for name in (*edited, "tool/added"):
        etc.write(name, SECRET)
    etc.install(dict.fromkeys(["pip.conf", "npmrc", "environment", "gitconfig", "apt/auth.conf"], SECRET))
    etc.install({"tool/closed/key": SECRET})
    Path("/etc/tool/closed").chmod(0o700)
    etc.install({"tool/private": SECRET}, 0o640)
    assert len(subprocess.run(SEARCH, shell=True, capture_output=True).stdout.split()) >= 11
    assert any_site.shell(f"cat /etc/tool/shipped; {SEARCH}").stdout == "harmless\n"
    etc.write("tool/shipped", SECRET)
    assert any_site.shell(f"cat /etc/tool/shipped; {SEARCH}").stdout == "harmless\n"


def test_of_a_runtimes_folder_only_what_is_as_shipped_or_has_no_place_for_a_secret(any_site, etc):
    shipped = ["java-0-openjdk/sound.properties", "perl/tool", "python3.0/tool", "chromium.d/tool"]
    edited = ["java-0-openjdk/net.properties", "python3.0/sitecustomize.py", "chromium.d/apikeys"]
    etc.install(dict.fromkeys([*shipped, *edited, "java-0-openjdk/security/java.security"], "shipped\n"))
    for name in (*edited, "java-0-openjdk/management/jmxremote.password", "perl/CPAN/Config.pm", "gnutls/pkcs11.conf"):
        etc.write(name, SECRET)
    etc.write("java-0-openjdk/security/java.security", "edited\n")
    assert len(subprocess.run(SEARCH, shell=True, capture_output=True).stdout.split()) == 6
    script = f"cd /etc; cat {' '.join(shipped)} java-0-openjdk/security/java.security; {SEARCH}"
    assert any_site.shell(script).stdout == "shipped\n" * 4 + "edited\n"


def test_a_change_of_packages_renews_them_and_spares_running_sandboxes(any_site, etc):
    etc.install({"tool/settings": "one\n"})
    running = any_site.start("netpolicy", "run", "sh", "-c", "echo; read line; cat /etc/tool/settings",
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert running.process.stdout.readline() == b"\n", running.log
    etc.install({"tool/settings": "two\n"})
    launchers = [any_site.start("netpolicy", "run", "cat", "/etc/tool/settings", stdout=subprocess.PIPE)
                 for _ in range(4)]
    assert [launcher.process.communicate()[0] for launcher in launchers] == [b"two\n"] * 4
    assert running.process.communicate(b"\n")[0] == b"one\n" and len(copies(any_site)) == 2
    etc.install({"tool/settings": "three\n"})
    assert any_site.shell("cat /etc/tool/settings").stdout == "three\n" and len(copies(any_site)) == 1


def test_a_file_that_is_shown_even_if_edited_is_up_to_date(site, etc):
    etc.install({"inputrc": "shipped\n"})
    wait_for(lambda: int(time.time() - 0.1) > LIST.stat().st_ctime)
    assert site.shell("cat /etc/inputrc; readlink /etc/inputrc").stdout == "shipped\n/.etc/inputrc\n"
    etc.write("inputrc", "edited\n")
    assert site.shell("cat /etc/inputrc").stdout == "edited\n"


def test_a_mount_comes_first_and_is_left_alone(site, etc):
    etc.install({"tool/a": "shipped\n", "tool/b": "shipped\n"})
    mine = site.write("work/a", "mine\n")
    assert site.shell("cat /etc/tool/*", "--ro", "a:/etc/tool/a").stdout == "mine\nshipped\n"
    assert site.shell("cat /etc/tool/*", "--rw", ".:/etc/tool").stdout == "mine\n"
    assert list(site.work.iterdir()) == [mine]


def test_a_caller_with_no_home_goes_without(site, etc):
    etc.install({"tool/a": "shipped\n"})
    site.environment["HOME"] = "/nonexistent"
    assert site.shell("cat /etc/tool/a || echo ran").stdout == "ran\n"


def test_php_gets_its_extensions_and_switches_only(site, etc):
    etc.write("php/0.1/cli/php.ini", f"[PHP]\n; a=1\nmemory_limit = -1 ; none\nmysqli.default_pw = {SECRET}\n"
                                     "short_open_tag=Off\nagent.pin=123456789\n")
    etc.write("php/0.1/cli/conf.d/20-agent.ini", f'extension="agent.so"\nagent.license="{SECRET}"\n')
    etc.write("php/0.1/cli/conf.d/10-pdo.ini", "extension=pdo.so\n")
    assert site.shell("cat /etc/php/0.1/cli/*").stdout == (
        'memory_limit=-1\nshort_open_tag=Off\nextension=pdo.so\nextension="agent.so"\n')


@pytest.mark.parametrize("command", ["manpath -g", "mvn -B -v | head -1", "php -m"])
def test_tools_work_as_outside(site, command):
    outside = site.run("sh", "-ec", command)
    if outside.returncode or not outside.stdout:
        pytest.skip(f"`{command}` does not work outside")
    assert site.shell(command).stdout == outside.stdout
