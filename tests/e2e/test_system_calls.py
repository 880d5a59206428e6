"""The system call filter: what it refuses on each architecture, and that real toolchains run under it."""

import errno
import platform
import re
import shutil
import signal
import socket
import struct
import termios
from ctypes import CDLL
from pathlib import Path

import pytest

COMPILED = Path(__file__).parents[2] / "build/release/filter_programs.c"
ARCHITECTURES = {"x86-64": 0xC000003E, "arm64": 0xC00000B7}
SECOND_ABIS = {"x86-64": 0x40000003, "arm64": 0x40000028}
ALLOW, KILL, ERRNO = 0x7FFF0000, 0x80000000, 0x50000
SANDBOX, SANDBOX_ARGUMENTS, NO_SETUID_FILES, NO_MEMORY_FILES = range(4)
NAMESPACE_FLAGS = [0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000]

REFUSED_BY_DOCKER = """acct add_key bpf clock_adjtime clock_settime clone3 create_module delete_module fanotify_init
    finit_module fsconfig fsmount fsopen fspick get_kernel_syms get_mempolicy init_module io_uring_enter
    io_uring_register io_uring_setup ioperm iopl kcmp kexec_file_load kexec_load keyctl lookup_dcookie mbind
    migrate_pages mount mount_setattr move_mount move_pages nfsservctl open_by_handle_at open_tree perf_event_open
    pidfd_getfd pivot_root process_madvise query_module quotactl quotactl_fd reboot request_key set_mempolicy
    setdomainname sethostname setns settimeofday swapoff swapon sysfs syslog _sysctl umount2 unshare uselib
    userfaultfd ustat vhangup""".split()


def run_bpf(program, data):
    """The part of classic BPF that libseccomp emits."""
    tests = {0x15: int.__eq__, 0x25: int.__gt__, 0x35: int.__ge__, 0x45: int.__and__}
    value = place = 0
    while True:
        code, if_true, if_false, constant = program[place]
        place += 1
        if code == 0x06:
            return constant
        if code == 0x20:
            value, = struct.unpack_from("<I", data, constant)
        elif code == 0x54:
            value &= constant
        elif code == 0x05:
            place += constant
        else:
            place += if_true if tests[code](value, constant) else if_false


class Filters:
    def __init__(self, name):
        self.name = name
        section = re.split(r"#(?:if|elif|else)", COMPILED.read_text())[1 + list(ARCHITECTURES).index(name)]
        self.programs = [[tuple(map(int, step)) for step in re.findall(r"\{(\d+), (\d+), (\d+), (\d+)\}", text)]
                         for text in section.split(".filter")[1:]]
        self.library = CDLL("libseccomp.so.2")

    def number(self, call):
        """Negative if this architecture lacks the call."""
        number = self.library.seccomp_syscall_resolve_name_arch(ARCHITECTURES[self.name], call.encode())
        assert number != -1, call
        return number

    def verdict(self, number, *arguments, extra=(), abi=None):
        data = struct.pack("<iIQ6Q", number, abi or ARCHITECTURES[self.name], 0, *[*arguments, *[0] * 6][:6])
        verdicts = [run_bpf(self.programs[which], data) for which in (*extra, SANDBOX_ARGUMENTS, SANDBOX)]
        return next((verdict for verdict in verdicts if verdict != ALLOW), ALLOW)

    def allows(self, call, *arguments, **options):
        return self.verdict(self.number(call), *arguments, **options) == ALLOW


@pytest.fixture(params=ARCHITECTURES)
def filters(request):
    return Filters(request.param)


def test_it_refuses_what_docker_does_and_what_it_does_not_know(filters):
    assert all(filters.allows(call) for call in "read openat mmap futex execve clone wait4 ppoll exit_group".split())
    assert [call for call in REFUSED_BY_DOCKER if filters.number(call) >= 0 and filters.allows(call)] == []
    assert {filters.verdict(number) for number in [filters.number("clone3"), *range(452, 1024)]} == {
        ERRNO | errno.ENOSYS}


