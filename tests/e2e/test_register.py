"""`netpolicy register` with real engines, and the tools that people start containers with."""

import json
import shutil
from pathlib import Path

import pytest
from support.engines import IMAGE, Engine, Machine
from support.images import BUILD
from support.mocks import HOST, OTHER
from support.site import PROGRAMS, RULE, SECRET, output_of
from support.waiting import wait_for

CALL = f"curl -sS https://{HOST}/"
BOTH = f'for host in {HOST} {OTHER}; do curl -s -o /dev/null https://$host/; printf "%s " $?; done'


@pytest.fixture
def register(engine):
    """A rootless engine's owner has the programs under their home folder, and on no PATH."""
    machine, programs, names = engine.machine, PROGRAMS, set()
    if engine.is_rootless:
        programs = machine.make_folder(machine.home / ".local") / "bin"
        shutil.copytree(PROGRAMS, programs, dirs_exist_ok=True)

    def call(name, *flags):
        names.add(name)
        return output_of(machine.call(programs / "netpolicy", "register", machine.program, "--yes", "--name", name,
                                      *flags))

    yield call
    for container in output_of(engine("ps", "--all", "--quiet")).split():
        engine("rm", "--force", container)
    for name in list(names):
        call(name, "--undo")


def settings_of(engine):
    pattern = "docker/daemon.json" if engine.is_docker else "containers/containers.conf.d/*"
    top = engine.machine.home / ".config" if engine.is_rootless else Path("/etc")
    return {path: path.read_bytes() for path in top.glob(pattern)}


def test_the_runtime_works_at_once_and_is_gone_when_undone(engine, register, origin):
    engine.serve()
    before = settings_of(engine)
    assert "guarded" in engine.run("true", runtime="guarded").stderr
    assert "No container" not in register("guarded")
    assert output_of(engine.run(CALL, runtime="guarded")) == "hello"
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"

    output_of(engine("create", "--name", "old", "--runtime", "guarded", IMAGE, "echo", "ran"))
    register("guarded", "--undo")
    assert settings_of(engine) == before
    for result in engine.run("echo ran", runtime="guarded"), engine("start", "--attach", "old"):
        assert result.returncode != 0 and "ran" not in result.stdout and "guarded" in result.stderr
    register("guarded")


def test_two_names_give_two_profiles_also_to_exec_and_clean_up(engine, register):
    engine.serve(profiles={"one": {"allow": [RULE]}, "two": {"allow": [f"https://{OTHER}"]}})
    register("first", "--profile", "one")
    register("second", "--profile", "two", "--runtime", "runc")
    boxes = [engine.start("--rm", runtime=name) for name in ("first", "second")]
    assert [output_of(engine.exec(box, BOTH)) for box in boxes] == ["0 6 ", "6 0 "]

    def records():
        return list((engine.machine.runtime_folder / "netpolicy-oci").iterdir())

    assert len(records()) == 2
    output_of(engine("kill", *boxes))
    wait_for(lambda: not records(), 60)


class MembersMachine(Machine):
    """Its user is in a further group from the start, as after a login."""

    def start_docker(self):
        self.join_group()
        super().start_docker()

    def join_group(self):
        self.enter = ["--groups=1600" if word == "--clear-groups" else word for word in self.enter]


@pytest.mark.containers
@pytest.mark.parametrize("kind", ["rootless-docker", "rootless-podman"])
def test_a_rootless_engine_uses_another_users_proxy_whose_group_its_user_is_in(kind, root_site, origin, pki):
    if "sandboxers:" not in Path("/etc/group").read_text():
        with open("/etc/group", "a") as groups:
            groups.write("sandboxers:x:1600:operator\n")
    control = Path("/run/service/control.sock")
    control.parent.mkdir(0o755, exist_ok=True)
    root_site.set_policy(control=control, groups=["sandboxers"])
    proxy = root_site.serve()
    machine = MembersMachine(kind, is_registered=False)
    machine.join_group()
    engine = Engine(machine, pki)
    try:
        said = output_of(machine.call("netpolicy", "register", machine.program, "--proxy", control, "--yes"))
        assert "No container" not in said
        box = engine.start()
        assert output_of(engine.exec(box, CALL)) == "hello"
        assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
        proxy.stop()
        root_site.serve()
        wait_for(lambda: engine.exec(box, CALL).stdout == "hello", 60, 0.2)
    finally:
        engine.close()
        machine.stop()


def test_a_compose_file_guards_the_service_that_names_the_runtime(docker, origin):
    docker.serve()
    service = {"image": docker.machine.load(IMAGE), "init": False, "stop_signal": "SIGKILL", "command": "sleep 3600"}
    project = docker.site.write("compose.yaml", json.dumps(
        {"name": "shop", "services": {"agent": {**service, "runtime": "credproxy"}, "plain": service}}))

    def compose(*arguments):
        return output_of(docker.machine.call(BUILD / "compose/bin/docker-compose", "--file", project, *arguments))

    compose("up", "--detach")
    assert compose("exec", "plain", "sh", "-c", "ping -c 1 agent 2>&1 | head -n 1").startswith("PING agent")
    assert compose("exec", "agent", "sh", "-c", BOTH) == "0 6 "
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    compose("restart", "agent")
    assert compose("exec", "agent", "sh", "-c", CALL) == "hello"
    assert compose("run", "--rm", "agent", "sh", "-c", BOTH) == "0 6 "
    assert "shop-agent-1" in {line["container"] for line in docker.site.decisions()}
    compose("down")


def test_a_dev_container_is_guarded_from_its_first_command(docker, origin):
    docker.serve()
    docker.site.write("work/.devcontainer.json", json.dumps({
        "image": docker.machine.load(IMAGE), "runArgs": ["--runtime=credproxy"],
        "postCreateCommand": f"({BOTH}) > created"}))

    def devcontainer(command, *arguments):
        return output_of(docker.machine.call(
            shutil.which("node"), BUILD / "npm/node_modules/@devcontainers/cli/devcontainer.js", command,
            "--workspace-folder", docker.site.work, *arguments))

    assert json.loads(devcontainer("up").splitlines()[-1])["outcome"] == "success"
    assert (docker.site.work / "created").read_text() == "0 6 "
    assert devcontainer("exec", "sh", "-c", CALL) == "hello"
    assert [request.header("Authorization") for request in origin.requests] == [f"Bearer {SECRET}"] * 2
