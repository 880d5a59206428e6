"""What `netpolicy register` does to an engine's settings. test_register.py has the engines themselves."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from support.site import PROGRAMS, RULE, output_of

WRAPPER = str(PROGRAMS / "netpolicy-oci")
OTHER = '"nvidia": {"path": "/usr/bin/nvidia-container-runtime"}'
SETTINGS = {
    "empty": "",
    "blank": "\n",
    "no member": "{ }",
    "one line": '{"debug":true,"mtu":1.40e3}',
    "tabs": '{\n\t"dns": ["10.0.0.1"],\n\t"labels": ["a=\\u00e9é"]\n}\n',
    "windows": '\ufeff{\r\n    "debug": true  \r\n}\r\n',
    "no runtime": '{\n  "runtimes": {\n  },\n  "debug": true\n}\n',
    "null": '{"runtimes": null}\n',
    "another runtime": f'{{\n  "runtimes": {{\n    {OTHER}\n  }},\n  "debug": true\n}}\n',
    "escaped key": f'{{"runtim\\u0065s": {{{OTHER}}}}}',
}


@pytest.fixture
def settings(site):
    """The ordinary user's daemon.json."""
    site.environment["XDG_RUNTIME_DIR"] = str(site.make_folder("run"))
    site.make_folder(".config")
    site.make_folder(".config/docker")
    return site.write(".config/docker/daemon.json", "{}\n", 0o640)


def register(site, *arguments, engine="docker", **options):
    return site.run("netpolicy", "register", engine, "--yes", *arguments, **options)


def parsed(path):
    return json.loads(path.read_bytes().decode("utf-8-sig").strip() or "{}")


@pytest.mark.parametrize("text", SETTINGS.values(), ids=SETTINGS)
def test_only_our_entry_comes_and_undoing_restores_every_byte(site, settings, text):
    settings.write_bytes(text.encode())
    before = parsed(settings)
    output_of(register(site))
    once = settings.read_bytes()
    others = before.get("runtimes") or {}
    assert parsed(settings) == {**before, "runtimes": {**others, "credproxy": {"path": WRAPPER}}}
    assert once.count(b"\r\n") == (once.count(b"\n") if "\r" in text else 0)
    assert "already" in output_of(register(site)) and settings.read_bytes() == once

    output_of(register(site, "--name", "second", "--profile", "ci"))
    output_of(register(site, "--profile", "other"))
    assert [parsed(settings)["runtimes"][name]["runtimeArgs"] for name in ("credproxy", "second")] == [
        ["--profile", "other"], ["--profile", "ci"]]
    output_of(register(site, "--undo"))
    output_of(register(site, "--undo", "--name", "second"))
    assert settings.read_bytes() == text.encode() and settings.stat().st_mode & 0o777 == 0o640
    assert "nothing was changed" in output_of(register(site, "--undo")) and settings.read_bytes() == text.encode()


def test_undoing_keeps_what_others_changed_meanwhile(site, settings):
    output_of(register(site))
    settings.write_text(settings.read_text().replace("{", '{"debug": true,', 1))
    output_of(register(site, "--undo"))
    assert parsed(settings) == {"debug": True, "runtimes": {}}


def test_roots_file_is_made_readable_and_deleted_again_or_keeps_its_owner_and_link(root_site):
    private = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs lab /run; mount --bind "$0" /etc/docker; exec "$@"',
               root_site.make_folder("docker"), "netpolicy", "register", "docker", "--yes"]
    Path("/etc/docker").mkdir(exist_ok=True)
    path = root_site.folder / "docker/daemon.json"
    assert "sudo systemctl reload docker" in output_of(root_site.run(*private, umask=0o077))
    assert path.stat().st_mode & 0o777 == 0o644
    output_of(root_site.run(*private, "--undo"))
    assert not path.exists()

    real = root_site.write("managed.json", "{}", 0o640)
    shutil.chown(real, 7, 8)
    path.symlink_to(real)
    output_of(root_site.run(*private))
    assert path.is_symlink() and "credproxy" in parsed(real)["runtimes"]
    assert (real.stat().st_uid, real.stat().st_gid, real.stat().st_mode & 0o777) == (7, 8, 0o640)
    output_of(root_site.run(*private, "--undo"))
    assert real.read_text() == "{}"


