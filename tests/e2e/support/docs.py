"""What the manual shows."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[3]


def policies_in_the_docs():
    pages = [PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")]
    policies = [text for page in pages for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
    assert len(policies) > 3
    return [text for text in policies if not text.startswith("about:")]  # that is an agent's data file
