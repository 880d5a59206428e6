"""scripts/check-layers passes a sound tree, and names the files of each fault that is added to it."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check-layers"
SOUND_TREE = {
    "low/a.h": "#include <stdio.h>",
    "low/b.h": '#include "low/a.h"',
    "low/b.c": '#include "b.h"',
    "middle/c.h": '#include "low/b.h"',
    "top/d.h": '#include "top/inner/e.h"',
    "top/inner/e.h": '#include "middle/c.h"',
    "tests/unit/support.h": '#include "tests/unit/support.h"',
    "build/generated.c": '#include "absent.h"',
    "tests/e2e/test_one.py": "from support import test_data\nTEXT = '''\nimport test_two\n'''",
    "tests/e2e/test_two.py": "import os",
}
FOLDERS = "These folders include each other in a circle:"
HEADERS = "These headers include each other in a circle:"
IMPORT = "tests/e2e/test_two.py imports test_one.py; move what they share to tests/e2e/support/."
FAULTS = {
    "two folders": ("low/x.c", '#include "middle/c.h"',
                    [FOLDERS, "low/x.c includes middle/c.h", "middle/c.h includes low/b.h"]),
    "three folders": ("low/x.c", '#  include "../top/inner/e.h"',
                      [FOLDERS, "low/x.c includes top/inner/e.h", "top/inner/e.h includes middle/c.h",
                       "middle/c.h includes low/b.h"]),
    "a folder and its parent": ("top/inner/x.c", '#include "top/d.h"',
                                [FOLDERS, "top/inner/x.c includes top/d.h", "top/d.h includes top/inner/e.h"]),
    "two headers": ("low/a.h", '#include "b.h"', [HEADERS, "low/a.h includes low/b.h", "low/b.h includes low/a.h"]),
    "an unknown header": ("low/x.c", '#include "c.h"',
                          ["low/x.c includes c.h, which is neither beside it nor at that path from the top."]),
    "import": ("tests/e2e/test_two.py", "import os, test_one as one", [IMPORT]),
    "from": ("tests/e2e/test_two.py", "def test():\n    from test_one import TEXT", [IMPORT]),
    "from a package": ("tests/e2e/test_two.py", "from . import test_one", [IMPORT]),
}


def check(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text + "\n")
    result = subprocess.run([SCRIPT, top], capture_output=True, text=True, timeout=60)
    return result.returncode, sorted(line.strip() for line in result.stderr.splitlines())


@pytest.mark.parametrize("name, text, report", FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named(tmp_path, name, text, report):
    assert check(tmp_path, SOUND_TREE) == (0, [])
    assert check(tmp_path, {name: text}) == (1, sorted(report))


def test_separate_circles_are_all_named(tmp_path):
    status, report = check(tmp_path, {**SOUND_TREE, "low/x.c": '#include "middle/c.h"',
                                      "top/inner/x.c": '#include "top/d.h"'})
    assert (status, report.count(FOLDERS)) == (1, 2)
