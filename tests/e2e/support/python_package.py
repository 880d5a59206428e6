"""Runs a user's program that imports the Python package."""

import shutil

from .docs import PROJECT

PRELUDE = """\
import asyncio, json, os, random, signal, subprocess, sys, threading, time
from pytest import raises
from credproxy import *

def listed():
    return {box["id"] for box in json.loads(subprocess.check_output(["netpolicy", "list", "--json"]))["sandboxes"]}

def eventually(is_true):
    deadline = time.monotonic() + 20
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.01)
"""


def python_command(site, code):
    shutil.copytree(PROJECT / "clients/python/credproxy", site.folder / "modules/credproxy", dirs_exist_ok=True)
    site.environment.update(PYTHONPATH=str(site.folder / "modules"), POLICY=str(site.policy))
    return "/usr/bin/python3", "-Bu", "-Werror", "-c", PRELUDE + code


def run_python(site, code):
    result = site.run(*python_command(site, code))
    assert result.returncode == 0 and "Traceback" not in result.stderr and "Warning" not in result.stderr, result.stderr
    return result
