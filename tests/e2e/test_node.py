"""The Node package, installed as a user would. Its own tests are in clients/node/test."""

import json
import re
import shutil
import subprocess

import pytest
from support.docs import PROJECT
from support.gvisor import prepare_for_gvisor
from support.mocks import HOST
from support.one_model import CALL, USAGE, offer_model
from support.pages import steps_of
from support.reader import Reader
from support.site import LAB, SECRET, output_of
from support.wire import reply

PACKAGE = PROJECT / "clients/node"
SUITES = sorted(path.name.removesuffix(".test.ts") for path in PACKAGE.glob("test/*.test.ts"))
INSTALL = "npm install --offline --no-audit --no-fund"
HELLO = """import { Sandbox } from "credproxy";
const box = await Sandbox.create({ config: process.env.POLICY });
console.log((await box.interpreter().run("6 * 7")).value);"""

# What the guide's reader has in place of these is a real model.
MODELS = """import { LangChainModel, openAiModel } from "./models.js";
const command = "sh sum.sh; curl -fs https://example.com";
export const model = process.argv[1].includes("deep")
    ? new LangChainModel(["execute", { command }]) : openAiModel(["exec_command", { cmd: command }]);"""


@pytest.fixture(scope="session")
def archive(npm_packages):
    """Beside it are the compiled tests."""
    built = subprocess.check_output([PROJECT / "scripts/build-node", LAB / "node"], text=True).strip()
    subprocess.run([npm_packages / ".bin/tsc", "--noCheck", "--noResolve", "--types", "null"],
                   cwd=LAB / "node/clients/node/test", check=True)
    return built


def install(site, folder, source):
    script = f"""echo '{{"type": "module"}}' > package.json; {INSTALL} "$0" """
    output_of(site.run("sh", "-ec", script, source, cwd=folder))


def furnish(site, folder, archive, npm_packages):
    """The frameworks are found in the folder above."""
    install(site, folder, archive)
    (folder.parent / "node_modules").symlink_to(npm_packages)
    shutil.copytree(LAB / "node/clients/node/built-tests", folder, dirs_exist_ok=True)
    site.own(folder)


def test_its_version_is_the_changelogs():
    newest = re.search(r"^## (\d+\.\d+\.\d+)", (PROJECT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert json.loads((PACKAGE / "package.json").read_text())["version"] == newest


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (PROJECT / "tests/npm/package-lock.json").read_text()


def test_the_archive_installs_with_nothing_else(any_site, archive):
    install(any_site, any_site.work, archive)
    assert [path.name for path in any_site.work.glob("node_modules/[!.]*")] == ["credproxy"]
    any_site.environment["POLICY"] = str(any_site.policy)
    assert output_of(any_site.run("node", "--input-type=module", "-e", HELLO)) == "42\n"


def test_it_installs_from_the_checkout(site, npm_packages):
    """The lab has no registry, so TypeScript is put where `npm install` would put it."""
    clients = shutil.copytree(PROJECT / "clients", site.folder / "clients",
                              ignore=shutil.ignore_patterns("node_modules", "dist"))
    site.own(clients / "node")
    (clients / "node/node_modules/.bin").mkdir(parents=True)
    (clients / "node/node_modules/.bin/tsc").symlink_to(npm_packages / ".bin/tsc")
    site.environment.update(POLICY=str(site.policy), npm_config_install_links="true")
    install(site, site.work, clients / "node")
    shutil.rmtree(clients)
    assert output_of(site.run("node", "--input-type=module", "-e", HELLO)) == "42\n"


@pytest.mark.parametrize("suite", SUITES)
def test_the_package(site, origin, archive, npm_packages, busybox_image, suite):
    if suite == "pool":
        prepare_for_gvisor(site)
    origin.answer(lambda _: reply(b"from the origin"))
    furnish(site, site.work, archive, npm_packages)
    site.environment.update(POLICY=str(site.policy), IMAGE=busybox_image, ALLOWED_URL=f"https://{HOST}/")
    report = output_of(site.run("node", "--test-reporter=tap", f"{suite}.test.js"))
    assert re.search(r"^# pass [1-9]", report, re.MULTILINE), report
    assert all(SECRET in str(request.headers) for request in origin.requests)


def test_it_reads_the_usage(site, origin, archive):
    offer_model(site, origin)
    install(site, site.work, archive)
    before, after = json.loads(output_of(site.run("node", "--input-type=module", "-e", """
        import { Sandbox } from "credproxy";
        const box = await Sandbox.create({ config: process.argv[1] });
        const before = await box.usage();
        await box.run(process.argv[2]);
        console.log(JSON.stringify([before, await box.usage()]));""", site.policy, CALL)))
    assert before is None
    assert (after["calls"], after["inputTokens"], after["usd"]) == (1, USAGE["input_tokens"], USAGE["usd"])


def test_the_guide_works(site, archive, npm_packages):
    reader = Reader(site)
    reader.install()
    folder = reader.home / "shop"
    furnish(site, folder, archive, npm_packages)
    (folder / "model.js").write_text(MODELS)
    site.environment["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
    reader.follow(steps_of((PROJECT / "docs/guides/frameworks.md").read_text()), folder)
