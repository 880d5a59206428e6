"""Turns keyword options into the flags of `netpolicy start`, which alone judges their values."""
from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Union

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Sequence[Path]]
Ports = Union[int, str, Sequence[Union[int, str]]]


class Options(TypedDict, total=False):
    config: Path
    allow: Sequence[str]
    presets: Sequence[str]
    profile: str
    learn: Path
    ask: bool
    proxy: Path
    netns: str
    publish: Ports
    host_ports: Ports
    socket: Paths
    ssh: Sequence[str]
    sign_commits: bool
    image: str
    copy: Paths
    ro: Paths
    rw: Paths
    hide: Paths
    home: Path
    no_tools: bool
    noexec: bool
    env: Mapping[str, str | None]
    timeout: float | str
    idle: float | str
    memory: int | str
    cpus: float | str
    pids: int | str
    open_files: int | str
    tmp_size: int | str
    root_size: int | str
    max_output: int | str
    max_tokens: int | str
    max_usd: float | str
    runtime: str
    name: str


REPEATED = {"allow": "allow", "presets": "preset", "publish": "publish", "host_ports": "host-port", "copy": "copy",
            "ro": "ro", "rw": "rw", "hide": "hide", "env": "env", "socket": "socket", "ssh": "ssh"}


def milliseconds(seconds: float) -> int:
    if isinstance(seconds, str) or not 0 < seconds < math.inf:
        raise ValueError(f"a time must be a positive number of seconds, not {seconds!r}")
    return math.ceil(seconds * 1000)


def assignments(env: Mapping[str, str | None], can_pass_on: bool = False) -> list[str]:
    """Only a sandbox's own option can pass on a variable of this process."""
    for name, value in env.items():
        if not name or "=" in name:
            raise ValueError(f"{name!r} is not the name of a variable")
        if not (isinstance(value, str) or (value is None and can_pass_on)):
            raise TypeError(f"the variable {name} must be a string, not {type(value).__name__}")
    return [name if value is None else f"{name}={value}" for name, value in env.items()]


def spell(option: str, value: Any) -> str:
    if isinstance(value, (str, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise TypeError(f"{option} cannot be {value!r}")
    if option in ("timeout", "idle"):
        return f"{milliseconds(value)}ms"
    if option == "max_usd":  # str() may give an exponent, or more digits than money has
        return f"{value:.9f}"
    return f"0:{value}" if option == "publish" else str(value)


def flags(options: Mapping[str, Any]) -> list[str]:
    """Each value is joined to its flag, so that none can be read as another flag."""
    words = []
    for option, value in options.items():
        if option not in Options.__annotations__:
            raise TypeError(f"there is no option {option!r}")
        if value is None:
            continue
        if option in ("ask", "no_tools", "noexec", "sign_commits"):
            words += [f"--{option.replace('_', '-')}"] if value else []
            continue
        if option == "env":
            value = assignments(value, can_pass_on=True)
        is_list = option in REPEATED and isinstance(value, Sequence) and not isinstance(value, (str, bytes))
        flag = REPEATED.get(option, option.replace("_", "-"))
        words += [f"--{flag}={spell(option, item)}" for item in (value if is_list else [value])]
    return words
