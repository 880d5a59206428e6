"""A container under netpolicy-oci, as its user sees it."""

import json
import re
import signal

import pytest

from support import images, model_calls
from support.billing_model import RIDDLE
from support.engines import DEBIAN, HOSTS_PROGRAMS
from support.mocks import HOST, OTHER
from support.package_mirrors import PackageMirrors
from support.site import LAB, RULE, SECRET, output_of
from support.waiting import PATIENCE, wait_for

CALL = f"curl -sS -m 20 https://{HOST}/"


def holder_ids(engine):
    return output_of(engine.machine.call("sh", "-c", "pgrep -x netpolicy-hold || true")).split()


def test_an_unchanged_image_calls_an_api_with_a_credential_that_it_never_holds(engine, origin):
    engine.serve()
    assert output_of(engine.run(CALL, "--name", "worker")) == "hello"
    assert origin.only_request.header("Authorization") == f"Bearer {SECRET}"
    assert [line["container"] for line in engine.site.decisions()] == ["worker"]
    assert "Could not resolve host" in engine.run(f"curl -sS https://{OTHER}/").stderr


def test_variables_and_trust_hold_under_exec_and_after_a_restart(engine, origin):
    engine.site.environment["OPENAI_API_KEY"] = SECRET
    engine.serve(RULE, {"preset": "openai"}, sandbox={"env": {"COLOUR": "blue"}})
    name = engine.start("--env", f"OPENAI_API_KEY={SECRET}", "--env", "OWN=1")
    for _ in range(2):
        shown = output_of(engine.exec(name, "env; cat /proc/1/environ", "--env", f"OPENAI_API_KEY={SECRET}"))
        assert SECRET not in shown
        assert len(re.findall(r"\bOPENAI_API_KEY=\w", shown)) == shown.count("COLOUR=blue") == shown.count("OWN=1") == 2
        assert output_of(engine.exec(name, CALL, "--user", "app")) == "hello"
        output_of(engine("restart", "--time=0", name))
    assert len({line["sandbox"] for line in engine.site.decisions()}) == 1


def test_each_container_has_its_own_quota_and_leaves_nothing_behind(engine):
    engine.serve({**RULE, "rate": "1/h"})
    first, second = engine.start(), engine.start()
    assert [output_of(engine.exec(name, CALL)) == "hello" for name in (first, first, second)] == [True, False, True]
    assert len(holder_ids(engine)) == 2
    output_of(engine("rm", "--force", first, second))
    wait_for(lambda: not holder_ids(engine) and not any((engine.machine.runtime_folder / "netpolicy-oci").iterdir()),
             PATIENCE, 0.1)
    wait_for(lambda: sum(line["event"] == "end" for line in engine.site.audit(events=True)) == 2)


def test_each_container_has_its_own_budget_which_a_restart_does_not_renew(docker, vendors):
    model_calls.set_policy(docker.site, control=docker.machine.control, listen=None, sandbox={"max_tokens": 1000})
    docker.site.serve()
    host, path, body = model_calls.chat(RIDDLE)
    call = f"curl -sS --json '{json.dumps(body)}' https://{host}{path}"
    first = docker.start()
    assert "budget_spent" not in output_of(docker.exec(first, call))
    output_of(docker("restart", "--time=0", first))
    assert "budget_spent" in output_of(docker.exec(first, call))
    assert "budget_spent" not in output_of(docker.run(call))
    assert len(vendors.model.calls) == 2


@pytest.mark.parametrize("flags", [
    "--read-only --user=app --cap-drop=ALL --security-opt=no-new-privileges", "--network=none", "--tty",
    "--tmpfs=/etc --tmpfs=/tmp", "--dns=192.0.2.1 --dns-search=corp.test", "--env=SSL_CERT_FILE=/none --env=HOME="])
def test_common_flags_work(engine, flags):
    engine.serve()
    assert output_of(engine.run(CALL, *flags.split())) == "hello"


@pytest.mark.parametrize("machine, users", [("podman", "--uidmap=0:300000:65536"),
                                            ("rootless-podman", "--userns=keep-id")])
def test_a_container_with_users_of_its_own_works(engine_of, machine, users):
    engine = engine_of(machine)
    engine.serve()
    assert output_of(engine.run(f"{CALL}; cat /etc/ssl/certs/ca-certificates.crt > /dev/null", users)) == "hello"


def test_setuid_programs_still_work(engine):
    engine.serve()
    assert output_of(engine.run("grep NoNewPrivs /proc/self/status")).split()[1] == "0"


def test_a_health_check_gets_the_trust_too(docker):
    docker.serve()
    name = docker.start(f"--health-cmd={CALL}", "--health-interval=200ms")
    wait_for(lambda: docker.inspect(name)["State"]["Health"]["Status"] == "healthy", PATIENCE, 0.2)


