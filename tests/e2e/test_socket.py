"""--socket: one of the host's unix sockets, but none that amounts to the host itself."""

import os
import subprocess
from pathlib import Path

import pytest

from support import images
from support.processes import children, kill, launcher_of, process_status
from support.site import output_of
from support.waiting import wait_for

SANDBOX_ID = 65531
# Tells each client its user. With a second argument it listens as a daemon does, and answers with that.
SERVER = """
import contextlib, os, socket, struct, sys
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
listener.listen()
listener.settimeout(60)
if sys.argv[2:] and (child := os.fork()):
    sys.exit(print(child))
os.close(1)
while True:
    with listener.accept()[0] as client, contextlib.suppress(OSError):
        user = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
        client.send(sys.argv[2].encode() if sys.argv[2:] else b"%d\\n" % user)
"""
CLIENT = r"""perl -e 'socket S, 1, 1, 0; connect S, pack("SZ*", 1, shift) or die; print <S>'"""


def serve(site, name, program="python3"):
    path = site.folder / name
    server = site.start(program, "-Sc", SERVER, path, stdout=subprocess.PIPE)
    with server.process.stdout as output:
        assert output.read() == b"", "it closes its output once it listens"
    return path


def test_psql_reaches_postgresql_across_its_restart(site):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    users = site.write("passwd", f"dev:x:{site.owner}:{site.owner}::/:/bin/sh\n", 0o644)
    subprocess.run(["mount", "--no-mtab", "--bind", users, "/etc/passwd"], check=True)
    try:
        output_of(site.run(programs / "initdb", "--no-sync", "-A", "peer", site.folder / "data"))

        def start():
            server = site.start(programs / "postgres", "-D", site.folder / "data", "-h", "", "-k", site.folder, "-F")
            wait_for(lambda: site.run(programs / "pg_isready", "-h", site.folder).returncode == 0, interval=0.05)
            return server

        server = start()
        query = f"{programs}/psql -U dev -At -c 'select current_user' postgres"
        assert site.shell(query).returncode == 2
        sandbox = site.stay("--socket", f"{site.folder}/.s.PGSQL.5432:/var/run/postgresql/.s.PGSQL.5432")
        assert output_of(site.exec(sandbox, query)) == "dev\n"
        server.stop()
        assert site.exec(sandbox, query).returncode == 2
        server = start()
        assert output_of(site.exec(sandbox, query)) == "dev\n"
        server.stop()
    finally:
        subprocess.run(["umount", "--no-mtab", "--lazy", "/etc/passwd"], check=True)


def test_the_server_sees_the_user_but_never_root(any_site):
    path = serve(any_site, "app.sock")
    any_site.set_policy(sandbox={"socket": "app.sock"})
    expected = SANDBOX_ID if any_site.as_root else any_site.owner
    assert output_of(any_site.shell(f"{CLIENT} {path}", "--socket", path)) == f"{expected}\n"


def test_a_trusted_project_can_name_one(site):
    path = serve(site, "app.sock")
    site.write("work/.netpolicy.yaml", "sandbox: {socket: ../app.sock}")
    assert site.shell(f"{CLIENT} {path}").stdout == ""
    assert f"! use the socket {path} as you" in output_of(site.netpolicy("trust", "--yes"))
    assert output_of(site.shell(f"{CLIENT} {path}")) == f"{site.owner}\n"
    site.write("work/.netpolicy.yaml", "sandbox: {socket: link}")
    assert site.shell(f"{CLIENT} {path}").stdout == ""
    output_of(site.netpolicy("trust", "--yes"))
    (site.work / "link").symlink_to(path)
    assert "a commit can change" in site.refused_launch()


def test_it_works_on_an_image(site):
    image = images.image_with(site, *images.host_programs("/usr/bin/perl"), images.link("var/run", "/run"),
                              Env=["PATH=/bin:/usr/bin"])
    path = serve(site, "app.sock")
    places = ["/tmp/app.sock", "/var/run/app/app.sock", "/srv/app.sock"]
    result = site.shell("; ".join(f"{CLIENT} {place}" for place in places), "--image", image,
                        *(f"--socket={path}:{place}" for place in places))
    assert output_of(result) == 3 * f"{site.owner}\n"


@pytest.mark.parametrize("name, advice", [
    ("docker.sock", "--image"), ("S.gpg-agent", "--sign-commits"), ("system_bus_socket", "D-Bus"),
    ("wayland-0", "display"), ("libvirt/qemu/monitor", "virtual machines")])
