"""The manual's links lead to a file, and to a heading in it."""

import re
from collections import Counter

import pytest
from manual_pages import FENCED, PAGES, ROOT, read

INDEX = "docs/README.md"
NOTEBOOKS = sorted(f"notebooks/{path.name}" for path in ROOT.glob("notebooks/*.ipynb"))
OTHERS = ["CHANGELOG.md", "tests/promises/README.md", *NOTEBOOKS]


def links_of(page):
    """Each local link, as a path and an anchor."""
    prose = re.sub(r"`[^`\n]*`", "code", FENCED.sub("", read(page)))
    for link in re.findall(r"\]\(([^):]+)\)", prose):
        file, _, anchor = link.partition("#")
        yield ((ROOT / page).parent / file).resolve() if file else ROOT / page, anchor


def anchors_of(markdown):
    """As GitHub makes them from the headings."""
    titles = re.findall(r"^#+ (.*)", FENCED.sub("", markdown), re.MULTILINE)
    counts = Counter(re.sub(r"\]\(.*?\)|[^\w -]", "", title).lower().replace(" ", "-") for title in titles)
    return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


def test_anchors():
    page = "# ASV's `run.json`\n## [A](b.md) bit-true one\n## Twice\n## Twice\n```yaml\n# chip.yaml\n```\n"
    assert anchors_of(page) == {"asvs-runjson", "a-bit-true-one", "twice", "twice-1"}


@pytest.mark.parametrize("page", [*PAGES, *OTHERS])
def test_every_link_leads_somewhere(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links_of(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path.read_text("utf-8")))
    ]
    assert broken == []


def test_the_readme_leads_to_the_index():
    assert (ROOT / INDEX, "") in links_of("README.md")


def test_the_index_lists_every_page():
    listed = {path for path, _ in links_of(INDEX)}
    assert [page for page in [*PAGES, *NOTEBOOKS] if ROOT / page not in listed] == ["README.md", INDEX]
