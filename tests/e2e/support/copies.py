"""A checkout whose sandboxes work in a kept copy."""

import json
import os
import secrets
from pathlib import Path

from .checkout import Checkout

# Every file with its mode and content, the refs, the index, and anything of ours or any lock in a git folder.
STATE = """find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort
           find . -name .git -prune -o -type f -exec cksum {} + | sort
           find . -path '*.git/*' '(' -name '*.lock' -o -name 'netpolicy*' -type f ! -path '*/refs/*' ')'
           git for-each-ref; git ls-files --stage"""


class Copied(Checkout):
    def __init__(self, site, init=""):
        super().__init__(site, "--copy", init)
        self.name = "task-" + secrets.token_hex(4)  # root has one store for all tests

    @property
    def store(self):
        state = Path("/var/lib") if self.site.as_root else self.site.folder / ".local/state"
        return state / "netpolicy/copies"

    @property
    def is_kept(self):
        return (self.store / self.name).exists()

    def inside(self, script, *flags):
        return super().inside(script, "--name", self.name, *flags)

    def start(self, script, *flags):
        return super().start(script, "--name", self.name, *flags)

    def command(self, name, *arguments, status=0, **options):
        """All that it printed."""
        result = self.site.run("netpolicy", name, self.name, *arguments, status=status, **options)
        return result.stdout + result.stderr

    def accept(self, *paths, **options):
        return self.command("accept", *paths, **options)

    def refuse(self, *paths):
        """An accept that must fail and change nothing."""
        before = self.state()
        said = self.accept(*paths, status=1)
        assert "nothing was changed" in said and self.state() == before and self.is_kept, said
        return said

    def changes(self):
        return {file["path"]: file["change"] for file in json.loads(self.command("diff", "--json"))["files"]}

    def state(self):
        return self.outside(STATE)

    def log(self, revision="HEAD"):
        return self.outside(f"git log --format=%s {revision}").split()

    def read(self, name):
        return (self.site.work / name).read_text()

    def has(self, name):
        return os.path.lexists(self.site.work / name)