def test_a_service_is_known_by_its_name_under_any_other(site, name, advice):
    output_of(site.run("mkdir", "-p", (site.folder / name).parent))
    path = serve(site, name)
    (site.folder / "soft").symlink_to(path)
    os.link(path, site.folder / "hard")
    for way in (path, site.folder / "soft", site.folder / "hard"):
        assert advice in site.refused_launch("--socket", way)


def test_the_name_of_a_folder_does_not_make_a_service(site):
    site.make_folder("docker")
    path = serve(site, "docker/mysqld.sock")
    assert output_of(site.shell(f"{CLIENT} {path}", "--socket", path))


@pytest.mark.parametrize("program, advice", [
    ("dockerd", "container engine"), ("systemd", "--host-port"), ("Xorg", "display"), ("libvirtd", "virtual machines")])
def test_a_service_is_known_by_its_program(site, program, advice):
    (site.folder / program).symlink_to("/usr/bin/python3")
    assert advice in site.refused_launch("--socket", serve(site, "app.sock", site.folder / program))


def test_real_agents_terminals_and_our_own_sockets_are_refused(site, ssh_user):
    assert "use --sign-commits or --ssh HOST" in site.refused_launch("--socket", ssh_user.socket)
    del site.environment["SSH_AUTH_SOCK"]
    assert "use --sign-commits or --ssh HOST" in site.refused_launch("--socket", ssh_user.socket)
    started = output_of(site.run("ssh-agent", "-s", "-a", site.folder / "daemon"))
    try:
        assert "an ssh-agent" in site.refused_launch("--socket", site.folder / "daemon")
    finally:
        kill(int(started.split("SSH_AGENT_PID=")[1].split(";")[0]))
    tmux = ("tmux", "-S", site.folder / "panes")
    output_of(site.run(*tmux, "new", "-d", "sleep 60"))
    try:
        assert "a terminal" in site.refused_launch("--socket", site.folder / "panes")
    finally:
        site.run(*tmux, "kill-server")
    site.serve()
    assert "use --proxy SOCKET" in site.refused_launch("--socket", site.control)
    without_policy = site.run("netpolicy", "run", "--socket", site.control, "--", "true", status=125)
    assert "use --proxy SOCKET" in without_policy.stderr


def test_a_daemon_out_of_view_is_known_by_its_answer(site):
    for name, answer, status in [("plain", "hello", 0), ("engine", "HTTP/1.0 200 OK\r\nApi-Version: 1.41\r\n", 125)]:
        parent = site.start("python3", "-Sc", SERVER, site.folder / name, answer, stdout=subprocess.PIPE)
        daemon = int(parent.process.communicate(timeout=20)[0])
        try:
            result = site.shell("true", "--socket", site.folder / name, status=status)
            assert ("container engine" in result.stderr) == bool(status)
        finally:
            kill(daemon)


def test_a_server_that_is_replaced_is_judged_again(site):
    path = serve(site, "app.sock")
    sandbox = site.stay("--socket", path)
    assert output_of(site.exec(sandbox, f"{CLIENT} {path}"))
    serve(site, "docker.sock").rename(path)
    outcome = site.exec_json(sandbox, f"{CLIENT} {path}")
    assert outcome["stdout"] == "" and "container engine" in outcome["denied"][0]["reason"]
    path.unlink()
    path.symlink_to(serve(site, "other.sock"))
    outcome = site.exec_json(sandbox, f"{CLIENT} {path}")
    assert outcome["stdout"] == "" and "a link" in outcome["denied"][0]["reason"]
    [relay] = [pid for pid in children(launcher_of(site, sandbox)) if process_status(pid)["Name"] == ["netpolicy-sock"]]
    kill(relay)
    assert "the relay of --socket died" in site.exec(sandbox, "true").stderr


def test_bad_paths_are_explained(site):
    path = serve(site, "work/app.sock")
    assert "is its server running?" in site.refused_launch("--socket", "missing")
    assert "name the socket in it" in site.refused_launch("--socket", ".")
    assert "it is no socket" in site.refused_launch("--socket", site.policy)
    assert "as in PATH:/run/NAME" in site.refused_launch("--socket", "app.sock", "--rw", ".")
    assert output_of(site.shell(f"{CLIENT} /run/app", "--socket", "app.sock:/run/app", "--rw", "."))
    (site.work / "link").symlink_to(path)
    assert "a commit can change" in site.refused_launch("--socket", "link:/run/app")
    assert "a commit can change" in site.refused_launch("--socket", site.work / "link", "--rw", site.work, cwd="/")
    assert "use the native runtime" in site.refused_launch("--socket", path, "--runtime", "gvisor")
    site.running[0].stop()
    assert "Connection refused" in site.refused_launch("--socket", path)
