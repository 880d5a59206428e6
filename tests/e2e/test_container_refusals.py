"""What netpolicy-oci refuses to start, and the reason that the engine shows."""

import pytest

from support.site import output_of


def assert_refused(engine, flags, reason):
    assert output_of(engine.run("echo ran", *flags, runtime=None)) == "ran\n"
    result = engine.run("echo ran", *flags)
    assert result.returncode != 0 and result.stdout == ""
    assert reason in result.stderr


@pytest.mark.parametrize("flag, reason", [
    ("--network=host", "the host's network is refused"),
    ("--cap-add=NET_ADMIN", "the capability NET_ADMIN is refused"),
    ("--cap-add=NET_RAW", "the capability NET_RAW is refused"),
    ("--cap-add=SYS_ADMIN", "the capability SYS_ADMIN is refused"),
    ("--volume=/proc:/host:ro", "the host's processes"),
])
def test_a_way_round_the_guard_is_refused(engine, flag, reason):
    engine.serve()
    assert_refused(engine, [flag], reason)


def test_the_hosts_processes_are_refused(rootful_engine):
    rootful_engine.serve()
    assert_refused(rootful_engine, ["--pid=host"], "sharing the processes")


@pytest.mark.parametrize("runtime", [None, "credproxy"])
@pytest.mark.parametrize("shared, reason", [("network", "another container's network"),
                                            ("pid", "sharing the processes")])
def test_another_containers_namespace_is_refused(engine, runtime, shared, reason):
    engine.serve()
    assert_refused(engine, [f"--{shared}=container:{engine.start(runtime=runtime)}"], reason)


def test_a_mount_of_a_secret_or_the_control_socket_is_refused(engine):
    engine.serve()
    (engine.site.work / "note").write_text("ran\n")
    assert output_of(engine.run("cat /work/note", f"--volume={engine.site.work}:/work")) == "ran\n"
    assert_refused(engine, [f"--volume={engine.site.secret_file}:/key:ro"], "api.key")
    assert_refused(engine, [f"--volume={engine.site.folder}:/all:ro"], "mount a narrower folder")
    assert_refused(engine, [f"--volume={engine.machine.control.parent}:/control:ro"], "control.sock")


def test_an_overlay_on_a_secret_is_refused(podman):
    podman.serve()
    assert output_of(podman.run("echo ran", f"--volume={podman.site.work}:/work:O")) == "ran\n"
    assert_refused(podman, [f"--volume={podman.site.folder}:/all:O"], "mount a narrower folder")


def test_a_disk_is_refused(rootful_engine):
    """No driver has this number, which is kept for local use."""
    engine = rootful_engine
    engine.serve()
    output_of(engine.machine.call("sh", "-c", "[ -b /dev/shm/disk ] || mknod /dev/shm/disk b 60 0"))
    assert output_of(engine.run("echo ran", "--device=/dev/null:/dev/other")) == "ran\n"
    assert_refused(engine, ["--device=/dev/shm/disk:/dev/disk"], "the disk /dev/disk is refused")
    assert_refused(engine, ["--device-cgroup-rule=b 60:* rwm"], "that a device rule allows")


def test_the_engines_socket_is_refused(docker):
    docker.serve()
    assert_refused(docker, ["--volume=/var/run/docker.sock:/engine"], "a container engine")


def test_privilege_is_refused_at_the_start_and_under_exec(engine):
    engine.serve()
    if engine.is_rootless:  # root's privilege would not be sealed in the lab
        assert output_of(engine.exec(engine.start(runtime=None), "echo ran", "--privileged")) == "ran\n"
    for result in engine.run("echo ran", "--privileged"), engine.exec(engine.start(), "echo ran", "--privileged"):
        assert result.returncode != 0 and "ran\n" not in result.stdout
        assert "leave out --privileged" in result.stdout + result.stderr