@pytest.mark.parametrize("text, cause", [
    (b'{\n "debug": true,\n}', "daemon.json:2: this is not JSON: a comma has nothing after it"),
    (b'{\n // for the lab\n "debug": true}', "daemon.json:2: this is not JSON: it has a comment"),
    (b'{"debug": true', "daemon.json:1: this is not JSON"),
    (b"[]", "not a JSON object"),
    ("{}".encode("utf-16"), "save it as UTF-8"),
    (b'{"runtimes": []}', "`runtimes` must be an object"),
    (b'{"runtimes": {}, "runtimes": {}}', "`runtimes` twice"),
    (b'{"runtimes": {"credproxy": {"path": "/usr/bin/runsc"}}}', "is not netpolicy-oci"),
    (b" " * (1 << 20) + b"{}", "larger than the limit"),
], ids=range(9))
def test_a_file_that_cannot_be_used_is_left_alone(site, settings, text, cause):
    settings.write_bytes(text)
    for flags in [], ["--undo"]:
        assert cause in register(site, *flags, status=1).stderr
    assert settings.read_bytes() == text


def test_dockers_default_runtime_is_not_taken_away(site, settings):
    settings.write_text('{"default-runtime": "credproxy"}')
    output_of(register(site))
    assert "`default-runtime`" in register(site, "--undo", status=1).stderr
    assert "credproxy" in parsed(settings)["runtimes"]


@pytest.mark.parametrize("flag", [["--default-runtime=credproxy"], ["--default-runtime", "credproxy"]])
def test_the_default_runtime_of_dockerds_command_line_is_not_taken_away(site, settings, flag):
    output_of(register(site))
    stand_in = shutil.copy("/bin/sh", site.folder / "dockerd")
    with subprocess.Popen([stand_in, "-c", "read -r _", *flag], stdin=subprocess.PIPE) as daemon:
        site.write("run/docker.pid", str(daemon.pid))
        assert "--default-runtime=credproxy" in register(site, "--undo", status=1).stderr
    assert "credproxy" in parsed(settings)["runtimes"]
    output_of(register(site, "--undo"))


@pytest.mark.parametrize("name", ["containers.conf", "containers.conf.d/50-mine.conf"])
def test_podmans_default_runtime_is_not_taken_away(site, settings, name):
    output_of(register(site, engine="podman"))
    path = site.write(f".config/containers/{name}", '[engine]\r\nruntime = "credproxy"  ')
    for flags in [], ["--all"]:
        assert f"the `runtime` in {path}" in register(site, "--undo", *flags, engine="podman", status=1).stderr
    site.write(".config/containers/containers.conf.d/60-later.conf", 'engine.runtime = "runc"\n')
    assert "no longer has" in output_of(register(site, "--undo", engine="podman"))


@pytest.mark.parametrize("flags, status, cause", [
    (["--name", "../up"], 2, "--name takes"),
    (["--name", "runc"], 2, "an engine's own runtime"),
    (["--all"], 2, "--all goes with --undo"),
    (["--profile", ""], 2, "cannot be empty"),
    (["--runtime", "/nowhere/runc"], 1, "cannot find the runtime"),
    (["--runtime", WRAPPER], 1, "must be runc or crun"),
    (["--proxy", "/" + "long" * 40], 1, "long"),
    (["--proxy", "/tmp/a b.sock"], 1, "to a shell with no quotes"),
    (["--profile", "$(id)"], 1, "to a shell with no quotes"),
])
def test_a_wrong_call_changes_nothing(site, settings, flags, status, cause):
    assert cause in register(site, *flags, status=status).stderr
    assert settings.read_text() == "{}\n"


