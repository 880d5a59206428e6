"""Package managers, against repositories that each hold a package made here."""

import hashlib
import io
import json
import subprocess
import tarfile
import zipfile

import pytest
from internet import BEARER
from support.site import SECRET
from tools import WITH_TOOLS, inside


def tar_of(files, compression="gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zip_of(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def publish_npm(web, host, name):
    manifest = {"name": name, "version": "1.0.0"}
    tarball = tar_of({"package/package.json": json.dumps(manifest), "package/index.js": f"console.log('{name}')"})
    location = f"{host}/{name}/-/package-1.0.0.tgz"
    dist = {"tarball": f"https://{location}", "shasum": hashlib.sha1(tarball).hexdigest()}
    web.publish(location, tarball)
    web.publish(f"{host}/{name}/index.json", json.dumps(
        {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {**manifest, "dist": dist}}}))


def test_npm_installs_from_a_mirror_and_a_private_scope(site, web):
    publish_npm(web, "npm.example.test", "plain")
    publish_npm(web, "npm-private.example.test", "@acme/scoped")
    site.write(".npmrc", "registry=https://npm.example.test/\n@acme:registry=https://npm-private.example.test/\n"
                         f"//npm-private.example.test/:_authToken={SECRET}\n")
    output = inside(site, """npm install plain @acme/scoped >&2; node -r plain -r @acme/scoped -e ''
                             npm config list; env""", "--preset", "npm", *WITH_TOOLS)
    assert output.startswith("plain\n@acme/scoped\n") and SECRET not in output
    assert "/@acme%2fscoped" in web.seen("target", "npm-private.example.test")
    assert web.seen("credential", "npm-private.example.test") == {BEARER}
    assert web.seen("credential", "npm.example.test") == {""}


def test_pip_installs_a_wheel(site, web):
    wheel = zip_of({"greeting.py": "print('hello')", "greeting-1.0.dist-info/RECORD": "",
                    "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
                    "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"})
    location = "files.pythonhosted.org/packages/greeting-1.0-py3-none-any.whl"
    web.publish(location, wheel)
    web.publish("pypi.org/simple/greeting/index.html",
                f'<!doctype html><a href="https://{location}#sha256={sha256(wheel)}">greeting</a>')
    assert inside(site, "pip install -q --target . greeting; python3 -m greeting", "--preset", "pypi") == "hello\n"


@pytest.fixture(scope="module")
def apt_repository(internet):
    """Its files, which suit both layouts. The lab's apt trusts its key."""
    internet.script(r"""
        mkdir -p apt/package/DEBIAN apt/keys apt/trusted; cd apt; chmod 700 keys
        echo hello > package/greeting
        printf 'Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: Lab\nDescription: Lab\n' > control
        cp control package/DEBIAN; dpkg-deb -b package greeting.deb
        { cat control; echo Filename: greeting.deb; echo Size: $(wc -c < greeting.deb)
          echo SHA256: $(sha256sum < greeting.deb | cut -c -64); } > Packages
        printf 'Date: %s\nSuite: stable\nComponents: main\nArchitectures: all\nSHA256:\n' "$(date -Ru)" > Release
        for name in Packages main/binary-all/Packages; do
            echo " $(sha256sum < Packages | cut -c -64) $(wc -c < Packages) $name" >> Release
        done
        export GNUPGHOME=$PWD/keys
        gpg -q --batch --passphrase '' --quick-generate-key lab@example.test ed25519
        gpg --clearsign -o InRelease Release; gpg --export > trusted/lab.gpg; gpgconf --kill gpg-agent""")
    made = internet.work / "apt"
    subprocess.run(["mount", "--no-mtab", "--bind", made / "trusted", "/etc/apt/keyrings"], check=True)
    return made


@pytest.mark.parametrize("source", ["http://apt.example.test/debian stable main",
                                    "https://apt.example.test/debian stable main",
                                    "https://apt.example.test/debian ./"], ids=["http", "https", "flat"])
def test_apt_updates_and_downloads_from_a_signed_repository(site, web, apt_repository, source):
    for path in ("greeting.deb", "InRelease", "Packages", "dists/stable/InRelease",
                 "dists/stable/main/binary-all/Packages"):
        web.publish(f"apt.example.test/debian/{path}", (apt_repository / path.split("/")[-1]).read_bytes())
    settings = site.make_folder("apt")
    site.write("apt/sources.list", f"deb [arch=all signed-by=/etc/apt/keyrings/lab.gpg] {source}\n")
    site.environment["APT_CONFIG"] = str(site.write("apt.conf", f'Dir::Etc "{settings}";\n'))
    output = inside(site, "apt-get update >&2; apt-get download greeting >&2; dpkg-deb -x *.deb .; cat greeting",
                    "--preset", "apt")
    assert output == "hello\n"


def test_micromamba_creates_an_environment(site, web):
    record = {"name": "greeting", "version": "1.0", "build": "0", "build_number": 0, "depends": [],
              "noarch": "generic", "subdir": "noarch"}
    package = tar_of({"info/index.json": json.dumps(record), "info/files": "greeting\n", "greeting": "hello\n"}, "bz2")
    listed = {"greeting-1.0-0.tar.bz2": {**record, "size": len(package), "sha256": sha256(package)}}
    web.publish("conda.example.test/lab/noarch/greeting-1.0-0.tar.bz2", package)
    for subdir, packages in ("noarch", listed), ("linux-64", {}), ("linux-aarch64", {}):
        web.publish(f"conda.example.test/lab/{subdir}/repodata.json",
                    json.dumps({"info": {"subdir": subdir}, "packages": packages}))
    site.write(".condarc", "channels:\n  - https://conda.example.test/lab\n")
    output = inside(site, "micromamba create -y -p ./env greeting >&2; cat env/greeting",
                    "--preset", "conda", *WITH_TOOLS)
    assert output == "hello\n"


def test_go_downloads_a_module(site, web):
    module, manifest = "example.test/greeting", "module example.test/greeting\n"
    web.publish(f"proxy.golang.org/{module}/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
    web.publish(f"proxy.golang.org/{module}/@v/v1.0.0.mod", manifest)
    web.publish(f"proxy.golang.org/{module}/@v/v1.0.0.zip",
                zip_of({f"{module}@v1.0.0/go.mod": manifest, f"{module}@v1.0.0/greeting": "hello\n"}))
    # The lab cannot sign for the checksum database.
    output = inside(site, f"GONOSUMDB={module} go mod download {module}@v1.0.0; cat ~/go/pkg/mod/{module}@*/greeting",
                    "--preset", "go")
    assert output == "hello\n"


def test_cargo_fetches_a_crate(site, web):
    crate = tar_of({"greeting-1.0.0/Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\n',
                    "greeting-1.0.0/src/lib.rs": "// hello\n"})
    web.publish("index.crates.io/config.json", '{"dl": "https://static.crates.io/crates"}')
    web.publish("index.crates.io/gr/ee/greeting",
                json.dumps({"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}, "cksum": sha256(crate)}))
    web.publish("static.crates.io/crates/greeting/1.0.0/download", crate)
    output = inside(site, """cargo init -q --vcs none --name lab; echo 'greeting = "1"' >> Cargo.toml; cargo fetch
                             cat ~/.cargo/registry/src/*/greeting-1.0.0/src/lib.rs""",
                    "--preset", "crates", *WITH_TOOLS)
    assert output == "// hello\n"
