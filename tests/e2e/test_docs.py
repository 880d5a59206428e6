"""The commands of the README, the tutorial and the guides, typed as a new user would. support/pages.py has the form."""

import os
import re
import shutil
import subprocess

import pytest
from support import images
from support import vault as lab_vault
from support.docs import PROJECT
from support.guide_mocks import GuideMocks
from support.images import BUILD, layer, member
from support.package_mirrors import PackageMirrors, set_apt_source
from support.pages import broken_links, steps_of
from support.reader import Reader
from support.site import LAB, SECRET, output_of

FIRST_PAGES = ["README.md", "docs/tutorial.md"]
GUIDES = [pytest.param(path.name, marks=[pytest.mark.engine] if path.name == "vault.md" else [])
          for path in sorted(PROJECT.glob("docs/guides/*.md"))
          if path.name not in ("images.md", "frameworks.md", "containers.md", "kubernetes.md")]

# What each guide tells its reader to export.
KEYS = {"coding-agent.md": "ANTHROPIC_API_KEY", "model-api.md": "OPENAI_API_KEY", "vault.md": "OPENAI_API_KEY",
        "approvals.md": "GH_TOKEN", "github.md": "GH_TOKEN",
        "shared-proxy.md": "GH_TOKEN", "vms.md": "GH_TOKEN",
        "budgets.md": "OPENAI_API_KEY", "keys.md": "MY_KEY"}


@pytest.fixture
def reader(site):
    return Reader(site)


@pytest.fixture
def services(site, pki, origin, monkeypatch, tmp_path):
    services = GuideMocks(pki, tmp_path)
    monkeypatch.setattr(origin, "tls", services.tls)
    origin.answer(services.answer)
    site.environment["SSL_CERT_FILE"] = str(pki.ca)


@pytest.fixture
def vault_command(reader, vault):
    """It is mounted, since it is large and may be in a folder that the reader cannot enter."""
    command = reader.home / ".local/bin/vault"
    command.touch()
    subprocess.run(["mount", "--no-mtab", "--bind", shutil.which("vault"), command], check=True)
    reader.site.environment.update(VAULT_ADDR=lab_vault.ADDRESS, VAULT_TOKEN="root")
    yield
    subprocess.run(["umount", "--no-mtab", command], check=True)


@pytest.fixture
def sudo():
    if os.geteuid() != 0:
        pytest.skip("needs root")
    yield
    subprocess.run([LAB / "release/bin/netpolicy", "remove"], check=True, capture_output=True)


@pytest.mark.parametrize("name", FIRST_PAGES)
def test_a_first_page_works_with_no_key_no_root_and_no_service(reader, origin, name):
    steps = steps_of((PROJECT / name).read_text())
    assert not any(step.command.startswith("sudo ") for step in steps)
    reader.follow(steps, reader.clone())
    assert not origin.connections


@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_works(request, reader, services, name):
    steps = steps_of((PROJECT / "docs/guides" / name).read_text())
    assert any(step.shown for step in steps)
    if any(step.command.startswith("sudo ") for step in steps):
        request.getfixturevalue("sudo")
    if name == "vault.md":
        request.getfixturevalue("vault_command")
    if name in KEYS:
        reader.site.environment[KEYS[name]] = SECRET
    reader.install()
    reader.follow(steps, reader.clone() if name == "run-code.md" else reader.home / "shop")


def test_the_guide_to_images_works(reader, debian_image, registry, mirrors, subordinate_ids, tmp_path):
    """The reader's debian:12 is the lab's image, with the mock archive as its source."""
    (tmp_path / "sources.tar").write_bytes(layer(member("etc/apt/sources.list", PackageMirrors.SOURCE)))
    subprocess.run(["sh", "-ec", f"""skopeo copy -q docker://{debian_image} oci:layout:12
                    umoci raw add-layer --image layout:12 sources.tar"""], cwd=tmp_path, check=True)
    registry.push(f"oci:{tmp_path}/layout:12", "library/debian:12")
    output_of(reader.site.run("sh", "-ec", "mkdir -p ~/.config/containers; cat > ~/.config/containers/registries.conf",
                              input=f'[[registry]]\nprefix = "docker.io"\nlocation = "{registry.host}"\n'))
    reader.site.environment["SSL_CERT_FILE"] = str(reader.site.pki.ca)
    set_apt_source(reader.site, PackageMirrors.SOURCE)
    reader.install()
    reader.follow(steps_of((PROJECT / "docs/guides/images.md").read_text()), reader.home / "shop")


