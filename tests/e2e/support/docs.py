"""What the manual shows."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[3]

# After its comments, a block starts as an agent's data file, a Kubernetes object, a Compose file or the chart's values.
NO_POLICY = re.compile(r"(#.*\n)*(about|apiVersion|services|containerd):")


def policies_in_the_docs():
    pages = [PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")]
    policies = [text for page in pages for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
    assert len(policies) > 3
    return [text for text in policies if not NO_POLICY.match(text)]