def test_it_shows_the_change_and_asks(site, settings):
    unasked = site.run("netpolicy", "register", "docker", status=1)
    assert f"To change {settings}:\n- {{}}\n+ {{\n" in unasked.stdout and "add --yes" in unasked.stderr
    on_a_terminal = ["script", "--quiet", "--return", "--command", "netpolicy register docker", "/dev/null"]
    assert "Go ahead? [y/N]" in site.run(*on_a_terminal, input="n\n", status=1).stdout
    assert settings.read_text() == "{}\n"

    asking = site.start(*on_a_terminal, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert any(WRAPPER.encode() in line for line in asking.process.stdout)
    settings.write_text('{"debug": true}')
    assert b"has changed meanwhile" in asking.process.communicate(b"y\n")[0]
    assert settings.read_text() == '{"debug": true}'

    site.run(*on_a_terminal, input="y\n", status=0)
    assert "credproxy" in parsed(settings)["runtimes"]


def test_it_says_when_no_container_could_start(site, settings):
    site.set_policy(profiles={"ci": {"allow": [RULE]}})
    assert "is `credproxy serve` running?" in output_of(register(site, "-c", site.policy))
    assert parsed(settings)["runtimes"]["credproxy"]["runtimeArgs"] == ["--proxy", str(site.control)]
    site.serve()
    assert "No container" not in output_of(register(site, "-c", site.policy, "--profile", "ci"))
    complaint = output_of(register(site, "-c", site.policy, "--profile", "typo")).splitlines()[-1]
    assert complaint.startswith("No container can start with it yet") and "typo" in complaint


def test_podman_gets_a_drop_in_and_a_script_that_passes_each_word_as_it_is(site, settings):
    folder = site.folder / ".config/containers/containers.conf.d"
    runtime = site.write(site.make_folder("a 'quoted' $HOME") / "runc", '#!/bin/sh\nprintf "[%s]" "$@"\n', 0o755)

    def program():
        return tomllib.loads((folder / "netpolicy-credproxy.conf").read_text())["engine"]["runtimes"]["credproxy"][0]

    output_of(register(site, "--runtime", runtime, engine="podman"))
    assert output_of(site.run(program(), "state", "a b")) == "[state][a b]"
    assert "already" in output_of(register(site, "--runtime", runtime, engine="podman"))
    output_of(register(site, engine="podman"))
    assert program() == WRAPPER and len(list(folder.iterdir())) == 1

    (folder / "netpolicy-mine.conf").write_text("[engine]\n")
    assert "did not write" in register(site, "--undo", "--name", "mine", engine="podman", status=1).stderr
    output_of(register(site, "--name", "second", "--profile", "ci", engine="podman"))
    output_of(register(site, "--undo", "--all", engine="podman"))
    assert [path.name for path in folder.iterdir()] == ["netpolicy-mine.conf"]


def test_root_registers_no_program_that_another_user_can_replace(root_site, site):
    for name in "netpolicy", "netpolicy-oci":
        shutil.copy(PROGRAMS / name, site.work)
    refusal = root_site.run(site.work / "netpolicy", "register", "podman", "--name", "theirs", "--yes", status=1)
    assert f"another user can change {site.work}" in refusal.stderr
    assert not Path("/etc/containers/containers.conf.d/netpolicy-theirs.conf").exists()


def test_root_registers_no_program_that_another_group_can_replace(root_site):
    folder = root_site.make_folder("local")
    for name in "netpolicy", "netpolicy-oci":
        shutil.copy(PROGRAMS / name, folder)
    folder.chmod(0o2775)
    asking = [folder / "netpolicy", "register", "podman", "--name", "theirs"]
    assert "add --yes" in root_site.run(*asking, status=1).stderr
    shutil.chown(folder, 0, 50)
    assert f"run `chmod g-w {folder}`" in root_site.run(*asking, status=1).stderr
    folder.chmod(0o2755)
    assert "add --yes" in root_site.run(*asking, status=1).stderr
