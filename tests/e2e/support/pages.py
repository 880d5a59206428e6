"""Reads the steps that a page of the manual asks its reader to take.

Every code block of the README, the tutorial and the guides must be one of these:

- `console`: each command follows "$ ", and the lines up to the next command are all that it prints. A command goes
  on while a quote is open or a line ends in a backslash. "…" stands for any text within a line, and alone on a line
  for any number of lines. A command that ends in "&" is awaited until it has printed what is shown.
- `sh`: commands whose output is not shown.
- Any block whose first line is "# Save as PATH" or "// Save as PATH".

Every command must succeed. A comment on the line above a block changes that:

    <!-- exits with 6 -->                   the block's last command must exit with 6
    <!-- not run: REASON -->                the block is left out
    <!-- not run: `COMMAND`, REASON -->     that one command is left out
"""

import re
import shlex
from dataclasses import dataclass

BLOCK = re.compile(r"^(?:<!-- (?P<mark>[^\n]*) -->\n)?```(?P<language>\w*)\n(?P<text>.*?)^```$", re.M | re.S)


@dataclass
class Step:
    command: str
    shown: str | None = None  # None if the page does not show the output
    status: int = 0

    def shows(self, output):
        pattern = "".join(r"(?:.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r" *\n"
                          for line in self.shown.splitlines())
        return re.fullmatch(pattern, output) is not None


def is_whole(command):
    if here_document := re.search(r"<< '(\w+)'", command):
        return command.endswith("\n" + here_document[1])
    try:
        shlex.split(command)
    except ValueError:  # an open quote, or a backslash at the end
        return False
    return True


def take_command(lines):
    command = lines.pop(0)
    while not is_whole(command):
        assert lines, f"this command does not end: {command}"
        command += "\n" + lines.pop(0)
    return command


def steps_of_block(language, text):
    lines, steps = text.splitlines(), []
    if saved := re.match(r"(?:#|//) Save as (\S+)\n", text):
        return [Step(f"cat > {saved[1]} << 'END'\n{text}END", "")]
    assert language in ("sh", "console"), f"this block is neither run nor marked as not run:\n{text}"
    while lines:
        if language == "sh":
            steps.append(Step(take_command(lines)))
        elif lines[0].startswith("$ "):
            steps.append(Step(take_command(lines).removeprefix("$ "), ""))
        else:
            assert steps, f"this output has no command:\n{text}"
            steps[-1].shown += lines.pop(0) + "\n"
    return steps


def steps_of(page):
    stray = re.search(r"```|~~~|<!--|\n\n {4}", BLOCK.sub("", page))
    assert not stray, f"this block or mark is not understood: {stray.string[stray.start():][:200]}"
    steps = []
    for block in BLOCK.finditer(page):
        mark = block["mark"] or ""
        if re.fullmatch(r"not run: \w.+", mark):
            continue
        found = steps_of_block(block["language"], block["text"])
        if left_out := re.fullmatch(r"not run: `(.+?)`, \w.+", mark):
            found.remove(next(step for step in found if step.command == left_out[1]))
        elif failure := re.fullmatch(r"exits with (\d+)", mark):
            found[-1].status = int(failure[1])
        else:
            assert not mark, f"this mark is not understood: {mark}"
        steps += found
    return steps


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(path):
    """The relative links of this page that lead to no file, or to no heading in it."""
    broken = []
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", BLOCK.sub("", path.read_text())):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors_of(target.read_text())):
            broken.append(link)
    return broken