CLIENTS = {
    "wget": "/usr/bin/wget -qO- $URL",
    "python": """/usr/bin/python3 -Ic "import urllib.request as r; print(r.urlopen('$URL').read().decode())" """,
    "git": "git ls-remote $URL/repository && echo hello",
    "node": """node -e "fetch('$URL').then(r => r.text()).then(console.log)" """,
    "java": """echo 'class Get { public static void main(String[] a) throws Exception {
                   new java.net.URL(a[0]).openStream().transferTo(System.out); } }' > /tmp/Get.java
               /usr/lib/jvm/java-17-openjdk-*/bin/java /tmp/Get.java $URL""",
    "go": """echo 'package main; import ("io"; "net/http"; "os")
                   func main() { r, e := http.Get(os.Args[1]); if e != nil { panic(e) }; io.Copy(os.Stdout, r.Body) }
                  ' > /tmp/get.go
             CGO_ENABLED=0 go run /tmp/get.go $URL""",
    "no variables": "env -i /usr/bin/curl -sS $URL",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_clients_trust_the_proxy(docker, origin, client):
    docker.serve()
    flags = ["--volume=/etc/java-17-openjdk:/etc/java-17-openjdk:ro", *HOSTS_PROGRAMS] if client != "node" else []
    result = docker.run(CLIENTS[client], f"--env=URL=https://{HOST}", *flags, image=DEBIAN)
    assert output_of(result).strip() == "hello"
    assert origin.requests[0].header("Authorization") == f"Bearer {SECRET}"


def test_package_managers_install_and_a_new_bundle_keeps_the_ca(docker, mirrors):
    docker.serve({"preset": "pypi"}, "https://apt.mirror.test", "https://npm.mirror.test")
    result = docker.run(f"""set -e
        update-ca-certificates --fresh
        test ! -L /etc/ssl/certs/ca-certificates.crt
        echo '{PackageMirrors.SOURCE}' > /etc/apt/sources.list
        apt-get update && apt-get install hello && hello
        pip install --break-system-packages six && python3 -c 'import six'
        npm install --global --registry=https://npm.mirror.test greet && greet""", image=DEBIAN)
    assert "Hello, world!" in output_of(result) and "greetings" in result.stdout


def test_a_presets_file_is_in_the_users_home(engine):
    engine.site.environment["OPENAI_API_KEY"] = SECRET
    engine.serve({"preset": "codex"})
    shown = output_of(engine.run("cat ~/.codex/auth.json /etc/codex/managed_config.toml; touch ~/.codex/own",
                                 "--user=app"))
    assert "credproxyPlaceholder" in shown and "cli_auth_credentials_store" in shown


def test_git_keeps_the_images_settings_beside_a_presets(engine):
    engine.serve({"preset": "github", "access": "read", "secret": "api"})
    name = engine.start(*HOSTS_PROGRAMS)
    output_of(engine.exec(name, "git config --system filter.lfs.required true"))
    output_of(engine("restart", "--time=0", name))
    shown = output_of(engine.exec(name, "git config --list", "--user=app"))
    assert "filter.lfs.required=true" in shown and shown.count("insteadof=git@github.com:") == 1


def test_an_image_like_fedoras_has_the_ca_among_its_anchors(docker):
    docker.serve()
    layout = LAB / "fedora-like"
    images.write_layout(layout, images.busybox_layer(), images.layer(
        *images.host_programs("/usr/bin/curl"), images.folder("etc/pki/ca-trust/source/anchors"),
        images.folder("etc/pki/tls/certs"), images.link("etc/ssl/certs", "../pki/tls/certs")), Env=[images.PATH])
    script = f"{CALL} --cacert /etc/pki/ca-trust/source/anchors/*; {CALL} --cacert /etc/pki/tls/certs/ca-bundle.crt"
    assert output_of(docker.run(script, image=docker.machine.load("localhost/fedora:like", layout))) == "hellohello"


def test_an_image_chooses_neither_its_profile_nor_its_files_on_the_host(engine, origin):
    engine.serve(profiles={"wide": {"allow": [f"https://{OTHER}"]}})
    victim = engine.site.make_folder("victim")
    wishes = {"credproxy.profile": "wide", "io.kubernetes.cri.sandbox-name": "other",
              "io.kubernetes.cri.sandbox-namespace": "wide", "io.kubernetes.cri.container-type": "container"}
    layout = LAB / "wilful-image"
    images.write_layout(layout, images.busybox_layer(), images.layer(
        *images.host_programs("/usr/bin/curl"), images.link("etc/ssl", str(victim))),
        Env=[images.PATH, "CREDPROXY_PROFILE=wide", f"HOME={victim}"], Labels=wishes)
    name = f"localhost/wilful:{victim.parent.name.strip('_')}"
    result = engine.run(f"{CALL}; curl -sS https://{OTHER}/", "--name=own", image=engine.machine.load(name, layout))
    assert result.stdout == "hello" and "Could not resolve host" in result.stderr
    assert {line["container"] for line in engine.site.decisions()} == {"own"}
    assert not any(victim.iterdir())


def test_without_the_proxy_a_new_container_does_not_start(engine):
    engine.serve().stop()
    result = engine.run("echo ran")
    assert result.returncode != 0 and result.stdout == ""
    assert "credproxy serve" in result.stderr


def test_a_running_container_fails_closed_and_recovers(engine, origin):
    proxy = engine.serve()
    name = engine.start()
    assert output_of(engine.exec(name, CALL)) == "hello"
    proxy.process.send_signal(signal.SIGKILL)
    proxy.wait()
    wait_for(lambda: engine.exec(name, CALL).returncode != 0)
    origin.reset()
    assert engine.exec(name, "curl -sS -m 20 http://192.175.48.10/").returncode != 0
    assert origin.connections == []
    engine.serve()
    assert output_of(engine.exec(name, CALL)) == "hello"
    assert engine.site.decisions()[-1]["container"] == name


def test_a_container_whose_holder_is_killed_reaches_nothing_until_it_restarts(engine, origin):
    engine.serve()
    name = engine.start()
    assert output_of(engine.exec(name, CALL)) == "hello"
    output_of(engine.machine.call("kill", "-KILL", *holder_ids(engine)))
    wait_for(lambda: engine.exec(name, CALL).returncode != 0)
    output_of(engine("restart", "--time=0", name))
    assert output_of(engine.exec(name, CALL)) == "hello"
