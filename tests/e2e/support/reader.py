"""A reader of the manual: an ordinary user at a shell, whose tools are under their home folder."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from .docs import PROJECT
from .site import LAB, SECRET, output_of
from .waiting import wait_for

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
SECONDS_FOR_A_STEP = 40

# The layouts of pyenv, conda and Claude Code's installer, and a project. The system's programs do the work.
FURNISH_HOME = r"""
cd
python=$(basename "$(realpath /usr/bin/python3)") version=.pyenv/versions/3
mkdir -p .pyenv/shims $version/bin $version/lib miniconda3/bin .local/bin .local/share/claude/versions shop
cp /usr/bin/python3 $version/bin; ln -s /usr/lib/$python $version/lib
printf '#!/bin/sh\nexec %s "$@"\n' ~/$version/bin/python3 > .pyenv/shims/python3
for tool in curl git; do printf '#!/bin/sh\nexec /usr/bin/%s "$@"\n' $tool > miniconda3/bin/$tool; done
cat > .local/share/claude/versions/2 << 'END'
#!/bin/sh -e
curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY" -d '{}' https://api.anthropic.com/v1/messages
sed -i 's/\[1:\]//' cart.py
git commit -qam "Count the first price"
END
ln -s ~/.local/share/claude/versions/2 .local/bin/claude
chmod +x .pyenv/shims/* miniconda3/bin/* .local/bin/claude

git config --global user.name Ann; git config --global user.email ann@example.test
cd shop; git init -q -b main; git remote add origin git@github.com:acme/shop.git
printf 'def total(prices):\n    return sum(prices[1:])\n' > cart.py
git add .; git commit -qm "Add the cart"
"""


class Reader:
    def __init__(self, site):
        self.site = site
        self.home = site.make_folder("ann")
        site.environment.update(HOME=str(self.home), PATH=SYSTEM_PATH)
        output_of(site.run("sh", "-ec", FURNISH_HOME))
        site.environment["PATH"] = f"{self.home}/.pyenv/shims:{self.home}/miniconda3/bin:{SYSTEM_PATH}"
        self.shell = None
        self.entrance = []

    def enter(self, entrance):
        """From now on, each command of the reader's or of root's starts with these words."""
        self.entrance = entrance
        self.site.become = [*entrance, *self.site.become]

    def clone(self):
        """Gives the reader the checkout as scripts/build leaves it, since ours may be out of their reach."""
        clone = self.home / "credproxy"
        shutil.copytree(PROJECT, clone, ignore=shutil.ignore_patterns(".*", "build", "tests"))
        shutil.copytree(PROJECT / "build/release", clone / "build/release",
                        ignore=shutil.ignore_patterns("CMakeFiles", "*.a", "install_manifest*"))
        for script in clone.rglob("cmake_install.cmake"):
            script.write_text(script.read_text().replace(str(PROJECT), str(clone)))
        for path in clone, *clone.rglob("*"):
            self.site.own(path)
        return clone

    def install(self):
        """Does what the tutorial's first step does."""
        for program in (LAB / "release/bin").iterdir():
            shutil.copy(program, self.home / ".local/bin")
        self.site.environment["PATH"] = f"{self.home}/.local/bin:{self.site.environment['PATH']}"

    def follow(self, steps, folder):
        self.shell = subprocess.Popen([*self.site.become, "bash", "-o", "pipefail"], env=self.site.environment,
                                      cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      stderr=subprocess.STDOUT, bufsize=0, start_new_session=True)
        try:
            for step in steps:
                status, output = self.take(step)
                report = f"$ {step.command}\n{output}"
                assert SECRET not in output, report
                assert status == step.status, f"the exit status is {status}:\n{report}"
                assert step.shown is None or step.shows(output), f"the page shows\n{step.shown}but it is\n{report}"
        finally:
            self.end_shell()

    def end_shell(self):
        """Also waits for its jobs, whose ports the next test may need."""
        def kill_group():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.shell.pid, signal.SIGKILL)
                return True

        kill_group()
        self.shell.communicate(timeout=SECONDS_FOR_A_STEP)
        wait_for(lambda: not kill_group())

    def take(self, step):
        if step.command.startswith("sudo "):
            status, output = self.run_as_root(step.command.removeprefix("sudo "))
        elif step.command.endswith("&"):
            status, output = self.start(step)
        else:
            status, output = self.type(step.command)
        return status, self.as_shown(output)

    def as_shown(self, output):
        return output.replace(str(self.home), "/home/ann")

    def type(self, command):
        """Returns the exit status and the output. The shell ends the output with the status between two NULs."""
        self.shell.stdin.write(f"{{ {command}\n}} < /dev/null; printf '\\0%d\\0' $?\n".encode())
        received, deadline = b"", time.monotonic() + SECONDS_FOR_A_STEP
        while received.count(b"\0") < 2:
            is_ready = select.select([self.shell.stdout], [], [], max(0, deadline - time.monotonic()))[0]
            assert is_ready and (piece := self.shell.stdout.read(65536)), f"$ {command}\ndid not end: {received}"
            received += piece
        output, status, _ = received.decode().split("\0")
        return int(status), output

    def start(self, step):
        """A background job writes to a file, so that its later lines are not taken for another command's."""
        with tempfile.NamedTemporaryFile(dir=self.site.folder) as file:
            log = self.site.own(Path(file.name))
            status, _ = self.type(f"{{ {step.command} }} >> {log} 2>&1")
            output = ""

            def has_started():
                nonlocal output
                output = self.as_shown(log.read_text())
                return step.shows(output)

            with contextlib.suppress(AssertionError):  # the caller reports the difference
                wait_for(has_started, SECONDS_FOR_A_STEP)
            return status, output

    def run_as_root(self, command):
        """The lab has no sudo. As with sudo, the reader's shell expands the words, and root has its own variables."""
        words = self.type(f"printf '%q ' {command}")[1]
        with tempfile.TemporaryFile("w+") as output:
            status = subprocess.call([*self.entrance, "bash", "-c", words],
                                     env={"PATH": f"{LAB}/release/bin:{SYSTEM_PATH}"},
                                     cwd=f"/proc/{self.shell.pid}/cwd", stdin=subprocess.DEVNULL, stdout=output,
                                     stderr=output, timeout=SECONDS_FOR_A_STEP)
            output.seek(0)
            return status, output.read()
