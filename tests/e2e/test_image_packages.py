"""Debian's own apt, pip and npm install into an image, natively and under gVisor."""

from support.gvisor import GVISOR
from support.package_mirrors import PackageMirrors, set_apt_source
from support.site import output_of

PRESETS = ("--preset", "apt", "--preset", "pypi", "--preset", "npm")
APT = f"""set -e; echo '{PackageMirrors.SOURCE}' > /etc/apt/sources.list
    apt-get update -qq; apt-get install -qqy hello mawk > /dev/null; hello; mawk; stat -c %U /var/lib/hello/state
"""
# The package's script, as it runs on an upgrade. It replaces the system's bundle.
CERTIFICATES = """/var/lib/dpkg/info/ca-certificates.postinst configure 1 > /dev/null
    update-ca-certificates --fresh > /dev/null; page=https://pypi.org/simple/six/
    env -i curl -fsS $page > /dev/null
    env -i curl -fsS --cacert /etc/ssl/certs/ISRG_Root_X1.pem --capath /etc/ssl/certs $page > /dev/null
    ! grep -rlF "$(sed -n 2p /etc/ssl/certs/credproxy.pem)" /etc /var /usr/local /usr/share/ca-certificates
"""
OTHERS = """pip install -q --break-system-packages --ignore-installed six
    python3 -c 'import six; print(six.__file__.split("/")[2])'
    npm install -g --silent greet; greet
"""


def prepare(site):
    site.use_release_build()
    site.write(".npmrc", "registry=https://npm.mirror.test/\n")
    set_apt_source(site, PackageMirrors.SOURCE)


def test_packages_install(image_site, debian_image, mirrors):
    site = image_site
    prepare(site)
    result = site.shell(APT + OTHERS + CERTIFICATES, "--image", debian_image, *PRESETS)
    assert output_of(result) == f"Hello, world!\nupgraded\n{'hello' if site.has_many_users else 'root'}\n" \
                                "local\ngreetings\n"
    assert site.refusals() == []
    with_mount = site.shell(APT, "--image", debian_image, *PRESETS, "--rw", ".")
    assert output_of(with_mount) == "Hello, world!\nupgraded\nroot\n"
    if site.has_many_users and not site.as_root:  # here, since unpacking the image again takes longer than the test
        for flags, owner in ((), "hello"), (("--rw", "."), "root"):
            guest = site.shell(APT, "--image", debian_image, *PRESETS, *GVISOR, *flags)
            assert output_of(guest) == f"Hello, world!\nupgraded\n{owner}\n" and "E: " not in guest.stderr