def test_it_judges_arguments(filters):
    assert filters.allows("clone", 0x3D0F00) and not any(filters.allows("clone", flag) for flag in NAMESPACE_FLAGS)
    assert filters.allows("personality", 0xFFFFFFFF) and not filters.allows("personality", 0x40000)
    for unread in (0, 1 << 32):
        assert [family for family in range(64) if filters.allows("socket", unread | family)] == [
            socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK]
        assert [kind for kind in range(32) if filters.allows("socket", socket.AF_NETLINK, 3, unread | kind)] == [0, 4]
        assert filters.allows("ioctl", 0, unread | termios.TIOCGWINSZ)
        assert not any(filters.allows("ioctl", 0, unread | request)
                       for request in (termios.TIOCSTI, termios.TIOCLINUX, termios.TIOCSETD))


def test_the_optional_filters(filters):
    for mode, is_allowed in [(0o755, True), (0o4755, False), (0o2755, False)]:
        for call in [("fchmod", 0, mode), ("fchmodat", 0, 0, mode), ("openat", 0, 0, 0o100, mode)]:
            assert filters.allows(*call, extra=[NO_SETUID_FILES]) == is_allowed
    assert filters.allows("memfd_create") and not filters.allows("memfd_create", extra=[NO_MEMORY_FILES])


def test_another_abi_is_fatal(filters):
    assert {filters.verdict(number, abi=SECOND_ABIS[filters.name]) for number in range(450)} == {KILL}
    assert filters.name != "x86-64" or filters.verdict(0x40000000 | filters.number("getpid")) == KILL


def test_the_kernel_refuses_as_the_filter_says(any_site):
    filters = Filters({"x86_64": "x86-64", "aarch64": "arm64"}[platform.machine()])
    calls = [(filters.number(name), *arguments) for name, *arguments in [
        ("unshare", 0x10000000), ("clone", 0x10000200), ("clone3",), ("io_uring_setup",), ("keyctl",), ("bpf",),
        ("perf_event_open",), ("userfaultfd",), ("socket", socket.AF_VSOCK.value, 1), ("ioctl", 0, termios.TIOCSTI)]]
    program = f"""import ctypes
library = ctypes.CDLL(None, use_errno=True)
for call in {calls}:
    print(library.syscall(*call, 0, 0, 0), ctypes.get_errno())"""
    result = any_site.netpolicy("run", "python3", "-c", program)
    assert result.stdout.splitlines() == [f"-1 {filters.verdict(*call) - ERRNO}" for call in calls], result


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_a_32_bit_call_ends_the_program(site):
    site.write("work/a.c", 'int main(void) { int call = 20; __asm__ volatile("int $0x80" : "+a"(call)); }')
    site.run("gcc", "a.c", status=0)
    has_such_calls = site.run("./a.out", status=(0, -signal.SIGSEGV)).returncode == 0  # a kernel may be built without
    site.netpolicy("run", "--ro", ".", "./a.out", status=128 + (signal.SIGSYS if has_such_calls else signal.SIGSEGV))


TOOLCHAINS = {
    "gcc": ("a.c", """#include <pthread.h>
        #include <stdlib.h>
        static void *run(void *command) { system(command); return NULL; }
        int main(void) { pthread_t t; pthread_create(&t, NULL, run, "echo ran"); return pthread_join(t, NULL); }""",
            "gcc -pthread -o /tmp/a a.c && /tmp/a"),
    "python3": ("a.py", "import concurrent.futures as f, subprocess\n"
                        "f.ThreadPoolExecutor().submit(subprocess.run, ['echo', 'ran']).result()", "python3 a.py"),
    "node": ("a.js", """require("fs").promises.readFile("a.js").then(() => new (require("worker_threads").Worker)(
        `console.log(require("child_process").execSync("printf ran").toString())`, {eval: true}))""", "node a.js"),
    "javac": ("A.java", """class A { public static void main(String[] arguments) throws Exception {
        new ProcessBuilder("echo", "ran").inheritIO().start().waitFor(); } }""", "java A.java"),
    "go": ("a.go", """package main
        import ("os"; "os/exec")
        func main() { output, _ := exec.Command("echo", "ran").Output(); os.Stdout.Write(output) }""", "go run a.go"),
}


@pytest.mark.parametrize("tool", TOOLCHAINS)
def test_a_toolchain_builds_and_runs_threads_and_processes(site, tool):
    if not shutil.which(tool, path="/usr/bin"):
        pytest.skip(f"needs {tool}")
    name, source, script = TOOLCHAINS[tool]
    site.write(f"work/{name}", source)
    result = site.shell(script, "--ro", ".")
    assert (result.returncode, result.stdout) == (0, "ran\n"), result.stderr
