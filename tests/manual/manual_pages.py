"""The pages of the manual, and their fenced blocks."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^ *(```+|~~~+)([^\n]*)\n(.*?)^ *\1$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str
    line: int

    @property
    def file_name(self):
        """The name in a first line such as `# chip.yaml`, or None."""
        named = re.match(r"# ([\w-]+\.\w+)\n", self.text)
        return named and named[1]


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks_of(markdown):
    assert not re.search("```|~~~", FENCED.sub("", markdown)), "a fence is not closed, or does not begin its line"
    return [
        Block(match[2].strip(), textwrap.dedent(match[3]), markdown.count("\n", 0, match.start()) + 1)
        for match in FENCED.finditer(markdown)
    ]