def test_the_guide_to_containers_works(reader, services, docker):
    """The reader is in Docker's group, and has a rootless Podman. Their image is the lab's, under the guide's name."""
    machine, site, shop = docker.machine, reader.site, reader.home / "shop"
    images.image_with(site, *images.host_programs("/usr/bin/curl"), member("etc/os-release", "ID=lab\n"),
                      Env=[images.PATH])
    image = machine.load("docker.io/library/buildpack-deps:curl", site.folder / "layout")
    plugins = reader.home / ".docker/cli-plugins"
    output_of(site.run("mkdir", "-p", plugins))
    shutil.copy(BUILD / "compose/bin/docker-compose", plugins)
    shutil.copytree(BUILD / "npm/node_modules/@devcontainers/cli", reader.home / "devcontainers")
    (reader.home / ".local/bin/devcontainer").symlink_to(reader.home / "devcontainers/devcontainer.js")
    images.set_subordinate_ids()
    reader.install()
    site.environment.update(GH_TOKEN=SECRET, XDG_RUNTIME_DIR=str(site.make_folder("run")),
                            PATH=f"{site.environment['PATH']}:{machine.environment['PATH']}")
    reader.enter([*machine.enter, f"--wdns={shop}"])
    output_of(site.run("podman", "load", "--quiet", "--input", LAB / f"{re.sub('[/:]', '-', image)}.tar"))

    output_of(machine.call("netpolicy", "register", "docker", "--undo", "--yes"))
    os.chown("/run/docker.sock", 0, site.owner)
    try:
        reader.follow(steps_of((PROJECT / "docs/guides/containers.md").read_text()), shop)
    finally:
        os.chown("/run/docker.sock", 0, 0)
        machine.register()


SAMPLE = """
```sh
echo hello > greeting
```

<!-- exits with 3 -->
```console
$ cat greeting
hello
$ netpolicy run -- sh -c 'echo process $$; exit 3'
process …
```

<!-- not run: it would fail -->
```python
fail()
```
"""


@pytest.mark.parametrize("right, wrong, complaint", [
    ("echo hello", "ecko hello", "exit status is 127"),
    ("netpolicy run", "netpolicy run --typo", "exit status is 125"),
    ("<!-- exits with 3 -->\n", "", "exit status is 3"),
    ("\nhello\n", "\nhullo\n", "the page shows"),
    ("\nhello\n", "\n", "the page shows"),
    ("process …\n", "process …\nmore\n", "the page shows"),
    ("echo process", "echo process; echo process", "the page shows"),
    ("<!-- not run: it would fail -->\n", "", "neither run nor marked"),
    (": it would fail", "", "neither run nor marked"),
    ("exits with 3", "fails", "mark is not understood"),
    ("```sh", "  ```sh", "not understood"),
])
def test_a_wrong_page_fails(reader, right, wrong, complaint):
    reader.install()
    reader.follow(steps_of(SAMPLE), reader.home)
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(steps_of(SAMPLE.replace(right, wrong)), reader.home)


def test_every_link_leads_somewhere():
    pages = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")]
    assert {str(page.relative_to(PROJECT)): links for page in pages if (links := broken_links(page))} == {}


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# Counts for `rate`\n\n```sh\n# a comment\n```\n")
    right = ["other.md", "other.md#counts-for-rate", "#top", "https://example.test/absent"]
    wrong = ["absent.md", "other.md#counts", "other.md#a-comment", "#bottom"]
    (tmp_path / "page.md").write_text("# Top\n" + "".join(f"[a link]({link})\n" for link in right + wrong))
    assert broken_links(tmp_path / "page.md") == wrong
