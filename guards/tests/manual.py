"""The examples in the docs, so that the tests run what readers copy."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def example(name, page="guards.md"):
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"<!-- test: {name} -->\n```\w+\n(.*?)```", text, re.DOTALL)[1]


def functions(name, page="guards.md"):
    defined = {}
    exec(example(name, page), defined)
    return defined
