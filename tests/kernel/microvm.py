"""qemu's `microvm` machine, which like Firecracker has no PCI bus and starts an unpacked kernel directly."""

import io
import lzma
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from qemu import BOOT_SECONDS, IMAGES, accelerator
from support.images import host_programs, layer, member
from support.site import LAB

MODULES = ["virtio_mmio", "virtio_net"]
XZ_MAGIC = b"\xfd7zXZ\0"


def machine_flags():
    """An emulated guest has no kvm-clock, and hangs if it fails to measure its clock on a busy host. So it is told."""
    words = "console=ttyS0 quiet panic=-1 reboot=t mitigations=off cryptomgr.notests"
    if accelerator() == "kvm":
        return ["-accel", "kvm", "-cpu", "host", "-append", words]
    megahertz = re.search(r"cpu MHz\s*: (\d+)", Path("/proc/cpuinfo").read_text())[1]
    return ["-accel", "tcg", "-append", f"{words} tsc_early_khz={megahertz}000 tsc=reliable no_timer_check"]


class MicroVM:
    """It has busybox and curl, lives in its initramfs, and runs one script each time that it boots."""

    def __init__(self, tap):
        self.tap = tap
        self.folder = LAB / "microvm"
        self.tree = self.folder / "tree"
        release = (IMAGES / "vmlinuz").resolve().name.removeprefix("vmlinuz-")
        needed = subprocess.check_output(["modprobe", "-d", IMAGES / "package", "-S", release, "--show-depends", "-a",
                                          *MODULES], text=True)
        modules = list(dict.fromkeys(map(Path, re.findall(r"^insmod (\S+)", needed, re.MULTILINE))))
        files = layer(*host_programs("/usr/bin/curl"),
                      member("bin/busybox", Path("/bin/busybox").read_bytes(), mode=0o755),
                      *(member(f"modules/{path.name}", path.read_bytes()) for path in modules),
                      member("modules/order", "".join(f"{path.name}\n" for path in modules)),
                      member("etc/resolv.conf", "nameserver 10.77.0.1\n"))
        tarfile.open(fileobj=io.BytesIO(files)).extractall(self.tree)
        shutil.copy(Path(__file__).with_name("machine") / "microvm-init", self.tree / "init")
        packed = (IMAGES / "vmlinuz").read_bytes()
        (self.folder / "vmlinux").write_bytes(lzma.LZMADecompressor().decompress(packed[packed.index(XZ_MAGIC):]))

    def prepare(self, script, authority=""):
        (self.tree / "job").write_text(script)
        (self.tree / "ca.pem").write_text(authority)
        subprocess.run("find . | cpio --quiet -o -H newc > ../initramfs.cpio", shell=True, check=True, cwd=self.tree)

    def boot(self):
        """Returns all that it printed."""
        return subprocess.check_output([
            "qemu-system-x86_64", "-machine", "microvm,rtc=on", *machine_flags(), "-m", "256", "-nodefaults",
            "-no-reboot", "-display", "none", "-serial", "stdio", "-kernel", "vmlinux", "-initrd", "initramfs.cpio",
            "-netdev", f"tap,id=link,ifname={self.tap},script=no,downscript=no",
            "-device", "virtio-net-device,netdev=link"],
            cwd=self.folder, stdin=subprocess.DEVNULL, text=True, timeout=BOOT_SECONDS)
