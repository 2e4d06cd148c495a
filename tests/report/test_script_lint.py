"""Deno's linter on the JavaScript. A page's files share one scope, so they are linted joined, as the page has them."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import stream_sim

PACKAGE = Path(stream_sim.__file__).parent
SCRIPTS = PACKAGE / "report/page/scripts"
PAGES = [
    [*sorted(SCRIPTS.glob("parts/*.js")), *sorted(SCRIPTS.glob(f"{kind}/**/*.js"))]
    for kind in ("report", "sweep", "compare", "calibration", "llm")
]
PAGES.append([PACKAGE / "visualization/graph_page" / name for name in ("drawing.js", "panel.js", "controls.js")])
# Deno knows only those of a browser's names that it has itself.
BROWSER = ["document", "innerHeight", "scrollY", "scrollTo", "devicePixelRatio", "getComputedStyle"]
BROWSER += ["history", "requestAnimationFrame", "Path2D", "ResizeObserver"]
RULES = {"tags": ["recommended"], "include": ["no-undef", "eqeqeq"]}


@pytest.fixture
def lint(tmp_path):
    if importlib.util.find_spec("deno") is None:
        if os.environ.get("STREAM_SIM_FULL_TESTS"):
            pytest.fail("the deno package is not installed")
        pytest.skip("needs the deno package: pip install deno")
    (tmp_path / "deno.json").write_text(json.dumps({"lint": {"rules": RULES}}), encoding="utf-8")

    def faults_of_page(files):
        lines = [(file, n, line) for file in files for n, line in enumerate(file.read_text("utf-8").splitlines(), 1)]
        script = [line for _, _, line in lines] + [f"export const {{ {', '.join(BROWSER)} }} = globalThis;"]
        script += ["main();"] * any(line.startswith("function main(") for line in script)
        (tmp_path / "page.js").write_text("\n".join(script), encoding="utf-8")
        command = [sys.executable, "-m", "deno", "lint", "--json", "page.js"]
        quiet = os.environ | {"DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": str(tmp_path / "cache")}
        found = json.loads(subprocess.run(command, cwd=tmp_path, env=quiet, stdout=subprocess.PIPE).stdout)
        assert found["errors"] == []
        return {(*lines[x["range"]["start"]["line"] - 1][:2], x["code"], x["message"]) for x in found["diagnostics"]}

    def faults(pages):
        """What several pages share is unused only if none of them uses it."""
        found = [(files, faults_of_page(files)) for files in pages]
        return sorted(
            fault
            for fault in set().union(*(own for _, own in found))
            if fault[2] != "no-unused-vars" or all(fault in own for files, own in found if fault[0] in files)
        )

    return faults


def test_the_scripts_have_no_faults(lint):
    assert {file for files in PAGES for file in files} == set(PACKAGE.rglob("*.js"))
    assert lint(PAGES) == []


def test_undefined_and_unused_names_are_found(lint, tmp_path):
    texts = {"shared": "const used = 1;\nconst unused = 2;", "a": "document.title = used;", "b": "missing();"}
    shared, a, b = files = [tmp_path / f"{name}.js" for name in texts]
    for file in files:
        file.write_text(texts[file.stem], encoding="utf-8")
    assert [fault[:3] for fault in lint([[shared, a], [shared, b]])] == [
        (b, 1, "no-undef"),
        (shared, 2, "no-unused-vars"),
    ]
