"""A developer who has the four real agents under their home folder, each installed in its maker's usual way."""

import json
import os
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

from .checkout import Checkout
from .site import SECRET, output_of

NODE = ".nvm/versions/node/v20.0.0"
# `once` are the arguments before a prompt that needs no terminal, and `ready` is on the screen that takes one.
Agent = namedtuple("Agent", "variable host once again ready leave instructions")
AGENTS = {
    "claude": Agent("ANTHROPIC_API_KEY", "api.anthropic.com", ["-p"], ["--continue", "-p"], "bypass permissions on",
                    "/exit", ".claude/CLAUDE.md"),
    "codex": Agent("OPENAI_API_KEY", "api.openai.com", ["exec"], ["exec", "resume", "--last"], "Ask Codex",
                   "/quit", ".codex/AGENTS.md"),
    "gemini": Agent("GEMINI_API_KEY", "generativelanguage.googleapis.com", ["-p"], ["--resume", "latest", "-p"],
                    "Type your message", "/quit", ".gemini/GEMINI.md"),
    "opencode": Agent("ANTHROPIC_API_KEY", "api.anthropic.com", ["run"], ["run", "--continue"], "Ask anything",
                      "/exit", ".config/opencode/AGENTS.md"),
}


class Developer(Checkout):
    """Their policy is in its default place, and says only what the lab needs."""

    def __init__(self, site):
        super().__init__(site)
        self.set_policy()

    def put(self, path, content="", mode=0o600):
        self.site.run("mkdir", "-p", (self.site.folder / path).parent)
        return self.site.write(path, content, mode)

    def set_policy(self, *allow, **settings):
        self.site.set_policy(**{"secrets": None, "audit": self.site.folder / "audit.jsonl", **settings})
        policy = json.loads(self.site.policy.read_text()) | {"allow": list(allow)}
        self.site.policy = self.put(".config/credproxy/policy.yaml", json.dumps(policy, indent=1))

    def bind(self, source, path):
        self.put(f"{path}/.keep" if source.is_dir() else path)
        subprocess.run(["mount", "--bind", source, self.site.folder / path], check=True)

    def install(self, name, packages):
        """Returns the agent, whose key is then in its usual variable."""
        self.bind(Path(shutil.which("node")).resolve(), f"{NODE}/bin/node")
        self.bind(packages, f"{NODE}/lib/node_modules")
        if name == "claude":
            self.bind(packages / "@anthropic-ai/claude-code-linux-x64/claude", ".local/share/claude/versions/2.1")
            self.outside("mkdir -p ~/.local/bin; ln -s ~/.local/share/claude/versions/2.1 ~/.local/bin/claude")
        elif name == "opencode":
            self.bind(packages / "opencode-linux-x64/bin/opencode", ".opencode/bin/opencode")
        else:
            script = os.readlink(packages / ".bin" / name).replace("..", "../lib/node_modules", 1)
            self.outside(f"ln -s {script} ~/{NODE}/bin/{name}")
        folders = [str(self.site.folder / path) for path in (".local/bin", ".opencode/bin", f"{NODE}/bin")]
        self.site.environment |= {"PATH": ":".join([*folders, self.site.environment["PATH"]]),
                                  AGENTS[name].variable: SECRET}
        return AGENTS[name]

    def pretend(self, name, **keys):
        """Makes `name` an agent that is like the built-in one, but is `sh -c`."""
        self.put(f".config/credproxy/agents/{name}.yaml", json.dumps({"like": name, "command": ["sh", "-c"], **keys}))
        self.site.environment[AGENTS[name].variable] = SECRET

    def pretend_all(self):
        for name in AGENTS:
            self.pretend(name)
        return self

    def read_inside(self, name, script, *flags):
        return output_of(self.agent(*flags, name, script))

    def agent(self, *arguments, **options):
        return self.site.run("netpolicy", "agent", *arguments, **options)
