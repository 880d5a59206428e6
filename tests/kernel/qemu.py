"""The virtual machine that scripts/test-kernel prepares."""

import json
import os
import socket
import subprocess
from pathlib import Path

from support.site import LAB

CHECKOUT = Path(__file__).resolve().parents[2]
IMAGES = CHECKOUT / "build/kernel"
TAP = "tap0"
BOOT_SECONDS = 300


def accelerator():
    """A /dev/kvm can be there without the processor's support, in a machine that is itself virtual. KVM then
    emulates an ordinary kernel, and stops at an instruction that it lacks."""
    has_support = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    return "kvm" if has_support and os.access("/dev/kvm", os.R_OK | os.W_OK) else "tcg"


class Machine:
    """Its only link is a tap in the lab, and what it writes to its disk is thrown away."""

    def __init__(self):
        self.channel, theirs = socket.socketpair()
        self.answers = self.channel.makefile()
        self.console = LAB / "console"
        shares = [f"local,path={path},mount_tag={tag},security_model=none,readonly=on,multidevs=remap"
                  for tag, path in (("usr", "/usr"), ("checkout", CHECKOUT))]
        with theirs:
            self.process = subprocess.Popen([
                "qemu-system-x86_64", "-accel", accelerator(), "-smp", "2", "-m", "2G", "-nodefaults", "-no-reboot",
                "-display", "none", "-kernel", IMAGES / "vmlinuz", "-initrd", IMAGES / "initramfs.cpio",
                "-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests",
                "-drive", f"file={IMAGES / 'disk.img'},format=raw,if=virtio,snapshot=on",
                "-virtfs", shares[0], "-virtfs", shares[1], "-device", "virtio-rng-pci",
                "-netdev", f"tap,id=link,ifname={TAP},script=no,downscript=no",
                "-device", "virtio-net-pci,netdev=link,romfile=",
                "-serial", f"file:{self.console}", "-chardev", f"socket,id=orders,fd={theirs.fileno()}",
                "-serial", "chardev:orders"], pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
        self.hear(BOOT_SECONDS)

    def hear(self, seconds):
        self.channel.settimeout(seconds)
        try:
            return json.loads(self.answers.readline())
        except (OSError, ValueError) as error:
            raise AssertionError(f"the machine does not answer:\n{self.console.read_text(errors='replace')}") from error

    def run(self, script, seconds=120):
        """As root, in a service of systemd's."""
        self.channel.sendall(json.dumps(script).encode() + b"\n")
        return subprocess.CompletedProcess(script, *self.hear(seconds))

    def output_of(self, script, seconds=120):
        result = self.run(script, seconds)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def close(self):
        self.process.kill()
        self.process.wait()
