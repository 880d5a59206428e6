"""The end-to-end tests of the sandbox, in a lab inside the machine."""

import pytest

FILES = ["applied", "covers", "git_guard", "git_work", "guests", "gvisor", "init", "launcher", "limits", "mounts",
         "network", "processes", "project_settings", "replaced_covers", "terminal", "verify"]
# Emulated, Python's start alone takes more processor time than this allows. test_cgroups.py compares it with the clock.
LEFT_OUT = "--deselect test_limits.py::test_cpus"
# From the top group, and with systemd out of view, root makes its groups as on a machine without it.
IN_A_LAB = """modprobe -d /checkout/build/kernel/package -a br_netfilter fuse tun; cd /checkout/tests/e2e
    (echo $BASHPID > /sys/fs/cgroup/cgroup.procs; exec ../../scripts/lab sh -ec '
        cp -a /opt "$CREDPROXY_LAB/install"; ln -s install "$CREDPROXY_LAB/release"
        mkdir "$CREDPROXY_LAB/lib"; mount --bind "$CREDPROXY_LAB/lib" /var/lib  # a disk, for root to keep images on
        python3 -B -m pytest -q --tb=short "$@"' sh {})"""


@pytest.mark.parametrize("name", FILES)
def test_end_to_end(machine, name):
    machine.output_of(IN_A_LAB.format(f"test_{name}.py {LEFT_OUT}"), 900)


def test_a_bridge_gets_a_table_of_its_own(machine):
    tables = machine.output_of("""echo 'networks: [{interface: br0}]' > /tmp/policy.yaml
        /checkout/scripts/lab sh -ec 'netpolicy apply -c /tmp/policy.yaml; nft list tables'""")
    assert "table bridge credproxy-br0" in tables


def test_an_image_runs_with_its_root_on_disk(machine):
    """Before Linux 6.6 the default, a root in memory, is refused."""
    machine.output_of(IN_A_LAB.format("test_image_root.py -k no_limit"), 900)
