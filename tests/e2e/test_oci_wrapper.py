"""netpolicy-oci called directly, with a runtime that only shows what it is asked."""

import json
import os
import socket
from pathlib import Path

import pytest

from support.holders import TYPES, VERSION, encode
from support.mocks import spawn
from support.site import output_of

RECORDS = "netpolicy-oci"


class Wrapper:
    def __init__(self, site):
        self.site = site
        self.records = (Path("/run") if site.as_root else site.folder) / RECORDS
        site.environment["XDG_RUNTIME_DIR"] = str(site.folder)
        self.runtime = site.write("runc", '#!/bin/sh\necho "$@"\n', 0o755)
        self.bundle = site.make_folder("bundle")
        self.config = {"root": {"path": str(site.work)}, "process": {"args": ["sh"], "env": ["A=1"]},
                       "linux": {"namespaces": [{"type": kind} for kind in ("network", "pid", "mount")]}}

    def __call__(self, *arguments, **options):
        return self.site.run("netpolicy-oci", "--proxy", self.site.control, "--runtime", self.runtime, *arguments,
                             **options)

    def create(self, *flags, text=None):
        if text or not (self.bundle / "config.json").exists():
            self.site.write("bundle/config.json", text or json.dumps(self.config))
        return self(*flags, "create", "--bundle", self.bundle, "box")

    def written(self):
        return json.loads((self.bundle / "config.json").read_text())


@pytest.fixture
def wrapper(any_site):
    any_site.serve()
    wrapper = Wrapper(any_site)
    yield wrapper
    wrapper("delete", "--force", "box")


def assert_refused(result, reason):
    assert (result.returncode, result.stdout) == (1, "") and reason in result.stderr


def test_other_commands_and_flags_pass_unchanged(wrapper):
    asked = "--root /state --systemd-cgroup kill --all box 9"
    assert output_of(wrapper(*asked.split())) == asked + "\n"


def test_what_it_does_not_know_is_kept_and_a_second_creation_adds_nothing(wrapper):
    wrapper.config["linux"]["resources"] = {"memory": {"limit": 2 ** 64 - 1, "swap": -1}, "later": [None, 0.5, "é\n"]}
    wrapper.config["hooks"] = {"createRuntime": [{"path": "/bin/true"}]}
    output_of(wrapper.create())
    first = wrapper.written()
    assert first["linux"]["resources"] == wrapper.config["linux"]["resources"]
    assert [hook["path"].rsplit("/")[-1] for hook in first["hooks"]["createRuntime"]] == ["true", "netpolicy-oci"]
    output_of(wrapper.create())
    second = wrapper.written()
    assert sorted(second["process"].pop("env")) == sorted(first["process"].pop("env"))
    assert second == first


@pytest.mark.parametrize("arguments, reason", [
    ("restore box", "'restore' is refused"),
    ("exec --cap CAP_NET_ADMIN box sh", "--cap is refused"),
    ("create --config other.json box", "--config is refused"),
    ("create ../box", "a container's id has"),
    ("exec stranger sh", "did not make this container"),
    ("--runtime /usr/bin/runsc create box", "must be runc or crun"),
    ("--profile= create box", "--profile needs a value"),
])
def test_a_call_that_would_not_be_guarded_is_refused(wrapper, arguments, reason):
    assert_refused(wrapper(*arguments.split()), reason)


@pytest.mark.parametrize("text, reason", [("{", "config.json"), ("[]", "not a JSON object"), ("[" * 100000, "nest"),
                                          (" " * 2 ** 24 + "{}", "larger than the limit"),
                                          ("{}", "the host's network")],
                         ids=["cut", "list", "deep", "large", "empty"])
def test_a_bad_configuration_is_refused(wrapper, text, reason):
    assert_refused(wrapper.create(text=text), reason)


@pytest.mark.parametrize("path", ["/../../../planted", "~/../../../../planted", "planted"])
def test_a_proxy_cannot_have_a_file_written_outside_the_container(root_site, path):
    def answer(listener):
        with listener.accept()[0] as wrapper:
            wrapper.send(encode(VERSION, TYPES.index("SPEC_FILE"), path.encode(), b"text"))
            while wrapper.recv(65536):
                pass

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(root_site.control))
        listener.listen()
        spawn(answer, listener)
        assert_refused(Wrapper(root_site).create(), "a file outside the sandbox")


def test_the_reason_is_in_the_log_where_the_engine_looks(wrapper):
    log = wrapper.site.folder / "log.json"
    assert_refused(wrapper.create("--profile", 'no"such', "--log", log, "--log-format", "json"), "such")
    assert "such" in json.loads(log.read_text())["msg"]


def test_only_a_forced_deletion_removes_the_record_before_the_runtime_does(wrapper):
    output_of(wrapper.create())
    assert output_of(wrapper("delete", "box")) == "delete box\n"
    assert len(list(wrapper.records.glob("box-*"))) == 1
    output_of(wrapper("delete", "--force", "box"))
    assert not list(wrapper.records.glob("box-*"))


def test_the_containers_files_get_its_selinux_label(root_site):
    root_site.serve()
    wrapper = Wrapper(root_site)
    label = wrapper.config["linux"]["mountLabel"] = "system_u:object_r:container_file_t:s0:c1,c2"
    output_of(wrapper.create())
    sources = [mount["source"] for mount in wrapper.written()["mounts"] if mount["type"] == "bind"]
    assert {os.getxattr(path, "security.selinux") for path in sources} == {label.encode() + b"\0"}
    output_of(wrapper("delete", "--force", "box"))
